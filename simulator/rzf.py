"""Regularised zero forcing on one subband, worked on Gram matrices so that its cost is free of the antenna count.

A cell that serves K UEs with channels H, scaled so that its power and the noise are both 1, sends the columns of
Hᴴ (H Hᴴ + K I)⁻¹, each scaled to power 1 / K. What any UE receives of them depends only on inner products of channels.
"""

import numpy as np
from numpy.typing import NDArray

from remora.arrays import Ints, Singles
from remora.compiled import fast_maker, vectorised

Complexes = NDArray[np.complex64]

LANES = 16  # A row is its real parts and then its imaginary parts, each padded to a multiple of this for SIMD.


@vectorised
def _eliminate(rows: Singles, first: int, scratch: Singles) -> None:
    """Gauss-Jordan in place. The columns from `first` end as the inverse, the others as each beam's amplitude there.

    A mask clears the pivot's column: a write to one entry would stall the next read of its row.
    """
    width, one = rows.shape[1] // 2, np.float32(1)
    pivot_row, times_i, mask = scratch[0], scratch[1], scratch[2]
    for k in range(len(rows)):
        pivot = first + k
        scale = one / rows[k, pivot]
        for n in range(width):
            m, kept = np.uint64(width + n), np.float32(n != pivot)
            x, y = (rows[k, n] * kept + (one - kept)) * scale, rows[k, m] * kept * scale
            pivot_row[n], pivot_row[m], times_i[n], times_i[m], mask[n], mask[m] = x, y, -y, x, kept, kept
        for j in range(len(rows)):
            a, b = rows[j, pivot], rows[j, width + pivot]
            for n in range(2 * width):
                rows[j, n] = rows[j, n] * mask[n] - a * pivot_row[n] - b * times_i[n]
        for n in range(2 * width):
            rows[k, n] = pivot_row[n]


@fast_maker
def rzf_sinr(gram: Complexes, link: Ints, noise: Singles, chosen: Ints, starts: Ints, sinr: Singles) -> None:
    """Fill `sinr` for the UEs in `chosen`, of which cell c serves those from `starts[c]` to `starts[c + 1]`.

    `gram[link[k], u]` is the inner product of UE u's channel with UE k's, both from k's cell. `noise` [ue] is 1
    plus any interference that has no beam.
    """
    count, most, one = starts[-1], 0, np.float32(1)
    for cell in range(len(starts) - 1):
        most = max(most, starts[cell + 1] - starts[cell])
    width = -(-count // LANES) * LANES
    rows, scratch = np.zeros((most, 2 * width), np.float32), np.empty((3, 2 * width), np.float32)
    unwanted = np.zeros(2 * width, np.float32)
    for cell in range(len(starts) - 1):
        first, layers = starts[cell], starts[cell + 1] - starts[cell]
        alpha = np.float32(layers)
        for k in range(layers):
            products = gram[link[chosen[first + k]]]
            for n in range(count):
                product = products[np.uint64(chosen[n])]
                rows[k, n], rows[k, np.uint64(width + n)] = product.real, product.imag
            rows[k, first + k] += alpha
        _eliminate(rows[:layers], first, scratch)

        # With A the regularised matrix, the own UEs receive I − αA⁻¹, and the beams' powers are A⁻¹ − αA⁻².
        for k in range(layers):
            own = first + k
            diagonal, squares = rows[k, own], np.float32(0)
            for n in range(first, first + layers):
                squares += rows[k, n] ** 2 + rows[k, width + n] ** 2
                rows[k, n] *= alpha
                rows[k, width + n] *= alpha
            power = one / (alpha * (diagonal - alpha * squares))
            sinr[own] = power * (one - alpha * diagonal) ** 2
            rows[k, own] = rows[k, width + own] = 0
            for n in range(2 * width):
                unwanted[n] += power * rows[k, n] ** 2
    for n in range(count):
        sinr[n] /= noise[chosen[n]] + unwanted[n] + unwanted[width + n]
