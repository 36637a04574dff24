"""The cells that an answer must leave as they are. `Report.kept_on` and `Report.kept_muted` give the result."""

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import maker
from remora.report import NONE


@maker
def kept(
    loss_db: Floats, allowed: Bools, serving: Ints, can_mute: Bools, muted: Bools, wake: Bools
) -> tuple[Bools, Bools]:
    """[cell] each: those kept on, and those kept muted."""
    ues, cells = loss_db.shape
    on, off, heard = np.zeros(cells, np.bool_), np.zeros(cells, np.bool_), np.zeros(cells, np.bool_)
    for ue in range(ues):
        stranded = True
        for cell in range(cells):
            heard[cell] |= loss_db[ue, cell] < np.inf
            stranded &= not (loss_db[ue, cell] < np.inf and allowed[ue, cell])
        if stranded and serving[ue] != NONE:
            on[serving[ue]] = True
    for cell in range(cells):
        on[cell] |= not can_mute[cell] or wake[cell] or not (heard[cell] or muted[cell])
        off[cell] = muted[cell] and not (heard[cell] or on[cell])
    return on, off
