"""The 10th percentile of throughputs that are each known only as a logistic distribution of their logarithm.

It is the level below which the expected number of UEs is the percentile's rank. Reading it off the sorted predictions
instead would take no account of the UEs that are probably, but not surely, above it.
"""

import math

import numpy as np

from remora.arrays import Floats, Ints, Singles
from remora.compiled import inner, maker, vectorised
from remora.models.simd import exp
from remora.reward import EDGE_PERCENTILE

FAR = 12.0  # Spreads from the level, beyond which a UE is surely on its side.


@inner
def sure_edge_bps(rate_bps: Floats, lowest: Floats) -> float:
    """`remora.reward.edge_throughput_bps` of the rates that are not NaN, or 0 if all are. `lowest` is scratch."""
    count = 0
    for rate in rate_bps:
        count += rate == rate
    rank, part = divmod((count - 1) * EDGE_PERCENTILE, 100)
    kept = min(rank + 2, count)
    for place in range(kept):
        lowest[place] = np.inf
    for rate in rate_bps:
        if rate < lowest[kept - 1]:
            for place in range(kept):  # With no branch to mispredict.
                lowest[place], rate = min(lowest[place], rate), max(lowest[place], rate)
    return lowest[rank] * (1 - part / 100) + lowest[kept - 1] * (part / 100) if count else 0.0


@maker
def edges_bps(rate_bps: Floats, serving: Ints) -> Floats:
    """[pattern], from the sure rates [pattern, ue] of the UEs that have an assignment."""
    edges, rates, lowest = np.zeros(len(rate_bps)), np.zeros(serving.shape[1]), np.zeros(serving.shape[1])
    for pattern in range(len(edges)):
        for ue in range(len(rates)):
            rates[ue] = rate_bps[pattern, ue] if serving[pattern, ue] >= 0 else np.nan
        edges[pattern] = sure_edge_bps(rates, lowest)
    return edges


@vectorised
def _below(centre: Singles, spread: Singles, level: np.float32) -> tuple[float, float]:
    """The expected number of UEs below the level, and its slope."""
    one, below, slope = np.float32(1), np.float32(0), np.float32(1e-12)
    for ue in range(len(centre)):
        chance = one / (one + exp(min((centre[ue] - level) / spread[ue], np.float32(2 * FAR))))
        below, slope = below + chance, slope + chance * (one - chance) / spread[ue]
    return float(below), float(slope)


@maker
def log_edges(centre: Singles, spread: Singles, starts: Ints) -> Floats:
    """[pattern], whose UEs are those from `starts[pattern]` to the next. By Newton's method, kept in a bracket."""
    edges = np.zeros(len(starts) - 1)
    for pattern in range(len(edges)):
        first, end = starts[pattern], starts[pattern + 1]
        rank = (end - first - 1) * EDGE_PERCENTILE / 100 + 0.5
        low, high = math.inf, -math.inf
        for ue in range(first, end):
            low, high = min(low, centre[ue] - FAR * spread[ue]), max(high, centre[ue] + FAR * spread[ue])
        level = edges[pattern - 1] if pattern and low < edges[pattern - 1] < high else (low + high) / 2
        for _ in range(60):
            below, slope = _below(centre[first:end], spread[first:end], np.float32(level))
            low, high = (level, high) if below < rank else (low, level)
            step = (rank - below) / slope
            if not low <= level + step <= high:
                step = (low + high) / 2 - level
            level += step
            if not abs(step) > 1e-4:
                break
        edges[pattern] = level
    return edges
