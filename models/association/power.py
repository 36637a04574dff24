"""The best powers for one association: water-filling cell by cell, with a price on interference.

Efficiency is a ratio, so each round maximises `rate − efficiency × power` at the last round's efficiency
(Dinkelbach's method). The problem is not convex: the result is a local optimum, and depends on the start.
"""

import math

from remora.models.association.kernel import inner, kernel
from remora.models.association.problem import Array, Problem
from remora.report import NONE

SERVED = 1000.0  # What one more floor adds to a score: more than any change in the logarithm of efficiency.
SETTLED = 2e-5  # Ours: the relative change in efficiency at which the rounds stop.


@inner
def interference(problem: Problem, u: int) -> float:
    """With the noise, in units of the noise."""
    k, heard = problem.ues[u].subchannel, 1.0
    for j in range(problem.size[k]):
        heard += problem.cross[u, j] * problem.ues[problem.members[k, j]].power_w
    return heard


@inner
def _pour(ues: Array, cell: Array, ceiling: float) -> tuple[float, float, float, float, int]:
    """Set the cell's powers at its present prices. Returns their sum, the rate, and the terms of their slopes."""
    power_w, nats, product, levels_w, slope, free = 0.0, 0.0, 1.0, 0.0, 0.0, 0
    u = cell.first
    while u != NONE:
        ue = ues[u]
        per_cost = 1 / (cell.cost + ue.toll)
        level_w = cell.weight * cell.width * per_cost
        wanted = level_w / ue.noise_w - 1
        sinr = max(min(wanted, ceiling), ue.target)
        if sinr == wanted:
            levels_w, slope, free = levels_w + level_w, slope + level_w * per_cost, free + 1
        ue.power_w = sinr * ue.noise_w
        power_w += ue.power_w
        product *= 1 + sinr  # One logarithm serves many UEs.
        if product > 1e200:
            nats, product = nats + math.log(product), 1.0
        u = ue.next
    return power_w, cell.width * (nats + math.log(product)), levels_w, slope, free


@inner
def _fill(ues: Array, cell: Array, total: Array, least_cost: float) -> tuple[float, float]:
    """Water-fill one cell: raise the cost of a watt until the power fits, or lower a bit's weight until the rate does.

    Both go by Newton's steps. Returns the power and the rate.
    """
    cell.cost, cell.weight = least_cost, 1.0
    power_w, rate_bps, stage = 0.0, 0.0, 0  # The power alone, then the backhaul alone, then both.
    for _ in range(16):
        power_w, rate_bps, levels_w, slope, free = _pour(ues, cell, total.ceiling)
        total.work += 15 + 4 * cell.load
        over_w, over_bps = power_w - cell.budget_w, rate_bps - cell.backhaul_bps
        too_strong, too_fast = over_w > 1e-4 * cell.budget_w, over_bps > 1e-5 * cell.backhaul_bps
        if not (too_strong or too_fast) or (free == 0 and total.ceiling == math.inf):
            break
        if too_strong and not (stage == 1 and too_fast):
            cell.cost += levels_w / slope * over_w / max(levels_w - over_w, 1e-3 * levels_w) if free else cell.cost
            if stage == 1:
                stage, cell.weight = 2, 1.0
        elif stage == 0 and cell.cost > least_cost:
            stage, cell.cost = 1, least_cost
        else:
            stage = max(stage, 1)
            cell.weight *= math.exp(-min(over_bps / (cell.width * free), 3.0 if total.ceiling < math.inf else 50.0))
    return power_w, min(rate_bps, max(cell.backhaul_bps, cell.floor_bps))


@inner
def _list_by_cell(problem: Problem) -> float:
    """Link each cell's UEs. Returns the operating power."""
    for cell in problem.cells:
        cell.first = NONE
    operating_w = problem.total[0].base_w
    for u in range(len(problem.ues)):
        if problem.ues[u].cell != NONE:
            cell = problem.cells[problem.ues[u].cell]
            operating_w += cell.wake_w * (cell.first == NONE)
            problem.ues[u].next, cell.first = cell.first, u
    return operating_w


