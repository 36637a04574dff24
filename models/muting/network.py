"""One network shared by all UEs: it corrects each one's estimated throughput, knowing the other UEs of two cells.

A row is one UE under one pattern, and `logs` [row, feature] are the logarithms of its features. Both passes hold
features to the range seen in training, so that past it only the estimate extrapolates.
"""

from remora.models.muting import column
from remora.models.operations import (
    Array,
    Weights,
    add,
    clip,
    dense,
    dense_relu,
    exp,
    logistic,
    mix_relu,
    pool,
    shared,
)
from remora.models.parameters import Layers, Parameters, layer, stack

LEAST_SPREAD = 0.02
SKETCH_WIDTH = 16
RANGES = dict.fromkeys(("low", "high", "mean", "scale"), column.COUNT)  # Of the features seen in training.


def layers(width: int) -> Layers:
    return {
        "read": (column.COUNT, width),
        **dict.fromkeys(("mix", "as_own", "as_rival"), (width, width)),
        "narrow": (width, width // 2),
        "out": (width // 2, 3),
        "sketch_read": (column.SKETCHED, SKETCH_WIDTH),
        "sketch_out": (SKETCH_WIDTH, 1),
    }


def weights(parameters: Parameters) -> Weights:
    """For `predict`."""
    return _weights(parameters, "read", "mix", "as_own", "as_rival", "narrow", "out")


def sketch_weights(parameters: Parameters) -> Weights:
    return _weights(parameters, "sketch_read", "sketch_out")


def _weights(parameters: Parameters, first: str, *rest: str) -> Weights:
    """The features' means and scales are folded into the layer that reads them."""
    count = parameters[f"{first}.weight"].shape[1]
    weight = parameters[f"{first}.weight"] / parameters["scale"][:count]
    read = stack(weight.T, parameters[f"{first}.bias"] - weight @ parameters["mean"][:count])
    return stack(parameters["low"], parameters["high"]), read, *(layer(parameters, name) for name in rest)


@shared
def sketch(weights: Weights, logs: Array) -> Array:
    """A cheap imitation of the centre, by which patterns are shortlisted. `logs` has the first few features."""
    bounds, read, out = weights
    return add(logs[:, column.ESTIMATE], dense(out, dense_relu(read, clip(logs, bounds)))[:, 0])


@shared
def predict(weights: Weights, logs: Array, cell: Array, rival: Array, cells: int) -> tuple[Array, Array, Array]:
    """Each row's log spectral efficiency: its centre, the scale of a logistic distribution about that, and its blur.

    The blur is the scale with which the row enters the edge: errors that a whole network shares do not count there.
    Each row's `cell` and first `rival` are numbered below `cells`, apart for each pattern.
    """
    bounds, read, mix, as_own, as_rival, narrow, last = weights
    hidden = dense_relu(read, clip(logs, bounds))
    pooled, rivalry = pool(hidden, cell, cells), exp(logs[:, column.RIVALS])
    hidden = mix_relu(dense(mix, hidden), dense(as_own, pooled), cell, dense(as_rival, pooled), rival, rivalry)
    out = dense(last, dense_relu(narrow, hidden))
    centre = add(logs[:, column.ESTIMATE], out[:, 0])
    return centre, logistic(out[:, 1], 2.0, LEAST_SPREAD), logistic(out[:, 2], 2.0, LEAST_SPREAD)
