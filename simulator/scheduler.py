"""A proportional-fair, multi-user scheduler for the cells of one carrier, with full buffers.

On each subband of each slot, a cell goes through its UEs by priority: the rate that it expects there, over what the UE
has received so far. It takes a UE if enough of its channel is orthogonal to those already taken (semi-orthogonal user
selection), until its layers are full. It expects the other cells' mean interference; the UEs then get their real beams.
"""

import numpy as np

from remora.arrays import Floats, Ints, Singles
from remora.compiled import fast_maker
from remora.simulator.rzf import Complexes, rzf_sinr

LEAST_SNR = 1e-2  # Ours: nothing is sent to a UE on a subband where its beam would be 20 dB below the noise.


@fast_maker
def select(
    gram: Complexes, link: Ints, queue: Ints, layers: int, orthogonality: float, factor: Complexes, chosen: Ints
) -> int:
    """Take UEs from the head of `queue` into `chosen`, and count them. `factor` is scratch, for a Cholesky factor."""
    taken = 0
    for ue in queue:
        products, row = gram[link[ue]], factor[taken]
        whole = left = products[ue].real
        if whole < LEAST_SNR:
            continue
        for j in range(taken):
            part = products[chosen[j]]
            for i in range(j):
                part -= row[i] * factor[j, i].conjugate()
            row[j] = part * factor[j, j].real
            left -= row[j].real ** 2 + row[j].imag ** 2
            if left < orthogonality * whole:
                break
        if left >= orthogonality * whole:
            row[taken], chosen[taken] = 1 / np.sqrt(left), ue
            taken += 1
            if taken == layers:
                break
    return taken


@fast_maker
def schedule(
    gram: Complexes,
    link: Ints,
    noise: Singles,
    queues: Ints,
    queue_starts: Ints,
    max_layers: Ints,
    expected: Singles,
    slots: int,
    round_robin: bool,
    fairness: float,
    orthogonality: float,
    efficiency: float,
    sinr_gap: float,
    max_bits_per_hz: float,
    delivered: Floats,
) -> None:
    """Add to `delivered` [ue] the bit/s/Hz of each of its turns.

    `gram` is [subband, link, ue] and `expected` [subband, ue] is in bit/s/Hz. Cell c serves the UEs of `queues` from
    `queue_starts[c]` to `queue_starts[c + 1]`, which this reorders.
    """
    chosen, starts = np.empty(len(link), np.int64), np.empty(len(queue_starts), np.int64)
    sinr, priority = np.empty(len(link), np.float32), np.empty(len(link), np.float32)
    turns, factor = np.empty(len(link), np.int64), np.empty((max(max_layers), max(max_layers)), np.complex64)
    turns[:] = starts[0] = 0
    for _ in range(slots):
        for subband in range(len(gram)):
            for cell in range(len(max_layers)):
                queue = queues[queue_starts[cell] : queue_starts[cell + 1]]
                for place in range(len(queue)):  # An insertion sort: the last order is nearly right.
                    ue = queue[place]
                    past = delivered[ue] + 1e-3
                    fair = expected[subband, ue] / (past if fairness == 1 else past**fairness)
                    priority[ue] = -turns[ue] if round_robin else fair
                    while place and priority[queue[place - 1]] < priority[ue]:
                        queue[place] = queue[place - 1]
                        place -= 1
                    queue[place] = ue
                free = chosen[starts[cell] :]
                taken = select(gram[subband], link, queue, max_layers[cell], orthogonality, factor, free)
                starts[cell + 1] = starts[cell] + taken
            rzf_sinr(gram[subband], link, noise, chosen, starts, sinr)
            for n in range(starts[-1]):
                turns[chosen[n]] += 1
                delivered[chosen[n]] += min(efficiency * np.log2(np.float32(1 + sinr[n] / sinr_gap)), max_bits_per_hz)