@inner
def spend_slack(problem: Problem) -> None:
    """Powers from slacks: every floor holds by construction. Slacks shrink, cell by cell, until each budget holds."""
    ues, cells = problem.ues, problem.cells
    for cell in cells:
        cell.own, cell.foreign = 0.0, 0.0
    for u in range(len(ues)):
        ue = ues[u]
        if ue.cell != NONE:
            foreign_w = 0.0
            for j in range(problem.size[ue.subchannel]):
                foreign_w += problem.inverse[u, j] * ues[problem.members[ue.subchannel, j]].slack_w * (j != ue.seat)
            cells[ue.cell].foreign += foreign_w
            cells[ue.cell].own += problem.inverse[u, ue.seat] * ue.slack_w
    squeezed = False
    for cell in cells:  # From watts to the shares of them that may stay.
        room_w, own_w, foreign_w = max(cell.budget_w - cell.least_w, 0.0), cell.own, cell.foreign
        cell.own, cell.foreign = 1.0, 1.0
        if own_w + foreign_w > room_w:
            if foreign_w > 0.9 * room_w:
                cell.own = cell.foreign = room_w / (own_w + foreign_w)
                squeezed = True
            else:
                cell.own = (room_w - foreign_w) / own_w
    for ue in ues:
        if ue.cell != NONE:
            share = cells[ue.cell].own
            for j in range(problem.size[ue.subchannel] * squeezed):
                v = problem.members[ue.subchannel, j]
                if problem.inverse[v, ue.seat] > 0:
                    share = min(share, cells[ues[v].cell].foreign)
            ue.slack_w *= share
    for u in range(len(ues)):
        ue = ues[u]
        if ue.cell != NONE:
            power_w = ue.least_w
            for j in range(problem.size[ue.subchannel]):
                power_w += problem.inverse[u, j] * ues[problem.members[ue.subchannel, j]].slack_w
            ue.power_w = power_w


@inner
def score(problem: Problem, rate_bps: float, power_w: float) -> float:
    """Floors met first; then the logarithm of the efficiency, less the margin for each handover."""
    total, moved = problem.total[0], 0
    for ue in problem.ues:
        moved += ue.present != NONE and ue.cell != ue.present
    return SERVED * total.served + math.log(max(rate_bps / power_w, 1e-100)) - total.handover * moved


@inner
def appraise(problem: Problem) -> float:
    """Move the powers to nearby ones that keep the floors and budgets, and score them. Backhaul caps the rates."""
    ues, cells, total = problem.ues, problem.cells, problem.total[0]
    if total.served == 0:
        return 0.0
    for u in range(len(ues)):
        if ues[u].cell != NONE:
            ues[u].slack_w = max(ues[u].power_w - ues[u].target / ues[u].gain * interference(problem, u), 0.0)
    spend_slack(problem)
    power_w, total.rate_bps = _list_by_cell(problem), 0.0
    for cell in cells:
        nats, u = 0.0, cell.first
        while u != NONE:
            ue = ues[u]
            ue.sinr = ue.gain * ue.power_w / interference(problem, u)
            nats += math.log1p(min(ue.sinr, max(total.ceiling, ue.target)))
            power_w += ue.power_w
            total.work += 40 + 5 * problem.size[ue.subchannel]
            u = ue.next
        total.rate_bps += min(cell.width * nats, cell.backhaul_bps)
    total.efficiency = max(total.rate_bps / power_w, 1e-100)
    return score(problem, total.rate_bps, power_w)


