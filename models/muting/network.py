"""One network shared by all UEs: it corrects each one's estimated throughput, knowing the other UEs of two cells."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from remora.models.muting import column

LEAST_SPREAD = 0.02


class Prediction(NamedTuple):
    """Of each row's log spectral efficiency."""

    centre: Tensor
    spread: Tensor  # The scale of a logistic distribution about it.
    blur: Tensor  # The scale with which the row enters the edge: errors that a whole network shares do not count there.


class UeNetwork(nn.Module):
    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.read = nn.Linear(column.COUNT, width)
        self.as_own, self.as_rival = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        self.mix, self.narrow = nn.Linear(width, width), nn.Linear(width, width // 2)
        self.out = nn.Linear(width // 2, 3)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)
        for name, value in {"low": -torch.inf, "high": torch.inf, "mean": 0.0, "scale": 1.0}.items():
            self.register_buffer(name, torch.full((column.COUNT,), value))

    def forward(self, logs: Tensor, cell: Tensor, rival: Tensor, cells: int) -> Prediction:
        """A row is one UE under one pattern: `logs` [row, feature], its `cell` and its first `rival`, below `cells`.

        Features are held to the range seen in training, so that past it only the estimate extrapolates.
        """
        weight = self.read.weight / self.scale
        hidden = torch.addmm(self.read.bias - weight @ self.mean, logs.clamp(self.low, self.high), weight.T).relu_()
        load = torch.bincount(cell, minlength=cells).clamp_(min=1)
        pooled = hidden.new_zeros(cells, self.width).index_add_(0, cell, hidden) / load[:, None]
        hidden = self.mix(hidden).add_(self.as_own(pooled).index_select(0, cell))
        hidden = hidden.addcmul_(
            self.as_rival(pooled).index_select(0, rival), logs[:, column.RIVALS, None].exp()
        ).relu_()
        out = self.out(self.narrow(hidden).relu_())
        spread, blur = (out[:, 1:].T.contiguous().sub_(2).sigmoid() + LEAST_SPREAD).unbind()
        return Prediction(logs[:, column.ESTIMATE] + out[:, 0], spread, blur)
