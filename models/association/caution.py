"""Margins for a link that is not known, which never cost a UE its place.

Floors are aimed at by the worst link that the RAN may have. Where that serves fewer UEs than the ideal link would, as
many as possible keep their full margin, and the others get what is left.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import inner, kernel
from remora.models.association.curve import SHANNON, RateCurve
from remora.models.association.floors import admit, evict, restore
from remora.models.association.posing import pose
from remora.models.association.power import SERVED, settle
from remora.models.association.problem import ROUNDING, Array, Problem
from remora.models.association.search import usual_work
from remora.radio import from_db
from remora.report import NONE, Report

HALVINGS = 7  # Ours: a partial margin is found to within 1% of the full one.

Solver = Callable[[Problem], tuple[Array, Floats]]  # Plans [plan, ue], best first, and their scores.


class Solved(NamedTuple):
    problem: Problem  # Its targets are those that the plans keep.
    plans: Array  # [plan, ue]
    scores: Floats  # [plan]
    short_of_margin: int = 0  # How many served UEs have less than their full margin.


def solve_with_caution(report: Report, curve: RateCurve, labels: Array, solve: Solver) -> Solved:
    cautious = pose(report, curve, labels)
    plans, scores = solve(cautious)
    served = _served(scores)
    if curve.links.known or served == len(report.ues):
        return Solved(cautious, plans, scores)
    ideal = pose(report, SHANNON, labels)
    if served == np.count_nonzero(ideal.ranked[:, 0] != NONE):
        return Solved(cautious, plans, scores)
    ideal_plans, ideal_scores = solve(ideal)
    if _served(ideal_scores) <= served:
        return Solved(cautious, plans, scores)

    # Those that caution served keep their margin, and the others are fitted in on their bare floors.
    bare_curve = replace(curve, links=replace(curve.links, worst=SHANNON.links.worst, least_sinr_db=-math.inf))
    bare = pose(report, bare_curve, labels)
    bare.total["ceiling"] = cautious.total["ceiling"]
    kept, mixed = plans[0]["cell"] != NONE, pose(report, curve, labels)
    mixed.target[~kept], mixed.ranked[~kept] = bare.target[~kept], bare.ranked[~kept]
    mixed_plans, mixed_scores = solve(mixed)
    most = max(_served(ideal_scores), _served(mixed_scores))
    found = zip((*mixed_plans, *ideal_plans), (*mixed_scores, *ideal_scores), strict=True)
    plans = np.stack([plan for plan, score in found if round(score / SERVED) == most])
    return _widest(bare, plans, _full_targets(report, curve), kept)


def _served(scores: Floats) -> int:
    return round(scores[0] / SERVED)


def _full_targets(report: Report, curve: RateCurve) -> Floats:
    """[ue, cell]: each floor with its full margin, as in `Problem.target` but even where it is out of reach."""
    widths_hz, width_of = np.unique(report.subchannel_hz, return_inverse=True)
    sinr = curve.sinr_for(report.ues.min_rate_bps[:, None] / widths_hz)[:, width_of]
    return sinr * from_db(report.doubt_db + report.rate_margin_db) * (1 + ROUNDING) / curve.shape.gap


def _widest(bare: Problem, plans: Array, full: Floats, first: Bools) -> Solved:
    """The plan that leaves the most UEs their `full` targets, and then the others most. The UEs `first` go first."""
    ue, widened = np.arange(len(full)), []
    for plan in plans:
        wanted, reached = full[ue, plan["cell"]], np.zeros(len(ue))
        order = np.lexsort((wanted / np.maximum(bare.gain[ue, plan["cell"]], 1e-300), ~first))  # The cheapest first.
        _widen(bare, plan, wanted, order, usual_work(bare) // len(plans), reached)
        share = (reached / wanted)[plan["cell"] != NONE]
        widened.append((np.count_nonzero(share < 1), -np.log(share).sum().round(1), len(widened), reached))
    short_of_margin, _, best, reached = min(widened)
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
    return Solved(bare, plan[None], np.array([score]), int(short_of_margin))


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
    """Fill `reached` [ue]. In `order`, each UE gets its `wanted` SINR if that fits; then the rest get what does."""
    restore(problem, plan)
    for u in order:
        reached[u] = problem.target[u, plan[u].cell]
        if plan[u].cell != NONE:
            _try_target(problem, plan, u, wanted[u], reached)
    limit = problem.total[0].work + work
    for u in order:
        too_high = wanted[u]
        for _ in range(HALVINGS):
            if plan[u].cell != NONE and reached[u] < too_high and problem.total[0].work < limit:
                middle = math.sqrt(reached[u] * too_high)
                too_high = too_high if _try_target(problem, plan, u, middle, reached) else middle
