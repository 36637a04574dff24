"""Which cells may be muted, and whom each UE then takes: `remora.coverage.attach` for many patterns at once."""

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import inner, maker
from remora.coverage import coverage
from remora.models.sorting import sort_rows
from remora.report import NONE, Report


class Patterns:
    def __init__(self, report: Report) -> None:
        found, self.all_on = coverage(report), report.kept_muted
        self.covers = found.covers  # [ue, cell]
        self.free, self.present, self._order, self._at_risk, self.free_count, self.anyone_served = _survey(
            *found, self.all_on, report.cells.muted
        )

    def every(self) -> Bools:
        """[pattern, cell]: all that cut nobody off, all cells on first."""
        return self.covering(_gray_code(self.all_on, self.free, self.free_count))

    def covering(self, muted: Bools) -> Bools:
        """Those of the patterns [pattern, cell] that cut nobody off."""
        return _covering(self._at_risk, np.ascontiguousarray(muted)) if len(self._at_risk) else muted

    def serving(self, muted: Bools) -> Ints:
        """[pattern, ue], for patterns that mute only free cells and cut nobody off."""
        return _first_active(self._order, np.ascontiguousarray(muted))


@maker
def _survey(
    reaches: Bools, covers: Bools, stays_on: Bools, preference_db: Floats, all_on: Bools, muted: Bools
) -> tuple[Bools, Bools, Ints, Bools, int, bool]:
    """The free cells; the present pattern; each UE's cells in the order that it prefers them; the rows of `covers`
    that only free cells fill; how many cells are free; and whether any UE is in reach."""
    ues, cells = covers.shape
    free, present, anyone_served = np.zeros(cells, np.bool_), np.zeros(cells, np.bool_), False
    order, keys = np.zeros((ues, cells), np.int64), np.zeros((cells, 1))
    for cell in range(cells):
        free[cell] = not (stays_on[cell] or all_on[cell])
    for ue in range(ues):
        covering, last, reached = 0, 0, False
        for cell in range(cells):
            covering, last = covering + covers[ue, cell], cell if covers[ue, cell] else last
            keys[cell, 0], reached = -preference_db[ue, cell], reached or reaches[ue, cell]
        free[last] &= covering != 1
        sort_rows(keys, order[ue])
        order[ue, 0], anyone_served = order[ue, 0] if reached else NONE, anyone_served or reached
    at_risk, count, free_count = np.zeros((ues, cells), np.bool_), 0, 0
    for ue in range(ues):
        covered = safe = False
        for cell in range(cells):
            at_risk[count, cell] = covers[ue, cell]
            covered, safe = covered or covers[ue, cell], safe or (covers[ue, cell] and not free[cell])
        count += covered and not safe
    for cell in range(cells):
        present[cell], free_count = all_on[cell] or (muted[cell] and free[cell]), free_count + free[cell]
    return free, present, order, at_risk[:count], free_count, anyone_served


@maker
def _gray_code(all_on: Bools, free: Bools, free_count: int) -> Bools:
    """Neighbours differ in one cell, so few beams move between them."""
    muted = np.zeros((1 << free_count, len(free)), np.bool_)
    for number in range(len(muted)):
        switches = number ^ number >> 1
        for cell in range(len(free)):
            muted[number, cell] = switches & 1 == 1 if free[cell] else all_on[cell]
            switches >>= free[cell]
    return muted


@inner
def _cuts_off(at_risk: Bools, muted: Bools) -> bool:
    for ue in range(len(at_risk)):
        covered = False
        for cell in range(len(muted)):
            covered |= at_risk[ue, cell] & (not muted[cell])
        if not covered:
            return True
    return False


@maker
def _covering(at_risk: Bools, muted: Bools) -> Bools:
    kept, count = np.zeros(muted.shape, np.bool_), 0
    for pattern in range(len(muted)):
        for cell in range(muted.shape[1]):
            kept[count, cell] = muted[pattern, cell]
        count += not _cuts_off(at_risk, muted[pattern])
    return kept[:count]


@maker
def _first_active(order: Ints, muted: Bools) -> Ints:
    serving = np.zeros((len(muted), len(order)), np.int64)
    for pattern in range(len(muted)):
        for ue in range(len(order)):
            for rank in range(order.shape[1]):
                serving[pattern, ue] = cell = order[ue, rank]
                if cell == NONE or not muted[pattern, cell]:
                    break
    return serving
