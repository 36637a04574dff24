"""Annealing over the moves of one or two UEs.

With the cells' prices held still, subchannels do not affect each other. So a move is judged by solving only the
subchannels that it touches, and only the most promising of several drawn moves is solved at all.
"""

import math
from typing import NamedTuple

import numpy as np

from remora.compiled import NO, ZERO, inlined, inner, kernel
from remora.models.association.floors import admit, evict
from remora.models.association.problem import NEAR, TRIAL, Array, Problem, draw
from remora.report import NONE

ROUNDS = 3  # Of the power updates on a touched subchannel.
DRAWS = 10  # Moves drawn at each visit to a UE with a free subchannel; half as many with a fixed one.
BOLD = 0.2  # The share of visits that start the subchannel's powers again, from this UE.


class Bench(NamedTuple):
    """Scratch space."""

    near: Array  # [ue, rank]: its strongest open cells.
    value: Array  # [subchannel]: weighted rate less the cost of power.
    touched: Array  # [side, (subchannel, members)]
    rows: Array  # [side, seat]: the members as they would be.
    cross: Array  # [seat, seat]


def make_bench(problem: Problem) -> Bench:
    seats = problem.members.shape[1]
    near, touched = np.zeros((len(problem.ues), NEAR), np.int64), np.zeros((4, 2), np.int64)
    return Bench(near, np.zeros(len(problem.size)), touched, np.zeros((4, seats), TRIAL), np.zeros((seats, seats)))


Slot = tuple[int, int, int]  # A UE, and the cell and subchannel that it would take. Either of the first may be NONE.
NOBODY: Slot = (ZERO + NONE, ZERO + NONE, ZERO)


@inner
def _solve(problem: Problem, bench: Bench, side: int, k: int, first: Slot, second: Slot, bold: bool) -> float:
    """The subchannel's value after the move. Its members and their powers are left on this side of the bench."""
    ues, cells, rows, cross, total = problem.ues, problem.cells, bench.rows[side], bench.cross, problem.total[0]
    n = 0
    for u, c, to in (first, second):
        if u != NONE and c != NONE and to == k:
            rows[n].ue, rows[n].cell, rows[n].power_w, rows[n].price = u, c, 0.0, 0.0
            n += 1
    for j in range(problem.size[k]):
        u = problem.members[k, j]
        if u != first[0] and u != second[0]:
            rows[n].ue, rows[n].cell, rows[n].power_w, rows[n].price = u, ues[u].cell, ues[u].power_w, ues[u].price
            n += 1
    bench.touched[side, 0], bench.touched[side, 1] = k, n
    for i in range(n):
        row, cell = rows[i], cells[rows[i].cell]
        row.gain, row.target = problem.gain[row.ue, row.cell] / total.gap, problem.target[row.ue, row.cell]
        row.width, row.cost = cell.weight * cell.width, cell.cost
        for j in range(n):
            cross[i, j] = problem.gain[row.ue, rows[j].cell] * (cells[rows[j].cell].carrier == cell.carrier)
        cross[i, i] = 0.0
    if bold:  # The mover picks its power as if it were alone, and so may take the lead.
        for i in range(n):
            rows[i].power_w, rows[i].price = 0.0, 0.0
    value = 0.0
    for turn in range(ROUNDS + 1):
        for i in range(n):
            row, heard, cost = rows[i], 1.0, rows[i].cost
            for j in range(n):
                heard += cross[i, j] * rows[j].power_w
                cost += cross[j, i] * rows[j].price
            noise_w = heard / row.gain
            if turn < ROUNDS:
                wanted_w = min(row.width / cost - noise_w, total.ceiling * noise_w, cells[row.cell].budget_w)
                row.power_w = max(wanted_w, row.target * noise_w)
                row.price = cost * row.power_w / heard
            else:  # What is still short of a floor is charged at its full cost.
                value += row.width * math.log(1 + max(min(row.power_w / noise_w, total.ceiling), row.target))
                value -= row.cost * row.power_w + cost * max(row.target * noise_w - row.power_w, 0.0)
    total.work += 40 + 60 * n + 5 * n * n
    return value


@inner
def _adopt(problem: Problem, bench: Bench, side: int) -> None:
    for i in range(bench.touched[side, 1]):
        row = bench.rows[side, i]
        problem.ues[row.ue].power_w, problem.ues[row.ue].price = row.power_w, row.price


