from dataclasses import replace

import numpy as np
import pytest

from remora.action import Experience, Outcome
from remora.coverage import attach
from remora.link_model import IDEAL, Link
from remora.models import catalog
from remora.models.model import Training
from remora.models.muting import calibration, forecast
from remora.models.muting.link import Hypothesis, UeTerms
from remora.simulator.scenario import load_scenario
from support.muting_networks import MACRO, network, pico

MODEL = catalog.shipped("rem-dqn")
OTHER_RAN = load_scenario("oldtown-other-ran")


def outcome(drop, action):
    return Outcome(action, drop.measure(action, draws=4), None)


def learnt(scenario, feedbacks):
    rows, fit = [], None
    for seed in range(feedbacks):
        drop = scenario.drop(seed, "train")
        report = replace(drop.report, link=None, link_fit=fit)
        rows.append(calibration.samples(report, outcome(drop, MODEL.propose(report))))
        fit = calibration.fit(np.concatenate(rows), len(rows))
    return fit


def measured(scenario, **knowing):
    """On other drops: the edge's gain, the share that lose over 10% of the mean, and predicted over measured edge."""
    rows = []
    for drop in (scenario.drop(seed, "train") for seed in range(1000, 1060)):
        best = MODEL.rank(replace(drop.report, **knowing)).candidates[0]
        before, after = (drop.measure(action, draws=4) for action in (drop.all_on(), best.action))
        broken = after.throughput_bps.sum() < 0.9 * before.throughput_bps.sum()
        rows.append((drop.reward(before), drop.reward(after), broken, best.value))
    all_on_bps, edge_bps, broken, predicted_bps = np.mean(rows, axis=0)
    return edge_bps / all_on_bps - 1, broken, predicted_bps / edge_bps


def test_the_formula_follows_a_stated_link():
    link = {"efficiency": 0.6, "max_bits_per_hz": 4.4, "idle_power_share": 0.1, "sinr_gap_db": 3}
    report = network([MACRO, pico("idle")], [{"macro": 125, "idle": 112}, {"macro": 80}], {"link": link})
    action = attach(report, report.kept_muted)
    sinr = 10**-7.9 / (0.1 * 10**-8.2 + 10 ** ((-174 + 7) / 10) * 20e6)
    rate_bps = forecast.estimate(report)(action.muted[None], action.serving[None]).rate_bps[0]
    assert rate_bps == pytest.approx([10e6 * 0.6 * np.log2(1 + sinr / 10**0.3), 10e6 * 4.4], rel=1e-4)


def test_on_a_capped_ran_the_ideal_link_breaks_the_protection_and_an_unknown_one_keeps_it():
    assert measured(OTHER_RAN, link=IDEAL)[1] > 0.6
    for knowing in {"link": None}, {"link": Link(max_bits_per_hz=7.4, idle_power_share=0.1)}:
        gain, broken, _ = measured(OTHER_RAN, **knowing)
        assert gain > 0.1 and broken < 0.1


def test_fifty_feedbacks_show_the_ceiling_and_win_more_of_the_gain():
    fit = learnt(OTHER_RAN, 50)
    gain, broken, predicted = measured(OTHER_RAN, link_fit=fit)
    assert fit.link.max_bits_per_hz == pytest.approx(7.4, rel=0.06)
    assert gain > measured(OTHER_RAN)[0] + 0.02 and broken <= 0.05 and predicted == pytest.approx(1, abs=0.1)


def test_on_an_ideal_ran_the_fit_comes_back_to_the_ideal_answers():
    urban = load_scenario("urban")
    assert measured(urban, link=None, link_fit=learnt(urban, 30))[0] > measured(urban)[0] - 0.03


def test_a_planted_link_is_found_among_outliers_and_noise_stays_in_bounds():
    rng, planted = np.random.default_rng(0), Hypothesis(Link(0.65, 5.0, 0.3, 2.0), 0.7, -5.0, 0.8)
    sinr, idle_inr = 10 ** rng.uniform(-0.8, 4, 2000), rng.choice([0, 0, 3], 2000)
    ues = UeTerms(rng.uniform(0.05, 1, 2000), sinr, idle_inr, rng.normal(0, 0.2, 2000))
    bits_per_hz = planted.bits_per_hz(ues) * rng.lognormal(0, 0.1, 2000) * rng.choice([1, 0.01], 2000, p=[0.97, 0.03])
    alone = np.ones(2000)
    found = Hypothesis.of(calibration.fit(np.column_stack([*ues, bits_per_hz, alone]), 50))
    assert found.bits_per_hz(ues) == pytest.approx(planted.bits_per_hz(ues), rel=0.08)

    wild = calibration.fit(np.column_stack([*ues, rng.lognormal(0, 20, 2000), alone]), 50)
    values = vars(wild.link) | wild.adjustments
    assert all(low <= values[name] <= high for name, (low, high, *_) in calibration.PARAMETERS.items())
    assert calibration.fit(np.column_stack([*ues, bits_per_hz, alone])[:10], 1) is None


def test_a_modulation_table_is_learnt_step_by_step_but_a_curve_or_fading_makes_none():
    rng, least_db, table = np.random.default_rng(0), np.array([-6, 0, 4, 10, 17]), np.array([0.2, 0.9, 1.9, 3.3, 5.5])
    sinr_db, share = rng.uniform(-6, 30, 1000), rng.uniform(0.05, 1, 1000)
    ues = UeTerms(share, 10 ** (sinr_db / 10), np.zeros(1000), np.zeros(1000))
    stepped = share * table[np.digitize(sinr_db, least_db) - 1]

    def fitted(bits_per_hz):
        return calibration.fit(np.column_stack([*ues, bits_per_hz, np.ones(1000)]), 50)

    assert np.array(fitted(stepped).steps) == pytest.approx(np.column_stack([least_db, table]), abs=0.1)
    assert Hypothesis.of(fitted(stepped)).bits_per_hz(ues) == pytest.approx(stepped)
    assert fitted(stepped * rng.lognormal(0, 0.05, 1000)).steps == fitted(share * np.log2(1 + ues.sinr)).steps == ()
    at_rest_db = np.repeat(sinr_db[:10], 50)
    assert calibration.modulation_table(at_rest_db, np.log2(1 + 10 ** (at_rest_db / 10))) == ()


def test_a_retrained_model_knows_its_link_and_still_does_from_its_file():
    drop = OTHER_RAN.drop(0, "train")
    child = MODEL.refit(lambda: [Experience(drop.report, [outcome(drop, drop.all_on())])], Training())
    released = catalog.from_bytes(catalog.to_bytes(MODEL, "rem-dqn@3200"))  # Such a file has only its name to say so.
    for model in child, catalog.from_bytes(catalog.to_bytes(child, "mine")), released, MODEL:
        unknown, ideal = (model.predict(replace(drop.report, link=link), drop.all_on()) for link in (None, IDEAL))
        assert (unknown == ideal).all() == (model is not MODEL)
