"""One report as the network sees it: its forecasts, under patterns that all assign the same UEs."""

import math

import numpy as np

from remora.arrays import Bools, Floats, Ints, Singles
from remora.compiled import inner_maker, maker
from remora.models.muting import column
from remora.models.muting.edge import log_edges
from remora.models.muting.features import describe_rows
from remora.models.muting.forecast import Forecast
from remora.models.muting.network import predict, sketch
from remora.models.muting.scene import Scene
from remora.models.operations import Weights, exp
from remora.models.simd import take_logs
from remora.report import NONE, Report

CAUTION = 0.08  # Ours: a UE counts on its predicted log throughput, less its spread and this much more.


class Seen:
    def __init__(self, report: Report, weights: Weights, sketch_weights: Weights) -> None:
        self._weights, self._sketch_weights = weights, sketch_weights
        self._scene, self._bandwidth_hz = Scene.of(report), report.cells.bandwidth_hz

    def sketch(self, muted: Bools, serving: Ints) -> Forecast:
        features, _ = describe_rows(self._scene, muted, serving, column.SKETCHED)
        return Forecast.certain(_sketch(self._sketch_weights, features, serving, self._bandwidth_hz), serving)

    def forecast(self, muted: Bools, serving: Ints) -> Forecast:
        features, rival = describe_rows(self._scene, muted, serving, column.COUNT)
        return Forecast(*_forecast(self._weights, features, rival, serving, self._bandwidth_hz))


@inner_maker
def _logs(features: Singles) -> Singles:
    """[row, feature], in the place of `features` [feature, row]."""
    take_logs(features.reshape(features.size))
    return features.T


@maker
def _sketch(weights: Weights, features: Singles, serving: Ints, bandwidth_hz: Floats) -> Floats:
    efficiency, rate_bps = exp(sketch(weights, _logs(features))), np.zeros(serving.shape)
    for pattern in range(len(serving)):
        for ue in range(serving.shape[1]):
            if serving[pattern, ue] != NONE:
                rate_bps[pattern, ue] = bandwidth_hz[serving[pattern, ue]] * efficiency[pattern * serving.shape[1] + ue]
    return rate_bps


@maker
def _forecast(
    weights: Weights, features: Singles, rival: Ints, serving: Ints, bandwidth_hz: Floats
) -> tuple[Floats, Floats, Floats]:
    (patterns, ues), groups = serving.shape, len(bandwidth_hz) + 1  # One for each cell, and one for the UEs with none.
    group = np.zeros(len(rival), np.int64)
    for pattern in range(patterns):
        for ue in range(ues):
            group[pattern * ues + ue] = pattern * groups + serving[pattern, ue] + 1
            rival[pattern * ues + ue] += pattern * groups + 1
    centre, spread, blur = predict(weights, _logs(features), group, rival, patterns * groups)
    efficiency, doubt, log_hz = exp(centre), exp(spread), np.zeros(len(bandwidth_hz))
    for cell in range(len(log_hz)):
        log_hz[cell] = math.log(bandwidth_hz[cell])

    rate_bps, low_bps, starts = np.zeros(serving.shape), np.zeros(serving.shape), np.zeros(patterns + 1, np.int64)
    for pattern in range(patterns):
        kept = starts[pattern]  # The rows of assigned UEs move to the front, in bit/s.
        for ue in range(ues):
            row, cell = pattern * ues + ue, serving[pattern, ue]
            if cell != NONE:
                rate_bps[pattern, ue] = bandwidth_hz[cell] * efficiency[row]
                low_bps[pattern, ue] = rate_bps[pattern, ue] * math.exp(-CAUTION) / doubt[row]
                centre[kept], blur[kept], kept = centre[row] + log_hz[cell], blur[row], kept + 1
        starts[pattern + 1] = kept
    edge_bps = log_edges(centre, blur, starts)
    for pattern in range(patterns):
        edge_bps[pattern] = np.exp(edge_bps[pattern])
    return rate_bps, low_bps, edge_bps
