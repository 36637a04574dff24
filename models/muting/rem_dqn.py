"""The general REM-DQN: for each pattern it predicts every UE's throughput, and Q is the edge of those."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from remora.action import Action, Experience, Ranking
from remora.arrays import Floats
from remora.errors import RemoraError
from remora.models.model import Model, Tensors, Training
from remora.models.muting import network
from remora.models.muting.link import EXACT, Belief, UeTerms, belief
from remora.models.muting.search import search
from remora.models.muting.seen import Seen
from remora.models.parameters import checked, load, stored
from remora.report import Report

FEATURE_SET = 1  # Stored with the weights, which mean nothing under other features.

# Retraining. All are ours.
MOST_ROWS = 3_000_000  # About 230 MB.
EPOCHS, LEAST_STEPS, MOST_STEPS = 80, 100, 5_000
LEARNING_RATE = 1.5e-3


class RemDqn(Model):
    task = "muting"

    def __init__(self, tensors: Tensors) -> None:
        self.width = len(tensors["read.bias"])
        self.tensors = checked(tensors, network.layers(self.width), **network.RANGES)
        self._weights = network.weights(self.tensors), network.sketch_weights(self.tensors)

    def rank(self, report: Report) -> Ranking:
        links = self._belief(report)
        seen = Seen(report, *self._weights, links)
        return search(report, seen.forecast, seen.sketch if links is EXACT else None)  # The sketch knows no link.

    def predict(self, report: Report, action: Action) -> Floats:
        action = action.checked(report)
        if not action.assigned.any():
            return np.zeros(len(report.ues))
        seen = Seen(report, *self._weights, self._belief(report))
        return seen.forecast(action.muted[None], action.serving[None]).rate_bps[0]

    def ue_terms(self, report: Report, action: Action) -> UeTerms:
        return Seen(report, *self._weights).ue_terms(action)

    def _belief(self, report: Report) -> Belief:
        return EXACT if self.retrained else belief(report)

    def refit(self, read: Callable[[], Iterable[Experience]], training: Training) -> Self:
        from remora.models.muting import learner  # These need torch, and serving does not.
        from remora.models.muting.examples import BATCH_ROWS, gather

        rng = np.random.default_rng(training.seed)
        examples = gather(read(), MOST_ROWS, rng)
        if not examples:
            raise RemoraError("no decision has a measured throughput to learn from: send /feedback, or run a sweep")
        trained = learner.UeNetwork(self.width)
        load(trained, self.tensors)
        learner.adapt(trained, learner.sample(examples, rng))
        steps = EPOCHS * sum(made.measured.size for made in examples) // BATCH_ROWS
        settings = learner.Settings(min(max(steps, LEAST_STEPS), MOST_STEPS), LEARNING_RATE)
        learner.fit(trained, examples, settings, rng, training.device, training.progress)
        refitted = type(self)(stored(trained))
        refitted.retrained = True
        return refitted

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        return self.tensors, {"feature_set": FEATURE_SET, "width": self.width}

    @classmethod
    def from_state(cls, tensors: Tensors, settings: dict[str, Any]) -> Self:
        if settings["feature_set"] != FEATURE_SET or settings["width"] != len(tensors["read.bias"]):
            raise ValueError("its features or width are not those of this release's REM-DQN")
        return cls(tensors)
