"""Whether one feedback shows that the RAN did not get what the answer promised."""

import math

import numpy as np

from remora.action import Outcome
from remora.arrays import Floats
from remora.breaker import Harm
from remora.report import Report

# All are ours.
OUTAGE_SHARE = 0.25  # Of the UEs. With all cells on, fewer that drop out are the radio's own losses.
SHORT_OF_FLOOR, SHORT_SHARE = 0.9, 0.1  # A UE is short below the first; more than the second of them is harm.
FAR_BELOW, FAR_ABOVE = 0.5, 4.0  # The median UE's measured throughput over its predicted one. More is seldom harm.


def harm(report: Report, outcome: Outcome, predicted_bps: Floats) -> Harm | None:
    """`predicted_bps` [ue] is for the action that was applied."""
    action, measurement = outcome.action, outcome.measurement
    lost = action.assigned & ~measurement.connected
    cut_off = report.task == "muting" and action.muted.any() and outcome.reward == 0
    if cut_off or lost.sum() > OUTAGE_SHARE * action.assigned.sum():
        return Harm.disconnected

    told = (predicted_bps > 0) & ~np.isnan(measurement.throughput_bps)
    measured, predicted = np.where(lost, 0.0, measurement.throughput_bps)[told], predicted_bps[told]
    floor = report.ues.min_rate_bps[told]
    short = (measured < SHORT_OF_FLOOR * floor) & (SHORT_OF_FLOOR * floor <= predicted)
    if report.task == "association" and short.sum() > SHORT_SHARE * told.sum():
        return Harm.under_floor
    far = (measured < FAR_BELOW * predicted) | (measured > FAR_ABOVE * predicted)
    return Harm.far_from_prediction if 2 * far.sum() > told.sum() else None


def log_bias(outcome: Outcome, predicted_bps: Floats) -> float | None:
    """ln(measured / predicted), of the total throughput of the UEs that carried traffic."""
    throughput_bps = outcome.measurement.throughput_bps
    carried = (predicted_bps > 0) & (throughput_bps > 0)
    return math.log(throughput_bps[carried].sum() / predicted_bps[carried].sum()) if carried.any() else None
