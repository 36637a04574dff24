"""One network shared by all UEs: it corrects each one's estimated throughput, knowing the other UEs of two cells.

A row is one UE under one pattern, and `logs` [row, feature] are the logarithms of its features.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from remora.models.muting import column
from remora.models.operations import Array, Layers

LEAST_SPREAD = 0.02
SKETCH_WIDTH = 16


class Prediction(NamedTuple):
    """Of each row's log spectral efficiency."""

    centre: Array
    spread: Array  # The scale of a logistic distribution about it.
    blur: Array  # The scale with which the row enters the edge: errors that a whole network shares do not count there.


class Passes(Layers):
    def _first(self, name: str, logs: Array) -> Array:
        """Features are held to the range seen in training, so that past it only the estimate extrapolates."""
        return self.do.relu(
            self._layer(name, self.do.clip(logs, self.arrays[f"{name}.low"], self.arrays[f"{name}.high"]))
        )

    def sketch(self, logs: Array) -> Array:
        """A cheap imitation of the centre, by which patterns are shortlisted. `logs` has the first few features."""
        return logs[:, column.ESTIMATE] + self._layer("sketch_out", self._first("sketch_read", logs))[:, 0]

    def predict(self, logs: Array, cell: Array, rival: Array, cells: int) -> Prediction:
        """Each row's `cell` and first `rival` are numbered below `cells`, apart for each pattern."""
        do, hidden = self.do, self._first("read", logs)
        pooled = do.pool(hidden, cell, cells)
        hidden = self._layer("mix", hidden)
        hidden += do.take(self._layer("as_own", pooled), cell)
        hidden += do.take(self._layer("as_rival", pooled), rival) * do.exp(logs[:, column.RIVALS, None])
        out = self._layer("out", do.relu(self._layer("narrow", do.relu(hidden))))
        spread, blur = (LEAST_SPREAD + (1 + do.tanh(out[:, place] / 2 - 1)) / 2 for place in (1, 2))
        return Prediction(logs[:, column.ESTIMATE] + out[:, 0], spread, blur)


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

    def forward(self) -> Passes:
        """With gradients. The features' means and scales are folded into the layers that read them."""
        arrays: dict[str, Tensor] = {name: weights.t() for name, weights in self.named_parameters()}
        for name, count in ("read", column.COUNT), ("sketch_read", column.SKETCHED):
            weight = arrays[f"{name}.weight"] = arrays[f"{name}.weight"] / self.scale[:count, None]
            arrays[f"{name}.bias"] = arrays[f"{name}.bias"] - self.mean[:count] @ weight
            arrays[f"{name}.low"], arrays[f"{name}.high"] = self.low[:count], self.high[:count]
        return Passes(arrays)
