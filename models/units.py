"""Tells feedback in a wrong unit from a poor link, by what any ordinary RAN delivers at the reported SINRs."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from remora.action import Action, Outcome
from remora.arrays import Floats
from remora.efficiency import sinr, total_power_w
from remora.link_model import IDEAL, POOREST
from remora.models.muting import column
from remora.models.muting.features import describe
from remora.models.muting.scene import Scene
from remora.report import Report

UNITS = {"bytes/s": 8, "kbit/s": 1e3, "kB/s": 8e3, "Mbit/s": 1e6, "MB/s": 8e6, "Gbit/s": 1e9}  # In bit/s.

# All are ours, and hold for the median UE. Bytes are an eighth of the ideal rate at most, and no RAN is far below the
# poorest link: only throughputs that are low by both measures are in doubt.
LOW_FOR_IDEAL, LOW_FOR_POOREST, HIGH_FOR_IDEAL = 0.22, 0.65, 6.0
POWER_FACTOR = 100.0
SUSPECT_SHARE = 0.25


def wrong_unit(report: Report, outcome: Outcome) -> str | None:
    """What is likely wrong with the units of this measurement, and the remedy."""
    return _wrong_throughput(report, outcome) or _wrong_power(report, outcome)


def suspect(latest_wrong: Sequence[bool]) -> bool:
    """Whether so much of a feed's latest feedback had a wrong unit that the rest has passed only by chance."""
    return sum(latest_wrong) > max(1, SUSPECT_SHARE * len(latest_wrong))


def _band_and_sinr(report: Report, action: Action) -> tuple[Floats, Floats]:
    """[ue] each: the hertz that a UE has to itself, and its linear SINR."""
    if report.task == "association":
        return report.subchannel_hz[action.serving], sinr(report, action)
    features = describe(Scene.of(report), action.muted[None], action.serving[None])[0][0]
    return report.cells.bandwidth_hz[action.serving] * features[:, column.SHARE], features[:, column.SINR].astype(float)


def _wrong_throughput(report: Report, outcome: Outcome) -> str | None:
    action, throughput_bps = outcome.action, outcome.measurement.throughput_bps
    carried = action.assigned & (throughput_bps > 0) & report.heard[np.arange(len(report.ues)), action.serving]
    if action.power_w is not None:
        carried &= action.power_w > 0
    if not carried.any():
        return None
    band_hz, linear_sinr = (each[carried] for each in _band_and_sinr(report, action))
    poorest = POOREST.bits_per_hz(linear_sinr)
    if report.link is not None:
        poorest = np.minimum(poorest, report.link.bits_per_hz(linear_sinr))
    measured = throughput_bps[carried] / band_hz
    of_ideal, of_poorest = (
        statistics.median((measured / np.maximum(rate, 1e-9)).tolist())
        for rate in (IDEAL.bits_per_hz(linear_sinr), poorest)
    )
    if of_ideal > HIGH_FOR_IDEAL:
        return (
            f"`throughput_bps` is {of_ideal:,.0f} times what the reported links can carry: give bit/s over the last "
            "interval, not a running total, and check `bandwidth_hz` and `max_layers`"
        )
    if of_ideal < LOW_FOR_IDEAL and of_poorest < LOW_FOR_POOREST:
        unit = min(UNITS, key=lambda name: abs(math.log(UNITS[name]) + math.log(max(of_poorest, 1e-300))))
        return (
            f"`throughput_bps` looks like {unit}, at {of_ideal:.1g} of what the reported links can carry: give bit/s. "
            "If the unit is right, send null for UEs with little to send, or state the RAN's `radio.link`"
        )
    return None


def _wrong_power(report: Report, outcome: Outcome) -> str | None:
    measured_w = outcome.measurement.power_w
    if report.task != "association" or measured_w is None:
        return None
    formula_w = total_power_w(report, outcome.action)
    if formula_w and not 1 / POWER_FACTOR < measured_w / formula_w < POWER_FACTOR:
        unit = "milliwatts" if measured_w > formula_w else "kilowatts"
        return f"`power_w` looks like {unit}, where the cells' own figures add up to {formula_w:.3g} W: give watts"
    return None
