from dataclasses import replace

import numpy as np
import pytest

from remora.action import Action
from remora.coverage import attach
from remora.models.catalog import shipped
from remora.models.decide import decide
from remora.models.muting import forecast
from remora.models.muting.baselines import POLICIES, fallback
from remora.models.muting.guard import guard
from remora.models.muting.patterns import Patterns
from remora.models.muting.promises import breaches
from remora.models.muting.reference import optimum
from remora.report import NONE
from support.muting_networks import MACRO, network, pico, random_report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SEEDS = range(150)


def predictor(report, formula):
    return lambda action: formula(report)(action.muted[None], action.serving[None]).rate_bps[0]


def test_every_candidate_of_the_model_keeps_every_promise():
    model, muting = shipped("rem-dqn"), 0
    for seed in SEEDS:
        report = random_report(seed)
        candidates = model.rank(report).candidates
        for candidate in candidates[:3]:
            assert breaches(report, candidate.action, lambda action, r=report: model.predict(r, action)) == [], seed
            assert (candidate.action.serving == attach(report, candidate.action.muted).serving).all(), seed
            assert 0 <= candidate.value < np.inf, seed
        assert [each.value for each in candidates[1:]] == sorted((each.value for each in candidates[1:]), reverse=True)
        muting += (candidates[0].action.muted & ~report.kept_muted).any()
    assert muting > len(SEEDS) / 5


def test_the_guard_makes_any_action_keep_every_promise_and_then_leaves_it_alone():
    for seed in SEEDS:
        report, rng = random_report(seed), np.random.default_rng(seed)
        cells, ues = len(report.cells), len(report.ues)
        wild = Action(rng.random(cells) < rng.choice([0.3, 1]), rng.integers(NONE, cells, ues))
        safe = guard(report, wild)
        assert breaches(report, safe, predictor(report, forecast.estimate)) == [], seed
        assert (guard(report, safe).muted == safe.muted).all(), seed


@pytest.mark.parametrize(("name", "formula"), [("all-on", forecast.rule), ("rule", forecast.rule)])
def test_the_baselines_keep_every_promise(name, formula):
    for seed in SEEDS:
        report = random_report(seed)
        assert breaches(report, POLICIES[name]().propose(report), predictor(report, formula)) == [], seed


def test_the_reference_is_held_to_the_same_promises():
    for seed in SEEDS[:60]:
        report = random_report(seed)
        measure = predictor(report, forecast.rule)
        assert breaches(report, optimum(report, measure), measure) == [], seed


def test_the_order_of_cells_and_ues_changes_no_value():
    for seed in SEEDS[:60]:
        report, rng = random_report(seed), np.random.default_rng(seed)
        shuffled = report.reordered(rng.permutation(len(report.ues)), rng.permutation(len(report.cells)))
        first, second = (decide(each, shipped("rem-dqn")) for each in (report, shuffled))
        assert first.source == "model", seed
        assert second.value == pytest.approx(first.value, rel=1e-3), seed


def test_the_check_names_each_kind_of_breach():
    report = network([MACRO, pico("a"), pico("b")], [{"macro": 100, "a": 70}, {"b": 80}])

    def faults(muted, serving, predict=None):
        return breaches(report, Action(np.array(muted, dtype=bool), np.array(serving)), predict)

    assert faults([0, 0, 0], [1, 2]) == []
    assert faults([1, 0, 0], [1, 2]) == ["cell 'macro' must stay on"]
    assert faults([0, 0, 1], [1, NONE]) == ["UE 'ue-1' is cut off"]
    assert faults([0, 0, 0], [0, 2]) == ["UE 'ue-0' is not on its strongest active cell"]
    assert faults([0, 1, 0], [1, 2]) == ["UE 'ue-0' is on a cell that is muted, barred or not heard"]
    assert faults([0, 1, 0], [0, 2], lambda action: np.array([1.0 if action.muted.any() else 100.0, 100.0])) == [
        "the mean throughput falls by more than max_mean_loss",
        "UE 'ue-0' is starved",
    ]


