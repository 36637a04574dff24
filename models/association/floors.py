"""Serving and dropping one UE at a time, so that every floor and every limit can always be kept.

On one subchannel the floors are linear in power: `p = need × (1 + cross @ p)`. Its solution is the least power, and
it is positive only if the floors can be met. The system's inverse is updated as UEs come and go.
"""

import math

from remora.compiled import inlined, inner, kernel
from remora.models.association.problem import ROUNDING, Array, Problem
from remora.report import NONE

SINGULAR = 1e-8  # Ours: closer than this to infinite power, float64 no longer keeps the floors.
OVER = 1 + 20 * ROUNDING  # Floors that fill a limit exactly still fit it.
SUBCHANNELS_SEEN = 32  # Ours: how many of a cell's free subchannels a new UE compares.


@inlined
def step_at(problem: Problem, sinr: float) -> int:
    """The highest step of the measured curve that this SINR reaches."""
    step = len(problem.steps) - 1
    while step > 0 and problem.steps[step, 0] > sinr:
        step -= 1
    return step


@inlined
def delivered_bps(problem: Problem, c: int, sinr: float) -> float:
    if len(problem.steps) == 0:
        return problem.cells[c].width * math.log1p(min(sinr, problem.total[0].saturation))
    return problem.cells[c].hz * problem.steps[step_at(problem, sinr), 1]


@inner
def admit(problem: Problem, u: int, c: int, k: int, target: float) -> bool:
    """Serve the UE from cell `c` on subchannel `k` at this SINR or more. If that cannot be, change nothing."""
    ues, cells, total, inverse = problem.ues, problem.cells, problem.total[0], problem.inverse
    ue, cell, members, n = ues[u], cells[c], problem.members[k], problem.size[k]
    gain = problem.gain[u, c] / total.gap
    need_w, room_w = target / gain, cell.budget_w * OVER - cell.least_w
    total.work += 40 + 6 * n
    if problem.holder[k, c] != NONE or cell.load >= cell.seats or not need_w <= room_w:
        return False

    taken, caused, rise = problem.cross[u], problem.spare[0], problem.spare[1]
    least_w, echo = need_w, 0.0
    for j in range(n):
        other = ues[members[j]]
        shared = cells[other.cell].carrier == cell.carrier
        taken[j] = problem.gain[u, other.cell] * shared
        problem.cross[members[j], n] = problem.gain[members[j], c] * shared
        caused[j] = problem.cross[members[j], n] * other.target / other.gain
        least_w += need_w * taken[j] * other.least_w
        echo += need_w * taken[j] * inverse[members[j], j] * caused[j]
    if least_w > room_w * (1 - echo):  # Only direct echoes so far, which is enough to refuse most.
        return False
    floor_bps = delivered_bps(problem, c, target)
    if cell.floor_bps + floor_bps > cell.backhaul_bps * OVER:
        return False

    total.work += n * n
    pivot = 1.0
    for i in range(n):
        rise_i = 0.0
        for j in range(n):
            rise_i += inverse[members[i], j] * caused[j]
        rise[i] = rise_i
        pivot -= need_w * taken[i] * rise_i
    least_w /= pivot
    if pivot < SINGULAR or least_w > room_w:
        return False
    for j in range(n):
        neighbour = cells[ues[members[j]].cell]
        if neighbour.least_w + rise[j] * least_w > neighbour.budget_w * OVER:
            return False

    total.work += 30 + 10 * n + n * n // 2
    row = inverse[u]
    for j in range(n):
        row[j] = 0.0
    for i in range(n):
        share, old = need_w * taken[i] / pivot, inverse[members[i]]
        for j in range(n):
            row[j] += share * old[j]
    for i in range(n):
        other, rise_i, old = ues[members[i]], rise[i], inverse[members[i]]
        for j in range(n):
            old[j] += rise_i * row[j]
        old[n] = rise_i / pivot
        other.least_w += rise_i * least_w
        cells[other.cell].least_w += rise_i * least_w
    row[n], taken[n], members[n], problem.holder[k, c] = 1 / pivot, 0.0, u, u
    ue.cell, ue.subchannel, ue.seat = c, k, n
    ue.gain, ue.target, ue.floor_bps, ue.least_w = gain, target, floor_bps, least_w
    cell.least_w += least_w
    cell.floor_bps += floor_bps
    cell.load += 1
    problem.size[k] += 1
    total.served += 1
    return True


