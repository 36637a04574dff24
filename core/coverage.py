"""When a cell covers a UE; and for muting, which cell the UE takes."""

from typing import NamedTuple

import numpy as np

from remora.action import Action, muted_mask
from remora.arrays import Bools, Floats, Ints
from remora.compiled import inner_maker, maker
from remora.efficiency import within_reach
from remora.radio import noise_dbm, to_db
from remora.report import NONE, Report

COVERAGE_BELOW_NOISE_DB = 6.0  # Ours: about where the most robust modulation stops decoding.
HANDOVER_MARGIN_DB = 3.0  # Ours: a common A3 offset.
RELIEF_MARGIN_DB = 1.0  # Ours: in its place where the next cell is less busy, since a UE held back there sets the edge.
SETBACK_DB = 1000.0  # More than any two received powers can differ by.


class Coverage(NamedTuple):
    reaches: Bools  # [ue, cell]: whether the cell may serve the UE, and when on keeps it connected.
    covers: Bools  # [ue, cell]: the same with an inferred link judged at its worst.
    stays_on: Bools  # [cell]: `Report.kept_on`, and each that may be the only cover of a UE that nothing surely covers.
    # [ue, cell]: received power per hertz, plus the present cell's margin; −∞ if it cannot serve. A cell that only
    # reaches the UE is set back behind all that cover it, and one that does not reach it behind those.
    preference_db: Floats


def coverage(report: Report) -> Coverage:
    cells = report.cells
    links = report.path_loss_db, report.doubt_db, report.allowed, report.ues.serving
    radios = cells.max_power_dbm, cells.bandwidth_hz, max_loss_db(report), cells.max_layers
    states = cells.muted, report.kept_on
    return Coverage(*_cover(*links + radios + states))


def max_loss_db(report: Report) -> Floats:
    """[cell]: the most path loss at which it covers a UE. Association has no array gain, and no `min_rx_dbm`."""
    cells, muting = report.cells, report.task == "muting"
    if muting and report.min_rx_dbm is not None:
        return cells.max_power_dbm - report.min_rx_dbm
    noise = cells.bandwidth_hz, report.subchannels, report.noise_figure_db
    return _link_budget_db(cells.max_power_dbm, *noise, cells.antennas, muting)


def in_reach(report: Report) -> Bools:
    """[ue]: whether some cell covers it; for association, whether one could meet its floor."""
    return np.asarray(coverage(report).covers.any(axis=1)) if report.task == "muting" else within_reach(report)


def attach(report: Report, muted: Bools) -> Action:
    """Mute these cells, and give each UE that is still in reach the strongest active cell that covers it."""
    muted, found = muted_mask(report, muted), coverage(report)
    strongest = np.where(muted, -np.inf, found.preference_db).argmax(axis=1)
    return Action(muted, np.where((found.reaches & ~muted).any(axis=1), strongest, NONE))


@maker
def _link_budget_db(
    power_dbm: Floats, bandwidth_hz: Floats, subchannels: int, noise_figure_db: float, antennas: Ints, beams: bool
) -> Floats:
    budget_db = np.zeros(len(power_dbm))
    for cell in range(len(power_dbm)):
        least_dbm = noise_dbm(bandwidth_hz[cell] / subchannels, noise_figure_db) - COVERAGE_BELOW_NOISE_DB
        budget_db[cell] = power_dbm[cell] - least_dbm + beams * to_db(float(antennas[cell]))
    return budget_db


@maker
def _cover(
    loss_db: Floats,
    doubt_db: Floats,
    allowed: Bools,
    serving: Ints,
    power_dbm: Floats,
    bandwidth_hz: Floats,
    max_loss_db: Floats,
    layers: Ints,
    muted: Bools,
    kept_on: Bools,
) -> tuple[Bools, Bools, Bools, Floats]:
    ues, cells = loss_db.shape
    reaches, covers = np.zeros((ues, cells), np.bool_), np.zeros((ues, cells), np.bool_)
    stays_on, preference_db = np.zeros(cells, np.bool_), np.zeros((ues, cells))
    per_hz_dbm, headroom_db = np.zeros(cells), np.zeros(cells)
    for cell in range(cells):
        per_hz_dbm[cell], stays_on[cell] = power_dbm[cell] - to_db(bandwidth_hz[cell]), kept_on[cell]
    for ue in range(ues):
        sure = False
        for cell in range(cells):
            loss = loss_db[ue, cell] if allowed[ue, cell] else np.inf
            headroom_db[cell] = max_loss_db[cell] - loss
            reaches[ue, cell], covers[ue, cell] = headroom_db[cell] >= 0, headroom_db[cell] >= doubt_db[ue, cell]
            setbacks = 0 if covers[ue, cell] else 1 if reaches[ue, cell] else 2
            preference_db[ue, cell] = per_hz_dbm[cell] - loss - setbacks * SETBACK_DB
            sure |= covers[ue, cell]
        for cell in range(cells):
            stays_on[cell] |= not sure and headroom_db[cell] >= -doubt_db[ue, cell]
    _add_margins(preference_db, covers, serving, layers, muted)
    return reaches, covers, stays_on, preference_db


@inner_maker
def _add_margins(preference_db: Floats, covers: Bools, serving: Ints, layers: Ints, muted: Bools) -> None:
    load = np.zeros(len(layers))
    for cell in serving:
        load[cell] += cell != NONE
    for ue in range(len(serving)):
        present = serving[ue]
        if present == NONE or not covers[ue, present]:
            continue
        following, strongest_db = 0, -np.inf
        for cell in range(len(layers)):
            if cell != present and not muted[cell] and preference_db[ue, cell] > strongest_db:
                following, strongest_db = cell, preference_db[ue, cell]
        relief = (load[following] + 1) / layers[following] < load[present] / layers[present]
        preference_db[ue, present] += RELIEF_MARGIN_DB if relief else HANDOVER_MARGIN_DB
