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
from remora.models.muting import learner
from remora.models.muting.edge import log_edges
from remora.models.muting.examples import BATCH_ROWS, gather
from remora.models.muting.features import Scene
from remora.models.muting.forecast import Forecast, Forecaster
from remora.models.muting.network import UeNetwork
from remora.models.muting.search import search
from remora.report import NONE, Report

FEATURE_SET = 1  # Stored with the weights, which mean nothing under other features.
CAUTION = 2.0  # Ours: a UE that changes cell counts on this many spreads below its prediction.

# Retraining. All are ours.
MOST_ROWS = 3_000_000  # About 230 MB.
EPOCHS, LEAST_STEPS, MOST_STEPS = 40, 60, 12_000
LEARNING_RATE = 1e-3


class RemDqn(Model):
    task = "muting"

    def __init__(self, network: UeNetwork) -> None:
        self.network = network

    def rank(self, report: Report) -> Ranking:
        return search(report, self.forecaster(report))

    def predict(self, report: Report, action: Action) -> Floats:
        if not action.assigned.any():
            return np.zeros(len(report.ues))
        return self.forecaster(report)(action.muted[None], action.serving[None]).rate_bps[0]

    def forecaster(self, report: Report) -> Forecaster:
        scene, cells = Scene(report), len(report.cells)
        log_hz = np.log(report.cells.bandwidth_hz, dtype=np.float32)

        def forecast(muted: Bools, serving: Ints) -> Forecast:
            features, rival = scene.describe(muted, serving)
            assigned = serving[0] != NONE
            if not assigned.all():
                features, rival, serving = features[:, assigned], rival[:, assigned], serving[:, assigned]
            first = cells * np.arange(len(muted))[:, None]
            places = (torch.from_numpy((first + of).ravel()) for of in (serving, rival))
            with torch.inference_mode():
                logs = torch.from_numpy(np.log(features).reshape(serving.size, -1))
                centre, spread, blur = (part.numpy() for part in self.network(logs, *places, cells * len(muted)))
            centre = centre + log_hz[serving.ravel()]
            rates_bps = np.zeros((2, len(muted), len(assigned)))
            rates_bps[:, :, assigned] = np.exp([centre, centre - CAUTION * spread]).reshape(2, *serving.shape)
            edge_bps = np.exp(log_edges(centre, blur, serving.shape[1] * np.arange(len(muted) + 1)))
            return Forecast(rates_bps[0], rates_bps[1], edge_bps)

        return forecast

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
