"""What is expected of some patterns. The search and the guard read this, whoever made it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.models.muting import column
from remora.models.muting.edge import edges_bps
from remora.models.muting.features import describe
from remora.models.muting.scene import Scene
from remora.radio import spectral_efficiency
from remora.report import Report


class Forecast(NamedTuple):
    rate_bps: Floats  # [pattern, ue], 0 for a UE with no assignment.
    low_bps: Floats  # [pattern, ue], what a UE can count on.
    edge_bps: Floats  # [pattern]

    @classmethod
    def certain(cls, rate_bps: Floats, serving: Ints) -> "Forecast":
        rate_bps = np.ascontiguousarray(rate_bps)
        return cls(rate_bps, rate_bps, edges_bps(rate_bps, serving))


Forecaster = Callable[[Bools, Ints], Forecast]  # From muted [pattern, cell] and serving [pattern, ue].


def _to_bps(report: Report, serving: Ints, efficiency: Floats) -> Floats:
    """[pattern, ue], from bit/s/Hz."""
    return np.append(report.cells.bandwidth_hz, 0.0)[serving] * efficiency


def estimate(report: Report) -> Forecaster:
    """The analytic estimate that the network corrects."""
    scene = Scene.of(report)

    def forecast(muted: Bools, serving: Ints) -> Forecast:
        features, _ = describe(scene, muted, serving)
        return Forecast.certain(_to_bps(report, serving, features[..., column.ESTIMATE].astype(float)), serving)

    return forecast


def rule(report: Report) -> Forecaster:
    """Bandwidth × log2(1 + SINR with the array gain split over the layers) × layers / load."""
    scene = Scene.of(report)

    def forecast(muted: Bools, serving: Ints) -> Forecast:
        features = describe(scene, muted, serving)[0].astype(float)
        layers = np.minimum(features[..., column.LAYERS], features[..., column.LOAD])
        sinr = features[..., column.PLAIN_SINR] * features[..., column.ANTENNAS] / layers
        efficiency = spectral_efficiency(sinr) * layers / features[..., column.LOAD]
        return Forecast.certain(_to_bps(report, serving, efficiency), serving)

    return forecast
