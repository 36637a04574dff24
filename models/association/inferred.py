"""Links that come from the map and not from a measurement."""

import numpy as np

from remora.action import Action
from remora.arrays import Bools
from remora.report import Report


def inferred_sinr(report: Report, action: Action) -> Bools:
    """[ue]: whether its SINR rests on an inferred link: its own, or that of a cell which interferes with it."""
    assert action.subchannel is not None
    used, subchannel = np.unique(action.subchannel, return_inverse=True)
    sends = np.zeros((len(used), len(report.cells)), dtype=bool)
    sends[subchannel[action.assigned], action.serving[action.assigned]] = True
    heard = sends[subchannel] & (report.cells.carrier == report.cells.carrier[action.serving, None])
    return action.assigned & (heard & (report.doubt_db > 0)).any(axis=1)
