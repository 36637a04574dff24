"""The methods that Hsieh et al. compare (section 4.2), run on their network."""

from collections.abc import Mapping

import numpy as np

from remora.arrays import Floats, Ints
from remora.jobs.reproduce.authors_network import AuthorsNetwork, Step
from remora.models.papers.dqn import LEVELS
from remora.models.papers.rate_agent import RateAgent

MOST_REDRAWS = 30  # Ours: on some layouts no draw fits the backhaul.

PDQN = "(A) P-DQN"
NEAREST = "(B) Nearest cell, random power"
BEST_CHANNEL = "(C) Best channel, random power"
RANDOM_POWER = "(D) P-DQN association, random power"
RANDOM_ASSOCIATION = "(E) Random association, P-DQN power"
DQN = "(F) DQN on five levels"
RANDOM_LEVELS = "(F) with random actions"
UNLIMITED = "P-DQN, no cluster-size limit"
METHODS = (PDQN, NEAREST, BEST_CHANNEL, RANDOM_POWER, RANDOM_ASSOCIATION, DQN, RANDOM_LEVELS, UNLIMITED)
AGENTS = {PDQN: "pdqn-paper", UNLIMITED: "pdqn-paper-unlimited", DQN: "dqn-paper"}


def _act(method: str, agents: Mapping[str, RateAgent], network: AuthorsNetwork, rate: Floats) -> tuple[Ints, Floats]:
    """Cells and power shares [episode, ue]. Random power is the authors': uniform up to the cell's whole power."""
    if method in AGENTS:
        return agents[AGENTS[method]].act(rate)
    pdqn, rng = agents[AGENTS[PDQN]], network.rng
    association = rng.integers(len(pdqn.associations), size=len(rate))
    if method == RANDOM_ASSOCIATION:
        return pdqn.act(rate, association[:, None] == np.arange(len(pdqn.associations)))
    if method == RANDOM_LEVELS:
        return pdqn.associations[association], rng.choice(LEVELS, rate.shape)
    if method == RANDOM_POWER:
        return pdqn.act(rate)[0], rng.random(rate.shape)
    return (network.distance_m if method == NEAREST else network.path_loss_db).argmin(axis=2), rng.random(rate.shape)


def run(method: str, agents: Mapping[str, RateAgent], network: AuthorsNetwork, steps: int) -> Step:
    """Every step of every episode: [step, episode, ...]. A random method is drawn again until the backhaul holds."""
    rate, history = np.zeros(network.ues_m.shape[:2]), []
    for _ in range(steps):
        step = network.step(*_act(method, agents, network, rate))
        for _ in range(0 if method in AGENTS else MOST_REDRAWS):
            over = ~step.backhaul_holds
            if not over.any():
                break
            part = AuthorsNetwork(network.cells_m[over], network.ues_m[over], network.rng)
            for column, redrawn in zip(step, part.step(*_act(method, agents, part, rate[over])), strict=True):
                column[over] = redrawn
        history.append(step)
        rate = step.rate_bits_per_hz
    return Step(*map(np.array, zip(*history, strict=True)))
