"""When to wake a muted cell whose links nothing can tell. All the numbers are ours."""

from typing import NamedTuple

import numpy as np

from remora.arrays import Bools
from remora.coverage import in_reach
from remora.rem_store.spots import NEAR_CELL_M, PATH_LOSS_SLOPE_DB
from remora.report import Report

PAUSE = 40  # Reports between wakes that nothing urges.
ASKS = 3  # In a row, while the cell has not been seen to come on.
CROWD_UES = 3


class Need(NamedTuple):
    """Of the UEs whose link to one muted cell is unknown."""

    urgent: bool  # Some may well need the cell, and waking it will teach the map their places.
    untraceable: int  # How many have no position or measure nothing, so that the map cannot learn from them.
    stranded: int  # How many no known link can serve.


NO_NEED = Need(False, 0, 0)


def needs(report: Report, unknown: Bools, measures: Bools) -> list[Need | None]:
    """[cell], given the `unknown` links [ue, cell] of a completed report, and the UEs that measure anything."""
    stranded = ~in_reach(report)
    traceable = measures & ~np.isnan(report.ues.position_m[:, 0])
    offset_m = report.ues.position_m[:, None] - report.cells.position_m
    distance_m = np.hypot(np.hypot(offset_m[..., 0], offset_m[..., 1]), NEAR_CELL_M)  # [ue, cell]
    guess_dbm = report.cells.max_power_dbm - PATH_LOSS_SLOPE_DB * np.log10(distance_m)
    # Where a cell has no position, these comparisons make it nobody's nearest or strongest.
    nearest = distance_m <= np.fmin.reduce(distance_m, axis=1, keepdims=True)
    strongest = guess_dbm >= np.fmax.reduce(guess_dbm, axis=1, keepdims=True)
    taught = unknown & traceable[:, None]
    crowded = (taught & (nearest | np.isnan(distance_m))).sum(axis=0) >= CROWD_UES
    urgent = crowded | (taught & (strongest | stranded[:, None])).any(axis=0)
    columns = unknown.any(axis=0), urgent, unknown[~traceable].sum(axis=0), unknown[stranded].sum(axis=0)
    return [Need(*need) if any_ else None for any_, *need in zip(*(each.tolist() for each in columns), strict=True)]


class Waking:
    """One cell's wakes. The first unknown link wakes it at once. Then it pauses, unless the need is urgent or grows.

    Without the pause, each UE that strayed off the map would cost two switches and the handovers with them, and
    ever-new UEs without positions would keep the cell awake for ever.
    """

    __slots__ = ("_asks", "_last", "_pause")

    def __init__(self) -> None:
        self._asks = self._pause = 0
        self._last = NO_NEED

    def wanted(self, need: Need | None) -> bool:
        """`need` is None if the cell is on, or all its links are known. Asking changes nothing."""
        if need is None:
            return False
        last = self._last
        crowd = need.untraceable >= max(last.untraceable + CROWD_UES, 1.5 * last.untraceable)
        return not self._pause or need.urgent or crowd or need.stranded > last.stranded or 0 < self._asks < ASKS

    def count(self, muted: bool, need: Need | None) -> None:
        """One more report."""
        if need and self.wanted(need):
            self._asks, self._pause, self._last = self._asks + 1, PAUSE, need
            return
        self._pause = max(0, self._pause - 1)
        if not muted:
            self._asks = 0
        elif need is None:  # The last wake did its work, so any need from now on is a new one.
            self._last = NO_NEED
