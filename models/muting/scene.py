"""One report, laid out to be described under many patterns. Loops over UEs use SIMD, so UEs are the last axis."""

import math
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints, Singles
from remora.compiled import maker
from remora.models.muting import beams, column
from remora.radio import noise_dbm
from remora.report import NONE, Report

SNR_RANGE_DB = (-150.0, 150.0)  # Products of features must fit single precision.
UNKNOWN_OVERLAP = -0.7  # Ours: two beams of unknown direction overlap by the antenna count to this power.
LANES = 8  # The UEs are padded to a multiple of this, so that SIMD leaves no remainder.

ANTENNAS, LAYERS, ROWS, CARRIER, PRIOR = range(5)  # Of a cell.
SNR, LOSS_DB, DOUBT_DB, LINK_ROWS = range(beams.GEOMETRY_ROWS, beams.GEOMETRY_ROWS + 4)  # After the geometry's rows.


class Scene(NamedTuple):
    """It keeps the last pattern's beams: one thread only."""

    cells: Singles  # [row, cell]
    links: Singles  # [cell, row, ue]
    aimed: Ints  # [ue]: the serving for which the next two hold.
    overlaps: Singles  # [cell, 3, ue]
    own: Singles  # [feature, ue]: those that depend on the serving link alone.

    @classmethod
    def of(cls, report: Report) -> "Scene":
        cells = report.cells
        radios = cells.max_power_dbm, cells.bandwidth_hz, report.noise_figure_db, cells.max_layers, cells.carrier
        arrays = cells.position_m, cells.is_macro, cells.azimuth_deg, cells.antennas, cells.antenna_rows
        links = report.ues.position_m, report.path_loss_db, report.doubt_db, report.azimuth_deg, report.elevation_deg
        return cls(*_lay_out(*radios, *arrays, *links))


@maker
def _lay_out(
    power_dbm: Floats,
    bandwidth_hz: Floats,
    noise_figure_db: float,
    layers: Ints,
    carrier: Ints,
    cell_m: Floats,
    is_macro: Bools,
    facing_deg: Floats,
    antennas: Ints,
    antenna_rows: Ints,
    ue_m: Floats,
    loss_db: Floats,
    doubt_db: Floats,
    azimuth_deg: Floats,
    elevation_deg: Floats,
) -> tuple[Singles, Singles, Ints, Singles, Singles]:
    ues, count = loss_db.shape
    padded = -(-ues // LANES) * LANES
    cells, links = np.zeros((PRIOR + 1, count), np.float32), np.zeros((count, LINK_ROWS, padded), np.float32)
    for cell in range(count):
        squarest = 1 << int(math.log2(antennas[cell])) // 2  # The panel with a power of two of rows.
        rows = float(squarest if antenna_rows[cell] == NONE else antenna_rows[cell])
        cells[ANTENNAS, cell], cells[LAYERS, cell], cells[ROWS, cell] = antennas[cell], layers[cell], rows
        cells[CARRIER, cell], cells[PRIOR, cell] = carrier[cell], antennas[cell] ** UNKNOWN_OVERLAP
        panel = is_macro[cell], facing_deg[cell], antennas[cell] / rows, rows
        beams.place(cell_m[cell], *panel, ue_m, azimuth_deg[:, cell], elevation_deg[:, cell], links[cell])
        budget_db = power_dbm[cell] - noise_dbm(bandwidth_hz[cell], noise_figure_db)
        for ue in range(ues):
            snr_db = min(max(budget_db - loss_db[ue, cell], SNR_RANGE_DB[0]), SNR_RANGE_DB[1])
            links[cell, SNR, ue] = np.float32(10) ** np.float32(snr_db / 10)
            links[cell, LOSS_DB, ue], links[cell, DOUBT_DB, ue] = loss_db[ue, cell], doubt_db[ue, cell]
    aimed, own = np.zeros(ues, np.int64), np.zeros((column.COUNT, ues), np.float32)
    aimed[:], own[:] = NONE, 1
    return cells, links, aimed, np.zeros((count, 3, padded), np.float32), own
