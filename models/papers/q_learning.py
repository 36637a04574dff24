"""Algorithm 1 of Hsieh et al.: ε-greedy acting, a replay buffer and slowly following target networks."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from remora.arrays import Bools, Floats, Ints
from remora.models.model import Training
from remora.models.papers.rate_agent import RateAgent, Transitions


@dataclass(frozen=True)
class Settings:
    # The paper's, or the authors' code's.
    discount: float = 0.95
    batch: int = 128
    episode_steps: int = 100
    replay: int = 20_000
    last_epsilon: float = 0.01
    critic_following: float = 0.1
    actor_following: float = 0.001
    # Ours. The paper updates at every step, at a learning rate of 1e-5.
    updates: int = 4_000
    episodes_at_once: int = 8  # So also the steps for each update.
    critic_rate: float = 1e-3
    actor_rate: float = 3e-5
    exploring_share: float = 0.7  # Of the run: ε falls from 1 over it.
    noise_pull: float = 0.15
    noise_step: float = 0.1


class Environment(Protocol):
    def respond(self, serving: Ints, power_share: Floats) -> tuple[Floats, Floats, Bools]:
        """For actions [episode, ue]: the rates in bit/s/Hz, the rewards, and whether each episode ends."""


class Replay:
    def __init__(self, room: int) -> None:
        self.room, self.added = room, 0
        self.columns: list[Tensor] = []

    def add(self, transitions: Transitions) -> None:
        self.columns = self.columns or [new.new_empty(self.room, *new.shape[1:]) for new in transitions]
        places = (self.added + np.arange(len(transitions.reward))) % self.room
        for column, new in zip(self.columns, transitions, strict=True):
            column[places] = new
        self.added += len(places)

    def sample(self, count: int, rng: np.random.Generator) -> Transitions:
        places = torch.as_tensor(rng.integers(min(self.added, self.room), size=count))
        return Transitions(*(column[places] for column in self.columns))


def learn(agent: RateAgent, environment: Environment, settings: Settings, training: Training) -> Floats:
    """Trains the agent in place. Returns the mean reward of the steps before each update."""
    rng, replay = np.random.default_rng(training.seed), Replay(settings.replay)
    networks = agent.networks.to(training.device)
    targets = deepcopy(networks).requires_grad_(False)
    rates = {"critic": settings.critic_rate, "actor": settings.actor_rate}
    following = {"critic": settings.critic_following, "actor": settings.actor_following}
    optimiser = torch.optim.Adam([{"params": networks[n].parameters(), "lr": rates[n]} for n in networks], fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.updates)
    rate, noise = np.zeros((2, settings.episodes_at_once, agent.ues))
    age, rewards = np.zeros(settings.episodes_at_once), np.zeros(settings.updates)

    for update in range(settings.updates):
        epsilon = max(settings.last_epsilon, 1 - update / (settings.exploring_share * settings.updates))
        noise += rng.normal(-settings.noise_pull * noise, settings.noise_step)
        state = agent.observe(rate)
        with torch.no_grad():
            q, powers = agent.evaluate(networks, state)
        random = rng.integers(len(agent.associations), size=len(q))
        association = np.where(rng.random(len(q)) < epsilon, random, q.argmax(dim=1).cpu().numpy())
        agent.explore(powers, association, epsilon, noise, rng)
        rate, reward, ended = environment.respond(
            agent.associations[association], agent.power_share(powers, association)
        )
        taken, discount = torch.as_tensor(association, device=q.device), q.new_tensor(settings.discount * ~ended)
        replay.add(Transitions(state, taken, powers, q.new_tensor(reward), agent.observe(rate), discount))
        rewards[update] = reward.mean()
        age = np.where(ended, 0, (age + 1) % settings.episode_steps)
        rate[age == 0] = 0

        batch = replay.sample(settings.batch, rng)
        with torch.no_grad():
            target = batch.reward + batch.discount * agent.evaluate(targets, batch.next_state)[0].amax(dim=1)
        optimiser.zero_grad()
        agent.loss(batch, target).backward()
        optimiser.step()
        schedule.step()
        for name in networks:
            for kept, learnt in zip(targets[name].parameters(), networks[name].parameters(), strict=True):
                kept.lerp_(learnt.detach(), following[name])
        training.progress((update + 1) / settings.updates)

    networks.cpu()
    return rewards
