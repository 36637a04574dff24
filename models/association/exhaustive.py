"""Small networks: every association, depth first. Branches that cannot meet their floors, or win, are cut."""

import math

from remora.compiled import YES, ZERO, inlined, kernel
from remora.models.association.floors import admit, clear, evict
from remora.models.association.power import SERVED, flood, score, settle
from remora.models.association.problem import Array, Problem
from remora.report import NONE

ROUNDS = 8  # Of the power solver, for each association that the bound lets through.
MOST_ENUMERATED = 1e9  # Associations, before symmetry and bounds cut them down.
WITHIN = 0.16  # Of the best score: plans further behind are of no use, even to exploration.


@inlined
def _is_repeat(problem: Problem, k: int) -> bool:
    """Empty subchannels that no UE is fixed to are all alike, so only the first is tried."""
    return k > problem.total[0].pinned and problem.size[k] == 0 and problem.size[k - 1] == 0


@inlined
def _consider(problem: Problem, plans: Array, scores: Array) -> None:
    """Keep the present association in place of the worst plan, if it is better."""
    best, worst = 0, 0
    for i in range(len(scores)):
        best, worst = i if scores[i] > scores[best] else best, i if scores[i] < scores[worst] else worst
    bar = max(scores[worst], scores[best] - WITHIN)
    log_efficiency = bar - score(problem, 1.0, 1.0)  # What this association would need.
    if log_efficiency > -SERVED / 2 and flood(problem, math.exp(log_efficiency)) < bar:
        return
    found = settle(problem, ZERO + ROUNDS, YES)
    if found > bar:
        scores[worst] = found
        for u in range(len(problem.ues)):
            plans[worst, u] = problem.ues[u]


@kernel
def try_all(problem: Problem, plans: Array, scores: Array, work: int) -> bool:
    """Fill `plans` [plan, ue] and `scores` with the best. Returns whether it came to the end within `work`."""
    ues, total, associations = problem.ues, problem.total[0], 1.0
    for p in range(len(plans)):
        scores[p] = -math.inf if p else 0.0  # Serving nobody is always possible.
        for u in range(len(ues)):
            plans[p, u].cell = NONE
    for u in range(len(ues)):
        choices = 0
        for c in problem.ranked[u]:
            choices += c != NONE
        associations *= 1 + choices * (min(len(problem.size), 3) if ues[u].fixed == NONE else 1)
    if not 1 < associations < MOST_ENUMERATED:
        return associations == 1
    clear(problem)
    limit, most, u = total.work + work, 1, ZERO
    ues[0].bids = 0  # Here: the next of its options that a UE will try. The last is to go unserved.
    while u >= 0:
        if total.work > limit:
            return False
        ue = ues[u]
        evict(problem, u)
        width = len(problem.size) if ue.fixed == NONE else 1
        rank, k = divmod(ue.bids, width)
        ue.bids += 1
        total.work += 15
        if rank > len(problem.cells) or total.served + len(ues) - u < most:
            u -= 1
            continue
        c = problem.ranked[u, rank] if rank < len(problem.cells) else NONE
        if c == NONE:
            ue.bids = width * (len(problem.cells) + 1)
        else:
            k = k if ue.fixed == NONE else ue.fixed
            if _is_repeat(problem, k) or not admit(problem, u, c, k, problem.target[u, c]):
                continue
        if u + 1 < len(ues):
            u += 1
            ues[u].bids = 0
        elif total.served >= most:
            most = total.served
            _consider(problem, plans, scores)
    return True
