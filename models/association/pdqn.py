"""The general P-DQN: a search shortlists associations, the actor gives their powers, and the critic values them."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from remora.action import Action, Experience, Ranking
from remora.arrays import Floats
from remora.compiled import maker
from remora.efficiency import sinr
from remora.errors import RemoraError
from remora.models.association.curve import SHANNON, RateCurve
from remora.models.association.networks import VALUE_SCALE, Graph, act_and_judge, layers, weights
from remora.models.association.refine import Shortlist
from remora.models.model import Model, Tensors, Training
from remora.models.operations import Weights
from remora.models.parameters import checked
from remora.radio import spectral_efficiency
from remora.report import Report

MOST_SAMPLES = 200_000  # Ours: a uniform sample of this many measured rates stands for a longer log.
SHANNON_WITHIN = 1e-4  # Ours: a RAN whose rates are all this close to the formula's keeps the formula.
CURVE_TABLES = ("steps", "sure_steps")


class Pdqn(Model):
    task = "association"

    def __init__(self, tensors: Tensors, curve: RateCurve = SHANNON) -> None:
        self.width, self.curve = len(tensors["embed.bias"]), curve
        self.tensors = checked(tensors, layers(self.width))
        self._weights = weights(self.tensors)

    def rank(self, report: Report) -> Ranking:
        shortlist = Shortlist.of(report, self.curve_for(report))
        return shortlist.ranking(*self.judge(shortlist))

    def curve_for(self, report: Report) -> RateCurve:
        """Its own once it is retrained, and until then that of the report's link."""
        return self.curve if self.retrained or len(self.curve.steps) else RateCurve.of(report)

    def judge(self, shortlist: Shortlist) -> tuple[Floats, Floats]:
        """The actor's slacks [plan, ue] and the critic's values [plan]."""
        return _judge(self._weights, Graph.of(shortlist), shortlist.levels_w, shortlist.scores)

    def predict(self, report: Report, action: Action) -> Floats:
        action = action.checked(report)
        return report.subchannel_hz[action.serving] * self.curve_for(report).efficiency(sinr(report, action))

    def refit(self, read: Callable[[], Iterable[Experience]], training: Training) -> Self:
        """Learn the RAN's rate curve. The networks' inputs are posed through the curve, so their weights carry over."""
        samples = _sample_rates(read(), np.random.default_rng(training.seed))
        if not samples[:, 1].any():
            raise RemoraError("no served UE has a measured throughput above 0: send `throughput_bps` in the feedback")
        formula = np.allclose(samples[:, 1], spectral_efficiency(samples[:, 0]), rtol=SHANNON_WITHIN)
        curve = SHANNON if formula else RateCurve.fit(*samples.T)
        training.progress(1.0)
        model = type(self)(self.tensors, curve)
        model.retrained = True
        return model

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        return self.tensors | {name: getattr(self.curve, name) for name in CURVE_TABLES}, {"width": self.width}

    @classmethod
    def from_state(cls, tensors: Tensors, settings: dict[str, Any]) -> Self:
        steps, sure_steps = (tensors[name].astype(float).reshape(-1, 2) for name in CURVE_TABLES)
        curve = RateCurve(steps, sure_steps)
        return cls({name: tensor for name, tensor in tensors.items() if name not in CURVE_TABLES}, curve)


@maker
def _judge(layered: Weights, graph: Graph, levels_w: Floats, scores: Floats) -> tuple[Floats, Floats]:
    share, gain = act_and_judge(layered, graph)
    slack_share, values, row, total = np.zeros(levels_w.shape), np.zeros(len(scores)), 0, 0.0
    for p in range(len(scores)):
        values[p] = scores[p] + VALUE_SCALE * gain[p]
        total += values[p]
        for u in range(levels_w.shape[1]):
            if levels_w[p, u] > 0:
                slack_share[p, u], total, row = share[row], total + share[row], row + 1
    if not abs(total) < np.inf:
        raise FloatingPointError("the networks gave NaN")
    return slack_share, values


def _sample_rates(experiences: Iterable[Experience], rng: np.random.Generator) -> Floats:
    """[sample, (SINR by the formula, measured bit/s/Hz)]. Each gets a random key, and the lowest keys stay."""
    parts, count = [np.zeros((0, 3))], 0

    def thinned() -> Floats:
        rows = np.concatenate(parts)
        return rows[np.argsort(rows[:, 2])[:MOST_SAMPLES]]

    for experience in experiences:
        report = experience.report
        for outcome in experience.outcomes:
            action, measured = outcome.action, outcome.measurement
            rate = np.where(measured.connected, measured.throughput_bps, 0.0) / report.subchannel_hz[action.serving]
            rows = np.column_stack([sinr(report, action), rate, rng.random(len(rate))])
            parts.append(rows[(rows[:, 0] > 0) & np.isfinite(rate)])
            count += len(rows) + 10
        if count > MOST_SAMPLES:
            parts, count = [thinned()], 0
    return thinned()[:, :2]
