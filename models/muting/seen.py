"""One report as the network sees it: its forecasts, under patterns that all assign the same UEs."""

import math

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats, Ints, Singles
from remora.compiled import inner_maker, maker
from remora.models.muting import column
from remora.models.muting.edge import log_edges
from remora.models.muting.features import describe_rows
from remora.models.muting.forecast import Forecast
from remora.models.muting.link import EXACT, Belief, Hypothesis, UeTerms
from remora.models.muting.network import predict, sketch
from remora.models.muting.scene import Scene
from remora.models.operations import Weights, exp
from remora.models.simd import take_logs
from remora.report import NONE, Report

CAUTION = 0.08  # Ours: a UE counts on its predicted log throughput, less its spread and this much more.


class Seen:
    def __init__(self, report: Report, weights: Weights, sketch_weights: Weights, belief: Belief = EXACT) -> None:
        self._weights, self._sketch_weights, self._belief = weights, sketch_weights, belief
        self._scene, self._bandwidth_hz = Scene.of(report), report.cells.bandwidth_hz

    def sketch(self, muted: Bools, serving: Ints) -> Forecast:
        features, _ = describe_rows(self._scene, muted, serving, column.SKETCHED)
        return Forecast.certain(_sketch(self._sketch_weights, features, serving, self._bandwidth_hz), serving)

    def forecast(self, muted: Bools, serving: Ints) -> Forecast:
        logs, centre, spread, blur = self._predict(muted, serving)
        if self._belief is EXACT:
            return Forecast(*_forecast(centre, spread, blur, serving, self._bandwidth_hz))
        ues = _ue_terms(logs, centre)
        if self._belief.blur:
            blur = np.full_like(blur, self._belief.blur)

        def on(link: Hypothesis) -> Forecast:
            centre = np.log(link.bits_per_hz(ues)).astype(np.float32)
            return Forecast(*_forecast(centre, spread, blur, serving, self._bandwidth_hz))

        return Forecast.on_each_link(self._belief, on)

    def ue_terms(self, action: Action) -> UeTerms:
        return _ue_terms(*self._predict(action.muted[None], action.serving[None])[:2])

    def _predict(self, muted: Bools, serving: Ints) -> tuple[Singles, Singles, Singles, Singles]:
        """The logarithms of the features [feature, row], and the network's centre, spread and blur [row]."""
        features, rival = describe_rows(self._scene, muted, serving, column.COUNT)
        return features, *_predict(self._weights, features, rival, serving, len(self._bandwidth_hz))


def _ue_terms(logs: Singles, centre: Singles) -> UeTerms:
    share, sinr, idle = np.exp(logs[[column.SHARE, column.SINR, column.IDLE]], dtype=np.float64)
    return UeTerms(share, sinr, idle - 1, (centre - logs[column.ESTIMATE]).astype(np.float64))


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
def _predict(
    weights: Weights, features: Singles, rival: Ints, serving: Ints, cells: int
) -> tuple[Singles, Singles, Singles]:
    (patterns, ues), groups = serving.shape, cells + 1  # One for each cell, and one for the UEs with none.
    group = np.zeros(len(rival), np.int64)
    for pattern in range(patterns):
        for ue in range(ues):
            group[pattern * ues + ue] = pattern * groups + serving[pattern, ue] + 1
            rival[pattern * ues + ue] += pattern * groups + 1
    return predict(weights, _logs(features), group, rival, patterns * groups)


@maker
def _forecast(
    centre: Singles, spread: Singles, blur: Singles, serving: Ints, bandwidth_hz: Floats
) -> tuple[Floats, Floats, Floats]:
    patterns, ues = serving.shape
    efficiency, doubt, log_hz = exp(centre), exp(spread), np.zeros(len(bandwidth_hz))
    for cell in range(len(log_hz)):
        log_hz[cell] = math.log(bandwidth_hz[cell])

    rate_bps, low_bps, starts = np.zeros(serving.shape), np.zeros(serving.shape), np.zeros(patterns + 1, np.int64)
    log_bps, log_blur = np.empty(len(centre), np.float32), np.empty(len(centre), np.float32)  # Of the assigned UEs.
    for pattern in range(patterns):
        kept = starts[pattern]
        for ue in range(ues):
            row, cell = pattern * ues + ue, serving[pattern, ue]
            if cell != NONE:
                rate_bps[pattern, ue] = bandwidth_hz[cell] * efficiency[row]
                low_bps[pattern, ue] = rate_bps[pattern, ue] * math.exp(-CAUTION) / doubt[row]
                log_bps[kept], log_blur[kept], kept = centre[row] + log_hz[cell], blur[row], kept + 1
        starts[pattern + 1] = kept
    edge_bps = log_edges(log_bps, log_blur, starts)
    for pattern in range(patterns):
        edge_bps[pattern] = np.exp(edge_bps[pattern])
    return rate_bps, low_bps, edge_bps
