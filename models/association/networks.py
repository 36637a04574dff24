"""The actor and the critic. Weights are shared by all UEs, so one model serves any network in any order."""

from typing import NamedTuple

import numpy as np

from remora.arrays import Floats, Ints, Singles
from remora.compiled import maker
from remora.models.association.refine import FEATURES, Shortlist
from remora.models.operations import (
    Array,
    Weights,
    dense,
    dense_relu,
    detach,
    join,
    largest,
    logistic,
    pool,
    shared,
)
from remora.models.parameters import Layers, Parameters, layer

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
        stride, plans = max(shortlist.problem.holder.shape), len(shortlist.plans)
        return cls(*_served(shortlist.plans, shortlist.features, shortlist.levels_w, stride), stride * plans, plans)


@maker
def _served(plans: Array, features: Singles, levels_w: Floats, stride: int) -> tuple[Singles, Ints, Ints, Ints]:
    rows, groups, row = np.empty((plans.size, FEATURES), np.float32), np.zeros((3, plans.size), np.int64), 0
    for p in range(len(plans)):
        for u in range(plans.shape[1]):
            for place in range(FEATURES):
                rows[row, place] = features[p, u, place]
            groups[0, row], groups[1, row] = p * stride + plans[p, u].subchannel, p * stride + plans[p, u].cell
            groups[2, row] = p
            row += levels_w[p, u] > 0
    return rows[:row], groups[0, :row], groups[1, :row], groups[2, :row]


@shared
def act_and_judge(weights: Weights, graph: Graph) -> tuple[Array, Array]:
    """The actor's x(s, c) [ue]: slack as a share of the water level. The critic's Q(s, c, x) [plan]: what solving from
    x will add to the search's own score, in units of `VALUE_SCALE`.

    Messages pass between UEs that share a subchannel and UEs that share a cell; both heads read the result.
    """
    embed, mix, deepen, actor, judge, critic = weights
    hidden = dense_relu(embed, graph.features)
    messages = join(largest(hidden, graph.subchannel, graph.groups), largest(hidden, graph.cell, graph.groups))
    hidden = dense_relu(deepen, dense_relu(mix, join(hidden, messages)))
    share = logistic(dense(actor, hidden)[:, 0], 0.0, 0.0)
    judged = dense(critic, dense_relu(judge, detach(join(hidden, share.reshape(-1, 1)))))
    return share, pool(judged, graph.plan, graph.plans)[:, 0]


def layers(width: int) -> Layers:
    shared_by_both = {"embed": (FEATURES, width), "mix": (3 * width, width), "deepen": (width, width)}
    return shared_by_both | {"actor": (width, 1), "judge": (width + 1, width), "critic": (width, 1)}


def weights(parameters: Parameters) -> Weights:
    """For `act_and_judge`."""
    return tuple(layer(parameters, name) for name in layers(0))
