from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from remora.action import Experience, Measurement, Outcome, Ranking
from remora.coverage import attach
from remora.jobs.blind import Blind
from remora.jobs.bootstrap import block_interval
from remora.jobs.doubly_robust import choice, reward_changes
from remora.jobs.gate import Verdict, judge
from remora.models import catalog
from remora.models.association.pdqn import Pdqn
from remora.models.model import Training
from remora.reward import edge_throughput_bps
from remora.simulator.scenario import load_scenario
from support.planted import Planted, faded, log, noise, throughput_bps

RIGHT, WRONG = Planted(), Planted(leak=20.0)


@pytest.fixture(scope="module")
def rows():
    return log(300, WRONG)


def gate(candidate, active, rows, held_out=50):
    rng = np.random.default_rng(0)
    return judge(candidate, active, Blind(rows[:100], rng), rows[-held_out:], rng)


def test_a_planted_good_candidate_passes(rows):
    judgement = gate(RIGHT, WRONG, rows)
    assert judgement.verdict == Verdict.passed
    assert judgement.error["candidate"] == pytest.approx(0.1, abs=0.015)  # The fading's own spread.


def test_a_planted_bad_candidate_is_worse(rows):
    judgement = gate(WRONG, RIGHT, rows)
    assert (judgement.verdict, judgement.against_active.high < 0) == (Verdict.worse, True)


def test_a_copy_of_the_active_model_is_not_enough_evidence(rows):
    judgement = gate(RIGHT, RIGHT, rows)
    assert judgement.verdict == Verdict.not_enough_evidence
    assert "collect" in judgement.advice


def test_a_candidate_that_predicts_well_but_chooses_badly_is_vetoed(rows):
    judgement = gate(Planted(perverse=True), Planted(leak=2.0), rows, 200)
    assert judgement.against_active.low > 0 and judgement.against_blind.low > 0
    assert judgement.verdict == Verdict.worse
    assert "would have earned" in judgement.reason


def test_a_candidate_that_predicts_nan_is_worse(rows):
    assert gate(Planted(leak=np.nan), WRONG, rows).verdict == Verdict.worse


def test_learning_the_mean_of_noise_beats_the_active_model_but_is_not_promoted():
    class Mean(Planted):
        def predict(self, report, action):
            return np.full(len(report.ues), np.exp(15.0))

    judgement = gate(Mean(), WRONG, log(150, WRONG, measure=noise))
    assert judgement.against_active.low > 0
    assert judgement.verdict == Verdict.not_enough_evidence
    assert "blind" in judgement.reason


def test_a_ran_that_ignores_the_answers_promotes_nothing_however_well_it_is_predicted():
    def all_on(report):
        return attach(report, np.zeros(3, dtype=bool))

    class Deaf(Planted):
        def predict(self, report, action):
            return throughput_bps(report, all_on(report))

    judgement = gate(Deaf(), WRONG, log(150, WRONG, measure=lambda report, _, rng: faded(report, all_on(report), rng)))
    assert judgement.error["candidate"] < 0.11
    assert judgement.verdict != Verdict.passed


def earned(model, rows):
    return np.mean([edge_throughput_bps(throughput_bps(row.report, model.propose(row.report))) for row in rows])


def true_change(candidate, active, rows):
    rewards = earned(candidate, rows), earned(active, rows)
    return (rewards[0] - rewards[1]) / np.mean(rewards)


def every_outcome(report):
    """Noise-free, the best pattern first."""
    actions = tuple(candidate.action for candidate in RIGHT.rank(report).candidates)
    rates = [throughput_bps(report, action) for action in actions]
    return [
        Outcome(action, Measurement(bps, bps > 0), edge_throughput_bps(bps), options=actions)
        for action, bps in zip(actions, rates, strict=True)
    ]


