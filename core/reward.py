"""The reward of a decision, from what the RAN measured."""

from dataclasses import replace

import numpy as np

from remora.action import Action, Measurement
from remora.arrays import Bools, Floats
from remora.contract import Task
from remora.efficiency import bits_per_joule, total_power_w
from remora.report import Report

EDGE_PERCENTILE = 10  # Hoffmann and Kryszkiewicz's cell edge.


def edge_throughput_bps(throughput_bps: Floats) -> float:
    return float(np.percentile(throughput_bps, EDGE_PERCENTILE))


def reward(report: Report, action: Action, measurement: Measurement) -> float | None:
    """Of the action that was applied, from a RAN's feedback, which may be silent on a UE or on the power."""
    if report.task == "association":
        power_w = measurement.power_w or total_power_w(report, action)
        return earned(report.task, action.assigned, replace(measurement, power_w=power_w))
    if action.assigned.all():
        return earned(report.task, action.assigned, measurement)
    from remora.coverage import in_reach  # Numba's import is slow, and reading the log needs none of it.

    connected = measurement.connected & (action.assigned | (measurement.throughput_bps > 0))
    return earned(report.task, action.assigned | in_reach(report), replace(measurement, connected=connected))


def earned(task: Task, owed: Bools, measurement: Measurement) -> float | None:
    """Over the UEs that are `owed` service: bits per joule; or the edge throughput in bit/s, and 0 if one is cut off.

    None when most of them are left out.
    """
    cut_off = owed & ~measurement.connected
    if task == "muting" and cut_off.any():
        return 0.0
    measured = owed & measurement.connected & ~np.isnan(measurement.throughput_bps)
    told = np.count_nonzero(cut_off | measured)
    if told == 0 or 2 * told < np.count_nonzero(owed):
        return None
    throughput_bps = measurement.throughput_bps[measured]
    if task == "muting":
        return edge_throughput_bps(throughput_bps)
    return bits_per_joule(throughput_bps, measurement.power_w or 0.0)
