"""A UE with no assignment must still hear a cell, or it could never report again."""

import numpy as np

from remora.arrays import Bools
from remora.coverage import coverage
from remora.report import Report


def cover_links(report: Report) -> Bools:
    """[ue, cell]: the cells that cover each UE.

    Where none surely does, its strongest stands in: one that is on, or that would reach it if woken.
    """
    found = coverage(report)
    possible = found.reaches | (report.usable & ~report.cells.muted)
    received_dbm = np.where(possible, report.cells.max_power_dbm - report.path_loss_db, -np.inf)
    strongest = possible & (received_dbm == received_dbm.max(axis=1, keepdims=True))
    return np.where(found.covers.any(axis=1, keepdims=True), found.covers, strongest)


def keep_cover(report: Report, muted: Bools, unassigned: Bools) -> Bools:
    """`muted` [plan, cell], less the cells that must cover the `unassigned` [plan, ue].

    Greedy set cover: the most UEs for each watt first, and among equals a cell that is on now.
    """
    covers, muted = cover_links(report), muted.copy()
    cost_w = report.cells.operating_power_w + 1e-9
    for off, left_out in zip(muted, unassigned, strict=True):
        waiting = covers[left_out & covers.any(axis=1)]
        while len(waiting := waiting[~(waiting & ~off).any(axis=1)]):
            off[np.lexsort((report.cells.muted, -waiting.sum(axis=0) / cost_w))[0]] = False
    return muted
