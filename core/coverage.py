"""Muting: which cell a UE takes, and when it is cut off."""

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats
from remora.radio import to_db
from remora.report import NONE, Report

COVERAGE_BELOW_NOISE_DB = 6.0  # Ours: about where the most robust modulation stops decoding.
HANDOVER_MARGIN_DB = 3.0  # Ours: a common A3 offset.


def covers(report: Report) -> Bools:
    """[ue, cell]: whether the cell, when on, keeps the UE connected. An inferred link is judged at its worst."""
    cells = report.cells
    least_dbm = report.min_rx_dbm
    if least_dbm is None:
        least_dbm = report.noise_dbm - COVERAGE_BELOW_NOISE_DB - to_db(cells.antennas.astype(float))
    return report.allowed & (cells.max_power_dbm - report.path_loss_db - report.doubt_db >= least_dbm)


def preference_db(report: Report) -> Floats:
    """[ue, cell]: received power per hertz, plus the margin for the present cell; −∞ where a cell cannot serve."""
    cells = report.cells
    per_hz = cells.max_power_dbm - to_db(cells.bandwidth_hz) - report.path_loss_db
    present = report.ues.serving[:, None] == np.arange(len(cells))
    return np.where(report.allowed, per_hz + HANDOVER_MARGIN_DB * present, -np.inf)


def attach(report: Report, muted: Bools) -> Action:
    """Mute these cells, and give each UE that is still covered its strongest active cell."""
    strongest = np.where(muted, -np.inf, preference_db(report)).argmax(axis=1)
    return Action(muted, np.where((covers(report) & ~muted).any(axis=1), strongest, NONE))
