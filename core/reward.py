"""The reward of a decision, from what the RAN measured."""

import numpy as np

from remora.action import Action, Measurement
from remora.arrays import Floats
from remora.efficiency import bits_per_joule, total_power_w
from remora.report import Report

EDGE_PERCENTILE = 10  # Hoffmann and Kryszkiewicz's cell edge.


def edge_throughput_bps(throughput_bps: Floats) -> float:
    return float(np.percentile(throughput_bps, EDGE_PERCENTILE))


def reward(report: Report, action: Action, measurement: Measurement) -> float | None:
    """Edge throughput in bit/s for muting, bits per joule for association. None when most UEs are left out."""
    dropped = action.assigned & ~measurement.connected
    measured = action.assigned & measurement.connected & ~np.isnan(measurement.throughput_bps)
    told = np.count_nonzero(dropped | measured)
    if told == 0 or 2 * told < np.count_nonzero(action.assigned):
        return None
    throughput_bps = measurement.throughput_bps[measured]
    if report.task == "muting":
        return 0.0 if dropped.any() else edge_throughput_bps(throughput_bps)
    return bits_per_joule(throughput_bps, measurement.power_w or total_power_w(report, action))