def test_the_doubly_robust_estimate_is_unbiased_although_its_reward_model_is_wrong(rows):
    exact = []  # Each report six times, with its patterns in the very proportions of their propensities.
    for row in rows[:8]:
        best, *others = every_outcome(row.report)
        drawn = [replace(best, propensity=1 / 2)] * 3 + [replace(other, propensity=1 / 6) for other in others]
        exact += [Experience(row.report, [outcome]) for outcome in drawn]
    pairs = [tuple(choice(row, model.propose(row.report), WRONG) for model in (WRONG, RIGHT)) for row in exact]
    unit = np.mean([side.reward for pair in pairs for side in pair if side.weight])
    truth = earned(WRONG, exact) - earned(RIGHT, exact)
    assert truth < 0
    assert reward_changes(pairs).mean() * unit == pytest.approx(truth)


def test_the_estimate_from_a_logged_run_is_near_the_truth(rows):
    candidate, active = Planted(perverse=True), RIGHT
    estimate, truth = gate(candidate, active, rows, 200).reward_change, true_change(candidate, active, rows[-200:])
    assert estimate.mean == pytest.approx(truth, rel=0.15)
    assert estimate.high < 0


def test_a_sweep_gives_the_reward_change_exactly(rows):
    sweep = [Experience(row.report, every_outcome(row.report)) for row in rows[:25]]
    assert gate(RIGHT, WRONG, sweep).reward_change.mean == pytest.approx(true_change(RIGHT, WRONG, sweep))


def test_reward_that_the_active_model_wins_by_breaking_a_protection_vetoes_nothing(rows):
    class Careful(Planted):
        def rank(self, report):
            least_bps = self.predict(report, attach(report, np.zeros(3, dtype=bool))).sum()
            kept = [
                each for each in super().rank(report).candidates if self.predict(report, each.action).sum() >= least_bps
            ]
            return Ranking(kept, kept[0].action)

    def verdict(max_mean_loss):
        reports = [replace(row.report, max_mean_loss=max_mean_loss) for row in rows[:150]]
        sweep = [Experience(report, every_outcome(report)) for report in reports]
        return gate(Careful(), Planted(leak=0.3), sweep, 150).verdict

    assert (verdict(max_mean_loss=1.0), verdict(max_mean_loss=0.0)) == (Verdict.worse, Verdict.passed)


def test_there_is_no_reward_estimate_where_the_ran_went_its_own_way(rows):
    unplanned = [Experience(row.report, [replace(row.outcomes[0], propensity=None)]) for row in rows[:100]]
    assert gate(RIGHT, WRONG, unplanned).reward_change is None


def test_the_interval_stays_honest_when_neighbouring_rows_are_alike():
    rng = np.random.default_rng(0)
    series = lfilter([1], [1, -0.8], rng.normal(size=(200, 400)))
    intervals = [block_interval(each, 0.99, rng) for each in series]
    assert np.mean([interval.low < 0 < interval.high for interval in intervals]) >= 0.96
    naive = np.abs(series.mean(axis=1)) < 2.58 * series.std(axis=1) / np.sqrt(400)
    assert naive.mean() < 0.8


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_a_candidate_that_serves_fewer_ues_than_the_ran_carried_is_refused_however_well_it_predicts(scale):
    shipped, rows = catalog.shipped("pdqn"), []
    for seed in range(60):
        drop = load_scenario("hetnet").drop(seed, "train")
        action = shipped.propose(drop.report)
        measured = drop.measure(action)
        measured = replace(measured, throughput_bps=scale * measured.throughput_bps)
        rows.append(Experience(drop.report, [Outcome(action, measured, drop.reward(measured))]))

    class Timid(Pdqn):
        def rank(self, report):
            return super().rank(replace(report, allowed=report.allowed & (np.arange(5) > 0)[:, None]))

    candidate = shipped.refit(lambda: rows, Training()) if scale < 1 else Timid(shipped.tensors)
    judgement = gate(candidate, shipped, rows)
    assert judgement.verdict == Verdict.worse and "where the RAN carried" in judgement.reason
