"""Trains the general P-DQN from nothing, on the wide mix.

The decision has one step, so the discount is 0 and no target networks are needed. The actor climbs the
differentiable objective. The critic then regresses on what the actor's powers really led to.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from remora.jobs.association_mix import random_request
from remora.models.association.curve import SHANNON
from remora.models.association.networks import VALUE_SCALE, Graph, act_and_judge, layers, weights
from remora.models.association.pdqn import Pdqn
from remora.models.association.refine import ROUNDS, Shortlist, refine, solve_from
from remora.models.model import Training
from remora.models.parameters import live, stored
from remora.reading import read_report

TRAINING_STREAM = 0  # The benchmarks and tests draw their networks from other streams.


@dataclass(frozen=True)
class Settings:
    networks: int = 2000
    most_cells: int = 40
    most_ues: int = 500
    width: int = 32
    networks_a_batch: int = 20
    actor_steps: int = 5000
    critic_steps: int = 1000
    learning_rate: float = 4e-3


class Objective(NamedTuple):
    """Rate less the cost of power, at the search's prices, as a function of the slacks of a graph's UEs."""

    terms: Tensor  # [(least power, gain, weighted width, cost), ue]; powers in units of the UE's level.
    pairs: Tensor  # [2, pair]: UEs on one subchannel.
    coupling: Tensor  # [(inverse, cross gain), pair]

    def __call__(self, share: Tensor) -> Tensor:
        (least, gain, width, cost), (to, source), (inverse, cross) = self.terms, self.pairs, self.coupling
        power = least.index_add(0, to, inverse * share[source])  # The floors hold by construction.
        heard = torch.ones_like(power).index_add(0, to, cross * power[source])
        return (width * torch.log1p(gain * power / heard) - cost * power).sum()


def _objective(shortlists: Sequence[Shortlist], device: str) -> Objective:
    terms, pairs, coupling, count = [], [], [], 0
    for shortlist in shortlists:
        problem = shortlist.problem
        for plan, level_w in zip(shortlist.plans, shortlist.levels_w, strict=True):
            solve_from(problem, plan, np.zeros(len(plan)), 0)
            served = np.flatnonzero(level_w)
            ues, number = problem.ues[served], count + np.cumsum(level_w > 0) - 1
            cells, own_w = problem.cells[ues["cell"]], level_w[served]
            rate_bps = np.minimum(problem.cells["backhaul_bps"][ues["cell"]] / cells["load"], 4 * cells["width"]).sum()
            prices = np.array([cells["weight"] * cells["width"], cells["cost"] * own_w]) / rate_bps
            terms.append(np.vstack([ues["least_w"] / own_w, ues["gain"] * own_w, prices]))
            row, seat = np.nonzero(np.arange(problem.members.shape[1]) < problem.size[ues["subchannel"], None])
            to, source = served[row], problem.members[ues["subchannel"][row], seat]
            pairs.append(number[np.array([to, source])])
            coupling.append(
                np.array([problem.inverse[to, seat] / level_w[to], problem.cross[to, seat]]) * level_w[source]
            )
            count += len(served)
    joined = (torch.from_numpy(np.hstack(part)).to(device) for part in (terms, pairs, coupling))
    return Objective(*joined)


def _graph(shortlists: Sequence[Shortlist], device: str) -> Graph:
    """Several shortlists as one graph, each with groups of its own."""
    graphs = [Graph.of(shortlist) for shortlist in shortlists]

    def joined(name: str, count: str = "") -> Tensor:
        starts = np.cumsum([0, *(getattr(graph, count, 0) for graph in graphs[:-1])]).tolist()
        parts = [getattr(graph, name) + start for graph, start in zip(graphs, starts, strict=True)]
        return torch.from_numpy(np.concatenate(parts)).to(device)

    indices = joined("subchannel", "groups"), joined("cell", "groups"), joined("plan", "plans")
    groups, plans = sum(graph.groups for graph in graphs), sum(graph.plans for graph in graphs)
    return Graph(joined("features"), *indices, groups, plans)


def _gains(model: Pdqn, shortlist: Shortlist) -> np.ndarray:
    """[plan]: what solving from the actor's powers adds to the search's score."""
    scores, slack_w = shortlist.scores.copy(), model.judge(shortlist)[0] * shortlist.levels_w
    refine(shortlist.problem, shortlist.plans.copy(), scores, slack_w, np.ones(len(scores), dtype=bool), ROUNDS)
    return np.clip(scores - shortlist.scores, -0.2, 0.2)


def _descend(networks: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, tick: Callable) -> None:
    optimiser = torch.optim.Adam(networks.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        optimiser.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(networks.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        tick((step + 1) / steps)


def build(training: Training, settings: Settings = Settings()) -> tuple[Pdqn, dict[str, Any]]:
    rng, device, progress = np.random.default_rng([TRAINING_STREAM, training.seed]), training.device, training.progress
    shortlists: list[Shortlist] = []
    while len(shortlists) < settings.networks:
        cells = round(settings.most_cells ** rng.random())
        ues = int(np.clip(round(cells * 25 ** rng.random() * 0.6), 1, settings.most_ues))
        request = random_request(rng, cells, ues, 1.3 if rng.random() < 0.1 else None)
        shortlist = Shortlist.of(read_report(request), SHANNON)
        if shortlist.levels_w.any():
            shortlists.append(shortlist)
        progress(0.4 * len(shortlists) / settings.networks)
    size = settings.networks_a_batch
    batches = [shortlists[start : start + size] for start in range(0, len(shortlists), size)]
    graphs, objectives = [_graph(batch, device) for batch in batches], [_objective(batch, device) for batch in batches]

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(training.seed)
        networks = nn.ModuleDict({name: nn.Linear(*sizes) for name, sizes in layers(settings.width).items()})

    def actor_loss() -> Tensor:
        i = rng.integers(len(batches))
        return -objectives[i](act_and_judge(weights(live(networks)), graphs[i])[0].double()) / graphs[i].plans

    def critic_loss() -> Tensor:
        i = rng.integers(len(batches))
        return torch.nn.functional.huber_loss(
            act_and_judge(weights(live(networks)), graphs[i])[1], gains[i] / VALUE_SCALE
        )

    rate = settings.learning_rate
    _descend(networks.to(device), actor_loss, settings.actor_steps, rate, lambda done: progress(0.4 + 0.5 * done))
    model = Pdqn(stored(networks))
    gains = [torch.tensor(np.hstack([_gains(model, one) for one in batch])).float().to(device) for batch in batches]
    _descend(networks, critic_loss, settings.critic_steps, rate, lambda done: progress(0.9 + 0.1 * done))
    return Pdqn(stored(networks)), {
        "trained_on": "random networks from remora.jobs.association_mix",
        "settings": asdict(settings),
    }
