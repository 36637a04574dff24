"""What Hsieh et al.'s two learners share: rates as the state, an output for each association, and how they serve."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from remora.action import Action, Candidate, Experience, Ranking
from remora.arrays import Bools, Floats, Ints
from remora.efficiency import bits_per_joule, rates_bps, total_power_w
from remora.errors import RemoraError
from remora.models.association.guard import guard
from remora.models.model import Model, Tensors, Training, Unsuited
from remora.models.papers.matching import likest_order, orders
from remora.models.parameters import load, stored
from remora.radio import from_db
from remora.report import NONE, Report

POWER_RANGE_DB = 40.0  # The span of the DQN's five levels.
RATE_SCALE_BITS_PER_HZ = 50.0  # Ours: about the highest rate in the authors' network.
UNHEARD_LOSS_DB = 200.0


class Transitions(NamedTuple):
    state: Tensor  # [sample, ue]
    association: Tensor  # [sample]
    powers: Tensor  # [sample, ...], in the learner's own terms.
    reward: Tensor  # [sample]
    next_state: Tensor  # [sample, ue]
    discount: Tensor  # [sample], 0 where the episode ended.


def associations(cells: int, ues: int, cluster_limit: int | None) -> Ints:
    """[association, ue]: every choice of cells that keeps the cluster-size limit (C4)."""
    every = np.array(list(product(range(cells), repeat=ues)))
    return every[cluster_sizes(every).max(axis=1) <= (cluster_limit or ues)]


def cluster_sizes(serving: Ints) -> Ints:
    """[..., ue]: how many UEs each UE's cell serves."""
    return (serving[..., None] == serving[..., None, :]).sum(axis=-1)


class RateAgent(Model):
    task = "association"
    networks: nn.ModuleDict

    def __init__(self, path_loss_db: list[list[float]], cluster_limit: int | None) -> None:
        """`path_loss_db` [ue, cell] is the network that the agent learns on. It never sees it as an input."""
        self.settings = {"path_loss_db": path_loss_db, "cluster_limit": cluster_limit}
        self.path_loss_db = np.array(path_loss_db)
        self.ues, self.cells = self.path_loss_db.shape
        self.associations = associations(self.cells, self.ues, cluster_limit)

    @abstractmethod
    def evaluate(self, networks: nn.ModuleDict, state: Tensor) -> tuple[Tensor, Tensor]:
        """Q [sample, association] under the best powers, and those powers in the learner's own terms."""

    @abstractmethod
    def explore(
        self, powers: Tensor, association: Ints, epsilon: float, noise: Floats, rng: np.random.Generator
    ) -> None:
        """Disturb `powers` in place. `noise` [sample, ue] is an Ornstein-Uhlenbeck process."""

    @abstractmethod
    def power_share(self, powers: Tensor, association: Ints) -> Floats:
        """[sample, ue]: of the cell's greatest power, within the per-UE cap."""

    @abstractmethod
    def loss(self, batch: Transitions, target: Tensor) -> Tensor: ...

    def observe(self, rate_bits_per_hz: Floats) -> Tensor:
        """The state (eq. 6)."""
        device = next(self.networks.parameters()).device
        return torch.as_tensor(rate_bits_per_hz / RATE_SCALE_BITS_PER_HZ, dtype=torch.float32, device=device)

    @torch.inference_mode()
    def act(self, rate_bits_per_hz: Floats, permitted: Bools | bool = True) -> tuple[Ints, Floats]:
        """The greedy cells and power shares [sample, ue], among the permitted associations [sample, association]."""
        q, powers = self.evaluate(self.networks, self.observe(rate_bits_per_hz))
        if not q.isfinite().all():
            raise ValueError("the model gave NaN")
        association = np.where(permitted, q.cpu().numpy(), -np.inf).argmax(axis=1)
        return self.associations[association], self.power_share(powers, association)

    def capped(self, below_db: Floats, association: Ints) -> Floats:
        """Shares this far below the per-UE cap, which is the cell's power split evenly (section 3.3)."""
        return from_db(-below_db) / cluster_sizes(self.associations[association])

    def rank(self, report: Report) -> Ranking:
        if (len(report.ues), len(report.cells)) != (self.ues, self.cells):
            raise Unsuited(f"{self.name} serves only {self.cells} cells and {self.ues} UEs, as in its paper")
        ue_order, cell_order = self._likest_order(report)
        proposed = self._propose(report.reordered(ue_order, cell_order))
        proposed = proposed.reordered(np.argsort(ue_order), np.argsort(cell_order))
        action = guard(report, proposed)
        value = bits_per_joule(self.predict(report, action), total_power_w(report, action))
        return Ranking([Candidate(action, value)], proposed, _changes(proposed, action))

    def _likest_order(self, report: Report) -> tuple[Ints, Ints]:
        """The orders of UEs and of cells under which the report's links are likest those learnt."""

        def above_best(loss_db: Floats) -> Floats:
            return loss_db - loss_db.min(axis=1, keepdims=True)

        learnt, told = above_best(self.path_loss_db), above_best(np.minimum(report.path_loss_db, UNHEARD_LOSS_DB))
        matches = [(*likest_order(learnt, told[:, cell_order]), cell_order) for cell_order in orders(self.cells)]
        return min(matches, key=lambda match: match[0])[1:]

    def _propose(self, report: Report) -> Action:
        """Chooses among the associations with the fewest unusable links and clashes of fixed subchannels."""
        fixed, options = report.ues.subchannel, self.associations
        clashing = np.triu((fixed[:, None] == fixed) & (fixed != NONE), 1)
        faults = ((options[:, :, None] == options[:, None]) & clashing).sum(axis=(1, 2))
        faults += (~report.usable[np.arange(self.ues), options]).sum(axis=1)
        rate = np.nan_to_num(report.ues.throughput_bps) / report.subchannel_hz.mean()
        (serving,), (share,) = self.act(np.minimum(rate, RATE_SCALE_BITS_PER_HZ)[None], faults == faults.min())
        in_turn = np.argsort(np.argsort(serving, kind="stable")) % report.subchannels
        muted = ~np.isin(np.arange(self.cells), serving)
        power_w = share * report.cells.max_power_w[serving]
        return Action(muted, serving, np.where(fixed == NONE, in_turn, fixed), power_w)

    def predict(self, report: Report, action: Action) -> Floats:
        return rates_bps(report, action)

    def refit(self, read: Callable[[], Iterable[Experience]], training: Training) -> Self:
        raise RemoraError(
            f"{self.name} learns by acting on its paper's network, not from a log: "
            "run `remora reproduce pdqn --retrain`, or train the default model"
        )

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        return {key: tensor.astype(np.float16) for key, tensor in stored(self.networks).items()}, self.settings

    @classmethod
    def from_state(cls, tensors: Tensors, settings: dict[str, Any]) -> Self:
        agent = cls(**settings)
        load(agent.networks, tensors)
        return agent


def _changes(proposed: Action, action: Action) -> tuple[str, ...]:
    assert proposed.power_w is not None and action.power_w is not None
    counts = {
        "cell": np.count_nonzero(proposed.serving != action.serving),
        "power": np.count_nonzero(~np.isclose(proposed.power_w, action.power_w, atol=0)),
    }
    return tuple(f"changed the {what} of {count} of the UEs" for what, count in counts.items() if count)
