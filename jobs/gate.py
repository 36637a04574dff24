"""Whether a retrained model may replace the active one, judged on rows that neither has trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from remora.action import Experience
from remora.arrays import Floats
from remora.jobs.blind import Blind
from remora.jobs.bootstrap import Interval, block_interval
from remora.jobs.doubly_robust import comparison, reward_changes
from remora.jobs.screening import measured_bps
from remora.jobs.survey import MIN_HELD_OUT
from remora.models.decide import decide
from remora.models.model import Model, Unsuited

# All ours.
MIN_GAIN = 0.02  # The share of a rival's squared error that the candidate must remove, besides doing so surely.
PASS_CONFIDENCE = 0.99  # Two-sided. High, because a job that keeps running gets many tries.
VETO_CONFIDENCE = 0.9  # Lower, because a needless veto only keeps the active model.
OUTCOMES_PER_ROW = 8  # Of a sweep's patterns, so many are scored.
# The least that a candidate must serve: of the UEs that were measured at their floors, and of those that got any rate.
OF_AT_FLOOR, OF_WITH_TRAFFIC = 0.97, 0.8

EXPLORE = "run `remora serve --explore 0.5`, or `remora sweep`, so that the log holds other actions too"


class Verdict(StrEnum):
    passed = "passed"
    promoted = "promoted"  # Passed, and then made active.
    worse = "worse"
    not_enough_evidence = "not enough evidence"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    advice: str = ""  # What to collect.
    held_out_rows: int = 0
    error: dict[str, float] | None = None  # Root mean square error of ln throughput, by predictor.
    against_active: Interval | None = None  # The share of the rival's squared error that the candidate removes.
    against_blind: Interval | None = None
    reward_change: Interval | None = None  # Muting: the doubly robust estimate, as a share of the logged reward.
    reward_rows: int = 0  # The held-out rows that the estimate speaks for.


def judge(
    candidate: Model, active: Model, blind: Blind, held_out: Iterable[Experience], rng: np.random.Generator
) -> Judgement:
    errors, choices, ues = [], [], np.zeros(3, np.int64)
    for experience in held_out:
        try:
            errors.append(_squared_errors(candidate, active, blind, experience, rng))
        except Unsuited:
            continue
        if not np.isfinite(errors[-1][0]):
            return Judgement(Verdict.worse, "the candidate predicts NaN", "check the feedback's units, and train again")
        ues += _ues_served_and_carried(candidate, experience)
        if candidate.task == "muting" and (pair := comparison(experience, candidate, active)):
            choices.append(pair)
    if len(errors) < MIN_HELD_OUT:
        reason = f"the two models can both serve only {len(errors)} of the held-out reports"
        return Judgement(Verdict.not_enough_evidence, reason, "promote a model that suits this network")
    served, at_floor, with_traffic = ues.tolist()
    if served < OF_AT_FLOOR * at_floor or served < OF_WITH_TRAFFIC * with_traffic:
        carried = at_floor if served < OF_AT_FLOOR * at_floor else with_traffic
        reason = f"on the held-out reports the candidate would serve {served} UEs, where the RAN carried {carried}"
        advice = "check that `throughput_bps` is in bit/s, and null for a UE that had little to send"
        return Judgement(Verdict.worse, reason, advice, len(errors))

    own, of_active, *of_blinds = np.array(errors).T  # Each [row].
    of_blind = min(of_blinds, key=np.mean)
    # Beating "a blind predictor" means beating each of them, so the least favourable comparison counts.
    against_blind = min((_gain(own, rival, rng) for rival in of_blinds), key=lambda gain: gain.low)
    against_active = _gain(own, of_active, rng)
    changes = reward_changes(choices) if choices else np.empty(0)
    reward_change = block_interval(changes, VETO_CONFIDENCE, rng) if len(changes) >= MIN_HELD_OUT else None
    error = {"candidate": own, "active": of_active, "blind": of_blind}
    return Judgement(
        *_verdict(against_active, against_blind, reward_change),
        held_out_rows=len(errors),
        error={name: float(np.sqrt(squares.mean())) for name, squares in error.items()},
        against_active=against_active,
        against_blind=against_blind,
        reward_change=reward_change,
        reward_rows=len(changes),
    )


def _ues_served_and_carried(candidate: Model, experience: Experience) -> tuple[int, int, int]:
    """How many UEs the candidate would serve; and the most that were measured at their floors, and at any rate."""
    report = experience.report
    bps = np.array([measured_bps(outcome) for outcome in experience.outcomes])  # [outcome, ue]
    at_floor = (bps > 0) & (bps >= report.ues.min_rate_bps * (1 - 1e-6))
    return int(decide(report, candidate).action.assigned.sum()), at_floor.sum(axis=1).max(), (bps > 0).sum(axis=1).max()


def _squared_errors(
    candidate: Model, active: Model, blind: Blind, experience: Experience, rng: np.random.Generator
) -> Floats:
    """The mean over one row's UEs, for the candidate, the active model and then each blind predictor."""
    report = experience.report
    # The third blind predictor is the candidate itself, always asked about the fallback's action.
    blind_logs = [*blind.predict_logs(report), blind.log(candidate.predict(report, decide(report, None).action))]
    outcomes = [outcome for outcome in experience.outcomes if outcome.reward is not None]
    misses = []
    for i in rng.permutation(len(outcomes))[:OUTCOMES_PER_ROW]:
        bps = measured_bps(outcomes[i])
        own, rival = (model.predict(report, outcomes[i].action) for model in (candidate, active))
        logs = np.array([blind.log(own), blind.log(np.nan_to_num(rival, posinf=0)), *blind_logs])  # [predictor, ue]
        misses.append((logs - blind.log(bps))[:, ~np.isnan(bps)])
    return np.square(np.concatenate(misses, axis=1)).mean(axis=1)


def _gain(own: Floats, rival: Floats, rng: np.random.Generator) -> Interval:
    # Two models that are both right to within rounding do not differ.
    removed = block_interval((rival - own) / max(rival.mean(), 1e-4), PASS_CONFIDENCE, rng)
    return replace(removed, high=min(removed.high, 1.0))


def _verdict(active: Interval, blind: Interval, reward: Interval | None) -> tuple[Verdict, str, str]:
    if active.high < 0:
        advice = "collect more decisions, and check that the feedback's ids and units are right"
        return Verdict.worse, "the candidate predicts UE throughput worse than the active model", advice
    if reward and reward.high < 0:
        reason = f"the candidate's choices would have earned about {-reward.mean:.1%} less than the active model's"
        return Verdict.worse, reason, f"collect more decisions: {EXPLORE}"
    if blind.low <= 0 or blind.mean < MIN_GAIN:
        reason = "the candidate does not surely beat a predictor that is blind to the action"
        advice = f"check that the RAN applies the answers and reports what follows; then {EXPLORE}"
        return Verdict.worse if blind.high < 0 else Verdict.not_enough_evidence, reason, advice
    if active.low <= 0 or active.mean < MIN_GAIN:
        advice = "the active model may already fit this RAN; if not, collect about twice as many decisions"
        return Verdict.not_enough_evidence, "the candidate does not surely beat the active model", advice
    return Verdict.passed, "the candidate predicts UE throughput better than the active model and a blind one", ""
