"""The actor and the critic. Weights are shared by all UEs, so one model serves any network in any order."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from remora.models.association.refine import FEATURES, Shortlist

VALUE_SCALE = 0.01  # The critic's output is in hundredths of the logarithm of efficiency.


class Graph(NamedTuple):
    """The served UEs of many plans in one list. Each index numbers the groups that they fall into."""

    features: Tensor  # [ue, feature]
    subchannel: Tensor  # [ue]
    cell: Tensor  # [ue]
    plan: Tensor  # [ue]
    plans: int

    @classmethod
    def of(cls, shortlist: Shortlist) -> "Graph":
        plans = shortlist.plans
        plan, ue = np.nonzero(shortlist.levels_w)
        subchannels, cells = shortlist.problem.holder.shape
        groups = plan * subchannels + plans["subchannel"][plan, ue], plan * cells + plans["cell"][plan, ue], plan
        return cls(*map(torch.from_numpy, (shortlist.features[plan, ue], *groups)), len(plans))


def _pool(hidden: Tensor, group: Tensor, groups: int, how: str) -> Tensor:
    index = group[:, None].expand_as(hidden)
    return hidden.new_zeros(groups, hidden.shape[1]).scatter_reduce_(0, index, hidden, how, include_self=False)


class ActorCritic(nn.Module):
    """Messages pass between UEs that share a subchannel and UEs that share a cell; both heads read the result."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, width)
        self.mix = nn.Linear(3 * width, width)
        self.deepen = nn.Linear(width, width)
        self.actor = nn.Linear(width, 1)
        self.judge = nn.Linear(width + 1, width)
        self.critic = nn.Linear(width, 1)

    def forward(self, graph: Graph) -> tuple[Tensor, Tensor]:
        """The actor's x(s, c) [ue]: slack as a share of the water level. The critic's Q(s, c, x) [plan]: what
        solving from x will add to the search's own score."""

        def apply(layer: nn.Linear, inputs: Tensor) -> Tensor:
            return linear(inputs, layer.weight, layer.bias)  # Calling the module costs more than the product.

        hidden = apply(self.embed, graph.features).relu()
        messages = [
            _pool(hidden, group, int(group.max()) + 1, "amax").index_select(0, group)
            for group in (graph.subchannel, graph.cell)
        ]
        hidden = apply(self.deepen, apply(self.mix, torch.cat([hidden, *messages], 1)).relu()).relu()
        share = (4 * apply(self.actor, hidden)).sigmoid()
        judged = apply(self.judge, torch.cat([hidden, share], 1).detach()).relu()
        return share[:, 0], VALUE_SCALE * apply(self.critic, _pool(judged, graph.plan, graph.plans, "mean"))[:, 0]
