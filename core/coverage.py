"""Muting: which cell a UE takes, and when it is cut off."""

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats
from remora.radio import to_db
from remora.report import NONE, Report

COVERAGE_BELOW_NOISE_DB = 6.0  # Ours: about where the most robust modulation stops decoding.
HANDOVER_MARGIN_DB = 3.0  # Ours: a common A3 offset.
RELIEF_MARGIN_DB = 1.0  # Ours: in its place where the next cell is less busy, since a UE held back there sets the edge.


def headroom_db(report: Report) -> Floats:
    """[ue, cell]: how far the received power is above the least that keeps a UE connected; −∞ where it cannot serve."""
    cells = report.cells
    least_dbm: Floats | float | None = report.min_rx_dbm
    if least_dbm is None:
        least_dbm = report.noise_dbm - COVERAGE_BELOW_NOISE_DB - to_db(cells.antennas.astype(float))
    return np.where(report.allowed, cells.max_power_dbm - report.path_loss_db - least_dbm, -np.inf)


def covers(report: Report) -> Bools:
    """[ue, cell]: whether the cell, when on, keeps the UE connected. An inferred link is judged at its worst."""
    return headroom_db(report) >= report.doubt_db


def stays_on(report: Report) -> Bools:
    """[cell]: `Report.kept_on`, and each cell that may be the only cover of a UE that nothing surely covers."""
    if not report.doubt_db.any():
        return report.kept_on
    headroom = headroom_db(report)
    in_doubt = ~(headroom >= report.doubt_db).any(axis=1)
    return report.kept_on | (headroom >= -report.doubt_db)[in_doubt].any(axis=0)


def preference_db(report: Report) -> Floats:
    """[ue, cell]: received power per hertz, plus the margin for the present cell; −∞ where a cell cannot serve."""
    cells = report.cells
    per_hz = np.where(report.allowed, cells.max_power_dbm - to_db(cells.bandwidth_hz) - report.path_loss_db, -np.inf)
    if (report.ues.serving == NONE).all():
        return per_hz
    present = report.ues.serving[:, None] == np.arange(len(cells))
    load, next_cell = present.sum(axis=0), np.where(present | cells.muted, -np.inf, per_hz).argmax(axis=1)
    relief = ((load + 1) / cells.max_layers)[next_cell, None] < load / cells.max_layers
    return per_hz + np.where(relief, RELIEF_MARGIN_DB, HANDOVER_MARGIN_DB) * (present & covers(report))


def attach(report: Report, muted: Bools) -> Action:
    """Mute these cells, and give each UE that is still in reach its strongest active cell."""
    strongest = np.where(muted, -np.inf, preference_db(report)).argmax(axis=1)
    return Action(muted, np.where(((headroom_db(report) >= 0) & ~muted).any(axis=1), strongest, NONE))
