"""What is expected of some patterns. The search and the guard read this, whoever made it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.models.muting import column
from remora.models.muting.edge import edges_bps
from remora.models.muting.features import describe
from remora.models.muting.link import Belief, Hypothesis, UeTerms, belief
from remora.models.muting.scene import Scene
from remora.report import Report


class Forecast(NamedTuple):
    rate_bps: Floats  # [pattern, ue], 0 for a UE with no assignment.
    low_bps: Floats  # [pattern, ue], what a UE can count on.
    edge_bps: Floats  # [pattern]
    doubt: float = 0.0  # The share of each UE's change between patterns that may be wrong.
    other_links: tuple["Forecast", ...] = ()  # The same on each further link that the RAN may have.

    @classmethod
    def certain(cls, rate_bps: Floats, serving: Ints) -> "Forecast":
        rate_bps = np.ascontiguousarray(rate_bps)
        return cls(rate_bps, rate_bps, edges_bps(rate_bps, serving))

    @classmethod
    def on_each_link(cls, belief: Belief, forecast: Callable[[Hypothesis], "Forecast"]) -> "Forecast":
        first, *others = (forecast(each)._replace(doubt=belief.doubt) for each in belief.hypotheses)
        return first._replace(other_links=tuple(others))


Forecaster = Callable[[Bools, Ints], Forecast]  # From muted [pattern, cell] and serving [pattern, ue].


def _formula(report: Report, share_and_sinr: Callable[[Floats], tuple[Floats, Floats]]) -> Forecaster:
    """Bandwidth × share × the link's bit/s/Hz at the SINR, both taken from the features [pattern, ue, feature]."""
    scene, links, bandwidth_hz = Scene.of(report), belief(report), np.append(report.cells.bandwidth_hz, 0.0)

    def forecast(muted: Bools, serving: Ints) -> Forecast:
        features = describe(scene, muted, serving)[0].astype(float)
        ues = UeTerms(*share_and_sinr(features), features[..., column.IDLE] - 1, np.zeros(serving.shape))
        return Forecast.on_each_link(
            links, lambda link: Forecast.certain(bandwidth_hz[serving] * link.bits_per_hz(ues), serving)
        )

    return forecast


def estimate(report: Report) -> Forecaster:
    """The analytic estimate that the network corrects."""
    return _formula(report, lambda features: (features[..., column.SHARE], features[..., column.SINR]))


def rule(report: Report) -> Forecaster:
    """A cell's layers are shared evenly among its UEs, and its array gain among its layers. Beams play no part."""

    def share_and_sinr(features: Floats) -> tuple[Floats, Floats]:
        layers = np.minimum(features[..., column.LAYERS], features[..., column.LOAD])
        sinr = features[..., column.PLAIN_SINR] * features[..., column.ANTENNAS] / layers
        return layers / features[..., column.LOAD], sinr

    return _formula(report, share_and_sinr)
