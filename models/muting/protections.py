"""What a pattern may cost against all cells on: in mean throughput, and for each UE."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from remora.arrays import Bools, Floats
from remora.models.muting.edge import edges_bps
from remora.report import Report

KEPT_SHARE = 0.9  # The contract's: what a UE that is already below the line keeps of its rate.
ROUNDING = 1e-12  # A sum in another order must not make all-on itself too costly.


@dataclass(frozen=True)
class Protections:
    floor_bps: Floats  # [ue]
    least_total_bps: float

    @classmethod
    def against(cls, report: Report, all_on_bps: Floats) -> Self:
        """`all_on_bps` [ue] is 0 or NaN for a UE with no assignment. A UE keeps what it has of a throughput target."""
        all_on_bps = np.fmax(all_on_bps, 0.0)
        served = all_on_bps[all_on_bps > 0]
        line_bps = report.min_edge_share * edges_bps(served) if len(served) else 0.0
        floor_bps = np.where(all_on_bps > line_bps, line_bps, np.minimum(line_bps, KEPT_SHARE * all_on_bps))
        floor_bps = np.maximum(floor_bps, np.minimum(report.ues.min_rate_bps, all_on_bps))
        return cls(floor_bps, (1 - report.max_mean_loss - ROUNDING) * float(all_on_bps.sum()))

    def starved(self, rate_bps: Floats) -> Bools:
        """[..., ue]"""
        return rate_bps < self.floor_bps


def starved(report: Report, all_on_bps: Floats, rate_bps: Floats) -> Bools:
    """[ue]: pushed below `min_edge_share` of the all-on edge, or, if already there, below 90% of its own rate."""
    return Protections.against(report, all_on_bps).starved(rate_bps)
