"""Each pattern's verdict against all cells on: whether it keeps the protections, and what it is worth."""

import math
from typing import Any, NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import inner, maker
from remora.models.muting.protections import protections

SWITCH_MARGIN = 0.08  # Ours: the share of the edge throughput that each change of a cell's given state must win.
TIE_MARGIN = 1e-5  # With no state given: of patterns that tie, take the one with more cells on.
UNHARMED = 0.97  # Ours: of a UE's throughput with all cells on.
FAR_BELOW = 0.8  # Ours: of the line under which no UE may be pushed.
SPARE = 0.2  # Ours: the share of the allowed loss in the mean that a change of a given state must leave unspent.

# The fields of a `Trial` after its arrays.
VERDICT = np.dtype(
    [
        *((name, np.float64) for name in ("edge_bps", "mean_share")),
        *((name, np.bool_) for name in ("starves", "too_costly", "permitted")),
        ("targets_met", np.int64),
        ("merit", np.float64),
    ],
    align=True,
)


class Terms(NamedTuple):
    """What a report says that bears on every pattern."""

    min_rate_bps: Floats  # [ue]
    min_edge_share: float
    max_mean_loss: float
    state_given: bool
    muted: Bools  # [cell], as given.
    present: Bools  # [cell]: the same, but for the cells that must come on.
    all_on: Bools  # [cell]


@inner
def changes(muted: Bools, before: Bools) -> int:
    count = 0
    for cell in range(len(muted)):
        count += muted[cell] != before[cell]
    return count


@inner
def merit(muted: Bools, edge_bps: float, terms: Terms) -> float:
    """The log of the edge throughput, less the margins."""
    margin = SWITCH_MARGIN if terms.state_given else TIE_MARGIN
    return math.log(edge_bps + 1e-30) - changes(muted, terms.muted) * margin


@maker
def judge(
    muted: Bools,
    serving: Ints,
    rate_bps: Floats,
    low_bps: Floats,
    edge_bps: Floats,
    doubt: float,
    home: Ints,
    all_on_bps: Floats,
    all_on_edge_bps: float,
    terms: Terms,
) -> Any:
    """A `VERDICT` for each pattern, from its forecast and that of all cells on, where the UEs are at `home`."""
    floor_bps, least_total_bps = protections(all_on_bps, terms.min_rate_bps, terms.min_edge_share, terms.max_mean_loss)
    far_below_bps, all_on_total_bps = FAR_BELOW * terms.min_edge_share * all_on_edge_bps, 1e-30
    for rate in all_on_bps:
        all_on_total_bps += rate
    verdicts: Any = np.empty(len(muted), VERDICT)
    for pattern in range(len(muted)):
        # So that no pattern flaps at a limit, it needs room to start and none to stay.
        stays = terms.state_given and not changes(muted[pattern], terms.present) * changes(muted[pattern], terms.all_on)
        spare_bps = SPARE * terms.max_mean_loss * all_on_total_bps if terms.state_given and not stays else 0.0
        total_bps, squared_change, starves, targets_met = 0.0, 0.0, False, 0
        for ue in range(len(home)):
            # An error in a UE's level is the same with all cells on. It counts if the UE moves, or loses near the line.
            rate, before = rate_bps[pattern, ue], all_on_bps[ue]
            unharmed = serving[pattern, ue] == home[ue] and (before < far_below_bps or rate >= UNHARMED * before)
            starves |= (rate if stays or unharmed else low_bps[pattern, ue]) < floor_bps[ue]
            total_bps, targets_met = total_bps + rate, targets_met + (rate >= terms.min_rate_bps[ue])
            squared_change += (rate - before) ** 2
        margin_bps = spare_bps + doubt * math.sqrt(squared_change)  # The UEs' errors count as independent.
        verdict, too_costly = verdicts[pattern], total_bps - margin_bps < least_total_bps
        verdict.edge_bps, verdict.mean_share = edge_bps[pattern], total_bps / all_on_total_bps
        verdict.starves, verdict.too_costly, verdict.permitted = starves, too_costly, not (starves or too_costly)
        verdict.targets_met, verdict.merit = targets_met, merit(muted[pattern], edge_bps[pattern], terms)
    return verdicts


def strictest(verdicts: Any, *on_other_links: Any) -> Any:
    """The first verdicts, with each protection broken that is broken on any link."""
    for other in on_other_links:
        verdicts["starves"] |= other["starves"]
        verdicts["too_costly"] |= other["too_costly"]
        verdicts["permitted"] &= other["permitted"]
        verdicts["mean_share"] = np.minimum(verdicts["mean_share"], other["mean_share"])
    return verdicts
