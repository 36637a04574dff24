"""A check of an action against the contract. It shares no code with the search or the guard."""

import numpy as np

from remora.action import Action
from remora.arrays import Floats
from remora.efficiency import floor_rates_bps, rates_bps
from remora.link_model import LinkRange
from remora.models.association.cover import cover_links
from remora.report import NONE, Report

TOLERANCE = 1e-6


def breaches(report: Report, action: Action, measured_bps: Floats | None = None) -> list[str]:
    """What the action breaks, by the formula or by measured rates. An unserved UE is no breach: count those apart.

    Where no link is stated, the formula judges floors and backhaul by the best link that the RAN may have.
    """
    assert action.subchannel is not None and action.power_w is not None
    cells, ue = report.cells, np.flatnonzero(action.assigned)
    cell, subchannel, power_w = action.serving[ue], action.subchannel[ue], action.power_w[ue]
    if not (np.isfinite(power_w) & (power_w >= 0)).all():
        return ["a power is negative or not finite"]
    if ((subchannel < 0) | (subchannel >= report.subchannels)).any():
        return ["a subchannel is outside the band"]
    best = LinkRange.of(report.link, report.link_fit).best
    rate_bps = (rates_bps(report, action, best) if measured_bps is None else measured_bps)[ue]
    sure_bps = floor_rates_bps(report, action)[ue] if measured_bps is None else rate_bps
    fixed, covers = report.ues.subchannel[ue], cover_links(report)[~action.assigned]

    def by_cell(values: Floats | None) -> Floats:
        return np.bincount(cell, values, len(cells)).astype(float) * (1 - TOLERANCE)

    found = {
        "a UE is served over a link that is unheard or barred": ~report.usable[ue, cell],
        "a muted cell serves a UE": action.muted[cell],
        "a cell that must stay on is muted": action.muted & report.kept_on,
        "a muted cell that nobody hears is woken": ~action.muted & report.kept_muted,
        "an unmet UE is left without cover": covers.any(axis=1) & ~(covers & ~action.muted).any(axis=1),
        "a UE is off its fixed subchannel": (fixed != NONE) & (fixed != subchannel),
        "a cell gives a subchannel twice": np.unique(cell * report.subchannels + subchannel, return_counts=True)[1] > 1,
        "a cell has more UEs than it may": by_cell(None) > cells.max_ues,
        "a cell is over its power": by_cell(power_w) > cells.max_power_w,
        "a cell is over its backhaul": by_cell(rate_bps) > cells.backhaul_bps,
        "a UE is under its floor": sure_bps < report.ues.min_rate_bps[ue] * (1 - TOLERANCE),
    }
    return [promise for promise, broken in found.items() if broken.any()]
