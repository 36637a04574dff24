"""The general REM-DQN: for each pattern it predicts every UE's throughput, and Q is the edge of those."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import torch

from remora.action import Action, Experience, Ranking
from remora.arrays import Floats
from remora.errors import RemoraError
from remora.models.model import Model, Training
from remora.models.muting import learner
from remora.models.muting.examples import BATCH_ROWS, gather
from remora.models.muting.network import UeNetwork
from remora.models.muting.search import search
from remora.models.muting.seen import Seen
from remora.models.operations import frozen
from remora.report import Report

FEATURE_SET = 1  # Stored with the weights, which mean nothing under other features.

# Retraining. All are ours.
MOST_ROWS = 3_000_000  # About 230 MB.
EPOCHS, LEAST_STEPS, MOST_STEPS = 80, 100, 5_000
LEARNING_RATE = 1.5e-3


class RemDqn(Model):
    task = "muting"

    def __init__(self, network: UeNetwork) -> None:
        self.network, self._weights = network, (frozen(network.weights()), frozen(network.sketch_weights()))

    def rank(self, report: Report) -> Ranking:
        seen = Seen(report, *self._weights)
        return search(report, seen.forecast, seen.sketch)

    def predict(self, report: Report, action: Action) -> Floats:
        if not action.assigned.any():
            return np.zeros(len(report.ues))
        return Seen(report, *self._weights).forecast(np.array([action.muted]), np.array([action.serving])).rate_bps[0]

    def refit(self, read: Callable[[], Iterable[Experience]], training: Training) -> Self:
        rng = np.random.default_rng(training.seed)
        examples = gather(read(), MOST_ROWS, rng)
        if not examples:
            raise RemoraError("no decision has a measured throughput to learn from: send /feedback, or run a sweep")
        network = copy.deepcopy(self.network)
        learner.adapt(network, learner.sample(examples, rng))
        steps = EPOCHS * sum(made.measured.size for made in examples) // BATCH_ROWS
        settings = learner.Settings(min(max(steps, LEAST_STEPS), MOST_STEPS), LEARNING_RATE)
        learner.fit(network, examples, settings, rng, training.device, training.progress)
        return type(self)(network)

    def state(self) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
        return dict(self.network.state_dict()), {"feature_set": FEATURE_SET, "width": self.network.width}

    @classmethod
    def from_state(cls, tensors: dict[str, torch.Tensor], settings: dict[str, Any]) -> Self:
        if settings["feature_set"] != FEATURE_SET or settings["width"] != len(tensors["read.bias"]):
            raise ValueError("its features or width are not those of this release's REM-DQN")
        network = UeNetwork(settings["width"])
        network.load_state_dict(tensors)
        return cls(network)
