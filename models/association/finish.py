"""The last step of every answer: exact powers, at which the rates fit the backhaul without being clipped.

Lowering any SINR lowers every power and leaves the other SINRs alone, so floors and budgets keep holding.
"""

import math

from remora.compiled import inner, kernel
from remora.models.association.floors import admit, clear, delivered_bps, evict, restore, step_at
from remora.models.association.power import appraise, score
from remora.models.association.problem import Array, Problem
from remora.report import NONE

CLIMB_WORK = 3_000_000  # Ours: the most that one plan may spend on choosing the steps of a measured curve.


@inner
def _on_step(problem: Problem, u: int, c: int, step: int) -> float:
    return max(problem.steps[min(max(step, 0), len(problem.steps) - 1), 0], problem.target[u, c])


@inner
def _fit_backhaul(problem: Problem, c: int) -> None:
    """Lower the cell's SINRs: each gives up the same share of its rate above the floor. Then round down to a step."""
    ues, cell = problem.ues, problem.cells[c]
    share = 1.0
    for _ in range(200):
        rate_bps, u = 0.0, cell.first
        while u != NONE:
            ue = ues[u]
            floor = math.log1p(ue.target)
            if share < 1:
                ue.sinr = min(ue.sinr, max(problem.total[0].saturation, ue.target))
            ue.sinr = max(math.expm1(floor + share * (math.log1p(ue.sinr) - floor)), ue.target)
            reached = _on_step(problem, u, c, step_at(problem, ue.sinr)) if len(problem.steps) else ue.sinr
            ue.worth, rate_bps, u = reached, rate_bps + delivered_bps(problem, c, reached), ue.next
        if rate_bps <= max(cell.backhaul_bps, cell.floor_bps) * (1 + 1e-12):
            return
        share = max((cell.backhaul_bps - cell.floor_bps) / (rate_bps - cell.floor_bps), 0.0)
        if len(problem.steps):
            share = min(share, 0.98)


@inner
def _totals(problem: Problem) -> tuple[float, float]:
    """The rate and the power with every UE exactly on its target."""
    rate_bps, power_w = 0.0, problem.total[0].base_w
    for cell in problem.cells:
        rate_bps, power_w = rate_bps + cell.floor_bps, power_w + cell.least_w + cell.wake_w * (cell.load > 0)
    problem.total[0].work += len(problem.cells)
    return rate_bps, power_w


@inner
def _climb(problem: Problem, plan: Array) -> None:
    """Move single UEs up or down the measured curve's steps while that raises the efficiency."""
    limit, improved = problem.total[0].work + CLIMB_WORK, True
    rate_bps, power_w = _totals(problem)
    best = rate_bps / power_w
    while improved:
        improved = False
        for u in range(len(plan)):
            c, k = problem.ues[u].cell, problem.ues[u].subchannel
            if c == NONE or problem.total[0].work > limit:
                continue
            evict(problem, u)
            now = step_at(problem, plan[u].sinr)
            for step in range(now - 2, now + 3):
                sinr = _on_step(problem, u, c, step)
                if sinr != plan[u].sinr and admit(problem, u, c, k, sinr):
                    rate_bps, power_w = _totals(problem)
                    if rate_bps / power_w > best * (1 + 1e-6):
                        best, plan[u].sinr, improved = rate_bps / power_w, sinr, True
                    evict(problem, u)
            admit(problem, u, c, k, plan[u].sinr)


@inner
def _reach(problem: Problem, plan: Array) -> None:
    """Serve the plan at exactly its SINRs. Where rounding forbids that, back off towards the floors."""
    for backoff in (0.0, 1e-7, 1e-5, 1e-3, 0.1, 0.5, 1.0):
        clear(problem)
        whole = True
        for u in range(len(plan)):
            c = plan[u].cell
            if c != NONE:
                sinr = plan[u].sinr * (1 - backoff) + problem.target[u, c] * backoff
                whole &= admit(problem, u, c, plan[u].subchannel, sinr)
        if whole:
            return


@kernel
def finish(problem: Problem, plan: Array) -> float:
    """Make a plan's powers keep every floor and limit, changing them no more than that takes. Returns its score."""
    ues = problem.ues
    restore(problem, plan)
    if problem.total[0].served:
        appraise(problem)
        for c in range(len(problem.cells)):
            _fit_backhaul(problem, c)
    for u in range(len(plan)):
        plan[u].cell, plan[u].sinr, plan[u].wanted_w = ues[u].cell, ues[u].worth, plan[u].power_w
    _reach(problem, plan)
    if len(problem.steps) and problem.total[0].served:
        _climb(problem, plan)
        _reach(problem, plan)
    for u in range(len(plan)):
        plan[u].cell, plan[u].power_w, plan[u].floor_bps = ues[u].cell, ues[u].least_w, ues[u].floor_bps
        plan[u].sinr = ues[u].target
    rate_bps, power_w = _totals(problem)
    return score(problem, rate_bps, power_w) if problem.total[0].served else 0.0
