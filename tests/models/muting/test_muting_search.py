from dataclasses import replace

import numpy as np
import pytest

from remora.coverage import HANDOVER_MARGIN_DB, RELIEF_MARGIN_DB, attach
from remora.models.catalog import shipped
from remora.models.muting import search as searching
from remora.models.muting.forecast import Forecast, rule
from remora.models.muting.reference import optimum
from remora.models.muting.search import COSTS_TOO_MUCH, STARVES, search
from remora.models.muting.verdicts import SWITCH_MARGIN
from support.muting_networks import MACRO, network, pico


def eleven_ues(*picos, **fields):
    """The edge is the second lowest rate."""
    return network([MACRO, *picos], [{"macro": 100} | {cell["id"]: 70 for cell in picos}] * 11, **fields)


def planted(rates_bps):
    """A forecaster from a function of the pattern."""
    return lambda muted, serving: Forecast.certain(np.array([rates_bps(row) for row in muted], float), serving)


def if_muted(after_bps, before_bps=(100, 100, *[1000] * 9)):
    return planted(lambda muted: after_bps if muted.any() else before_bps)


def mutes(report, forecaster):
    return search(report, forecaster).candidates[0].action.muted.any()


def test_a_gain_won_by_starving_a_ue_is_refused_unless_the_limits_allow_it():
    starving = if_muted([9, 200, *[1000] * 9])
    ranking = search(eleven_ues(pico("a")), starving)
    assert [candidate.value for candidate in ranking.candidates] == [100]
    assert ranking.proposed.muted.any() and ranking.guard_notes == (STARVES,)
    assert mutes(eleven_ues(pico("a"), limits={"min_edge_share": 0}), starving)
    assert mutes(eleven_ues(pico("a")), if_muted([11, 200, *[1000] * 9]))


@pytest.mark.parametrize(("after_bps", "allowed"), [(4.6, True), (4.4, False)])
def test_a_ue_already_below_the_line_keeps_nine_tenths(after_bps, allowed):
    assert mutes(eleven_ues(pico("a")), if_muted([after_bps, 200, *[1000] * 9], [5, 100, *[1000] * 9])) == allowed


def test_a_gain_that_costs_too_much_of_the_mean_is_refused_unless_the_limits_allow_it():
    costly = if_muted([200, 200, *[850] * 9])
    assert search(eleven_ues(pico("a")), costly).guard_notes == (COSTS_TOO_MUCH,)
    assert not mutes(eleven_ues(pico("a")), costly)
    assert mutes(eleven_ues(pico("a"), limits={"max_mean_loss": 0.15}), costly)


def test_a_throughput_target_is_kept_and_sought_before_the_edge():
    report = eleven_ues(pico("a"))

    def with_target(bps):
        return replace(report, ues=replace(report.ues, min_rate_bps=np.array([0.0] * 10 + [bps])))

    assert not mutes(with_target(950), if_muted([200, 200, *[1000] * 8, 900]))
    assert mutes(with_target(1500), if_muted([90, 90, *[1000] * 8, 1600]))


@pytest.mark.parametrize(("margins", "switches"), [(0.5, False), (2, True)])
def test_a_given_state_changes_only_for_a_gain_above_the_margin(margins, switches):
    edge_bps = 100 * (1 + margins * SWITCH_MARGIN)
    better = if_muted([edge_bps, edge_bps, *[1000] * 9])
    assert mutes(eleven_ues(pico("a")), better)
    assert mutes(eleven_ues(pico("a", muted=False)), better) == switches


@pytest.mark.parametrize(("lead_db", "cell"), [(HANDOVER_MARGIN_DB - 0.5, 0), (HANDOVER_MARGIN_DB + 0.5, 1)])
def test_a_ue_is_handed_over_only_to_a_cell_that_leads_by_the_margin(lead_db, cell):
    report = network([pico("a"), pico("b")], [{"path_loss_db": {"a": 90, "b": 90 - lead_db}, "serving_cell": "a"}])
    assert attach(report, report.kept_muted).serving.tolist() == [cell]


@pytest.mark.parametrize(("lead_db", "cell"), [(RELIEF_MARGIN_DB - 0.5, 0), (RELIEF_MARGIN_DB + 0.5, 1)])
def test_the_margin_is_smaller_towards_a_less_busy_cell(lead_db, cell):
    ues = [{"path_loss_db": {"a": 90, "b": loss_db}, "serving_cell": "a"} for loss_db in (90 - lead_db, 120, 120)]
    report = network([pico("a"), pico("b")], ues)
    assert attach(report, report.kept_muted).serving.tolist() == [cell, 0, 0]


def test_a_pattern_at_the_limit_of_the_mean_may_stay_but_not_start():
    nearly_too_costly = if_muted([200, 200, *[885] * 9])
    assert mutes(eleven_ues(pico("a", muted=True)), nearly_too_costly)
    assert not mutes(eleven_ues(pico("a", muted=False)), nearly_too_costly)


def test_a_muted_cell_stays_muted_while_it_only_interferes_and_wakes_when_a_crowd_comes():
    macro_ues = [{"macro": 105, "a": 92}] * 8 + [{"macro": 95, "a": 120}] * 12
    loner, crowd = [{"macro": 100, "a": 83}], [{"macro": 115, "a": 70}] * 30
    cells = [MACRO | {"muted": False}, pico("a", muted=True)]
    assert shipped("rem-dqn").propose(network(cells, macro_ues + loner)).muted.tolist() == [False, True]
    assert shipped("rem-dqn").propose(network(cells, macro_ues + loner + crowd)).muted.tolist() == [False, False]


@pytest.mark.parametrize("present", [None, True, False])
def test_the_climb_finds_a_planted_pattern_among_forty_cells_within_its_budget(present):
    report, forecasts = eleven_ues(*(pico(f"p{i}", muted=present) for i in range(40))), []
    wanted = np.append(False, np.random.default_rng(0).random(40) < 0.4)

    def rates_bps(muted):
        forecasts.append(muted)
        return [2.0 ** -np.count_nonzero(muted != wanted)] * 11

    assert (search(report, planted(rates_bps)).candidates[0].action.muted == wanted).all()
    assert len(forecasts) <= 41 + searching.MOST_CLIMBED
    assert (optimum(report, lambda action: np.array(rates_bps(action.muted))).muted == wanted).all()


def test_the_exhaustive_reference_finds_what_no_single_cell_gains():
    report = eleven_ues(pico("a"), pico("b"))
    by_count = {0: 100.0, 1: 95.0, 2: 150.0}
    assert optimum(report, lambda action: np.full(11, by_count[action.muted.sum()])).muted.tolist() == [0, 1, 1]


def test_of_patterns_that_tie_the_one_with_more_cells_on_is_taken():
    report = network([MACRO, pico("idle")], [{"macro": 80, "idle": 120}])
    assert not mutes(report, rule(report))
