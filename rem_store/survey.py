"""The map's passes over a report's links. At a small network's size, NumPy's calls would cost more than the work."""

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import kernel, maker
from remora.rem_store.spots import AZIMUTH_DEG, COLUMNS, ELEVATION_DEG, HEARD, LOSS_DB, MISSED, X_M, Y_M

# What `survey` says of a cell, as bits.
ANY_HEARD, ANY_AIMED, ANY_OPEN, MAP_MAY_FILL, MAP_MAY_AIM = 1, 2, 4, 8, 16


@maker
def survey(
    position_m: Floats, loss_db: Floats, azimuth_deg: Floats, elevation_deg: Floats, muted: Bools, antennas: Ints
) -> tuple[Floats, Bools, Ints]:
    """Rows for the map [cell, ue, COLUMNS], the links that are open to filling [ue, cell], and each cell's bits.

    Only UEs that have a position and measure something give rows. An absent link to a cell that is on means
    "not heard" and is not open, unless the UE gave only its position.
    """
    ues, cells = loss_db.shape
    rows, is_open, bits = np.zeros((cells, ues, COLUMNS)), np.zeros((ues, cells), np.bool_), np.zeros(cells, np.int64)
    kept = 0
    for ue in range(ues):
        placed, measures = not np.isnan(position_m[ue, 0]), False
        for cell in range(cells):
            measures |= loss_db[ue, cell] < np.inf
        for cell in range(cells):
            heard, aimed = loss_db[ue, cell] < np.inf, not np.isnan(azimuth_deg[ue, cell])
            is_open[ue, cell] = not heard and (muted[cell] or (placed and not measures))
            bits[cell] |= ANY_HEARD * heard | ANY_OPEN * is_open[ue, cell]
            if placed:
                bits[cell] |= ANY_AIMED * (heard and aimed) | MAP_MAY_FILL * is_open[ue, cell]
                bits[cell] |= MAP_MAY_AIM * (heard and not aimed and antennas[cell] > 1)
            row = rows[cell, kept]
            row[X_M], row[Y_M], row[HEARD], row[MISSED] = position_m[ue, 0], position_m[ue, 1], heard, not heard
            row[LOSS_DB] = loss_db[ue, cell] if heard else 0.0
            row[AZIMUTH_DEG] = azimuth_deg[ue, cell] if heard else np.nan
            row[ELEVATION_DEG] = elevation_deg[ue, cell]
        kept += placed and measures
    return rows if kept == ues else rows[:, :kept].copy(), is_open, bits


@kernel
def fill(links: Floats, cell: int, is_open: Bools, told: Floats, aim: bool) -> int:
    """Writes estimates [4, ue] into a cell's open `links` [4, ue, cell] and closes them. Returns how many stay open.

    With `aim`, links that were reported without angles get those too.
    """
    still_open = 0
    for ue in range(len(is_open)):
        filled = is_open[ue, cell] and told[0, ue] < np.inf
        if filled:
            links[0, ue, cell], links[1, ue, cell] = told[0, ue], told[1, ue]
        if (filled or (aim and links[0, ue, cell] < np.inf)) and np.isnan(links[2, ue, cell]):
            links[2, ue, cell] = told[2, ue]
            if np.isnan(links[3, ue, cell]):
                links[3, ue, cell] = told[3, ue]
        is_open[ue, cell] &= np.isnan(told[0, ue])
        still_open += is_open[ue, cell]
    return still_open
