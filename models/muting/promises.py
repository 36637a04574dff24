"""Checks an answer against the contract's promises, one UE at a time and with none of the guard's code."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from remora.action import Action
from remora.arrays import Floats
from remora.coverage import COVERAGE_BELOW_NOISE_DB, HANDOVER_MARGIN_DB, attach
from remora.report import NONE, Report

TOLERANCE = 1e-3  # Predictions are in single precision.


def breaches(report: Report, action: Action, predict: Callable[[Action], Floats] | None = None) -> list[str]:
    """The promises broken. The two protections concern predictions: give `predict` (bit/s [ue]) to check them."""
    ids = report.cells.ids
    found = [f"cell {ids[i]!r} must stay on" for i in np.flatnonzero(action.muted & report.kept_on)]
    found += [f"cell {ids[i]!r} was woken for nobody" for i in np.flatnonzero(~action.muted & report.kept_muted)]
    for ue, name in enumerate(report.ues.ids):
        found += [f"UE {name!r} {fault}" for fault in _attachment(report, action, ue)]
    if predict is not None and action.assigned.any():
        all_on = attach(report, report.kept_muted)
        found += _protections(report, all_on, predict(all_on), predict(action))
    return found


def _attachment(report: Report, action: Action, ue: int) -> Iterator[str]:
    cells, serving = report.cells, action.serving[ue]
    covering, reaching, strength_db = [], [], {}
    for cell in np.flatnonzero(report.usable[ue]):
        rx_dbm = cells.max_power_dbm[cell] - report.path_loss_db[ue, cell]
        least_dbm = report.noise_dbm[cell] - COVERAGE_BELOW_NOISE_DB - 10 * math.log10(cells.antennas[cell])
        headroom_db = rx_dbm - (least_dbm if report.min_rx_dbm is None else report.min_rx_dbm)
        if headroom_db >= report.doubt_db[ue, cell]:
            covering.append(cell)
        if headroom_db >= 0:
            reaching.append(cell)
        if not action.muted[cell]:
            strength_db[cell] = rx_dbm - 10 * math.log10(cells.bandwidth_hz[cell])
    if covering and (serving == NONE or action.muted[covering].all()):
        yield "is cut off"
    elif serving != NONE and serving not in strength_db:
        yield "is on a cell that is muted, barred or not heard"
    elif serving != NONE:
        rivals = covering or [cell for cell in reaching if cell in strength_db]
        margin_db = HANDOVER_MARGIN_DB if serving == report.ues.serving[ue] else 0.0
        if serving not in rivals:
            yield "is on a cell that does not cover it"
        elif strength_db[serving] + margin_db < max(strength_db.get(cell, -math.inf) for cell in rivals) - 1e-9:
            yield "is not on its strongest active cell"


def _protections(report: Report, all_on: Action, before_bps: Floats, after_bps: Floats) -> Iterator[str]:
    if after_bps.sum() * (1 + TOLERANCE) < (1 - report.max_mean_loss) * before_bps.sum():
        yield "the mean throughput falls by more than max_mean_loss"
    line_bps = report.min_edge_share * np.percentile(before_bps[all_on.assigned], 10)
    for ue in np.flatnonzero(all_on.assigned):
        before, after = before_bps[ue], after_bps[ue] * (1 + TOLERANCE)
        if after < line_bps and (before > line_bps or after < 0.9 * before):
            yield f"UE {report.ues.ids[ue]!r} is starved"
        if after < min(before, report.ues.min_rate_bps[ue]):
            yield f"UE {report.ues.ids[ue]!r} is pushed below its throughput target"