BARE = {"max_mean_loss": 1, "min_edge_share": 0}


def after_muting_all(report):
    muted = guard(report, Action(np.ones(len(report.cells), dtype=bool), np.full(len(report.ues), NONE))).muted
    return [report.cells.ids[i] for i in np.flatnonzero(muted)]


def test_only_cells_that_someone_hears_and_nobody_needs_are_muted():
    cells = [MACRO, pico("spare"), pico("only-cover"), pico("unheard"), pico("fixed", can_mute=False)]
    links = [{"macro": 90, "spare": 80, "fixed": 80}, {"macro": 190, "only-cover": 80}]
    assert after_muting_all(network(cells, links, limits=BARE)) == ["spare"]


def test_a_ue_that_nothing_covers_vetoes_no_pattern():
    report = network([MACRO, pico("a")], [{"macro": 100, "a": 80}, {"a": 190}], limits=BARE)
    assert after_muting_all(report) == ["a"]
    assert fallback(report).serving.tolist() == [1, NONE]


def test_a_ues_only_allowed_cell_stays_on():
    report = network([MACRO, pico("a")], [{"macro": 90, "a": 80}], limits=BARE)
    assert after_muting_all(replace(report, allowed=np.array([[False, True]]))) == []


def test_an_inferred_link_is_no_cover_unless_it_holds_at_its_worst():
    report = network([MACRO, pico("a")], [{"macro": 140, "a": 80}], {"min_rx_dbm": -100}, limits=BARE)
    assert after_muting_all(replace(report, doubt_db=np.array([[5.0, 0.0]]))) == ["a"]
    assert after_muting_all(replace(report, doubt_db=np.array([[7.0, 0.0]]))) == []


def test_a_ue_that_is_only_probably_covered_is_served_and_keeps_its_cell():
    report = network([MACRO, pico("a")], [{"macro": 90, "a": 110}, {"a": 128}], {"min_rx_dbm": -100}, limits=BARE)
    unsure = replace(report, doubt_db=np.full((2, 2), 5.0))
    assert after_muting_all(unsure) == []
    assert fallback(unsure).serving.tolist() == [0, 1]


@pytest.mark.parametrize("present", [None, "a"])
def test_a_ue_takes_the_cell_that_covers_it_over_a_stronger_one_that_does_not(present):
    """The pico is 2 dB stronger, but only the macro has the array gain to reach the UE."""
    cells = [MACRO | {"max_power_dbm": 43, "antennas": 64}, pico("a")]
    report = network(cells, [{"path_loss_db": {"macro": 148, "a": 133}, "serving_cell": present}])
    all_on = np.zeros(2, bool)

    assert attach(report, all_on).serving.tolist() == Patterns(report).serving(all_on[None])[0].tolist() == [0]
    assert decide(report, shipped("rem-dqn")).action.serving.tolist() == [0]
    assert breaches(report, Action(all_on, np.array([0]))) == []
    assert breaches(report, Action(all_on, np.array([1]))) == ["UE 'ue-0' is on a cell that does not cover it"]


def test_a_ue_takes_sure_cover_over_a_stronger_link_that_may_not_hold():
    report = network([MACRO, pico("a")], [{"macro": 145, "a": 125}], {"min_rx_dbm": -100})
    assert fallback(replace(report, doubt_db=np.array([[0.0, 4.0]]))).serving.tolist() == [1]
    assert fallback(replace(report, doubt_db=np.array([[0.0, 6.0]]))).serving.tolist() == [0]


def test_with_no_ues_nothing_changes():
    report = network([MACRO, pico("a", muted=True), pico("b", muted=False)], [])
    for action in fallback(report), shipped("rem-dqn").propose(report):
        assert action.muted.tolist() == [False, True, False]
