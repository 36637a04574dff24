"""The state of Hoffmann and Kryszkiewicz: one cluster of UEs for each cell, started at the cells' positions."""

from dataclasses import dataclass

import numpy as np

from remora.arrays import Floats, Ints
from remora.compiled import maker
from remora.report import Report

MAX_ROUNDS = 100


@dataclass(frozen=True)
class KmeansState:
    centres_m: Floats  # [cell, 2]
    counts: Ints  # [cell]


def kmeans_state(report: Report) -> KmeansState | None:
    """None unless every cell has a position and, if there are UEs, at least one of them has too."""
    centres_m, counts, known = _lloyd(report.ues.position_m, report.cells.position_m)
    return KmeansState(centres_m, counts) if known else None


@maker
def _lloyd(points_m: Floats, cells_m: Floats) -> tuple[Floats, Ints, bool]:
    """An empty cluster stays where it is, so that cluster i remains cell i's. scikit-learn would move it away."""
    centres_m, sums_m = np.zeros(cells_m.shape), np.zeros(cells_m.shape)
    cluster, counts = np.zeros(len(points_m), np.int64), np.zeros(len(cells_m), np.int64)  # Clusters count from 1.
    for k in range(len(cells_m)):
        centres_m[k, 0], centres_m[k, 1] = cells_m[k, 0], cells_m[k, 1]
        if np.isnan(cells_m[k, 0]):
            return centres_m, counts, False
    placed = not len(points_m)
    for _ in range(MAX_ROUNDS):
        moved = False
        for k in range(len(cells_m)):
            counts[k] = sums_m[k, 0] = sums_m[k, 1] = 0
        for i in range(len(points_m)):
            x, y = points_m[i, 0], points_m[i, 1]
            if np.isnan(x):
                continue
            nearest, least = 0, np.inf
            for k in range(len(centres_m)):
                distance = (x - centres_m[k, 0]) ** 2 + (y - centres_m[k, 1]) ** 2
                if distance < least:
                    nearest, least = k, distance
            moved, placed, cluster[i] = moved or nearest + 1 != cluster[i], True, nearest + 1
            counts[nearest] += 1
            sums_m[nearest, 0] += x
            sums_m[nearest, 1] += y
        if not moved:
            break
        for k in range(len(centres_m)):
            if counts[k]:
                centres_m[k, 0], centres_m[k, 1] = sums_m[k, 0] / counts[k], sums_m[k, 1] / counts[k]
    return centres_m, counts, placed
