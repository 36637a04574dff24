"""Training from nothing, and learning what a RAN really delivers."""

import numpy as np
import pytest

from remora.action import Experience, Measurement, Outcome
from remora.efficiency import sinr, total_power_w
from remora.errors import RemoraError
from remora.jobs.pretrain_association import Settings, build
from remora.models.association import pdqn, reference
from remora.models.association.curve import SHANNON, RateCurve
from remora.models.association.promises import breaches
from remora.models.association.refine import Shortlist, solve_from
from remora.models.catalog import from_bytes, shipped, to_bytes
from remora.models.model import Training
from remora.radio import from_db, spectral_efficiency
from remora.simulator.scenario import load_scenario
from support.association import extreme_network, mixed_network, network

THRESHOLDS_DB, BITS_PER_HZ = np.array([-2.0, 4.0, 9.0, 13.0, 18.0, 24.0]), np.array([0.0, 0.5, 1.2, 2.0, 3.0, 4.5, 6.0])


def table(linear_sinr):
    return BITS_PER_HZ[np.searchsorted(from_db(THRESHOLDS_DB), linear_sinr, side="right")]


def delivered_bps(report, action, efficiency=table):
    return report.subchannel_hz[action.serving] * efficiency(sinr(report, action))


def drops(split, count):
    scenario = load_scenario("hetnet")
    return [scenario.drop(seed, split).report for seed in range(count)]


def log_of(efficiency, count=300):
    for report in drops("train", count):
        action = shipped("pdqn").propose(report)
        measured = Measurement(delivered_bps(report, action, efficiency), action.assigned)
        yield Experience(report, [Outcome(action, measured, None)])


@pytest.fixture(scope="module")
def refitted():
    return from_bytes(to_bytes(shipped("pdqn").refit(lambda: log_of(table), Training()), "refitted"))


def test_after_refitting_floors_hold_as_measured_and_efficiency_is_near_that_rans_brute_force(refitted):
    shares, missed_before = [], 0
    for report in drops("test", 12):
        action, best = refitted.propose(report), reference.optimum(report, table)
        assert breaches(report, action, delivered_bps(report, action)) == []
        assert action.assigned.sum() == best.assigned.sum()
        ours, theirs = (delivered_bps(report, one).sum() / total_power_w(report, one) for one in (action, best))
        shares.append(ours / theirs)
        before = shipped("pdqn").propose(report)
        missed_before += bool(breaches(report, before, delivered_bps(report, before)))
    assert 0.95 < np.mean(shares) <= 1 + 1e-6 and missed_before > 6


def test_a_refitted_model_keeps_the_promises_by_its_own_curve_on_any_network(refitted):
    for report in [*map(extreme_network, range(80)), mixed_network(0, 10, 80)]:
        action = refitted.propose(report)
        assert breaches(report, action, refitted.predict(report, action)) == []


def test_a_floor_above_the_tables_top_is_left_unmet(refitted):
    assert not refitted.propose(network({"a": {}}, [{"a": 60, "min_rate_bps": 7 * 15e3}])).assigned.any()


def test_a_ran_that_follows_the_formula_keeps_it():
    assert shipped("pdqn").refit(lambda: log_of(spectral_efficiency, 20), Training()).curve is SHANNON


def test_a_long_log_is_sampled_the_same_way_under_one_seed(monkeypatch):
    monkeypatch.setattr(pdqn, "MOST_SAMPLES", 100)
    log = list(log_of(table, 60))
    first, again, other = (shipped("pdqn").refit(lambda: log, Training(seed)) for seed in (1, 1, 2))
    assert to_bytes(first, "a") == to_bytes(again, "a") != to_bytes(other, "a")


def test_a_log_with_no_rates_is_refused():
    with pytest.raises(RemoraError, match="throughput"):
        shipped("pdqn").refit(lambda: log_of(np.zeros_like, 3), Training())


@pytest.mark.parametrize("efficiency", [table, lambda s: 0.6 * spectral_efficiency(s / 2)], ids=["table", "smooth"])
def test_floors_get_a_margin_for_a_noisy_ran_and_predictions_do_not(efficiency):
    rng = np.random.default_rng(0)

    def measure(linear_sinr):
        return efficiency(linear_sinr * from_db(rng.normal(0, 1.5, len(linear_sinr))))

    logged = from_db(rng.uniform(-5, 35, 20_000))
    curve = RateCurve.fit(logged, measure(logged))
    floors = rng.uniform(0.3, 3, 5_000)
    assert np.mean(measure(curve.sinr_for(floors)) >= floors) > 0.99
    assert np.mean(measure(curve.sinr_for(floors) / from_db(5.0)) >= floors) < 0.6
    assert curve.efficiency(logged).mean() == pytest.approx(efficiency(logged).mean(), rel=0.03)


def test_ues_that_are_idle_now_and_then_do_not_put_floors_out_of_reach():
    rng = np.random.default_rng(0)
    logged = from_db(rng.uniform(-5, 35, 20_000))
    curve = RateCurve.fit(logged, table(logged) * (rng.random(len(logged)) > 0.05))
    assert from_db(4.0) <= curve.sinr_for(np.array([1.0]))[0] < from_db(15.0)


def first_score(model, report):
    """Of the best association with the actor's powers, before any solver."""
    shortlist = Shortlist.of(report, SHANNON)
    return solve_from(shortlist.problem, shortlist.plans[0], (model.judge(shortlist)[0] * shortlist.levels_w)[0], 0)


def test_training_improves_the_actor_and_repeats_under_a_seed():
    small = {"networks": 40, "most_cells": 3, "most_ues": 5, "critic_steps": 5}
    untrained, again = (build(Training(), Settings(actor_steps=2, **small))[0] for _ in range(2))
    trained = build(Training(), Settings(actor_steps=150, **small))[0]
    assert to_bytes(untrained, "a") == to_bytes(again, "a")
    scores = [np.mean([first_score(m, r) for r in drops("test", 20)]) for m in (untrained, trained, shipped("pdqn"))]
    assert scores[0] + 0.01 < scores[1] < scores[2]


@pytest.mark.parametrize("head", ["actor", "critic"])
def test_a_network_that_gives_nan_raises(head):
    broken = type(shipped("pdqn"))(shipped("pdqn").tensors | {f"{head}.bias": np.full(1, np.nan)})
    with pytest.raises(FloatingPointError):
        broken.rank(drops("test", 1)[0])


def test_a_learnt_curve_predicts_the_ues_that_were_aimed_at_its_lowest_step():
    sinr, rate = np.repeat([2.5, 10.0, 100.0], 40), np.repeat([1.2, 2.4, 5.5], 40)
    assert RateCurve.fit(sinr, rate).efficiency(sinr * (1 - 1e-12)) == pytest.approx(rate)
