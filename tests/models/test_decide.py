from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from remora.action import Candidate, Ranking
from remora.coverage import attach
from remora.models.catalog import DEFAULT_MODEL, shipped
from remora.models.decide import decide, write_decision
from remora.reading import read_report
from remora.service.examples import street
from remora.simulator.scenario import load_scenario

TASKS = ["association", "muting"]


class Scripted:
    name, version, retrained = "scripted", "1", False

    def __init__(self, rank):
        self.rank = rank


def ranked(*values):
    """Candidate i mutes i small cells."""

    def rank(report):
        turn = np.where(report.cells.can_mute, np.cumsum(report.cells.can_mute), np.inf)
        candidates = [Candidate(attach(report, turn <= i), value) for i, value in enumerate(values)]
        return Ranking(candidates, candidates[0].action)

    return Scripted(rank)


def giving_nan(report):
    ranking = shipped(DEFAULT_MODEL[report.task]).rank(report)
    return replace(ranking, candidates=[replace(ranking.candidates[0], value=np.nan)])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("model", "reason"),
    [(None, "no model"), (Scripted(lambda _: 1 / 0), "division by zero"), (Scripted(giving_nan), "NaN")],
)
def test_a_model_that_fails_gives_way_to_a_safe_baseline(task, model, reason):
    report = read_report(street(task, 3, 4))
    answer = write_decision(report, decide(report, model))
    assert (answer["source"], len(answer["assignments"]), answer["unmet"]) == ("fallback", 4, [])
    assert reason in answer["warnings"][0]


def test_exploration_draws_near_best_actions_as_often_as_their_propensity_says():
    report, rng = read_report(street("muting", 5, 10)), np.random.default_rng(0)
    decisions = [decide(report, ranked(100, 95, 86, 84), 0.6, rng) for _ in range(600)]
    seen = Counter((int(each.action.muted.sum()), each.source, each.propensity) for each in decisions)
    assert set(seen) == {(0, "model", 0.4), (1, "exploration", 0.3), (2, "exploration", 0.3)}
    assert all(count / 600 == pytest.approx(propensity, abs=0.06) for (_, _, propensity), count in seen.items())
    assert {len(each.options) for each in decisions} == {3}


@pytest.mark.parametrize(("values", "explore"), [((100, 99), 0.0), ((100, 50), 1.0)])
def test_with_exploration_off_or_nothing_near_the_best_the_answer_is_certain(values, explore):
    decision = decide(read_report(street("muting", 3, 5)), ranked(*values), explore)
    assert (decision.source, decision.propensity, decision.options) == ("model", 1, ())


@pytest.mark.parametrize("task", TASKS)
def test_each_unmet_ue_has_its_reason(task):
    request = street(task, 1, 0)
    request["radio"]["subchannels"] = 1
    losses = {"near": {"c0": 80}, "second": {"c0": 90}, "far": {"c0": 250}, "deaf": {}}
    report = read_report(request | {"ues": [{"id": ue, "path_loss_db": links} for ue, links in losses.items()]})
    unmet = {
        each["ue"]: each["reason"]
        for each in write_decision(report, decide(report, shipped(DEFAULT_MODEL[task])))["unmet"]
    }
    crowded = {"second": "no_capacity"} if task == "association" else {}
    assert unmet == {"far": "out_of_coverage", "deaf": "no_links"} | crowded


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scenario", ["hetnet", "hetnet-large-free", "urban", "dense"])
def test_renaming_and_reordering_change_no_outcome(scenario, seed):
    report, rng = load_scenario(scenario).drop(seed).report, np.random.default_rng(seed)
    if seed % 2:  # Whole decibels, as real UEs report them, make ties.
        report = replace(report, path_loss_db=report.path_loss_db.round())
    orders = rng.permutation(len(report.ues)), rng.permutation(len(report.cells))
    other = report.reordered(*orders)
    other = replace(other, cells=replace(other.cells, ids=report.cells.ids), ues=replace(other.ues, ids=report.ues.ids))
    first, second = (decide(each, shipped(DEFAULT_MODEL[report.task])) for each in (report, other))
    assert (first.source, first.value) == ("model", second.value)
    np.testing.assert_equal(vars(first.action.reordered(*orders)), vars(second.action))
