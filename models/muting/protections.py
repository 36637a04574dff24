"""What a pattern may cost against all cells on: in mean throughput, and for each UE."""

import numpy as np

from remora.arrays import Bools, Floats
from remora.compiled import maker
from remora.models.muting.edge import sure_edge_bps
from remora.report import Report

KEPT_SHARE = 0.9  # The contract's: what a UE that is already below the line keeps of its rate.
ROUNDING = 1e-12  # A sum in another order must not make all-on itself too costly.


@maker
def protections(
    all_on_bps: Floats, min_rate_bps: Floats, min_edge_share: float, max_mean_loss: float
) -> tuple[Floats, float]:
    """The least for each UE, and the least total. A UE keeps what it has of a throughput target.

    `all_on_bps` [ue] is 0 or NaN for a UE with no assignment.
    """
    floor_bps, served_bps, total_bps = np.zeros(len(all_on_bps)), np.zeros(len(all_on_bps)), 0.0
    for ue in range(len(all_on_bps)):
        served_bps[ue] = all_on_bps[ue] if all_on_bps[ue] > 0 else np.nan
    line_bps = min_edge_share * sure_edge_bps(served_bps, floor_bps)
    for ue in range(len(all_on_bps)):
        rate = all_on_bps[ue] if all_on_bps[ue] > 0 else 0.0
        floor = line_bps if rate > line_bps else min(line_bps, KEPT_SHARE * rate)
        floor_bps[ue], total_bps = max(floor, min(min_rate_bps[ue], rate)), total_bps + rate
    return floor_bps, (1 - max_mean_loss - ROUNDING) * total_bps


def starved(report: Report, all_on_bps: Floats, rate_bps: Floats) -> Bools:
    """[ue]: pushed below `min_edge_share` of the all-on edge, or, if already there, below 90% of its own rate."""
    return rate_bps < protections(all_on_bps, report.ues.min_rate_bps, report.min_edge_share, report.max_mean_loss)[0]