@inner
def _worth(problem: Problem, u: int, c: int, k: int, without: int) -> float:
    """What the UE would add in this slot, if the others but one stayed as they are."""
    if u == NONE or c == NONE:
        return 0.0
    ues, cells, total = problem.ues, problem.cells, problem.total[0]
    cell, heard, cost = cells[c], 1.0, cells[c].cost
    for j in range(problem.size[k]):
        v = problem.members[k, j]
        if v != u and v != without and cells[ues[v].cell].carrier == cell.carrier:
            heard += problem.gain[u, ues[v].cell] * ues[v].power_w
            cost += problem.gain[v, c] * ues[v].price
    noise_w, width = heard * total.gap / problem.gain[u, c], cell.weight * cell.width
    sinr = max(min(width / (cost * noise_w) - 1, total.ceiling), problem.target[u, c])
    total.work += 30 + 3 * problem.size[k]
    return width * math.log(1 + sinr) - cost * sinr * noise_w


@inlined
def _draw_slot(problem: Problem, bench: Bench, u: int) -> Slot:
    ue, chance = problem.ues[u], draw(problem)
    if ue.choices == 0:
        return u, NONE, 0
    if ue.fixed != NONE:
        return u, bench.near[u, int(ue.choices * chance**2)], ue.fixed
    return u, bench.near[u, int(ue.choices * chance**3)], int(len(problem.size) * draw(problem))


@inlined
def _make_way(problem: Problem, bench: Bench, first: Slot) -> Slot:
    """Who must leave for this UE, and where to: its old place if that suits, else an empty slot, else nowhere."""
    u, c, k = first
    ue, cell, v = problem.ues[u], problem.cells[c], problem.holder[k, c]
    if v == NONE and c != ue.cell:
        floor_bps = cell.floor_bps / max(cell.load, 1)
        full = cell.load >= cell.seats or cell.floor_bps + floor_bps > cell.backhaul_bps
        if cell.load and (full or (ue.cell == NONE and draw(problem) < 0.3)):
            other = int(len(problem.size) * draw(problem))
            while problem.holder[other, c] == NONE:
                other = other + 1 if other + 1 < len(problem.size) else 0
                problem.total[0].work += 2
            v = problem.holder[other, c]
        elif problem.size[k] and (ue.cell == NONE or draw(problem) < 0.15):
            v = problem.members[k, int(problem.size[k] * draw(problem))]
    if v == NONE or v == u:  # noqa: SIM109
        return NONE, NONE, 0
    for attempt in range(3):
        if attempt == 0 and ue.cell != NONE and draw(problem) < 0.85:
            to_cell, to = ue.cell, ue.subchannel if problem.ues[v].fixed == NONE else problem.ues[v].fixed
        else:
            _, to_cell, to = _draw_slot(problem, bench, v)
        if to_cell == NONE or problem.target[v, to_cell] == math.inf or (to_cell == c and to == k):
            continue
        if problem.holder[to, to_cell] == NONE or problem.holder[to, to_cell] == u:
            return v, to_cell, to
    return v, NONE, 0


@inner
def _apply(problem: Problem, first: Slot, second: Slot) -> bool:
    """Make the move if every floor and limit allows it."""
    ues, u, v = problem.ues, first[0], second[0]
    before = (u, ues[u].cell, ues[u].subchannel), (v, ues[v].cell, ues[v].subchannel)
    for undoing in range(2):
        slots, whole = before if undoing else (first, second), True
        for w, _, _ in slots:
            if w != NONE:
                evict(problem, w)
        for w, c, k in slots:
            if w != NONE and c != NONE and (whole or undoing):
                whole &= admit(problem, w, c, k, problem.target[w, c])
        if whole and not undoing:
            return True
    return False


@inner
def _fees(problem: Problem, first: Slot, second: Slot) -> float:
    """What the move costs beyond its subchannels: handovers, and cells that come on or go off."""
    total, fees = problem.total[0], 0.0
    for (u, c, _), (v, other_cell, _) in ((first, second), (second, first)):
        if u == NONE or problem.ues[u].cell == c:
            continue
        old, present = problem.ues[u].cell, problem.ues[u].present
        if present != NONE:
            fees += total.handover * total.rate_bps * (int(old == present) - int(c == present))
        if c != NONE and problem.cells[c].load == 0:
            fees += total.efficiency * problem.cells[c].wake_w + total.rate_bps * problem.cells[c].switch
        if old != NONE and problem.cells[old].load == 1 and (v == NONE or other_cell != old):
            fees -= total.efficiency * problem.cells[old].wake_w + total.rate_bps * problem.cells[old].switch
    return fees


