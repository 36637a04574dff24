"""One network shared by all UEs: it corrects each one's estimated throughput, knowing the other UEs of two cells.

A row is one UE under one pattern, and `logs` [row, feature] are the logarithms of its features. Both passes hold
features to the range seen in training, so that past it only the estimate extrapolates.
"""

import torch
from torch import Tensor, nn

from remora.models.muting import column
from remora.models.operations import (
    Array,
    Weights,
    add,
    clip,
    dense,
    dense_relu,
    exp,
    layer,
    logistic,
    mix_relu,
    pool,
    shared,
)

LEAST_SPREAD = 0.02
SKETCH_WIDTH = 16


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


class UeNetwork(nn.Module):
    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.read = nn.Linear(column.COUNT, width)
        self.mix, self.as_own, self.as_rival = (nn.Linear(width, width) for _ in range(3))
        self.narrow, self.out = nn.Linear(width, width // 2), nn.Linear(width // 2, 3)
        self.sketch_read, self.sketch_out = nn.Linear(column.SKETCHED, SKETCH_WIDTH), nn.Linear(SKETCH_WIDTH, 1)
        for parameter in *self.out.parameters(), *self.sketch_out.parameters():
            nn.init.zeros_(parameter)
        for name, value in {"low": -torch.inf, "high": torch.inf, "mean": 0.0, "scale": 1.0}.items():
            self.register_buffer(name, torch.full((column.COUNT,), value))

    def weights(self) -> Weights:
        """For `predict`, with gradients."""
        return self._stack(self.read, self.mix, self.as_own, self.as_rival, self.narrow, self.out)

    def sketch_weights(self) -> Weights:
        return self._stack(self.sketch_read, self.sketch_out)

    def _stack(self, first: nn.Linear, *rest: nn.Linear) -> Weights:
        """The features' means and scales are folded into the layer that reads them."""
        weight = first.weight / self.scale[: first.in_features]
        read = layer(weight, first.bias - weight @ self.mean[: first.in_features])
        return torch.stack([self.low, self.high]), read, *(layer(each.weight, each.bias) for each in rest)
