"""The actor and the critic. Weights are shared by all UEs, so one model serves any network in any order."""

from typing import NamedTuple

from torch import nn

from remora.models.association.refine import FEATURES, Shortlist
from remora.models.operations import Array, Layers

VALUE_SCALE = 0.01  # The critic's output is in hundredths of the logarithm of efficiency.


class Graph(NamedTuple):
    """The served UEs of many plans in one list, and the groups that they fall into."""

    features: Array  # [ue, feature]
    subchannel: Array  # [ue], below `groups`.
    cell: Array  # [ue], below `groups`.
    plan: Array  # [ue], below `plans`.
    groups: int
    plans: int

    @classmethod
    def of(cls, shortlist: Shortlist) -> "Graph":
        plan, ue = shortlist.levels_w.nonzero()
        stride, plans = max(shortlist.problem.holder.shape), shortlist.plans
        subchannel, cell = (plan * stride + plans[name][plan, ue] for name in ("subchannel", "cell"))
        return cls(shortlist.features[plan, ue], subchannel, cell, plan.copy(), stride * len(plans), len(plans))


class Passes(Layers):
    """Messages pass between UEs that share a subchannel and UEs that share a cell; both heads read the result."""

    def __call__(self, graph: Graph) -> tuple[Array, Array]:
        """The actor's x(s, c) [ue, 1]: slack as a share of the water level. The critic's Q(s, c, x) [plan, 1]: what
        solving from x will add to the search's own score, in units of `VALUE_SCALE`."""
        do, layer = self.do, self._layer
        hidden = do.relu(layer("embed", graph.features))
        messages = [do.take(do.largest(hidden, group, graph.groups), group) for group in (graph.subchannel, graph.cell)]
        hidden = do.relu(layer("deepen", do.relu(layer("mix", do.join([hidden, *messages], 1)))))
        share = (1 + do.tanh(layer("actor", hidden) / 2)) / 2  # The logistic function.
        judged = layer("critic", do.relu(layer("judge", do.detach(do.join([hidden, share], 1)))))
        return share, do.pool(judged, graph.plan, graph.plans)


class ActorCritic(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, width)
        self.mix = nn.Linear(3 * width, width)
        self.deepen = nn.Linear(width, width)
        self.actor = nn.Linear(width, 1)
        self.judge = nn.Linear(width + 1, width)
        self.critic = nn.Linear(width, 1)

    def forward(self) -> Passes:
        """With gradients."""
        return Passes({name: weights.t() for name, weights in self.named_parameters()})
