"""Muting: what one model's choices would have earned beside another's, from a log that neither wrote.

Dudík, Langford and Li's estimator: the predicted reward of the chosen pattern, plus, where the log happens to hold
that pattern, the prediction's error over the pattern's propensity.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from remora.action import Action, Experience
from remora.arrays import Floats
from remora.models.decide import decide
from remora.models.model import Model
from remora.models.muting.promises import breaches
from remora.reward import edge_throughput_bps


@dataclass(frozen=True)
class Choice:
    """One model's pattern on one logged report."""

    predicted: float
    weight: float  # One over the propensity if the log holds this pattern, else 0.
    reward: float  # 0 where the weight is.


def choice(experience: Experience, action: Action, predictor: Model) -> Choice | None:
    """None where the log can say nothing of this action, because it had no chance of being tried."""

    def same(other: Action) -> bool:
        return np.array_equal(other.muted, action.muted)

    outcomes, weight, reward = experience.outcomes, 0.0, 0.0
    tried = next((outcome for outcome in outcomes if same(outcome.action)), None)
    chance = 1.0 if len(outcomes) > 1 else outcomes[0].propensity  # A sweep tries each of its patterns for certain.
    if not chance or not action.assigned.any():
        return None
    if tried is not None and tried.reward is not None:
        weight, reward = 1 / chance, tried.reward
    elif not any(map(same, outcomes[0].options)):
        return None
    return Choice(edge_throughput_bps(predictor.predict(experience.report, action)[action.assigned]), weight, reward)


def comparison(experience: Experience, candidate: Model, active: Model) -> tuple[Choice, Choice] | None:
    """Both models' choices. None where the log can say nothing of one, or where the active model's was unfair.

    A model that does not know the RAN can win reward by breaking the protections unawares. The candidate, whose
    predictions must prove the better ones, is the judge of that.
    """
    report = experience.report
    own, rival = (decide(report, model).action for model in (candidate, active))
    first, second = choice(experience, own, candidate), choice(experience, rival, candidate)
    if first is None or second is None or breaches(report, rival, partial(candidate.predict, report)):
        return None
    return first, second


def reward_changes(pairs: list[tuple[Choice, Choice]]) -> Floats:
    """[report]: the first choice's estimated reward less the second's, as a share of the mean logged reward."""
    table = np.array([[(side.predicted, side.weight, side.reward) for side in pair] for pair in pairs])
    predicted, weight, reward = table.transpose(2, 0, 1)  # Each [report, side].
    tried = weight > 0
    if not (reward[tried].any() and predicted[tried].any()):
        return np.empty(0)
    # A percentile of expected throughputs lies above the expected percentile. Left in, that gap would be pure noise.
    predicted = predicted * reward[tried].mean() / predicted[tried].mean()
    estimate = predicted + weight * (reward - predicted)
    return (estimate[:, 0] - estimate[:, 1]) / reward[tried].mean()
