"""Margins for what is not known, the RAN's link or a path loss from the map, which never cost a UE its place.

Floors are aimed at by the worst link that the RAN may have. Where that leaves out UEs that a better link could serve,
as many as possible get the margin that the likely link needs, and the others what is left. Any room that remains then
goes towards the full margin, which also holds back the doubt of inferred interferers.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import inner, kernel
from remora.efficiency import within_reach
from remora.models.association.curve import RateCurve
from remora.models.association.floors import admit, evict, restore
from remora.models.association.inferred import sinr_doubt_db, unmeasured_cells
from remora.models.association.posing import pose
from remora.models.association.power import SERVED, settle
from remora.models.association.problem import ROUNDING, Array, Problem
from remora.models.association.search import usual_work
from remora.radio import from_db
from remora.report import NONE, Report

# All ours. A share is of the likely margin, in dB.
HALVINGS = 7  # A partial margin is found to within 1% of the full one.
FAIR_SHARE = 0.75  # Two UEs that can both have this much get it, before either has more.
SHARES_TRIED = (0.75, 0.5, 0.25, 0.0)  # For the UEs that cannot have it all. Each costs a search,
FEW_LINKS = 40  # so a network with more links than this gets only the last.

Solver = Callable[[Problem], tuple[Array, Floats]]  # Plans [plan, ue], best first, and their scores.


class Solved(NamedTuple):
    problem: Problem  # Its targets are those that the plans keep.
    plans: Array  # [plan, ue]
    scores: Floats  # [plan]
    short_of_margin: int = 0  # How many served UEs have less than the likely margin.

    @property
    def served(self) -> int:
        return round(self.scores[0] / SERVED)


def solve_with_caution(report: Report, curve: RateCurve, labels: Array, solve: Solver) -> Solved:
    """On the cells whose links are measured, unless the others meet more floors."""

    def solved(problem: Problem) -> Solved:
        return Solved(problem, *solve(problem))

    unmeasured = unmeasured_cells(report)
    if not np.count_nonzero(unmeasured):
        return _with_margins(report, curve, labels, solved)
    reachable = np.count_nonzero(within_reach(report))
    best = _with_margins(replace(report, allowed=report.allowed & ~unmeasured), curve, labels, solved)
    left_out, fixed = best.plans[0]["cell"] == NONE, report.ues.subchannel
    exposed = left_out | np.isin(fixed, fixed[left_out & (fixed != NONE)])
    for barred in (unmeasured & ~exposed[:, None], np.False_):  # At first, only on the subchannels of those left out.
        if best.served < reachable:
            other = _with_margins(replace(report, allowed=report.allowed & ~barred), curve, labels, solved)
            best = other if other.served > best.served else best
    return best


def _with_margins(report: Report, curve: RateCurve, labels: Array, solve: Callable[[Problem], Solved]) -> Solved:
    inferred = np.count_nonzero(report.doubt_db) and report.doubt_db[:, report.usable.any(axis=0)].any()
    wary, links = replace(report, doubt_db=sinr_doubt_db(report)) if inferred else report, curve.links
    cautious = solve(pose(wary, curve, labels))
    if (links.known and not inferred) or cautious.served == len(report.ues):
        return cautious
    bare = pose(report, curve.aimed_by(links.possible, -math.inf), labels)
    reachable = np.count_nonzero(bare.ranked[:, 0] != NONE)
    if cautious.served == reachable:
        return cautious
    likely_curve = curve.aimed_by(links.likely, links.least_sinr_db)
    found = solve(pose(report, likely_curve, labels))
    fullest = found if found.served == reachable or links.known else solve(bare)
    if fullest.served <= cautious.served:
        return cautious

    likely, left_out = _targets(report, likely_curve), found.plans[0]["cell"] == NONE
    for yielding, share in _concessions(left_out, fullest.plans[0]["subchannel"], likely.size):
        if found.served >= fullest.served:
            break
        mixed = pose(report, likely_curve, labels)
        mixed.target[yielding] = _between(bare.target, likely, share)[yielding]
        mixed.ranked[yielding] = bare.ranked[yielding]
        found = solve(mixed)
    plans = (found if found.served >= fullest.served else fullest).plans
    bare.total["ceiling"] = cautious.problem.total["ceiling"]
    levels = np.array([_between(bare.target, likely, FAIR_SHARE), likely, _targets(wary, curve)])
    return _widest(bare, plans, levels, left_out)


def _concessions(left_out: Bools, subchannel: Ints, links: int) -> Iterator[tuple[Bools, float]]:
    """UEs that yield, and the share of its margin that each keeps: those left out, and at last their neighbours too."""
    for share in SHARES_TRIED if links <= FEW_LINKS else (0.0,):
        yield left_out, share
    yield np.isin(subchannel, subchannel[left_out]), 0.0


def _between(low: Floats, high: Floats, share: float) -> Floats:
    """That share of the way from one SINR to the other, in dB."""
    return low ** (1 - share) * high**share


def _targets(report: Report, curve: RateCurve) -> Floats:
    """[ue, cell]: each floor with its margins, as in `Problem.target` but even where it is out of reach."""
    sinr = curve.sinr_for(report.ues.min_rate_bps[:, None] / report.subchannel_hz)
    return sinr * from_db(report.doubt_db + report.rate_margin_db) * (1 + ROUNDING) / curve.shape.gap


def _widest(bare: Problem, plans: Array, levels: Floats, last: Bools) -> Solved:
    """The plan whose UEs come nearest to their likely targets, with each raised as far as there is room.

    `levels` [level, ue, cell] are the fair, likely and full targets. The cheapest UEs go first, and `last` ones last.
    """
    ue = np.arange(len(last))
    widened: list[tuple[float, int, int, Floats]] = []
    for plan in plans:
        cell, reached = plan["cell"], np.zeros(len(ue))
        wanted = np.ascontiguousarray(levels[:, ue, cell])
        order = np.lexsort((wanted[1] / np.maximum(bare.gain[ue, cell], 1e-300), last))
        _widen(bare, plan, wanted, order, usual_work(bare) // len(plans), reached)
        share = np.minimum(reached[cell != NONE] / wanted[1, cell != NONE], 1.0)
        widened.append((-np.log(share).sum().round(1), len(widened), int((share < 1).sum()), reached))
    _, best, short_of_margin, reached = min(widened)
    plan, served = plans[best], np.flatnonzero(plans[best]["cell"] != NONE)
    links = served, plan["cell"][served]
    least = bare.target[links]
    for backoff in (0.0, 1e-6, 1e-2, 0.5, 1.0):  # At the brink, rounding may forbid what was just reached.
        bare.target[links] = reached[served] * (1 - backoff) + least * backoff
        restore(bare, plan)
        if bare.total["served"][0] == len(served):
            break
    score = settle(bare, 0, False)
    plan = bare.ues.copy()
    return Solved(bare, plan[None], np.array([score]), short_of_margin)


@inner
def _try_target(problem: Problem, plan: Array, u: int, target: float, reached: Floats) -> bool:
    evict(problem, u)
    if admit(problem, u, plan[u].cell, plan[u].subchannel, target):
        reached[u] = target
        return True
    admit(problem, u, plan[u].cell, plan[u].subchannel, reached[u])
    return False


@kernel
def _widen(problem: Problem, plan: Array, wanted: Floats, order: Ints, work: int, reached: Floats) -> None:
    """Fill `reached` [ue]. UEs get each level of `wanted` [level, ue] where it fits; past the first, what does fit."""
    restore(problem, plan)
    for u in order:
        reached[u] = problem.target[u, plan[u].cell]
    for step, level in enumerate(wanted):
        for u in order:
            if plan[u].cell != NONE and reached[u] < level[u]:
                _try_target(problem, plan, u, level[u], reached)
        limit = problem.total[0].work + work
        for u in order:
            too_high = level[u]
            for _ in range(HALVINGS if step else 0):
                if plan[u].cell != NONE and reached[u] < too_high and problem.total[0].work < limit:
                    middle = math.sqrt(reached[u] * too_high)
                    too_high = too_high if _try_target(problem, plan, u, middle, reached) else middle
