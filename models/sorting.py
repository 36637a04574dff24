"""Sorting inside kernels. Numba's own takes seconds to compile, and has only one key."""

from remora.arrays import Floats, Ints
from remora.compiled import inlined, inner


@inlined
def _precedes(keys: Floats, one: int, other: int) -> bool:
    for place in range(keys.shape[1]):
        a, b = keys[one, place], keys[other, place]
        if a != b and (a == a or b == b):
            return a < b or b != b
    return one < other


@inner
def sort_rows(keys: Floats, order: Ints) -> None:
    """Fill `order` with the rows of `keys` [row, key], lowest first. NaN goes last, and ties keep their order."""
    gap = 1
    for row in range(len(order)):
        order[row] = row
    while 9 * gap < len(order):
        gap = 3 * gap + 1
    while gap:  # Shell's method.
        for start in range(gap, len(order)):
            row, place = order[start], start
            while place >= gap and _precedes(keys, row, order[place - gap]):
                order[place] = order[place - gap]
                place -= gap
            order[place] = row
        gap //= 3
