"""One network shared by all UEs: it corrects each one's estimated throughput, knowing the other UEs of two cells."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from remora.models.muting import column

LEAST_SPREAD = 0.02
SKETCH_WIDTH = 16


class Prediction(NamedTuple):
    """Of each row's log spectral efficiency."""

    centre: Tensor
    spread: Tensor  # The scale of a logistic distribution about it.
    blur: Tensor  # The scale with which the row enters the edge: errors that a whole network shares do not count there.


class UeNetwork(nn.Module):
    """A row is one UE under one pattern, and `logs` [row, feature] are the logarithms of its features."""

    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.read, self.of_cell = nn.Linear(column.COUNT, width), nn.Linear(width, 2 * width, bias=False)
        self.mix, self.narrow = nn.Linear(width, width), nn.Linear(width, width // 2)
        self.out = nn.Linear(width // 2, 3)
        self.sketch_read, self.sketch_out = nn.Linear(column.COUNT, SKETCH_WIDTH), nn.Linear(SKETCH_WIDTH, 1)
        for parameter in *self.out.parameters(), *self.sketch_out.parameters():
            nn.init.zeros_(parameter)
        for name, value in {"low": -torch.inf, "high": torch.inf, "mean": 0.0, "scale": 1.0}.items():
            self.register_buffer(name, torch.full((column.COUNT,), value))

    def _first(self, layer: nn.Linear, logs: Tensor) -> Tensor:
        """Features are held to the range seen in training, so that past it only the estimate extrapolates."""
        weight = layer.weight / self.scale
        return linear(logs.clamp(self.low, self.high), weight, layer.bias.addmv(weight, self.mean, alpha=-1)).relu_()

    def sketch(self, logs: Tensor) -> Tensor:
        """A cheap imitation of the centre, by which patterns are shortlisted."""
        return logs[:, column.ESTIMATE] + self.sketch_out(self._first(self.sketch_read, logs))[:, 0]

    def forward(self, logs: Tensor, cell: Tensor, rival: Tensor, cells: int) -> Prediction:
        """Each row's `cell` and first `rival` are numbered below `cells`, apart for each pattern."""
        hidden = self._first(self.read, logs)
        load = torch.bincount(cell, minlength=cells).clamp_(min=1)
        pooled = hidden.new_zeros(cells, self.width).index_add_(0, cell, hidden) / load[:, None]
        as_own, as_rival = self.of_cell(pooled).chunk(2, dim=1)
        hidden = self.mix(hidden).add_(as_own.contiguous().index_select(0, cell))
        hidden.addcmul_(as_rival.contiguous().index_select(0, rival), logs[:, column.RIVALS, None].exp())
        out = self.out(self.narrow(hidden.relu_()).relu_()).T.contiguous()
        spread, blur = ((out[1:] - 2).sigmoid() + LEAST_SPREAD).unbind()
        return Prediction(logs[:, column.ESTIMATE] + out[0], spread, blur)
