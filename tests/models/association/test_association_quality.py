"""The shipped model against answers found another way: by hand, on a grid, and by brute force."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from remora.efficiency import rates_bps, sinr
from remora.models.association import reference
from remora.models.association.baselines import POLICIES
from remora.models.association.promises import breaches
from remora.models.catalog import shipped
from remora.report import NONE
from remora.simulator.scenario import load_scenario
from support.association import efficiency, mixed_network, network

NOISE_W = 10 ** (-174 / 10) * 15e3 / 1000


def propose(report):
    return shipped("pdqn").propose(report)


def test_brute_force_and_the_model_match_a_fine_grid_of_two_interfering_powers():
    report = network({"a": {}, "b": {}}, [{"a": 105, "b": 125}, {"a": 128, "b": 112}], subchannels=1)
    first, second = np.meshgrid(*[np.geomspace(1e-6, 10**-0.6, 700)] * 2)
    rates = [
        15e3 * np.log2(1 + first * 10**-10.5 / (NOISE_W + second * 10**-12.5)),
        15e3 * np.log2(1 + second * 10**-11.2 / (NOISE_W + first * 10**-12.8)),
    ]
    best = (sum(rates) / (1 + first + second))[np.minimum(*rates) >= 15e3].max()
    assert efficiency(report, reference.brute_force(report)) == pytest.approx(best, rel=2e-3)
    assert efficiency(report, propose(report)) == pytest.approx(best, rel=2e-3)


def test_the_model_is_near_brute_force_at_the_papers_size():
    reports = [load_scenario("hetnet").drop(seed, "test").report for seed in range(15)]
    assert np.mean([efficiency(r, propose(r)) / efficiency(r, reference.optimum(r)) for r in reports]) > 0.995


@pytest.mark.parametrize("load", [None, 1.5], ids=["with room", "overloaded"])
def test_the_model_and_the_local_search_are_near_brute_force_at_other_scales(load):
    shares = []
    for seed in range(16):
        report = mixed_network(seed, 1 + seed % 3, 4, load)
        best, actions = reference.brute_force(report), (propose(report), reference.long_search(report, work=30_000_000))
        assert [action.assigned.sum() for action in actions] == [best.assigned.sum()] * 2
        shares.append([efficiency(report, action) / efficiency(report, best) for action in actions])
    assert (np.mean(shares, axis=0) > 0.99).all()


@pytest.mark.parametrize("name", ["hetnet-large", "hetnet-large-tight", "hetnet-large-free"])
def test_a_large_network_is_near_a_longer_search_and_well_ahead_of_the_strongest_cell(name):
    report = load_scenario(name).drop(0, "test").report
    action, longer = propose(report), reference.long_search(report, work=400_000_000)
    assert action.assigned.all() and breaches(report, action) == breaches(report, longer) == []
    assert efficiency(report, action) > 0.95 * efficiency(report, longer)
    assert efficiency(report, action) > 1.3 * efficiency(report, POLICIES["water-filling"]().propose(report))


@pytest.mark.parametrize("load", [0.3, 1.0])
def test_the_largest_network_gets_a_safe_answer(load):
    report = mixed_network(1, 128, 2000, load)
    action = propose(report)
    assert breaches(report, action) == [] and action.assigned.sum() > 1000


def test_a_floor_comes_before_efficiency():
    report = network({"a": {}, "dear": {"operating_power_w": 1000}}, [{"a": 90}, {"dear": 140}])
    assert propose(report).serving.tolist() == [0, 1]


def test_two_small_floors_come_before_one_large_one():
    ues = [{"a": 80, "min_rate_bps": 30e3}, {"a": 130}, {"a": 131}]
    assert propose(network({"a": {"backhaul_bps": 30e3}}, ues)).serving.tolist() == [NONE, 0, 0]


def test_cells_on_different_carriers_share_a_subchannel_that_one_carrier_cannot():
    ues = [{"a": 100, "b": 100}] * 2
    assert propose(network({"a": {}, "b": {}}, ues, subchannels=1)).assigned.sum() == 1
    assert propose(network({"a": {}, "b": {"carrier": "other"}}, ues, subchannels=1)).assigned.sum() == 2


def test_a_macro_is_paid_for_anyway_so_it_takes_the_ues():
    report = network({"macro": {"tier": "macro", "operating_power_w": 1}, "a": {}}, [{"macro": 100, "a": 97}])
    assert propose(report).muted.tolist() == [False, True]


def test_a_cell_that_nobody_hears_stays_as_it_is():
    cells = {"a": {}, "on": {"muted": False}, "off": {"muted": True}}
    assert propose(network(cells, [{"a": 100}])).muted.tolist() == [False, False, True]
    assert propose(network(cells, [])).muted.tolist() == [False, False, True]


def test_with_no_operating_power_the_least_power_is_best():
    report = network({"a": {"operating_power_w": 0}}, [{"a": 100}])
    assert rates_bps(report, propose(report)) == pytest.approx([15e3])


def test_the_margin_and_the_doubt_of_an_inferred_link_are_held_back_from_a_floor():
    report = network({"a": {"operating_power_w": 0}}, [{"a": 100}], rate_margin_db=4)
    report = replace(report, doubt_db=np.array([[6.0]]))
    assert sinr(report, propose(report)) == pytest.approx([10.0])


def test_a_small_gain_moves_nobody_and_a_large_one_does():
    def serving(loss_db):
        ues = [{"a": 110, "b": loss_db, "serving_cell": "a"}] * 3
        return propose(network({"a": {"muted": False}, "b": {"muted": True}}, ues)).serving.tolist()

    assert propose(network({"a": {}, "b": {}}, [{"a": 110, "b": 108}] * 3)).serving.tolist() == [1, 1, 1]
    assert serving(108) == [0, 0, 0]
    assert serving(60) == [1, 1, 1]


def test_noise_in_the_reports_of_a_large_network_causes_far_fewer_handovers_with_the_present_state():
    report = load_scenario("hetnet-large").drop(1, "test").report
    before, noise_db = propose(report), np.random.default_rng(0).normal(0, 1, report.path_loss_db.shape)
    fresh = replace(report, path_loss_db=report.path_loss_db + noise_db)
    cells, ues = replace(report.cells, muted=before.muted), replace(report.ues, serving=before.serving)
    afresh, steady = propose(fresh), propose(replace(fresh, cells=cells, ues=ues, mute_state_given=True))
    assert (steady.serving != before.serving).sum() <= (afresh.serving != before.serving).sum() / 2
    assert efficiency(fresh, steady) > 0.98 * efficiency(fresh, afresh)


def test_the_other_candidates_differ_and_go_by_value():
    ranking = shipped("pdqn").rank(network({"a": {}, "b": {}}, [{"a": 100, "b": 101}, {"a": 104, "b": 102}]))
    values = [candidate.value for candidate in ranking.candidates]
    assert len({candidate.action.serving.tobytes() for candidate in ranking.candidates}) > 1
    assert values == sorted(values, reverse=True)


def test_threads_get_the_same_answer():
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(propose, [mixed_network(3, 8, 40)] * 4)
    assert all((other.power_w == first.power_w).all() for other in others)
