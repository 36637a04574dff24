"""The best powers for one association: water-filling cell by cell, with a price on interference.

The unknown is each UE's slack, the power that it gets beyond its floor. All powers are `least + inverse @ slack`, so
the floors hold whatever the slacks are, and budgets are linear in them. Efficiency is a ratio, so each round maximises
`rate − efficiency × power` at the last round's efficiency (Dinkelbach's method). The problem is not convex: the result
is a local optimum, and depends on the start.
"""

import math

from remora.compiled import NO, YES, inlined, inner, kernel
from remora.models.association.problem import Array, Problem
from remora.report import NONE

SERVED = 1000.0  # What one more floor adds to a score: more than any change in the logarithm of efficiency.
SETTLED = 2e-5  # Ours: the relative change in efficiency at which the rounds stop.


@inlined
def _pour(vessels: Array, count: int, cell: Array) -> tuple[float, float, float, float, float]:
    """Set the slacks at the cell's present prices. Returns its power, its rate, and the terms of their slopes.

    A slack of x floors multiplies 1 + SINR by 1 + rise × x / (1 + echo × x), because the neighbours' floors rise with
    it and come back as interference. So the best x solves a quadratic; with no echo, this is plain water-filling.
    """
    power_w, nats, product, water_w, power_slope, rate_slope = 0.0, 0.0, 1.0, 0.0, 0.0, 0.0
    for i in range(count):
        vessel, own = vessels[i], i < cell.load
        cost, rise, echo = vessel.cost + cell.cost * vessel.share, vessel.rise, vessel.echo
        level = (cell.weight if own else 1.0) * vessel.width * rise / (cost * vessel.floor_w)
        vessel.slack_w = 0.0
        if level > 1 and vessel.most > 0:
            root = math.sqrt(rise**2 + 4 * (rise + echo) * echo * level)
            x = min(2 * (level - 1) / (rise + 2 * echo + root), vessel.most)
            vessel.slack_w = x * vessel.floor_w
            power_w += vessel.share * vessel.slack_w
            if x < vessel.most:
                water_w += vessel.share * (vessel.slack_w + vessel.floor_w / (rise + echo))
                power_slope += vessel.share**2 * vessel.floor_w * level / (root * cost)
                rate_slope += own * rise / root
            if own:
                product *= 1 + rise * x / (1 + echo * x)  # One logarithm serves many UEs.
                if product > 1e200:
                    nats, product = nats + math.log(product), 1.0
    return power_w, cell.width * (nats + math.log(product)), water_w, power_slope, cell.width * rate_slope


@inlined
def _fill(vessels: Array, count: int, cell: Array, total: Array, room_w: float, room_bps: float) -> float:
    """Raise the cost of a watt until the power fits, or lower the weight of a bit until the rate does, or both.

    Each goes by Newton's steps, held back where they could go too far. Returns the rate above the floors.
    """
    cell.cost, cell.weight = total.efficiency, 1.0
    rate_bps, stage, light, heavy = 0.0, 0, 0.0, 1.0  # The weight lies between the last two.
    for _ in range(24):
        power_w, rate_bps, water_w, power_slope, rate_slope = _pour(vessels, count, cell)
        total.work += 20 + 8 * count
        over_w, over_bps = power_w - room_w, rate_bps - room_bps
        too_strong, too_fast = over_w > 3e-3 * room_w + 1e-9 * cell.budget_w, over_bps > 1e-4 * cell.backhaul_bps
        if too_strong and not (stage == 1 and too_fast):
            rise = water_w / power_slope * over_w / max(water_w - over_w, 1e-3 * water_w) if water_w else cell.cost
            cell.cost += rise if total.ceiling == math.inf else min(rise, cell.cost)
            if stage == 1:  # Neither price alone will do.
                stage, cell.weight, light, heavy = 2, 1.0, 0.0, 1.0
        elif stage == 0 and too_fast and cell.cost > total.efficiency:
            stage, cell.cost = 1, total.efficiency
        elif too_fast or (cell.weight < 1 and over_bps < -1e-4 * cell.backhaul_bps):
            light, heavy = (light, cell.weight) if too_fast else (cell.weight, heavy)
            weight = cell.weight * math.exp(max(-over_bps / rate_slope, -5.0))
            stage, cell.weight = max(stage, 1), weight if light < weight < heavy else math.sqrt(light * heavy)
        else:
            break
    return min(rate_bps, room_bps)


