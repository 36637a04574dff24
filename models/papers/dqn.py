"""Hsieh et al.'s rival: a DQN on five power levels."""

import numpy as np
import torch
from torch import Tensor, nn

from remora.arrays import Floats, Ints
from remora.models.papers.layers import perceptron
from remora.models.papers.rate_agent import RateAgent, Transitions, cluster_sizes

LEVELS = 10.0 ** -np.arange(5)  # The authors': shares of the cell's greatest power.


class PaperDqn(RateAgent):
    """Powers are [sample, ue] level numbers.

    There are 210 × 5⁵ actions, too many for an output each. So Q is a sum: the state's value, the association's head,
    and a head for each UE's level.
    """

    def __init__(self, path_loss_db: list[list[float]], cluster_limit: int | None) -> None:
        super().__init__(path_loss_db, cluster_limit)
        self.heads = [len(self.associations), self.ues * len(LEVELS)]
        critic = {"value": perceptron(self.ues, 64, 1), "heads": perceptron(self.ues, 128, 16, sum(self.heads))}
        self.networks = nn.ModuleDict({"critic": nn.ModuleDict(critic)})

    def _parts(self, networks: nn.ModuleDict, state: Tensor) -> tuple[Tensor, Tensor]:
        """[sample, association] and [sample, ue, level]. Each head is 0 on average."""
        value = networks.get_submodule("critic.value")(state)
        association, level = networks.get_submodule("critic.heads")(state).split(self.heads, dim=1)
        level = level.unflatten(1, (self.ues, -1))
        return value + association - association.mean(dim=1, keepdim=True), level - level.mean(dim=2, keepdim=True)

    def evaluate(self, networks: nn.ModuleDict, state: Tensor) -> tuple[Tensor, Tensor]:
        association, level = self._parts(networks, state)
        best = level.max(dim=2)
        return association + best.values.sum(dim=1, keepdim=True), best.indices

    def explore(
        self, powers: Tensor, association: Ints, epsilon: float, noise: Floats, rng: np.random.Generator
    ) -> None:
        random = rng.random(powers.shape) < epsilon
        powers[torch.as_tensor(random)] = powers.new_tensor(rng.integers(len(LEVELS), size=random.sum()))

    def power_share(self, powers: Tensor, association: Ints) -> Floats:
        return np.minimum(LEVELS[powers.cpu().numpy()], 1 / cluster_sizes(self.associations[association]))

    def loss(self, batch: Transitions, target: Tensor) -> Tensor:
        association, level = self._parts(self.networks, batch.state)
        taken = association.gather(1, batch.association[:, None]), level.gather(2, batch.powers[..., None])[..., 0]
        return (torch.cat(taken, dim=1).sum(dim=1) - target).square().mean()
