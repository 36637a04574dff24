"""A link that is stated, unknown or fitted, judged by what the RAN delivers."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from remora.action import Measurement, Outcome
from remora.efficiency import rates_bps, sinr
from remora.link_model import IDEAL, POOREST, Link
from remora.models.association import calibration, reference
from remora.models.association.baselines import fallback
from remora.models.association.promises import breaches
from remora.models.catalog import shipped
from remora.models.decide import decide
from remora.radio import from_db
from remora.simulator.ofdma import bits_per_hz
from remora.simulator.own_rules import baseline, floors_met
from remora.simulator.scenario import load_scenario
from support.association import efficiency, extreme_network, mixed_network, network

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LTE = Link(efficiency=0.75, max_bits_per_hz=4.4, sinr_gap_db=2.0)
MCS = load_scenario("hetnet-mcs")


def propose(report):
    return shipped("pdqn").propose(report)


def met(drops, policy):
    return sum(floors_met(drop, drop.measure(policy(drop)).throughput_bps) for drop in drops)


def planted_samples(link, count=400, highest_db=35):
    sinr_db = np.random.default_rng(0).uniform(0, highest_db, count)
    return np.column_stack([sinr_db, link.bits_per_hz(from_db(sinr_db)), np.ones(count)]).astype(np.float32)


@pytest.fixture(scope="module")
def fitted():
    """After 50 feedbacks, each on an answer that used the fit so far."""
    rows, fit = [], None
    for seed in range(50):
        drop = MCS.drop(seed, "train")
        action = propose(replace(drop.report, link_fit=fit))
        rows.append(calibration.samples(drop.report, Outcome(action, drop.measure(action), None)).astype(np.float32))
        fit = calibration.fit(np.concatenate(rows), len(rows))
    return fit


def test_a_floor_takes_the_sinr_that_the_stated_link_needs():
    report = replace(network({"a": {"operating_power_w": 0}}, [{"a": 100, "min_rate_bps": 3 * 15e3}]), link=LTE)
    assert sinr(report, propose(report)) == pytest.approx([(2 ** (3 / 0.75) - 1) * 10**0.2])


def test_no_power_is_spent_above_a_stated_ceiling_and_no_floor_above_it_is_promised():
    report = replace(network({"a": {}}, [{"a": 80}, {"a": 80, "min_rate_bps": 5 * 15e3}]), link=LTE)
    action = propose(report)
    assert action.assigned.tolist() == [True, False]
    assert sinr(report, action)[0] == pytest.approx((2 ** (4.4 / 0.75) - 1) * 10**0.2, rel=1e-3)


def test_on_a_stated_link_the_model_is_near_brute_force():
    shares = []
    for seed in range(12):
        report = replace(MCS.drop(seed).report, link=LTE)
        action, best = propose(report), reference.optimum(report)
        assert action.assigned.sum() == best.assigned.sum()
        shares.append(efficiency(report, action) / efficiency(report, best))
    assert 0.99 < np.mean(shares) < 1.001


@pytest.mark.parametrize("link", [IDEAL, LTE, POOREST])
def test_with_room_an_unknown_link_keeps_floors_and_backhaul_on_any_ordinary_ran(link):
    ues = [{"a": 100, "min_rate_bps": 5e3}, {"a": 110, "b": 125}, {"b": 105, "min_rate_bps": 40e3}]
    report = replace(network({"a": {"backhaul_bps": 120e3}, "b": {"operating_power_w": 0}}, ues), link=None)
    action = propose(report)
    assert action.assigned.all() and breaches(report, action, rates_bps(report, action, link)) == []


@pytest.mark.parametrize("policy", [propose, fallback])
def test_caution_drops_no_ue_that_the_ideal_link_serves(policy):
    for ideal in [*map(extreme_network, range(60)), *(mixed_network(seed, 3, 6, 1.2) for seed in range(10))]:
        unknown = replace(ideal, link=None)
        action = policy(unknown)
        assert breaches(unknown, action) == []
        assert action.assigned.sum() >= policy(ideal).assigned.sum()


def test_the_answer_warns_of_a_ue_that_is_served_without_its_margin():
    def warnings(loss_db):
        decision = decide(replace(network({"a": {}}, [{"a": loss_db}]), link=None), shipped("pdqn"))
        assert decision.action.assigned.all()
        return decision.warnings

    assert warnings(140) == ()
    assert warnings(153)[0].startswith("1 of the UEs may miss their floors")


def test_the_promises_hold_on_any_network_with_a_stated_or_a_fitted_link(fitted):
    for report in map(extreme_network, range(60)):
        for told in (replace(report, link=LTE), replace(report, link=None, link_fit=fitted)):
            assert breaches(told, propose(told)) == []


def test_with_no_feedback_a_modulation_table_meets_as_many_floors_as_under_the_strongest_cell():
    drops = [MCS.drop(seed) for seed in range(100)]
    assert met(drops, lambda drop: propose(drop.report)) >= met(drops, baseline)


def test_after_fifty_feedbacks_nearly_as_many_floors_are_met_as_by_brute_force(fitted):
    drops, curve = (
        [MCS.drop(seed) for seed in range(40)],
        reference.table_of(partial(bits_per_hz, modulation=MCS.modulation)),
    )
    ours = met(drops, lambda drop: propose(replace(drop.report, link_fit=fitted)))
    assert ours >= 0.99 * met(drops, lambda drop: reference.brute_force(drop.truth, curve))


def test_a_stated_link_goes_before_a_fitted_one(fitted):
    report = replace(MCS.drop(0).report, link=LTE)
    assert propose(replace(report, link_fit=fitted)).power_w.tolist() == propose(report).power_w.tolist()


def test_the_fit_finds_a_planted_link_although_some_ues_had_little_to_send():
    samples = planted_samples(LTE)
    samples[::5, 1] *= 0.05
    link = calibration.fit(samples, 50).link
    assert (link.efficiency, link.max_bits_per_hz, link.sinr_gap_db) == pytest.approx((0.75, 4.4, 2.0), rel=0.03)


def test_the_fit_claims_no_ceiling_that_it_has_not_seen():
    assert calibration.fit(planted_samples(LTE, highest_db=15), 50).link.max_bits_per_hz == np.inf


def test_too_few_samples_or_rates_far_below_any_link_give_no_fit():
    assert calibration.fit(planted_samples(LTE, 5), 50) is None
    assert calibration.fit(planted_samples(LTE) * (1, 1e-3, 1), 50) is None


def test_a_rate_that_a_backhaul_or_an_inferred_link_decided_is_no_sample():
    cells = {"a": {"backhaul_bps": 30e3}, "b": {}, "c": {}}
    report = network(cells, [{"a": 90, "subchannel": 0}, {"b": 90, "subchannel": 1}, {"c": 90, "subchannel": 2}])
    action = replace(propose(report), power_w=np.full(3, 0.01))
    outcome = Outcome(action, Measurement(np.array([30e3, 45e3, 60e3]), action.assigned), None)
    samples = calibration.samples(replace(report, doubt_db=np.diag([0.0, 5.0, 0.0])), outcome)
    assert samples[:, 1].tolist() == [4.0]
