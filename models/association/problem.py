"""A report as the compiled search reads it, together with the search's working state.

Gains are over the noise, so an SINR is `gain × power / (1 + interference)`. Every SINR here is also divided by the
rate curve's gap, which makes a rate `width × ln(1 + SINR)` on any RAN.
"""

from typing import Any, NamedTuple

import numpy as np

from remora.compiled import inlined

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
    # No power is spent on an SINR above `ceiling`, and no rate is counted above `saturation`.
    "base_w handover gap ceiling saturation efficiency rate_bps",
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


@inlined
def draw(problem: Problem) -> float:
    """Uniform in (0, 1), by Park and Miller's generator. Its state is the problem's, so threads do not share it."""
    total = problem.total[0]
    total.random = total.random * 48271 % 2147483647
    return total.random / 2147483647
