"""Trains the papers' models from nothing. Each builder returns the model and its manifest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from remora.jobs.reproduce.authors_network import SUBCHANNELS, AuthorsNetwork
from remora.jobs.sweep import Sweep, sweep
from remora.models.model import Model, Training
from remora.models.papers import rem_dqn
from remora.models.papers.dqn import PaperDqn
from remora.models.papers.layers import seeded
from remora.models.papers.pdqn import PaperPdqn
from remora.models.papers.q_learning import Settings, learn
from remora.rem_store.rem import Rem
from remora.simulator.scenario import Scenario, load_scenario

Built = tuple[Model, dict[str, Any]]

CURVE_POINTS = 50
DQN_DISCOUNT = 0.5  # Ours: at the P-DQN's 0.95, the ends of episodes drown the reward and Q diverges.
SWEEP_SHARE = 0.4  # Of the time that the REM-DQN takes to build.


def build_agent(kind: type[PaperPdqn | PaperDqn], limit: int | None, settings: Settings, training: Training) -> Built:
    network = AuthorsNetwork.published(settings.episodes_at_once, np.random.default_rng([training.seed, 1]))
    with seeded(training.seed):
        agent = kind(network.path_loss_db[0].round(3).tolist(), limit)
    rewards = learn(agent, network, settings, training)
    manifest = {
        "trained_on": "the one layout of Hsieh et al., with the physics of their code",
        "settings": asdict(settings),
        "steps": settings.updates * settings.episodes_at_once,
        "reward_curve": [round(float(part.mean()), 3) for part in np.array_split(rewards, CURVE_POINTS)],
    }
    return kind.from_state(*agent.state()), manifest  # As stored: in half precision.


def build_pdqn(training: Training) -> Built:
    return build_agent(PaperPdqn, SUBCHANNELS, Settings(), training)


def build_pdqn_unlimited(training: Training) -> Built:
    return build_agent(PaperPdqn, None, Settings(), training)


def build_dqn(training: Training) -> Built:
    return build_agent(PaperDqn, SUBCHANNELS, Settings(discount=DQN_DISCOUNT), training)


@contextmanager
def swept(scenario: Scenario, settings: Sweep, training: Training) -> Iterator[Rem]:
    """A temporary REM after `remora sweep`. One process, so that a manifest counts all the CPU time."""
    with TemporaryDirectory() as folder, Rem.open(f"sqlite:///{Path(folder) / 'rem.db'}") as rem:
        sweep(scenario, rem, scenario.name, settings, jobs=1, progress=training.progress)
        yield rem


def part_of(training: Training, start: float, end: float) -> Training:
    """The same training, with its progress shown as this stretch of the whole."""
    return replace(training, progress=lambda share_done: training.progress(start + share_done * (end - start)))


def fit_rem_dqn(scenario: Scenario, rem: Rem, training: Training) -> Model:
    with seeded(training.seed):
        untrained = rem_dqn.PaperRemDqn(scenario.drop(0, "train").report.cells.position_m.tolist(), 1.0)
    return untrained.refit(lambda: (row for _, row in rem.log.experiences(scenario.name, "muting")), training)


def build_rem_dqn(training: Training) -> Built:
    scenario, settings = load_scenario("madrid"), Sweep()
    with swept(scenario, settings, part_of(training, 0, SWEEP_SHARE)) as rem:
        model = fit_rem_dqn(scenario, rem, part_of(training, SWEEP_SHARE, 1))
    learner = {"steps": rem_dqn.STEPS, "batch": rem_dqn.BATCH, "learning_rate": rem_dqn.LEARNING_RATE}
    return model, {"trained_on": "the REM after `remora sweep madrid`", "sweep": asdict(settings), "settings": learner}
