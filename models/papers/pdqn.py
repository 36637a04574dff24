"""The P-DQN of Hsieh, Chan and Chien: an actor gives powers for every association, and a critic values them all."""

import numpy as np
import torch
from torch import Tensor, nn

from remora.arrays import Floats, Ints
from remora.models.papers.layers import perceptron
from remora.models.papers.rate_agent import POWER_RANGE_DB, RateAgent, Transitions


class PaperPdqn(RateAgent):
    """Powers are [sample, association, ue], from −1 to 1: linear in decibels, with 1 at the per-UE cap."""

    def __init__(self, path_loss_db: list[list[float]], cluster_limit: int | None) -> None:
        super().__init__(path_loss_db, cluster_limit)
        outputs = len(self.associations)
        actor = perceptron(self.ues, 256, self.ues * outputs)
        # The authors' order of layers: their Table 4 lists it backwards.
        critic = perceptron(self.ues + self.ues * outputs, 512, 128, 16, outputs)
        # All outputs start alike, so the large part of Q that they share is learnt once and not by each.
        *_, hidden, output = (layer for layer in critic if isinstance(layer, nn.Linear))
        nn.init.constant_(hidden.bias, 1.0)
        nn.init.constant_(output.weight, 0.25)
        nn.init.zeros_(output.bias)
        self.networks = nn.ModuleDict({"actor": actor, "critic": critic})

    def evaluate(self, networks: nn.ModuleDict, state: Tensor) -> tuple[Tensor, Tensor]:
        powers = self._powers(networks, state)
        return networks["critic"](torch.cat([state, powers.flatten(1)], dim=1)), powers

    def _powers(self, networks: nn.ModuleDict, state: Tensor) -> Tensor:
        return networks["actor"](state).tanh().view(len(state), -1, self.ues)

    def explore(
        self, powers: Tensor, association: Ints, epsilon: float, noise: Floats, rng: np.random.Generator
    ) -> None:
        taken = np.arange(len(powers)), association
        powers[taken] = (powers[taken] + powers.new_tensor(noise)).clamp(-1, 1)

    def power_share(self, powers: Tensor, association: Ints) -> Floats:
        taken = powers.cpu().numpy()[np.arange(len(powers)), association].astype(float)
        return self.capped((1 - taken) / 2 * POWER_RANGE_DB, association)

    def loss(self, batch: Transitions, target: Tensor) -> Tensor:
        """L^Q + L^x (section 3.4). The first trains only the critic, the second only the taken association's powers."""
        taken = torch.arange(len(target), device=target.device), batch.association
        critic = self.networks["critic"]
        q = critic(torch.cat([batch.state, batch.powers.flatten(1)], dim=1))[taken]
        powers = batch.powers.index_put(taken, self._powers(self.networks, batch.state)[taken])
        frozen = {name: weight.detach() for name, weight in critic.named_parameters()}
        actor_q = torch.func.functional_call(critic, frozen, torch.cat([batch.state, powers.flatten(1)], dim=1))[taken]
        return (q - target).square().mean() - actor_q.mean()
