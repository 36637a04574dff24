"""The methods that Hoffmann and Kryszkiewicz compare, scored on one drop. Only the guarded DQN has protections."""

from typing import NamedTuple

import numpy as np

from remora.action import Action
from remora.coverage import attach
from remora.jobs.sweep import Sweep, actions_to_try
from remora.models.papers.ref import Ref
from remora.models.papers.rem_dqn import PaperRemDqn
from remora.simulator.drop import Drop
from remora.simulator.scenario import Scenario

NO_DPB, REF, DQN, GUARDED, SEARCH = METHODS = (
    "No DPB",
    "Ref (reconstructed)",
    "DQN",
    "DQN, guarded",
    "Exhaustive search",
)
SWEEP_FADING, PICKING_FADING, SCORING_FADING = range(3)  # Seeds.
DRAWS = 12


class Scores(NamedTuple):
    """Each is [method] for one drop, and [drop, method] once stacked."""

    edge_bps: np.ndarray  # 0 where a UE is cut off: the paper's reward.
    mean_bps: np.ndarray
    cuts_off: np.ndarray


def _actions(drop: Drop, model: PaperRemDqn, draws: int, fading: int) -> list[Action]:
    """[method]. The search picks on this fading."""
    report, patterns = drop.report, actions_to_try(drop, Sweep.patterns)
    best = max(patterns, key=lambda action: drop.reward(drop.measure(action, draws, fading)))
    return [drop.all_on(), Ref().propose(report), attach(report, model.pattern(report)), model.propose(report), best]


def _scores(drop: Drop, actions: list[Action], draws: int, fading: int) -> Scores:
    measured = [drop.measure(action, draws, fading) for action in actions]
    return Scores(
        np.array([drop.reward(each) for each in measured]),
        np.array([each.throughput_bps[drop.covered].mean() for each in measured]),
        np.array([not each.connected[drop.covered].all() for each in measured]),
    )


def score_drops(scenario: Scenario, model: PaperRemDqn, seed: int) -> tuple[Scores, Scores, Scores]:
    """A training drop on the sweep's own fading, as the paper scores; the same on new fading; and an unseen drop."""
    known, unseen = scenario.drop(seed, "train"), scenario.drop(seed, "test")
    actions = _actions(known, model, Sweep.draws, SWEEP_FADING)
    return (
        _scores(known, actions, Sweep.draws, SWEEP_FADING),
        _scores(known, actions, DRAWS, SCORING_FADING),
        _scores(unseen, _actions(unseen, model, DRAWS, PICKING_FADING), DRAWS, SCORING_FADING),
    )
