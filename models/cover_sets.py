"""Holds any model to `Report.cover_sets`, which keep places covered while no UE is there to report."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from remora.action import Ranking
from remora.arrays import Bools
from remora.report import Report


def rank_with_cover(rank: Callable[[Report], Ranking], report: Report) -> Ranking:
    """The model chooses freely. Only if that leaves a hole does it choose again, with cells held on."""
    ranking, cover_sets = rank(report), report.cover_sets
    if cover_sets is None:
        return ranking
    muted = np.array([candidate.action.muted for candidate in ranking.candidates])  # [candidate, cell]
    covering = np.asarray((~muted @ cover_sets.T).all(axis=1))
    if not covering[0]:
        return rank(with_cells_held(report, muted[0]))
    if covering.all():
        return ranking
    return replace(ranking, candidates=[each for each, ok in zip(ranking.candidates, covering, strict=True) if ok])


def with_cells_held(report: Report, unwanted: Bools) -> Report:
    """With a cell of each set in `wake`: few of them, by the greedy rule for set cover (Chvátal, 1979).

    The sets whose cells are all `unwanted` [cell] go first. Wanted cells are preferred, then those that are on now.
    """
    if report.cover_sets is None:
        return report
    held = report.kept_on.copy()
    for waiting in (report.cover_sets[~(report.cover_sets @ ~unwanted)], report.cover_sets):
        while len(waiting := waiting[~(waiting @ held)]):
            sets = waiting.sum(axis=0)
            held[np.lexsort((sets, ~report.cells.muted, ~unwanted, sets > 0))[-1]] = True
    return replace(report, wake=report.wake | (held & ~report.kept_on))