@inner
def _visit(problem: Problem, bench: Bench, u: int, heat: float) -> None:
    ues, ue = problem.ues, problem.ues[u]
    first = second = NOBODY
    promise = -math.inf
    for _ in range(DRAWS if ue.fixed == NONE else DRAWS // 2):
        mine = _draw_slot(problem, bench, u)
        _, c, k = mine
        problem.total[0].work += 50
        if c == ue.cell and k == ue.subchannel:
            continue
        if ue.cell == NONE and admit(problem, u, c, k, problem.target[u, c]):
            ue.power_w, ue.price, ue.worth = ue.least_w, 0.0, 0.0
            bench.value[k] = _solve(problem, bench, ZERO, k, NOBODY, NOBODY, NO)
            _adopt(problem, bench, ZERO)
            return
        theirs = _make_way(problem, bench, mine)
        v = theirs[0]
        if v != NONE and theirs[1] == NONE and ue.cell != NONE:
            continue
        change = _worth(problem, u, c, k, v) + _worth(problem, v, theirs[1], theirs[2], u)
        if v != NONE and ue.cell != NONE and ues[v].subchannel == ue.subchannel:
            change -= _worth(problem, u, ue.cell, ue.subchannel, v) + _worth(problem, v, ues[v].cell, ue.subchannel, u)
        else:
            change -= ue.worth * (ue.cell != NONE) + ues[v].worth * (v != NONE)
        if ue.cell == NONE and theirs[1] != NONE and _apply(problem, mine, theirs):
            ue.power_w, ue.price = ue.least_w, 0.0
            return
        if change > promise and (ue.cell != NONE or (v != NONE and theirs[1] == NONE)):
            promise, first, second = change, mine, theirs
    bold = ue.cell != NONE and draw(problem) < BOLD
    if bold and (first[0] == NONE or draw(problem) < 0.5):
        first, second = (u, ue.cell, ue.subchannel), NOBODY
    if first[0] == NONE:
        return

    v, sides, change = second[0], ZERO, -_fees(problem, first, second)
    old = ue.subchannel if ue.cell != NONE else NONE
    for k in (first[2], old, ues[v].subchannel if v != NONE else NONE, second[2] if second[1] != NONE else NONE):
        fresh = k != NONE
        for side in range(sides):
            fresh &= bench.touched[side, 0] != k
        if fresh:
            value = _solve(problem, bench, sides, k, first, second, bold and k == first[2])
            bench.rows[sides, -1].price = value
            change, sides = change + value - bench.value[k], sides + 1
    if change > heat * math.log(draw(problem)) and _apply(problem, first, second):
        for side in range(sides):
            _adopt(problem, bench, side)
            bench.value[bench.touched[side, 0]] = bench.rows[side, -1].price
        for side in range(sides):
            for i in range(bench.touched[side, 1]):
                row = bench.rows[side, i]
                ues[row.ue].worth = _worth(problem, row.ue, row.cell, bench.touched[side, 0], row.ue)


@kernel
def sweep(problem: Problem, bench: Bench, heat: float, work: int) -> None:
    """Visit each UE once, or as many as `work` allows. A loss of `heat` × a UE's mean value passes one time in e."""
    ues, total = problem.ues, problem.total[0]
    limit, scale = total.work + work, 0.0
    for k in range(len(problem.size)):
        bench.value[k] = _solve(problem, bench, ZERO, k, NOBODY, NOBODY, NO)
        _adopt(problem, bench, ZERO)
        scale += abs(bench.value[k])
    for u in range(len(ues)):
        ue = ues[u]
        ue.worth, ue.choices = _worth(problem, u, ue.cell, ue.subchannel, u), 0
        for c in problem.ranked[u]:
            if c == NONE or ue.choices == NEAR:
                break
            bench.near[u, ue.choices] = c
            ue.choices += problem.cells[c].open
    total.work += 2 * len(ues) * len(problem.cells)
    start, extra = int(len(ues) * draw(problem)), min(len(ues) // (2 * max(len(ues) - total.served, 1)), 8)
    for i in range(len(ues)):
        u = (start + i) % len(ues)
        for visit in range(1 + extra):  # Where few are unserved, they get more turns.
            if ues[u].choices and total.work < limit and (visit == 0 or ues[u].cell == NONE):
                _visit(problem, bench, u, heat * scale / max(total.served, 1))