@inner
def flood(problem: Problem, efficiency: float) -> float:
    """Water-fill as if no UE suffered more than the least interference. Returns the score that this would give.

    If the result is below the given efficiency, so is that of any powers for this association.
    """
    total = problem.total[0]
    power_w, rate_bps = _list_by_cell(problem), 0.0
    for ue in problem.ues:
        if ue.cell != NONE:
            ue.noise_w, ue.toll = ue.least_w / ue.target, 0.0
    for cell in problem.cells:
        if cell.load:
            cell_w, cell_bps = _fill(problem.ues, cell, total, efficiency)
            power_w, rate_bps = power_w + cell_w, rate_bps + cell_bps
    total.efficiency = max(rate_bps / power_w, 1e-100)
    return score(problem, rate_bps, power_w)


@inner
def quote(problem: Problem) -> None:
    """First prices for the present powers: what interference takes from each UE's rate."""
    for u in range(len(problem.ues)):
        ue = problem.ues[u]
        if ue.cell != NONE:
            heard, cell = interference(problem, u), problem.cells[ue.cell]
            sinr = max(ue.gain * ue.power_w / heard, ue.target)
            ue.price = cell.weight * cell.width * sinr / (1 + sinr) / heard


@inner
def _rescale(problem: Problem) -> None:
    """Scale each subchannel's powers together. Cell by cell, this direction would take hundreds of rounds.

    At an optimum, the cost of a subchannel's power equals the price of its noise.
    """
    for k in range(len(problem.size)):
        if problem.size[k] > 1:
            noise_price, power_cost = 0.0, 0.0
            for j in range(problem.size[k]):
                ue = problem.ues[problem.members[k, j]]
                noise_price += ue.price
                power_cost += problem.cells[ue.cell].cost * ue.power_w
            factor = min(max(math.sqrt(noise_price / power_cost), 0.25), 2.0)
            for j in range(problem.size[k]):
                ue = problem.ues[problem.members[k, j]]
                ue.power_w *= factor
                ue.price /= factor


@kernel
def settle(problem: Problem, rounds: int, afresh: bool) -> float:
    """Improve the powers, from the present ones or `afresh`, and return the score. Floors and budgets then hold."""
    ues, total = problem.ues, problem.total[0]
    if total.served == 0:
        return 0.0
    operating_w = _list_by_cell(problem)
    if afresh:
        power_w, rate_bps = operating_w, 1e-100
        for cell in problem.cells:
            power_w, rate_bps = power_w + cell.least_w, rate_bps + cell.floor_bps
        flood(problem, rate_bps / power_w)
        flood(problem, total.efficiency)
        quote(problem)
    calm = 0
    for turn in range(rounds):
        if turn:
            _rescale(problem)
        power_w, rate_bps = operating_w, 0.0
        for cell in problem.cells:
            if cell.load == 0:
                cell.weight, cell.cost = 1.0, total.efficiency
                continue
            u, floors_w = cell.first, 0.0
            while u != NONE:
                ue, heard, toll = ues[u], 1.0, 0.0
                for j in range(problem.size[ue.subchannel]):
                    v = problem.members[ue.subchannel, j]
                    heard += problem.cross[u, j] * ues[v].power_w
                    toll += problem.cross[v, ue.seat] * ues[v].price
                ue.noise_w, ue.toll = heard / ue.gain, toll
                floors_w += ue.target * ue.noise_w
                total.work += 15 + 2 * problem.size[ue.subchannel]
                u = ue.next
            # When the floors alone fill the budget, only a cost that builds up makes the neighbours give way.
            pressure = min(floors_w / cell.budget_w, 2.0) ** 2
            least_cost = min(max(total.efficiency, cell.cost * pressure), 1e12 * total.efficiency)
            cell_w, cell_bps = _fill(ues, cell, total, least_cost)
            power_w, rate_bps = power_w + cell_w, rate_bps + cell_bps
            u = cell.first
            while u != NONE:
                ue = ues[u]
                ue.price, u = (cell.cost + ue.toll) * ue.power_w / (ue.noise_w * ue.gain), ue.next
        before, total.efficiency = total.efficiency, max(rate_bps / power_w, 1e-100)
        calm = calm + 1 if abs(total.efficiency - before) < SETTLED * before else 0
        if calm == 2:
            break
    return appraise(problem)