@inlined
def _survey(problem: Problem, u: int) -> float:
    """Update what the UE's floor takes of others' slack, and what its own costs. Returns watts a watt of its slack."""
    ues, ue = problem.ues, problem.ues[u]
    floor_w, cost, spread = ue.least_w, 0.0, 0.0
    for j in range(problem.size[ue.subchannel]):
        v = problem.members[ue.subchannel, j]
        floor_w += problem.inverse[u, j] * ues[v].slack_w * (v != u)
        knock_on = problem.inverse[v, ue.seat]
        cost += knock_on * (problem.cells[ues[v].cell].cost + ues[v].toll * (v != u))
        spread += knock_on
    ue.floor_w, ue.slack_cost = floor_w, cost
    problem.total[0].work += 15 + 5 * problem.size[ue.subchannel]
    return spread


@inlined
def _list_vessel(problem: Problem, i: int, u: int, share: float, cost: float, width: float) -> None:
    """A UE whose slack draws on a cell, `share` watts for each of its own, for which it now pays `cost` a watt."""
    ue, vessel = problem.ues[u], problem.vessels[i]
    vessel.ue, vessel.share, vessel.width, vessel.floor_w = u, share, width, ue.floor_w
    vessel.cost = max(ue.slack_cost - share * cost, 0.0)
    vessel.rise, vessel.echo = ue.target / (1 + ue.target), max(problem.inverse[u, ue.seat] - 1, 0.0)
    headroom = problem.total[0].ceiling / ue.target - 1
    vessel.most = headroom / (1 - vessel.echo * headroom) if vessel.echo * headroom < 1 else math.inf


@inlined
def _turn(problem: Problem, cell: Array, alone: bool) -> tuple[float, float]:
    """Water-fill one cell. Returns its rate, and the power that its slacks add to the network's.

    A neighbour's slack raises this cell's floors and so draws on its budget too: unless `alone`, the large ones among
    them are filled together with its own.
    """
    ues, vessels, total = problem.ues, problem.vessels, problem.total[0]
    free_w = room_w = max(cell.budget_w - cell.least_w, 0.0)
    u, count = cell.first, cell.load
    for i in range(cell.load):
        ue, n = ues[u], problem.size[ues[u].subchannel]
        vessels[i].spread = _survey(problem, u)
        _list_vessel(problem, i, u, problem.inverse[u, ue.seat], cell.cost, cell.width)
        for j in range(0 if alone else n):
            v, share = problem.members[ue.subchannel, j], problem.inverse[u, j]
            drawn_w = share * ues[v].slack_w
            if v == u:
                continue
            if (
                drawn_w * cell.load * n > 0.3 * free_w
                or share * (cell.cost - total.efficiency) > 0.1 * ues[v].slack_cost
            ):
                other = problem.cells[ues[v].cell]
                _list_vessel(problem, count, v, share, cell.cost, other.weight * other.width)
                count += 1
            else:
                room_w -= drawn_w
        u = ue.next
    rate_bps = _fill(vessels, count, cell, total, room_w, max(cell.backhaul_bps - cell.floor_bps, 0.0))
    added_w = 0.0
    for i in range(count):
        vessel, ue = vessels[i], ues[vessels[i].ue]
        ue.slack_cost = vessel.cost + cell.cost * vessel.share
        if i >= cell.load:
            ue.slack_w = min(ue.slack_w, vessel.slack_w)
            continue
        added_w += vessel.spread * vessel.slack_w
        ue.best_slack_w = vessel.slack_w if alone else ue.best_slack_w
        if not alone:
            ue.slack_w, ue.toll = vessel.slack_w, ue.slack_cost * vessel.slack_w / ue.floor_w
    return cell.floor_bps + rate_bps, added_w


