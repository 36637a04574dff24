"""Which cells are on beyond those that serve: to cover an unmet UE, or to be measured."""

from dataclasses import replace

import numpy as np
import pytest

from remora.efficiency import sinr
from remora.models.association.baselines import POLICIES, fallback
from remora.models.association.promises import breaches
from remora.models.association.reference import optimum
from remora.models.catalog import shipped
from remora.rem_store.rem import Rem
from remora.simulator.own_rules import floors_met
from remora.simulator.scenario import load_scenario
from remora.simulator.world import World
from support.association import network

BEYOND_REACH_BPS = 1e9


def propose(report):
    return shipped("pdqn").propose(report)


each_policy = pytest.mark.parametrize(
    "policy",
    [propose, fallback, optimum, *(make().propose for make in POLICIES.values())],
    ids=["pdqn", "fallback", "optimum", *POLICIES],
)


def with_b_from_the_map(ues):
    report = network({"a": {"muted": False}, "b": {"muted": True}}, ues)
    return replace(report, doubt_db=report.heard * np.array([0.0, 5.0]))


@each_policy
@pytest.mark.parametrize("muted", [None, False, True])
def test_the_only_cell_is_on_for_a_ue_whose_floor_cannot_be_met(policy, muted):
    action = policy(network({"a": {"muted": muted}}, [{"a": 100, "min_rate_bps": BEYOND_REACH_BPS}]))
    assert not action.assigned.any() and not action.muted.any()


@each_policy
def test_an_unmet_ue_keeps_a_cell_that_covers_it(policy):
    report = network({"a": {}, "b": {}}, [{"a": 100}, {"a": 190, "b": 100, "min_rate_bps": BEYOND_REACH_BPS}])
    action = policy(report)
    assert not action.muted.any()
    assert breaches(report, replace(action, muted=np.array([False, True]))) == ["an unmet UE is left without cover"]


def test_no_cell_stays_on_for_an_unmet_ue_that_a_serving_cell_covers():
    report = network({"a": {}, "b": {}}, [{"a": 100}, {"a": 120, "b": 100, "min_rate_bps": BEYOND_REACH_BPS}])
    assert propose(report).muted.tolist() == [False, True]


def test_a_cell_that_is_on_for_cover_serves_the_others_too():
    cells = {"a": {}, "b": {}}
    report = network(cells, [{"a": 100, "b": 105}, {"b": 100, "min_rate_bps": BEYOND_REACH_BPS}])
    assert propose(report).muted.tolist() == [True, False]


def test_a_cell_that_the_map_favours_is_woken_first_and_serves_once_it_is_measured():
    ues = [{"a": 130, "b": 80, "serving_cell": "a"}] * 3
    first = propose(with_b_from_the_map(ues))
    assert first.serving.tolist() == [0, 0, 0] and not first.muted.any()
    assert propose(network({"a": {"muted": False}, "b": {"muted": False}}, ues)).serving.tolist() == [1, 1, 1]


def test_a_cell_that_promises_little_is_not_woken():
    assert propose(with_b_from_the_map([{"a": 100, "b": 99, "serving_cell": "a"}] * 3)).muted.tolist() == [False, True]


@pytest.mark.parametrize("policy", [propose, fallback])
def test_an_unmeasured_cell_serves_at_once_only_to_meet_more_floors(policy):
    ues = [{"a": 100, "b": 90, "subchannel": 0}, {"a": 120, "b": 90, "subchannel": 1}]
    assert policy(with_b_from_the_map(ues)).serving.tolist() == [0, 0]
    assert policy(with_b_from_the_map([*ues, {"a": 190, "b": 90}])).serving.tolist() == [0, 0, 1]


def test_the_doubt_of_an_interferer_is_held_back_from_a_floor():
    cells = {"a": {"operating_power_w": 0, "max_ues": 1}, "b": {"operating_power_w": 0, "max_ues": 1}}
    report = network(cells, [{"a": 100, "b": 130}, {"a": 130, "b": 100}], subchannels=1)
    report = replace(report, doubt_db=np.array([[3.0, 4.0], [0.0, 0.0]]))
    assert sinr(report, propose(report))[0] == pytest.approx(10**0.5, rel=1e-3)


def test_floors_hold_as_measured_while_muted_cells_are_known_only_from_the_map(tmp_path):
    world, met, woken = World(load_scenario("hetnet-large")), 0, 0
    with Rem.open(f"sqlite:///{tmp_path}/rem.db") as rem:
        for _ in range(15):
            drop = world.drop
            action = propose(rem.map.complete("lab", drop.report))
            met += floors_met(drop, drop.measure(action).throughput_bps)
            woken += np.count_nonzero(drop.report.cells.muted & ~action.muted)
            world.advance(drop.apply(action))
    assert woken and met >= 0.995 * 15 * 200
