"""The networks' passes are written once, on these operations, for two kinds of array.

Torch trains them. NumPy serves them, since a decision's few hundred rows take less time than torch's dispatch does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numba import njit
from torch import Tensor

from remora.arrays import Ints

Array = Any  # A tensor, or a NumPy array of single precision.


class Operations(NamedTuple):
    relu: Callable[[Array], Array]  # In place.
    exp: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    clip: Callable[[Array, Array, Array], Array]  # Each column to its own bounds.
    take: Callable[[Array, Array], Array]  # Rows by number.
    join: Callable[[list[Array], int], Array]
    detach: Callable[[Array], Array]
    pool: Callable[[Array, Array, int], Array]  # The mean row of each group.
    largest: Callable[[Array, Array, int], Array]  # The largest of each value in each group, and at least 0.


def _pool_tensors(rows: Tensor, group: Tensor, groups: int) -> Tensor:
    count = torch.bincount(group, minlength=groups).clamp_(min=1)
    return rows.new_zeros(groups, rows.shape[1]).index_add_(0, group, rows) / count[:, None]


def _largest_tensors(rows: Tensor, group: Tensor, groups: int) -> Tensor:
    return rows.new_zeros(groups, rows.shape[1]).scatter_reduce_(0, group[:, None].expand_as(rows), rows, "amax")


@njit(cache=True, nogil=True)
def _pool_arrays(rows: Array, group: Ints, groups: int) -> Array:
    count, pooled = np.zeros(groups), np.zeros((groups, rows.shape[1]), np.float32)
    for each in group:
        count[each] += 1
    for row in range(len(rows)):
        into, share = pooled[group[row]], np.float32(1 / count[group[row]])
        for place in range(len(into)):
            into[place] += share * rows[row, place]
    return pooled


@njit(cache=True, nogil=True)
def _largest_arrays(rows: Array, group: Ints, groups: int) -> Array:
    largest = np.zeros((groups, rows.shape[1]), np.float32)
    for row in range(len(rows)):
        into = largest[group[row]]
        for place in range(len(into)):
            into[place] = max(into[place], rows[row, place])
    return largest


@njit(cache=True, nogil=True)
def _clip_arrays(rows: Array, low: Array, high: Array) -> Array:
    """NumPy's own is several times slower on rows this short."""
    clipped = np.empty(rows.shape, np.float32)
    for row in range(len(rows)):
        for place in range(len(low)):
            clipped[row, place] = np.minimum(np.maximum(rows[row, place], low[place]), high[place])
    return clipped


TORCH = Operations(
    relu=torch.relu_,
    exp=torch.exp,
    tanh=torch.tanh,
    clip=torch.clip,
    take=lambda rows, at: rows.index_select(0, at),
    join=torch.cat,
    detach=torch.detach,
    pool=_pool_tensors,
    largest=_largest_tensors,
)
NUMPY = Operations(
    relu=lambda rows: np.maximum(rows, 0, out=rows),
    exp=np.exp,
    tanh=np.tanh,
    clip=_clip_arrays,
    take=lambda rows, at: rows.take(at, 0),
    join=np.concatenate,
    detach=lambda rows: rows,
    pool=_pool_arrays,
    largest=_largest_arrays,
)


class Layers:
    """A network's weights, each [input, output], with the operations that suit them."""

    def __init__(self, arrays: dict[str, Array], do: Operations = TORCH) -> None:
        self.arrays, self.do = arrays, do

    def frozen(self) -> Self:
        """A copy for serving."""
        return type(self)({name: tensor.detach().numpy().copy() for name, tensor in self.arrays.items()}, NUMPY)

    def _layer(self, name: str, rows: Array) -> Array:
        result = rows @ self.arrays[f"{name}.weight"]
        result += self.arrays[f"{name}.bias"]
        return result