@inlined
def _list_by_cell(problem: Problem) -> float:
    """Link each cell's UEs. Returns the network's power with every UE on its floor."""
    for cell in problem.cells:
        cell.first = NONE
    power_w = problem.total[0].base_w
    for u in range(len(problem.ues)):
        ue = problem.ues[u]
        if ue.cell != NONE:
            cell = problem.cells[ue.cell]
            power_w += ue.least_w + cell.wake_w * (cell.first == NONE)
            ue.next, cell.first = cell.first, u
    return power_w


@inlined
def _fit_budget(problem: Problem, cell: Array) -> None:
    """Cap what any one slack draws on the cell, at the level where the budget holds. Small ones are left alone."""
    ues, room_w, cap_w = problem.ues, max(cell.budget_w - cell.least_w, 0.0), 0.0
    for turn in range(7):  # Newton's steps from below, so the cap is always safe. The last turn applies it.
        u, under_w, all_w, capped = cell.first, 0.0, 0.0, 0
        while u != NONE:
            for j in range(problem.size[ues[u].subchannel]):
                other = ues[problem.members[ues[u].subchannel, j]]
                drawn_w = problem.inverse[u, j] * other.slack_w
                all_w += drawn_w
                if drawn_w <= cap_w:
                    under_w += drawn_w
                elif turn == 6:
                    other.slack_w *= cap_w / drawn_w
                else:
                    capped += 1
            problem.total[0].work += 3 + 2 * problem.size[ues[u].subchannel]
            u = ues[u].next
        if all_w <= room_w:
            return
        if all_w <= 1.01 * room_w and turn == 0:
            break
        cap_w = (room_w - under_w) / max(capped, 1)
    else:
        return
    u = cell.first  # So near, all may give up the same share.
    while u != NONE:
        for j in range(problem.size[ues[u].subchannel]):
            if problem.inverse[u, j] > 0:
                ues[problem.members[ues[u].subchannel, j]].slack_w *= room_w / all_w
        u = ues[u].next


@inlined
def score(problem: Problem, rate_bps: float, power_w: float) -> float:
    """Floors met first; then the logarithm of the efficiency, less the margins for what changes."""
    total, margins = problem.total[0], 0.0
    for ue in problem.ues:
        margins += total.handover * (ue.present != NONE and ue.cell != ue.present)
    for cell in problem.cells:
        margins += cell.switch * (cell.load > 0)
    total.rate_bps, total.efficiency = rate_bps, max(rate_bps / power_w, 1e-100)
    return SERVED * total.served + math.log(total.efficiency) - margins


@inlined
def spend_slack(problem: Problem) -> float:
    """Shrink the slacks, cell by cell, until each budget holds; then set the powers, and score them."""
    ues, total = problem.ues, problem.total[0]
    power_w, rate_bps = _list_by_cell(problem), 0.0
    for cell in problem.cells:
        _fit_budget(problem, cell)
    for cell in problem.cells:
        nats, u = 0.0, cell.first
        while u != NONE:
            ue = ues[u]
            power_w += _survey(problem, u) * ue.slack_w
            echo = max(problem.inverse[u, ue.seat] - 1, 0.0)
            floor_w = ue.floor_w + echo * ue.slack_w
            ue.power_w, ue.sinr = floor_w + ue.slack_w, ue.target * (1 + ue.slack_w / floor_w)
            ue.price = ue.target / ue.gain * (ue.slack_cost + (1 + echo) * ue.toll)
            nats += math.log1p(min(ue.sinr, max(total.ceiling, ue.target)))
            total.work += 45
            u = ue.next
        rate_bps += min(cell.width * nats, cell.backhaul_bps)
    return score(problem, rate_bps, power_w)


