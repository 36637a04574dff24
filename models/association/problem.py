"""A report as the compiled search reads it, together with the search's working state.

Gains are over the noise, so an SINR is `gain × power / (1 + interference)`. Every SINR here is also divided by the
rate curve's gap, which makes a rate `width × ln(1 + SINR)` on any RAN.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from remora.action import Action
from remora.models.association.curve import SHANNON, RateCurve
from remora.models.association.kernel import inlined
from remora.radio import from_db
from remora.report import NONE, Report

HANDOVER_MARGIN = 0.9  # Ours: a handover must win this ÷ UEs^1.5 of the efficiency: 8% among 5 UEs, 0.03% among 200.
SWITCH_MARGIN = 0.02  # Ours: a switch must win this much, times the cell's share of the operating power.
ROUNDING = 1e-9  # Floors are aimed at this much above, and limits this much below.
NEAR = 6  # How many of its strongest open cells a UE's moves are drawn from.

Array = Any  # Records, whose fields the kernels read as attributes.


def _record(integers: str, reals: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in integers.split()] + [(name, np.float64) for name in reals.split()])


UE = _record(
    # Its fixed subchannel and present cell; where it is served; its place among the subchannel's members; the next
    # UE of its cell; how many `near` cells it has; how often it has bid for a slot.
    "fixed present cell subchannel seat next choices bids",
    # Its own gain; its floor as an SINR and as a rate; what the floor takes when every UE sits on its own, and now;
    # the power beyond that, and both together; the best slack so far; its power before the guard.
    "gain target floor_bps least_w floor_w slack_w power_w sinr best_slack_w wanted_w "
    # In bit/s: the cost of a watt of its slack, of a watt more on its floor, and of a unit of interference at it. Then
    # its cell's weight, and what it adds where it is.
    "slack_cost toll price weight worth",
)
CELL = _record(
    # `open` cells may take UEs, up to `seats` of them. `first` starts the list of those that it has.
    "carrier seats open load first cheapest",
    # `wake_w` is what using the cell adds to the power, and `switch` what it takes from the score. `least_w` and
    # `floor_bps` are sums over its UEs. A bit is worth `weight` here, under 1 when the backhaul is full, and a watt
    # costs `cost`, over the efficiency when the budget is. The last two are the sums of a guess.
    "hz width budget_w backhaul_bps wake_w switch least_w floor_bps weight cost guessed_nats guessed_ues",
)
TOTAL = _record(
    # Subchannels below `pinned` are some UE's fixed one. `work` estimates nanoseconds from counts of operations.
    "pinned served cursor random work",
    "base_w handover gap ceiling efficiency rate_bps",
)
VESSEL = _record("ue", "share spread width cost floor_w rise echo most slack_w")
TRIAL = _record("ue cell", "gain target width cost power_w price")


class Problem(NamedTuple):
    gain: Array  # [ue, cell]
    target: Array  # [ue, cell]: the floor as an SINR; infinite where the cell cannot meet it.
    ranked: Array  # [ue, rank]: the cells that could serve, strongest first, then NONE.
    steps: Array  # [step, (SINR, bit/s/Hz)] of a measured rate curve; empty for Shannon's.
    ues: Array
    cells: Array
    total: Array  # One record.
    holder: Array  # [subchannel, cell]: the UE there, or NONE.
    members: Array  # [subchannel, seat]: its UEs.
    size: Array  # [subchannel]: how many.
    cross: Array  # [ue, seat]: the gain to this UE from the cell of that member; 0 for itself and other carriers.
    inverse: Array  # [ue, seat]: watts more that this UE needs for each watt of that member's slack.
    spare: Array  # [2, seat], scratch.
    vessels: Array  # [ue], scratch for water-filling.


def subchannel_labels(report: Report) -> Array:
    """The subchannels worth telling apart: the fixed ones, then no more others than there are UEs to take them."""
    fixed = report.ues.subchannel.tolist()
    pinned = set(fixed) - {NONE}
    free = max(fixed.count(NONE), 0 if pinned else 1)
    others = [k for k in range(min(report.subchannels, len(pinned) + free)) if k not in pinned]
    return np.array(sorted(pinned) + others[:free])


def pose(report: Report, curve: RateCurve = SHANNON, labels: Array = None) -> Problem:
    """The problem with no UE served yet. Its subchannel `k` is the report's `labels[k]`."""
    labels = subchannel_labels(report) if labels is None else labels
    given, hz = report.cells, report.subchannel_hz
    count, seats = len(report.ues), min(len(report.ues), len(given)) + 2
    gain = from_db(30.0 - report.noise_dbm - report.path_loss_db)
    floor_bps = report.ues.min_rate_bps[:, None]
    target = curve.sinr_for(floor_bps / hz) * from_db(report.doubt_db + report.rate_margin_db) * (1 + ROUNDING)
    usable = report.allowed & (target <= gain * given.max_power_w * (1 + 10 * ROUNDING))
    usable &= (floor_bps <= given.backhaul_bps) & (given.max_ues > 0)
    ranked = np.argsort(np.where(usable, -gain * given.max_power_w, 0.0), axis=1, kind="stable")
    ranked[np.arange(len(given)) >= usable.sum(axis=1, keepdims=True)] = NONE

    ues, cells, total = np.zeros(count, UE), np.zeros(len(given), CELL), np.zeros(1, TOTAL)
    place = np.full(report.subchannels + 1, NONE)
    place[labels] = np.arange(len(labels))
    ues["fixed"], ues["present"], ues["cell"] = place[report.ues.subchannel], report.ues.serving, NONE
    cells["carrier"], cells["seats"], cells["open"] = given.carrier, np.minimum(given.max_ues, len(labels)), 1
    cells["hz"], cells["width"] = hz, hz * (curve.scale / math.log(2))
    cells["budget_w"], cells["backhaul_bps"] = given.max_power_w * (1 - ROUNDING), given.backhaul_bps * (1 - ROUNDING)
    cells["wake_w"] = wake_w = np.where(report.kept_on, 0.0, given.operating_power_w)
    base_w = given.operating_power_w @ report.kept_on
    if report.mute_state_given:
        share = wake_w / np.maximum(np.maximum(wake_w, given.operating_power_w @ ~given.muted), 1e-300)
        cells["switch"] = np.where(given.muted, SWITCH_MARGIN, -SWITCH_MARGIN) * share
    pinned, handover = ues["fixed"].max(initial=NONE) + 1, HANDOVER_MARGIN / max(count, 1) ** 1.5
    total[0] = (pinned, 0, 0, 1, 0, base_w, handover, curve.gap, curve.ceiling / curve.gap, 0.0, 0.0)
    return Problem(
        np.ascontiguousarray(gain),
        np.ascontiguousarray(np.where(usable, target / curve.gap, np.inf)),
        np.ascontiguousarray(ranked),
        curve.steps / (curve.gap, 1.0),
        ues,
        cells,
        total,
        holder=np.full((len(labels), len(given)), NONE),
        members=np.zeros((len(labels), seats), np.int64),
        size=np.zeros(len(labels), np.int64),
        cross=np.zeros((count, seats)),
        inverse=np.zeros((count, seats)),
        spare=np.zeros((2, seats)),
        vessels=np.zeros(count, VESSEL),
    )


def to_actions(report: Report, plans: Array, labels: Array) -> list[Action]:
    """Plans are copies of `Problem.ues`, [plan, ue]. A cell that serves nobody is muted, unless it is kept on."""
    serving, served = plans["cell"].copy(), plans["cell"] != NONE
    idle = np.ones((len(plans), len(report.cells) + 1), dtype=bool)
    idle[np.arange(len(plans))[:, None], serving] = False
    subchannel, power_w = np.where(served, labels[plans["subchannel"]], NONE), np.where(served, plans["power_w"], 0.0)
    return list(map(Action, idle[:, :-1] & ~report.kept_on, serving, subchannel, power_w))


@inlined
def draw(problem: Problem) -> float:
    """Uniform in (0, 1), by Park and Miller's generator. Its state is the problem's, so threads do not share it."""
    total = problem.total[0]
    total.random = total.random * 48271 % 2147483647
    return total.random / 2147483647
