"""Links that come from the map and not from a measurement.

They miss the fading, so a cell that sends over them disturbs other UEs by an unknown amount. A muted cell is therefore
woken first and given UEs in the next answer, once they have measured it. It serves at once only to meet more floors.
"""

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats
from remora.models.association.curve import RateCurve
from remora.models.association.posing import pose
from remora.models.association.search import shortlist, usual_work
from remora.report import Report

PAYBACK_ANSWERS = 10  # Ours: cells are woken to be measured if they should repay that idle step within so many answers.
SCOUTING_SHARE = 0.2  # Ours: of the usual search's work.


def unmeasured_cells(report: Report) -> Bools:
    """[cell]: the muted cells with an inferred link that a UE would measure if they were on."""
    inferred = report.doubt_db > 0
    if not inferred.any():
        return np.zeros(len(report.cells), dtype=bool)
    measures = (report.heard & ~inferred).any(axis=1)
    return report.cells.muted & (inferred & report.heard)[measures].any(axis=0)


def sinr_doubt_db(report: Report) -> Floats:
    """[ue, cell]: the doubt of each link together with that of its most doubtful interferer, as independent errors."""
    sends = report.heard & report.usable.any(axis=0)
    doubt_db = np.where(sends, report.doubt_db, 0.0)
    worst_db = np.zeros_like(doubt_db)
    for carrier in np.unique(report.cells.carrier):
        shared = report.cells.carrier == carrier
        second, first = np.sort(np.pad(doubt_db[:, shared], ((0, 0), (1, 0))), axis=1)[:, -2:].T[..., None]
        worst_db[:, shared] = np.where(doubt_db[:, shared] == first, second, first)
    return np.hypot(report.doubt_db, worst_db)


def worth_measuring(report: Report, curve: RateCurve, on: Bools, score: float) -> Bools:
    """[cell]: those to wake, where a short search on the map's links beats the `score` of the cells that are `on`."""
    problem = pose(report, curve)
    plans, scores = shortlist(problem, 1, int(SCOUTING_SHARE * usual_work(problem)))
    wanted = unmeasured_cells(report) & np.isin(np.arange(len(on)), plans[0]["cell"])
    operating_w = report.cells.operating_power_w
    return wanted & (PAYBACK_ANSWERS * (scores[0] - score) * (operating_w @ on) > operating_w @ wanted)


def inferred_sinr(report: Report, action: Action) -> Bools:
    """[ue]: whether its SINR rests on an inferred link: its own, or that of a cell which interferes with it."""
    assert action.subchannel is not None
    used, subchannel = np.unique(action.subchannel, return_inverse=True)
    sends = np.zeros((len(used), len(report.cells)), dtype=bool)
    sends[subchannel[action.assigned], action.serving[action.assigned]] = True
    heard = sends[subchannel] & (report.cells.carrier == report.cells.carrier[action.serving, None])
    return action.assigned & (heard & (report.doubt_db > 0)).any(axis=1)