@inner
def appraise(problem: Problem) -> float:
    """Move the powers to nearby ones that keep the floors and budgets, and score them. Backhaul caps the rates."""
    for u in range(len(problem.ues)):
        ue, heard = problem.ues[u], 1.0
        if ue.cell != NONE:
            for j in range(problem.size[ue.subchannel]):
                heard += problem.cross[u, j] * problem.ues[problem.members[ue.subchannel, j]].power_w
            ue.slack_w = max(ue.power_w - ue.target / ue.gain * heard, 0.0)
    return spend_slack(problem)


@inlined
def _round(problem: Problem, least_w: float, alone: bool) -> float:
    power_w, rate_bps = least_w, 0.0
    for cell in problem.cells:
        if cell.load:
            cell_bps, added_w = _turn(problem, cell, alone)
            power_w, rate_bps = power_w + added_w, rate_bps + cell_bps
        else:
            cell.weight, cell.cost = 1.0, problem.total[0].efficiency
    return score(problem, rate_bps, power_w)


@inlined
def flood(problem: Problem, efficiency: float) -> float:
    """Water-fill as if no slack hurt another UE's rate. Returns the score that this would give.

    If that efficiency is below the given one, so is that of any powers for this association.
    """
    problem.total[0].efficiency = efficiency
    for ue in problem.ues:
        ue.slack_w, ue.toll = 0.0, 0.0
    for cell in problem.cells:
        cell.cost = efficiency
    return _round(problem, _list_by_cell(problem), YES)


@inlined
def _rescale(problem: Problem) -> None:
    """Scale each subchannel's slacks together. Cell by cell, this direction would take hundreds of rounds."""
    for k in range(len(problem.size)):
        earned, paid = 0.0, 0.0
        for j in range(problem.size[k]):
            ue = problem.ues[problem.members[k, j]]
            earned += ue.toll * ue.least_w
            paid += problem.cells[ue.cell].cost * (ue.power_w - ue.least_w)
        if problem.size[k] > 1 and paid > 0:
            factor = min(max(math.sqrt(earned / paid), 0.25), 2.0)
            for j in range(problem.size[k]):
                ue = problem.ues[problem.members[k, j]]
                ue.slack_w *= factor
                ue.toll /= factor


@kernel
def settle(problem: Problem, rounds: int, afresh: bool) -> float:
    """Improve the powers, from the present ones or `afresh`, and return the score. Floors and budgets then hold."""
    ues, cells, total = problem.ues, problem.cells, problem.total[0]
    if total.served == 0:
        return 0.0
    least_w = _list_by_cell(problem)
    if afresh:
        floors_bps = 1e-100
        for cell in cells:
            floors_bps += cell.floor_bps
        flood(problem, floors_bps / least_w)
        flood(problem, total.efficiency)
        for ue in ues:
            ue.slack_w = ue.best_slack_w
        found = spend_slack(problem)
    else:
        found = appraise(problem)
    for ue in ues:
        if ue.cell != NONE:
            cell = cells[ue.cell]
            cell.cost, ue.best_slack_w = max(cell.cost, total.efficiency), ue.slack_w
            ue.toll = (
                cell.weight * cell.width * (ue.sinr - ue.target) / (1 + ue.sinr) * ue.sinr / ue.target / ue.power_w
            )
    best, efficiency = found, total.efficiency
    for turn in range(rounds):
        if turn:
            _rescale(problem)
        total.efficiency = efficiency
        _round(problem, least_w, NO)
        before, found = found, spend_slack(problem)
        if found > best:
            best, efficiency = found, total.efficiency
            for ue in ues:
                ue.best_slack_w = ue.slack_w
        if turn and abs(found - before) < SETTLED:
            break
    for ue in ues:
        ue.slack_w, ue.weight = ue.best_slack_w, cells[ue.cell].weight
    return found if found == best else spend_slack(problem)
