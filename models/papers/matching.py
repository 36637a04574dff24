"""The papers' networks name cells and UEs by number, so a report's must be matched to them."""

from itertools import permutations

import numpy as np

from remora.arrays import Floats, Ints


def orders(count: int) -> Ints:
    """[order, place]: every order of a handful of things."""
    return np.array(list(permutations(range(count))))


def likest_order(learnt: Floats, told: Floats) -> tuple[float, Ints]:
    """The order of `told`'s rows that is nearest to `learnt`, and first its squared distance."""
    every = orders(len(learnt))
    distance = ((told[every] - learnt) ** 2).sum(axis=(1, 2))
    return float(distance.min()), every[distance.argmin()]
