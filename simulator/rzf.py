"""Regularised zero forcing on one subband, worked on Gram matrices so that its cost is free of the antenna count.

A cell that serves K UEs with channels H, scaled so that its power and the noise are both 1, sends the columns of
Hᴴ (H Hᴴ + K I)⁻¹, each scaled to power 1 / K. What any UE receives of them depends only on inner products of channels.
"""

import numpy as np
from numpy.typing import NDArray

from remora.arrays import Ints, Singles
from remora.compiled import fast_maker

Complexes = NDArray[np.complex64]


@fast_maker
def rzf_sinr(
    gram: Complexes, link: Ints, noise: Singles, chosen: Ints, starts: Ints, work: Singles, sinr: Singles
) -> None:
    """Fill `sinr` for the UEs in `chosen`, of which cell c serves those from `starts[c]` to `starts[c + 1]`.

    `gram[link[k], u]` is the inner product of UE u's channel with UE k's, both from k's cell. `noise` [ue] is 1
    plus any interference that has no beam. `work` is scratch of [2, most layers + 1, chosen rounded up to 8]: real and
    imaginary parts apart, which lets the loops use SIMD.
    """
    count = starts[-1]
    width = (count + 7) // 8 * 8
    real, imag, unwanted = work[0], work[1], work[0, -1]
    one = np.float32(1)
    for n in range(width):
        unwanted[n] = noise[chosen[n]] if n < count else one
    for cell in range(len(starts) - 1):
        first, layers = starts[cell], starts[cell + 1] - starts[cell]
        alpha = np.float32(layers)
        for k in range(layers):
            products = gram[link[chosen[first + k]]]
            for n in range(count):
                real[k, n], imag[k, n] = products[chosen[n]].real, products[chosen[n]].imag
            for n in range(count, width):
                real[k, n] = imag[k, n] = 0
            real[k, first + k] += alpha

        # Gauss-Jordan in place. The cell's own columns end as the inverse, the others as each beam's amplitude there.
        for k in range(layers):
            pivot, pivot_real, pivot_imag = first + k, real[k], imag[k]
            scale = one / pivot_real[pivot]
            pivot_real[pivot], pivot_imag[pivot] = 1, 0
            for n in range(width):
                pivot_real[n] *= scale
                pivot_imag[n] *= scale
            for j in range(layers):
                if j != k:
                    row_real, row_imag = real[j], imag[j]
                    a, b = row_real[pivot], row_imag[pivot]
                    for n in range(width):
                        x, y = pivot_real[n], pivot_imag[n]
                        row_real[n] -= a * x - b * y
                        row_imag[n] -= a * y + b * x
                    row_real[pivot], row_imag[pivot] = -a * scale, -b * scale

        # With A the regularised matrix, the own UEs receive I − αA⁻¹, and the beams' powers are A⁻¹ − αA⁻².
        for k in range(layers):
            row_real, row_imag, own = real[k], imag[k], first + k
            diagonal, squares = row_real[own], np.float32(0)
            for n in range(first, first + layers):
                squares += row_real[n] ** 2 + row_imag[n] ** 2
                row_real[n] *= alpha
                row_imag[n] *= alpha
            power = one / (alpha * (diagonal - alpha * squares))
            sinr[own] = power * (one - alpha * diagonal) ** 2
            row_real[own] = row_imag[own] = 0
            for n in range(width):
                unwanted[n] += power * (row_real[n] ** 2 + row_imag[n] ** 2)
    for n in range(count):
        sinr[n] /= unwanted[n]