@inlined
def evict(problem: Problem, u: int) -> None:
    ues, cells, inverse = problem.ues, problem.cells, problem.inverse
    ue = ues[u]
    if ue.cell == NONE:
        return
    cell, members, seat, last = cells[ue.cell], problem.members[ue.subchannel], ue.seat, problem.size[ue.subchannel] - 1
    members[seat] = members[last]
    ues[members[seat]].seat = seat
    gone = inverse[u]
    for i in range(last):
        other, row = ues[members[i]], inverse[members[i]]
        share = row[seat] / gone[seat]
        for j in range(last + 1):
            row[j] = max(row[j] - share * gone[j], 0.0)
        row[seat], problem.cross[members[i], seat] = row[last], problem.cross[members[i], last]
        least_w = max(other.least_w - share * ue.least_w, other.target / other.gain)
        cells[other.cell].least_w += least_w - other.least_w
        other.least_w = least_w
    cell.load -= 1
    cell.least_w = (cell.least_w - ue.least_w) * (cell.load > 0)
    cell.floor_bps = (cell.floor_bps - ue.floor_bps) * (cell.load > 0)
    problem.holder[ue.subchannel, ue.cell], problem.size[ue.subchannel], ue.cell = NONE, last, NONE
    problem.total[0].served -= 1
    problem.total[0].work += 30 + 8 * last + last * last // 2


@inlined
def clear(problem: Problem) -> None:
    for ue in problem.ues:
        if ue.cell != NONE:
            problem.holder[ue.subchannel, ue.cell], problem.size[ue.subchannel], ue.cell = NONE, 0, NONE
    for cell in problem.cells:
        cell.load, cell.least_w, cell.floor_bps, cell.cost = 0, 0.0, 0.0, 0.0
    problem.total[0].served = 0


@kernel
def restore(problem: Problem, plan: Array) -> None:
    """Start again from a plan, and serve as much of it as can be. This also ends any drift in the inverse."""
    clear(problem)
    for u in range(len(plan)):
        ue, c = problem.ues[u], plan[u].cell
        ue.power_w, ue.price = plan[u].power_w, plan[u].price
        if c != NONE and admit(problem, u, c, plan[u].subchannel, problem.target[u, c]):
            problem.cells[c].weight = plan[u].weight


@inner
def quietest(problem: Problem, u: int, c: int) -> int:
    """The cell's free subchannel on which the UE would take and cause the least interference; NONE if it has none."""
    ues, cells, total, count = problem.ues, problem.cells, problem.total[0], len(problem.size)
    best, least, seen, k = NONE, math.inf, 0, total.cursor
    for _ in range(count):
        k = k + 1 if k + 1 < count else 0
        total.work += 2
        if problem.holder[k, c] != NONE:
            continue
        taken, caused = 0.0, 0.0
        for j in range(problem.size[k]):
            v = problem.members[k, j]
            if cells[ues[v].cell].carrier == cells[c].carrier:
                taken += problem.gain[u, ues[v].cell]
                caused += problem.gain[v, c] / ues[v].gain
        total.work += 8 + 4 * problem.size[k]
        coupling = taken / problem.gain[u, c] + caused
        if coupling < least:
            best, least = k, coupling
        seen += 1
        if coupling == 0 or seen == SUBCHANNELS_SEEN:
            break
    total.cursor = k
    return best


@inner
def admit_to(problem: Problem, u: int, c: int) -> bool:
    """Serve the UE from this cell, on its fixed subchannel or else the quietest."""
    if problem.cells[c].load >= problem.cells[c].seats:
        return False
    k = problem.ues[u].fixed if problem.ues[u].fixed != NONE else quietest(problem, u, c)
    return k != NONE and admit(problem, u, c, k, problem.target[u, c])


@kernel
def serve_rest(problem: Problem, work: int) -> None:
    """Give each UE that has no cell the strongest open one that can take it. Each may spend its share of `work`."""
    total = problem.total[0]
    share = work // max(len(problem.ues) - total.served, 1)
    for u in range(len(problem.ues)):
        ue, limit = problem.ues[u], total.work + share
        for c in problem.ranked[u]:
            if c == NONE or ue.cell != NONE or total.work > limit:
                break
            total.work += 2
            if problem.cells[c].open and admit_to(problem, u, c):
                ue.power_w, ue.price = ue.least_w, 0.0
