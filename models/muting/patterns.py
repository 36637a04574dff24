"""Which cells may be muted, and whom each UE then takes: `remora.coverage.attach` for many patterns at once."""

from functools import cache

import numpy as np
from numba import njit

from remora.arrays import Bools, Ints
from remora.coverage import headroom_db, preference_db, stays_on
from remora.report import NONE, Report


class Patterns:
    def __init__(self, report: Report) -> None:
        headroom = headroom_db(report)
        self.all_on = report.kept_muted
        self.covers = headroom >= report.doubt_db  # [ue, cell]
        reached, covering = (headroom >= 0).any(axis=1), self.covers.sum(axis=1)
        self.anyone_served = bool(reached.any())
        self.free = ~(stays_on(report) | report.kept_muted | self.covers[covering == 1].any(axis=0))  # [cell]
        self.present = self.all_on | report.cells.muted & self.free
        self._order = np.ascontiguousarray(np.argsort(-preference_db(report), axis=1, kind="stable"))
        self._order[~reached] = NONE
        self._at_risk = self.covers[(covering > 0) & ~(self.covers @ ~self.free)].T.astype(np.float32)

    def every(self) -> Bools:
        """[pattern, cell]: all that cut nobody off, all cells on first."""
        switches = _gray_code(np.count_nonzero(self.free))
        muted = self.all_on[None].repeat(len(switches), axis=0)
        muted[:, self.free] = switches
        return self.covering(muted)

    def covering(self, muted: Bools) -> Bools:
        """Those of the patterns [pattern, cell] that cut nobody off."""
        return muted[((~muted).astype(np.float32) @ self._at_risk).all(axis=1)] if self._at_risk.size else muted

    def serving(self, muted: Bools) -> Ints:
        """[pattern, ue], for patterns that mute only free cells and cut nobody off."""
        serving = np.empty((len(muted), len(self._order)), dtype=np.int64)
        _first_active(self._order, np.ascontiguousarray(muted), serving)
        return serving


@cache
def _gray_code(bits: int) -> Bools:
    """Neighbours differ in one cell, so few beams move between them."""
    number = np.arange(2**bits)
    return ((number ^ number >> 1)[:, None] >> np.arange(bits) & 1).astype(bool)


@njit(cache=True, nogil=True)
def _first_active(order: Ints, muted: Bools, serving: Ints) -> None:
    for pattern in range(len(muted)):
        for ue in range(len(order)):
            for cell in order[ue]:
                serving[pattern, ue] = cell
                if cell < 0 or not muted[pattern, cell]:
                    break
