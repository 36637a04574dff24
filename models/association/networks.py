"""The actor and the critic. Weights are shared by all UEs, so one model serves any network in any order."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from remora.models.association.refine import FEATURES, Shortlist

VALUE_SCALE = 0.01  # The critic's output is in hundredths of the logarithm of efficiency.


class Graph(NamedTuple):
    """The served UEs of many plans in one list, and the groups that they fall into."""

    features: Tensor  # [ue, feature]
    subchannel: Tensor  # [ue], below `groups`.
    cell: Tensor  # [ue], below `groups`.
    plan: Tensor  # [ue], below `plans`.
    part: Tensor  # [ue, 1]: one over the number of UEs in its plan.
    groups: int
    plans: int

    @classmethod
    def of(cls, shortlist: Shortlist) -> "Graph":
        plan, ue = np.nonzero(shortlist.levels_w)
        stride, plans = max(shortlist.problem.holder.shape), shortlist.plans
        subchannel, cell = (plan * stride + plans[name][plan, ue] for name in ("subchannel", "cell"))
        part = np.reciprocal(np.bincount(plan)[plan, None], dtype=np.float32)
        tensors = map(torch.from_numpy, (shortlist.features[plan, ue], subchannel, cell, plan, part))
        return cls._make((*tensors, stride * len(plans), len(plans)))


def _largest(hidden: Tensor, group: Tensor, groups: int) -> Tensor:
    """For each UE, the largest of each value in its group. None is below 0."""
    index = group.unsqueeze(1).expand_as(hidden)
    return hidden.new_zeros(groups, hidden.shape[1]).scatter_reduce_(0, index, hidden, "amax").gather(0, index)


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
        """The actor's x(s, c) [ue, 1]: slack as a share of the water level. The critic's Q(s, c, x) [plan, 1]: what
        solving from x will add to the search's own score, in units of `VALUE_SCALE`."""

        def apply(layer: nn.Linear, inputs: Tensor) -> Tensor:
            return linear(inputs, layer.weight, layer.bias)  # Calling the module costs more than the product.

        hidden = apply(self.embed, graph.features).relu_()
        messages = [_largest(hidden, group, graph.groups) for group in (graph.subchannel, graph.cell)]
        hidden = apply(self.deepen, apply(self.mix, torch.cat([hidden, *messages], 1)).relu_()).relu_()
        share = apply(self.actor, hidden).sigmoid_()
        judged = apply(self.critic, apply(self.judge, torch.cat([hidden, share], 1).detach()).relu_())
        return share, judged.new_zeros(graph.plans, 1).index_add_(0, graph.plan, judged * graph.part)
