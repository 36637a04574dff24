"""The 10th percentile of throughputs that are each known only as a logistic distribution of their logarithm.

It is the level below which the expected number of UEs is the percentile's rank. Reading it off the sorted predictions
instead would take no account of the UEs that are probably, but not surely, above it.
"""

import math

import numpy as np
from numba import njit

from remora.arrays import Floats, Ints
from remora.models.muting.beams import Singles
from remora.reward import EDGE_PERCENTILE

FAR = 12.0  # Spreads from the level, beyond which a UE is surely on its side.


def edges_bps(rate_bps: Floats) -> Floats:
    """[...] from sure rates [..., ue]: `remora.reward.edge_throughput_bps` along an axis, at a tenth of its cost."""
    ordered, last = np.sort(rate_bps), rate_bps.shape[-1] - 1
    rank, part = divmod(last * EDGE_PERCENTILE, 100)
    return ordered[..., rank] * (1 - part / 100) + ordered[..., min(rank + 1, last)] * (part / 100)


@njit(cache=True, nogil=True, error_model="numpy")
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
            below, slope = 0.0, 1e-12
            for ue in range(first, end):
                above = (centre[ue] - level) / spread[ue]
                if not above > FAR:
                    chance = 1 / (1 + math.exp(above))
                    below, slope = below + chance, slope + chance * (1 - chance) / spread[ue]
            low, high = (level, high) if below < rank else (low, level)
            step = (rank - below) / slope
            if not low <= level + step <= high:
                step = (low + high) / 2 - level
            level += step
            if not abs(step) > 1e-4:
                break
        edges[pattern] = level
    return edges
