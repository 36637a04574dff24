"""Margins for a link that is not known, which never cost a UE its place.

Floors are aimed at by the worst link that the RAN may have. Where that leaves out UEs that a better link could serve,
as many as possible get the margin that the likely link needs, and the others what is left. Any room that remains then
goes towards the full margin.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import inner, kernel
from remora.link_model import Link
from remora.models.association.curve import RateCurve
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
    cautious, links = pose(report, curve, labels), curve.links
    solved = Solved(cautious, *solve(cautious))
    if links.known or _served(solved.scores) == len(report.ues):
        return solved
    bare = pose(report, _aimed_by(curve, links.possible, -math.inf), labels)
    if _served(solved.scores) == np.count_nonzero(bare.ranked[:, 0] != NONE):
        return solved
    bare_plans, bare_scores = solve(bare)
    if _served(bare_scores) <= _served(solved.scores):
        return solved

    likely_curve = _aimed_by(curve, links.likely, links.least_sinr_db)
    plans, scores = solve(pose(report, likely_curve, labels))
    kept = plans[0]["cell"] != NONE
    if _served(scores) < _served(bare_scores):  # The UEs left out are fitted in on their bare floors.
        mixed = pose(report, likely_curve, labels)
        mixed.target[~kept], mixed.ranked[~kept] = bare.target[~kept], bare.ranked[~kept]
        plans, scores = solve(mixed)
        most = max(_served(bare_scores), _served(scores))
        found = zip((*plans, *bare_plans), (*scores, *bare_scores), strict=True)
        plans = np.stack([plan for plan, score in found if round(score / SERVED) == most])
    bare.total["ceiling"] = cautious.total["ceiling"]
    return _widest(bare, plans, _targets(report, likely_curve), _targets(report, curve), kept)


def _aimed_by(curve: RateCurve, link: Link, least_sinr_db: float) -> RateCurve:
    return replace(curve, links=replace(curve.links, worst=link, least_sinr_db=least_sinr_db))


def _served(scores: Floats) -> int:
    return round(scores[0] / SERVED)


def _targets(report: Report, curve: RateCurve) -> Floats:
    """[ue, cell]: each floor with its margins, as in `Problem.target` but even where it is out of reach."""
    widths_hz, width_of = np.unique(report.subchannel_hz, return_inverse=True)
    sinr = curve.sinr_for(report.ues.min_rate_bps[:, None] / widths_hz)[:, width_of]
    return sinr * from_db(report.doubt_db + report.rate_margin_db) * (1 + ROUNDING) / curve.shape.gap


def _widest(bare: Problem, plans: Array, likely: Floats, full: Floats, first: Bools) -> Solved:
    """The plan that gives the most UEs their `likely` targets, and leaves the others least short.

    Its UEs are then raised towards their `full` targets. Those marked `first` go first, the cheapest leading.
    """
    ue = np.arange(len(full))
    widened: list[tuple[int, float, int, int, Floats]] = []
    for plan in plans:
        cell, reached = plan["cell"], np.zeros(len(ue))
        wanted = np.array([likely[ue, cell], full[ue, cell]])
        order = np.lexsort((wanted[0] / np.maximum(bare.gain[ue, cell], 1e-300), ~first))
        _widen(bare, plan, wanted, order, usual_work(bare) // len(plans), reached)
        share = np.minimum(reached[cell != NONE] / wanted[:, cell != NONE], 1.0)
        short = np.count_nonzero(share < 1, axis=1)
        widened.append((short[0], -np.log(share[0]).sum().round(1), len(widened), short[1], reached))
    _, _, best, short_of_margin, reached = min(widened)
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
    """Fill `reached` [ue]. UEs get each level of `wanted` [level, ue] where it fits, and then as much as does."""
    restore(problem, plan)
    for u in order:
        reached[u] = problem.target[u, plan[u].cell]
    for level in wanted:
        for u in order:
            if plan[u].cell != NONE and reached[u] < level[u]:
                _try_target(problem, plan, u, level[u], reached)
        limit = problem.total[0].work + work
        for u in order:
            too_high = level[u]
            for _ in range(HALVINGS):
                if plan[u].cell != NONE and reached[u] < too_high and problem.total[0].work < limit:
                    middle = math.sqrt(reached[u] * too_high)
                    too_high = too_high if _try_target(problem, plan, u, middle, reached) else middle
