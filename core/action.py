"""What a policy does to a network, and what came of it. Arrays follow the order of their `Report`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from remora.arrays import Bools, Floats, Ints
from remora.errors import RemoraError
from remora.report import NONE, Report, new_places


class BadAction(RemoraError):
    """An action that does not fit its report."""


@dataclass(frozen=True)
class Action:
    muted: Bools  # [cell]
    serving: Ints  # [ue], NONE for a UE with no assignment.
    subchannel: Ints | None = None  # [ue], association only.
    power_w: Floats | None = None  # [ue], association only; 0 for a UE with no assignment.

    @property
    def assigned(self) -> Bools:
        """[ue]"""
        return self.serving != NONE

    def checked(self, report: Report) -> "Action":
        """With arrays of the usual types. Raises `BadAction` if it does not fit the report."""
        ues, cells = report.path_loss_db.shape
        muted = muted_mask(report, self.muted)
        serving = _column("serving", self.serving, ues, "iu", NONE, cells, "cell numbers, or -1 for a UE with no cell")
        if report.task == "muting":
            return Action(muted, serving.astype(np.int64))
        band = np.where(serving == NONE, NONE, 0), report.subchannels
        subchannel = _column("subchannel", self.subchannel, ues, "iu", *band, "subchannel numbers, from 0")
        power_w = _column("power_w", self.power_w, ues, "fiu", 0, np.inf, "finite powers in watts, none below 0")
        return Action(muted, serving.astype(np.int64), subchannel.astype(np.int64), power_w.astype(np.float64))

    def reordered(self, ue_order: Ints, cell_order: Ints) -> "Action":
        """The same action for `report.reordered(ue_order, cell_order)`."""
        return reordered([self], ue_order, cell_order)[0]


def _column(field: str, given: Any, length: int, kinds: str, low: Any, high: float, remedy: str) -> NDArray[Any]:
    values = np.asarray(given)
    fits = values.shape == (length,) and (not length or values.dtype.kind in kinds)
    if not (fits and ((low <= values) & (values < high)).all()):
        raise BadAction(f"a bad `{field}`: give {length} {remedy}")
    return values


def muted_mask(report: Report, muted: Any) -> Bools:
    """From booleans, or from zeros and ones."""
    return _column("muted", muted, len(report.cells), "biu", 0, 2, "booleans, one for each cell").astype(bool)


def reordered(actions: Iterable[Action], ue_order: Ints, cell_order: Ints) -> list[Action]:
    places = new_places(cell_order)
    return [
        Action(
            action.muted.take(cell_order),
            places.take(action.serving.take(ue_order)),
            None if action.subchannel is None else action.subchannel.take(ue_order),
            None if action.power_w is None else action.power_w.take(ue_order),
        )
        for action in actions
    ]


class Policy(Protocol):
    """All that an algorithm needs in order to be compared by `remora evaluate --policy module:Class`."""

    def propose(self, report: Report) -> Action: ...


@dataclass(frozen=True)
class Candidate:
    action: Action
    value: float  # The predicted reward: edge throughput in bit/s, or bits per joule.


@dataclass(frozen=True)
class Ranking:
    candidates: Sequence[Candidate]  # Each has passed the guard. The first is the answer, the rest go by value.
    proposed: Action  # What the policy wanted before the guard.
    guard_notes: tuple[str, ...] = ()  # What the guard changed, in words and without ids.
    warnings: tuple[str, ...] = ()  # For the answer.


@dataclass(frozen=True)
class Measurement:
    throughput_bps: Floats  # [ue], NaN where idle or unknown.
    connected: Bools  # [ue]
    power_w: float | None = None  # The measured total.


@dataclass(frozen=True)
class Outcome:
    """An action that the RAN applied, and what it then measured."""

    action: Action
    measurement: Measurement
    reward: float | None
    propensity: float | None = None  # The chance of this action; None in a sweep, or where the RAN went its own way.
    options: tuple[Action, ...] = ()  # The set that exploration drew from.


@dataclass(frozen=True)
class Experience:
    """One report with its outcomes: one for a logged decision, one for each pattern of a sweep."""

    report: Report
    outcomes: Sequence[Outcome]
