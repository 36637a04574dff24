"""Which cells to keep on: a quick guess at what a set is worth, and a first association for it."""

import math

import numpy as np

from remora.compiled import inlined, kernel
from remora.models.association.floors import admit_to, clear
from remora.models.association.power import SERVED
from remora.models.association.problem import Array, Problem
from remora.report import NONE

UES_SAMPLED = 400  # Ours: a guess looks at about this many UEs at the most.
MOST_BIDS = 12  # Ours: a UE that has been outbid this often gives up.
STAY_NATS = 10.0  # Ours: about what a UE's rate is in nats, doubled; it turns the handover margin into a gain.


@kernel
def guess(problem: Problem, sets: Array, scores: Array, listed: Array) -> None:
    """Score `sets` [set, cell] with each UE on its strongest cell and power spread evenly. `listed` is scratch."""
    ues, cells, total = problem.ues, problem.cells, problem.total[0]
    stride = 1 + len(ues) // UES_SAMPLED
    for s in range(len(sets)):
        count = 0
        for c in range(len(cells)):
            listed[count] = c
            count += sets[s, c]
        load = min(len(ues) / max(count, 1), len(problem.size))
        for i in range(count):  # `cost` is the power for one UE.
            cell = cells[listed[i]]
            cell.cost = min(cell.budget_w / load, cell.width / total.efficiency)
            cell.guessed_nats, cell.guessed_ues = 0.0, 0.0
        result, mixed = 0.0, False
        for i in range(count):
            mixed |= cells[listed[i]].carrier != cells[listed[0]].carrier
        for u in range(0, len(ues), stride):
            best, signal, heard = NONE, 0.0, 0.0
            for i in range(count):
                received = problem.gain[u, listed[i]] * cells[listed[i]].cost
                heard += received
                usable = received * (problem.target[u, listed[i]] < math.inf)
                best, signal = listed[i] if usable > signal else best, max(usable, signal)
            if best == NONE:
                continue
            for i in range(count * mixed):
                if cells[listed[i]].carrier != cells[best].carrier:
                    heard -= problem.gain[u, listed[i]] * cells[listed[i]].cost
            sinr = signal / (total.gap * (1 + max(heard - signal, 0.0) * (load / len(problem.size))))
            cells[best].guessed_nats += math.log(np.float32(1 + min(sinr, total.ceiling)))
            cells[best].guessed_ues += stride
            result += SERVED - stride * total.handover * (ues[u].present != NONE and not sets[s, ues[u].present])
        rate_bps, offered_bps, backhaul_bps, power_w = 0.0, 0.0, 0.0, total.base_w + 1e-100
        for i in range(count):
            cell = cells[listed[i]]
            cell_bps = stride * cell.width * cell.guessed_nats * min(1.0, cell.seats / max(cell.guessed_ues, 1.0))
            result -= cell.switch
            rate_bps += min(cell_bps, cell.backhaul_bps)
            offered_bps, backhaul_bps = offered_bps + cell_bps, backhaul_bps + cell.backhaul_bps
            power_w += cell.wake_w + min(cell.cost * cell.guessed_ues, cell.budget_w)
        # UEs can move to a cell with backhaul to spare, so the truth lies between no sharing and perfect sharing.
        scores[s] = result + math.log(rate_bps + min(offered_bps, backhaul_bps) + 1e-100) - math.log(power_w)
        total.work += len(ues) // stride * (12 + 2 * count)


@inlined
def _bid(problem: Problem, u: int, appeal: Array, prices: Array) -> int:
    """Take the best slot at its price, and raise that price to where the next cell is as good. Returns who lost it."""
    ue, cells = problem.ues[u], problem.cells
    best, first, second = NONE, -math.inf, -math.inf
    for c in problem.ranked[u]:
        if c == NONE:
            break
        if cells[c].open:
            value = appeal[u, c] - prices[cells[c].cheapest if ue.fixed == NONE else ue.fixed, c]
            value += STAY_NATS * problem.total[0].handover * len(problem.ues) * (c == ue.present)
            best, first, second = (c, value, first) if value > first else (best, first, max(second, value))
    problem.total[0].work += 50 + 4 * len(cells)
    ue.bids += 1
    if best == NONE or ue.bids > MOST_BIDS:
        return NONE
    cell = cells[best]
    k = cell.cheapest if ue.fixed == NONE else ue.fixed
    loser, problem.holder[k, best], ue.cell, ue.subchannel = problem.holder[k, best], u, best, k
    prices[k, best] += min(first - second, 20.0) + 0.02 * ue.bids**2
    if k == cell.cheapest:
        for other in range(cell.seats):
            if prices[other, best] < prices[cell.cheapest, best]:
                cell.cheapest = other
        problem.total[0].work += 2 * cell.seats
    if loser != NONE:
        problem.ues[loser].cell = NONE
    return loser


@kernel
def associate(problem: Problem, appeal: Array, prices: Array, order: Array) -> None:
    """Share the open cells' slots by auction, for the most summed `appeal`; then admit the winners, in `order`.

    With the logarithm of the gain as the appeal, this is the matching that suffers least from interference.
    `prices` [subchannel, cell] must be 0.
    """
    clear(problem)
    for ue in problem.ues:
        ue.bids = 0
    for cell in problem.cells:
        cell.cheapest = 0
    for u in order:
        bidder = u
        while bidder != NONE:
            bidder = _bid(problem, bidder, appeal, prices)
    for ue in problem.ues:
        ue.next = ue.cell
    clear(problem)
    for u in order:
        if problem.ues[u].next != NONE:
            admit_to(problem, u, problem.ues[u].next)
