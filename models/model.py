"""What the controller, the registry and the retraining job need of a trained model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from numpy.typing import NDArray

from remora.action import Action, Experience, Ranking
from remora.arrays import Floats
from remora.contract import Task
from remora.errors import RemoraError
from remora.report import Report

Tensors = dict[str, NDArray[Any]]  # By name, as a model file holds them.


class Unsuited(Exception):
    """The model cannot serve this report, as when it is tied to another size. The message says why."""


@dataclass(frozen=True)
class Training:
    seed: int = 0
    device: str = "cpu"
    progress: Callable[[float], None] = lambda share_done: None

    def __post_init__(self) -> None:
        if self.device == "cpu":
            return
        import torch  # It takes 200 MB and a second and a half, and serving the default models needs none of it.

        try:
            torch.empty(1, device=self.device).cpu()
        except Exception as error:  # torch raises several kinds, by device.
            cause = str(error).partition("\n")[0]
            raise RemoraError(f"torch cannot use the device {self.device!r} ({cause}): try cpu") from None


class Model(ABC):
    task: ClassVar[Task]
    name: str = "unsaved"  # Both are set by `remora.models.catalog`.
    version: str = "unsaved"
    retrained: bool = False  # Then it has learnt its RAN's link, and reads none from a report.

    @abstractmethod
    def rank(self, report: Report) -> Ranking:
        """The best few actions that pass the guard. Safe to call from several threads; raises on NaN."""

    @abstractmethod
    def predict(self, report: Report, action: Action) -> Floats:
        """[ue]: the throughput in bit/s that the RAN would measure; 0 for a UE with no assignment."""

    @abstractmethod
    def refit(self, read: Callable[[], Iterable[Experience]], training: Training) -> Self:
        """A new model, started from this one. Each call of `read` streams the training rows once more."""

    @abstractmethod
    def state(self) -> tuple[Tensors, dict[str, Any]]:
        """The tensors, and the settings (plain JSON) that say what shape they have."""

    @classmethod
    @abstractmethod
    def from_state(cls, tensors: Tensors, settings: dict[str, Any]) -> Self: ...

    def propose(self, report: Report) -> Action:
        return self.rank(report).candidates[0].action
