"""The networks' passes are written once, on these operations.

Called from Python they work on tensors, for training. Inside a kernel each stands for its loop on single-precision
arrays, for serving: a decision's few hundred rows take less time than torch's dispatch does.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from remora.arrays import Ints
from remora.compiled import ALLOCATING, INNER, Function, inner, inner_maker
from remora.models import simd

Array = Any  # A tensor, or a NumPy array of single precision.
Weights = tuple[Array, ...]

OPTIONS: Any = INNER | ALLOCATING
BIAS_ROWS = 16  # The bias is added to this many rows in one loop, since a single row is too short for SIMD.


def shared(function: Function) -> Function:
    """A pass, which Python may call on tensors and a kernel on arrays."""
    return register_jitable(**OPTIONS)(function)


def _compiles(operation: Callable[..., Array]) -> Callable[[Function], Function]:
    def register(loop: Function) -> Function:
        overload(operation, jit_options=OPTIONS)(wraps(loop)(lambda *_types: loop))
        return loop

    return register


def dense(layer: Array, rows: Array) -> Array:
    return layer[-1].addmm(rows, layer[:-1])


@_compiles(dense)
def _dense(layer: Array, rows: Array) -> Array:
    return _affine(layer, rows, np.float32(-np.inf))


def dense_relu(layer: Array, rows: Array) -> Array:
    return dense(layer, rows).relu_()


@_compiles(dense_relu)
def _dense_relu(layer: Array, rows: Array) -> Array:
    return _affine(layer, rows, np.float32(0))


@inner_maker
def _affine(layer: Array, rows: Array, least: np.float32) -> Array:
    result = np.empty((len(rows), layer.shape[1]), np.float32)
    np.dot(rows, layer[:-1], result)
    _add_bias(result.reshape(result.size), layer[-1], np.empty(BIAS_ROWS * layer.shape[1], np.float32), least)
    return result


@inner
def _add_bias(flat: Array, bias: Array, tiled: Array, least: np.float32) -> None:
    for row in range(BIAS_ROWS):
        for place in range(len(bias)):
            tiled[row * len(bias) + place] = bias[place]
    for start in range(0, len(flat), len(tiled)):
        part = flat[start : start + len(tiled)]
        for place in range(len(part)):
            value = part[place] + tiled[place]
            part[place] = least if value < least else value  # NaN stays.


def exp(values: Array) -> Array:
    return values.exp()


@_compiles(exp)
def _exp(values: Array) -> Array:
    result = np.empty(len(values), np.float32)
    for place in range(len(values)):
        result[place] = simd.exp(values[place])
    return result


def logistic(values: Array, middle: float, least: float) -> Array:
    """It rises from `least` to one more, and is half way at `middle`."""
    return least + (values - middle).sigmoid()


@_compiles(logistic)
def _logistic(values: Array, middle: float, least: float) -> Array:
    result = np.empty(len(values), np.float32)
    for place in range(len(values)):
        result[place] = np.float32(middle) - values[place]
    for place in range(len(values)):  # Apart, since SIMD needs values that lie side by side.
        result[place] = np.float32(least) + np.float32(1) / (np.float32(1) + simd.exp(result[place]))
    return result


def add(values: Array, others: Array) -> Array:
    return values + others


@_compiles(add)
def _add(values: Array, others: Array) -> Array:
    result = np.empty(len(values), np.float32)
    for place in range(len(values)):
        result[place] = values[place] + others[place]
    return result


def clip(rows: Array, bounds: Array) -> Array:
    """Each column to its own `bounds` [(low, high), column]."""
    return rows.clip(bounds[0, : rows.shape[1]], bounds[1, : rows.shape[1]])


@_compiles(clip)
def _clip(rows: Array, bounds: Array) -> Array:
    columns = np.empty((rows.shape[1], rows.shape[0]), np.float32)
    for column in range(len(columns)):
        low, high = bounds[0, column], bounds[1, column]
        for row in range(len(rows)):
            value = rows[row, column]
            value = low if value < low else value
            columns[column, row] = high if value > high else value
    return columns.T


def mix_relu(into: Array, own: Array, own_at: Array, other: Array, other_at: Array, share: Array) -> Array:
    """The ReLU of each row plus its row of `own` and its `share` of its row of `other`."""
    return (into + own.index_select(0, own_at) + other.index_select(0, other_at) * share[:, None]).relu_()


@_compiles(mix_relu)
def _mix_relu(into: Array, own: Array, own_at: Ints, other: Array, other_at: Ints, share: Array) -> Array:
    for row in range(len(into)):
        first, second, part = own_at[row], other_at[row], share[row]
        for place in range(into.shape[1]):
            value = into[row, place] + own[first, place] + other[second, place] * part
            into[row, place] = np.float32(0) if value < 0 else value
    return into


def join(left: Array, right: Array) -> Array:
    """Side by side."""
    import torch

    return torch.cat([left, right], 1)


@_compiles(join)
def _join(left: Array, right: Array) -> Array:
    joined = np.empty((len(left), left.shape[1] + right.shape[1]), np.float32)
    for row in range(len(left)):
        for place in range(joined.shape[1]):
            joined[row, place] = left[row, place] if place < left.shape[1] else right[row, place - left.shape[1]]
    return joined


def detach(rows: Array) -> Array:
    return rows.detach()


@_compiles(detach)
def _detach(rows: Array) -> Array:
    return rows


def pool(rows: Array, group: Array, groups: int) -> Array:
    """The mean row of each group."""
    count = group.bincount(minlength=groups).clamp_(min=1)
    return rows.new_zeros(groups, rows.shape[1]).index_add_(0, group, rows) / count[:, None]


@_compiles(pool)
def _pool(rows: Array, group: Ints, groups: int) -> Array:
    count, pooled = np.zeros(groups), np.zeros((groups, rows.shape[1]), np.float32)
    for each in group:
        count[each] += 1
    for row in range(len(rows)):
        into, share = group[row], np.float32(1 / count[group[row]])
        for place in range(rows.shape[1]):
            pooled[into, place] += share * rows[row, place]
    return pooled


def largest(rows: Array, group: Array, groups: int) -> Array:
    """For each row, the largest of each value in its group, and at least 0."""
    most = rows.new_zeros(groups, rows.shape[1]).scatter_reduce_(0, group[:, None].expand_as(rows), rows, "amax")
    return most.index_select(0, group)


@_compiles(largest)
def _largest(rows: Array, group: Ints, groups: int) -> Array:
    most, result = np.zeros((groups, rows.shape[1]), np.float32), np.empty(rows.shape, np.float32)
    for row in range(len(rows)):
        for place in range(rows.shape[1]):
            most[group[row], place] = max(most[group[row], place], rows[row, place])
    for row in range(len(rows)):
        for place in range(rows.shape[1]):
            result[row, place] = most[group[row], place]
    return result
