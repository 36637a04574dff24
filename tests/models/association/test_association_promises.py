"""Every policy keeps every promise, on any network that the contract admits."""

from dataclasses import replace

import numpy as np
import pytest

from remora.action import Action
from remora.efficiency import rates_bps
from remora.models.association.baselines import POLICIES, fallback
from remora.models.association.guard import guard
from remora.models.association.promises import breaches
from remora.models.association.reference import optimum
from remora.models.catalog import shipped
from remora.report import NONE
from support.association import efficiency, extreme_network, mixed_network, network

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def wild_action(report, seed):
    rng, (ues, cells) = np.random.default_rng(seed), report.allowed.shape
    power_w = rng.choice([0, 1e-9, 0.1, 1e9, np.nan, np.inf, -1], ues)
    subchannel = rng.integers(-2, report.subchannels + 1, ues)
    return Action(rng.random(cells) < 0.5, rng.integers(-2, cells + 1, ues), subchannel, power_w)


def networks():
    yield from map(extreme_network, range(150))
    yield from (mixed_network(seed, 1 + seed % 9, 3 + 4 * seed, 1.5 if seed % 3 else None) for seed in range(12))


def test_every_candidate_of_the_model_keeps_the_promises_and_is_worth_what_it_says():
    for report in networks():
        best, *others = shipped("pdqn").rank(report).candidates
        for candidate in (best, *others):
            assert breaches(report, candidate.action) == []
            assert candidate.value == pytest.approx(efficiency(report, candidate.action), rel=1e-6)
            assert candidate.action.assigned.sum() == best.action.assigned.sum()


@pytest.mark.parametrize(
    "propose", [fallback, *(make().propose for make in POLICIES.values())], ids=["fallback", *POLICIES]
)
def test_policies_without_networks_keep_the_promises(propose):
    for report in networks():
        assert breaches(report, propose(report)) == []


def test_the_guard_makes_any_action_safe():
    for seed, report in enumerate(networks()):
        assert breaches(report, guard(report, wild_action(report, seed))) == []


def test_the_guard_meets_as_many_floors_as_brute_force_whatever_it_is_given():
    for seed in range(20):
        report = mixed_network(seed, 2, 4, load=1.2)
        assert guard(report, wild_action(report, seed)).assigned.sum() == optimum(report).assigned.sum()


@pytest.mark.parametrize("seed", range(5))
def test_the_guard_leaves_a_sound_action_alone(seed):
    report = mixed_network(seed, 3, 5)
    sound = shipped("pdqn").propose(report)
    guarded = guard(report, sound)
    assert (guarded.serving == sound.serving).all() and (guarded.subchannel == sound.subchannel).all()
    assert guarded.power_w == pytest.approx(sound.power_w, rel=1e-5)


def test_the_guard_meets_a_backhaul_by_lowering_power_and_keeps_the_policys_cells():
    report = network({"a": {"backhaul_bps": 60e3}, "b": {}}, [{"a": 100, "b": 90}, {"a": 105}])
    asked = Action(np.array([False, False]), np.array([0, 0]), np.array([2, 1]), np.array([0.1, 0.1]))
    guarded = guard(report, asked)
    assert guarded.serving.tolist() == [0, 0] and guarded.subchannel.tolist() == [2, 1] and not guarded.muted.any()
    assert rates_bps(report, guarded).sum() == pytest.approx(60e3, rel=1e-6)


SOUND = Action(np.array([False, True]), np.array([0, 0]), np.array([0, 1]), np.array([1e-4, 1e-4]))


@pytest.mark.parametrize(
    ("cell", "change", "named"),
    [
        ({}, {"power_w": np.array([0.2, 0.2])}, "over its power"),
        ({}, {"power_w": np.array([1e-4, 1e-9])}, "under its floor"),
        ({}, {"power_w": np.array([1e-4, np.nan])}, "not finite"),
        ({"backhaul_bps": 31e3}, {}, "over its backhaul"),
        ({"max_ues": 1}, {}, "more UEs"),
        ({}, {"subchannel": np.array([0, 0])}, "twice"),
        ({}, {"subchannel": np.array([2, 1])}, "fixed subchannel"),
        ({}, {"subchannel": np.array([0, 3])}, "outside the band"),
        ({}, {"serving": np.array([0, 1])}, "muted cell serves"),
        ({}, {"serving": np.array([1, 0])}, "unheard"),
        ({"tier": "macro"}, {"muted": np.array([True, True]), "serving": np.array([NONE, NONE])}, "must stay on"),
    ],
)
def test_the_check_names_each_kind_of_breach(cell, change, named):
    ues = [{"a": 100, "subchannel": 0}, {"a": 100, "b": 100}]
    assert breaches(network({"a": {}, "b": {}}, ues), SOUND) == []
    assert any(named in breach for breach in breaches(network({"a": cell, "b": {}}, ues), replace(SOUND, **change)))
