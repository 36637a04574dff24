"""The state of Hoffmann and Kryszkiewicz: one cluster of UEs for each cell, started at the cells' positions."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from remora.arrays import Floats, Ints
from remora.report import Report

MAX_ROUNDS = 100


@dataclass(frozen=True)
class KmeansState:
    centres_m: Floats  # [cell, 2]
    counts: Ints  # [cell]


def kmeans_state(report: Report) -> KmeansState | None:
    """None unless every cell has a position and, if there are UEs, at least one of them has too."""
    cells_m, ues_m = report.cells.position_m, report.ues.position_m
    placed_m = ues_m[~np.isnan(ues_m[:, 0])]
    if np.isnan(cells_m).any() or (len(ues_m) and not len(placed_m)):
        return None
    return KmeansState(*_lloyd(placed_m, cells_m.copy()))


@njit(cache=True, nogil=True)
def _lloyd(points_m: Floats, centres_m: Floats) -> tuple[Floats, Ints]:
    """An empty cluster stays where it is, so that cluster i remains cell i's. scikit-learn would move it away."""
    cluster = np.full(len(points_m), -1)
    counts = np.zeros(len(centres_m), dtype=np.int64)
    for _ in range(MAX_ROUNDS):
        moved = False
        sums_m = np.zeros(centres_m.shape)
        counts = np.zeros(len(centres_m), dtype=np.int64)
        for i in range(len(points_m)):
            x, y = points_m[i, 0], points_m[i, 1]
            nearest, least = 0, np.inf
            for k in range(len(centres_m)):
                distance = (x - centres_m[k, 0]) ** 2 + (y - centres_m[k, 1]) ** 2
                if distance < least:
                    nearest, least = k, distance
            moved |= nearest != cluster[i]
            cluster[i] = nearest
            counts[nearest] += 1
            sums_m[nearest, 0] += x
            sums_m[nearest, 1] += y
        if not moved:
            break
        for k in range(len(centres_m)):
            if counts[k]:
                centres_m[k, 0], centres_m[k, 1] = sums_m[k, 0] / counts[k], sums_m[k, 1] / counts[k]
    return centres_m, counts
