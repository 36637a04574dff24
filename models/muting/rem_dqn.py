"""The general REM-DQN: for each pattern it predicts every UE's throughput, and Q is the edge of those."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import torch

from remora.action import Action, Experience, Ranking
from remora.arrays import Bools, Floats, Ints
from remora.errors import RemoraError
from remora.models.model import Model, Training
from remora.models.muting import column, learner
from remora.models.muting.beams import Singles
from remora.models.muting.edge import log_edges
from remora.models.muting.examples import BATCH_ROWS, gather
from remora.models.muting.features import Scene
from remora.models.muting.forecast import Forecast, to_bps
from remora.models.muting.network import Passes, UeNetwork
from remora.models.muting.search import search
from remora.report import NONE, Report

FEATURE_SET = 1  # Stored with the weights, which mean nothing under other features.
CAUTION = 0.08  # Ours: a UE counts on its predicted log throughput, less its spread and this much more.

# Retraining. All are ours.
MOST_ROWS = 3_000_000  # About 230 MB.
EPOCHS, LEAST_STEPS, MOST_STEPS = 80, 100, 5_000
LEARNING_RATE = 1.5e-3


def _logs(features: Singles) -> Singles:
    return np.log(features, out=features).reshape(-1, features.shape[-1])


class _Seen:
    """One report as the network sees it, under patterns that all assign the same UEs."""

    def __init__(self, passes: Passes, report: Report) -> None:
        self._passes, self._report, self._scene = passes, report, Scene(report)

    def sketch(self, muted: Bools, serving: Ints) -> Forecast:
        features = self._scene.describe(muted, serving)[0][..., : column.SKETCHED].copy()
        efficiency = np.exp(self._passes.sketch(_logs(features)))
        return Forecast.certain(to_bps(self._report, serving, efficiency.reshape(serving.shape)), serving)

    def forecast(self, muted: Bools, serving: Ints) -> Forecast:
        features, rival = self._scene.describe(muted, serving)
        assigned, (patterns, cells) = serving[0] != NONE, muted.shape
        served = slice(None) if assigned.all() else assigned
        cell, first = serving[:, served], cells * np.arange(patterns)[:, None]
        rows = _logs(features[:, served]), (first + cell).ravel(), (first + rival[:, served]).ravel()
        centre, spread, blur = self._passes.predict(*rows, patterns * cells)
        centre += np.log(self._report.cells.bandwidth_hz)[cell.ravel()]
        rate_bps, low_bps = rates_bps = np.zeros((2, *serving.shape))
        rates_bps[:, :, served] = np.exp([centre, centre - spread - CAUTION]).reshape(2, *cell.shape)
        return Forecast(rate_bps, low_bps, np.exp(log_edges(centre, blur, cell.shape[1] * np.arange(patterns + 1))))


class RemDqn(Model):
    task = "muting"

    def __init__(self, network: UeNetwork) -> None:
        self.network, self._passes = network, network().frozen()

    def rank(self, report: Report) -> Ranking:
        seen = _Seen(self._passes, report)
        return search(report, seen.forecast, seen.sketch)

    def predict(self, report: Report, action: Action) -> Floats:
        if not action.assigned.any():
            return np.zeros(len(report.ues))
        return _Seen(self._passes, report).forecast(action.muted[None], action.serving[None]).rate_bps[0]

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
