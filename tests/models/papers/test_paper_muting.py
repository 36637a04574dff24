from dataclasses import replace

import numpy as np
import pytest

from remora.action import Experience, Measurement, Outcome
from remora.coverage import attach
from remora.errors import RemoraError
from remora.models import catalog
from remora.models.decide import decide
from remora.models.model import Training
from remora.models.muting.promises import breaches
from remora.models.papers.ref import Ref, single_antenna_rates
from remora.reading import read_report
from remora.simulator.scenario import load_scenario


@pytest.fixture(scope="module")
def model():
    return catalog.shipped("rem-dqn-paper")


@pytest.fixture(scope="module")
def madrid():
    return load_scenario("madrid")


def test_the_layers_are_the_papers(model):
    assert [model.network[0].in_features, *(layer.out_features for layer in model.network[::2])] == [
        18,
        16,
        64,
        128,
        64,
        32,
    ]


def test_it_learns_a_planted_pattern_for_each_drop_from_reordered_reports(model, madrid):
    reports, patterns = (
        [madrid.drop(seed).report for seed in (0, 1)],
        np.arange(32)[:, None] * 2 >> np.arange(6) & 1 > 0,
    )
    order, nothing = np.array([3, 5, 0, 1, 4, 2]), Measurement(np.zeros(50), np.ones(50, dtype=bool))
    rows = []
    for report, best in zip(reports, (5, 26), strict=True):
        listed = report.reordered(np.arange(50), order)
        outcomes = [Outcome(attach(listed, p[order]), nothing, 1e8 * (1 + (n == best))) for n, p in enumerate(patterns)]
        rows.append(Experience(listed, outcomes))
    before = catalog.to_bytes(model, "parent")
    learnt = catalog.from_bytes(catalog.to_bytes(model.refit(lambda: rows, Training()), "planted"))
    assert [learnt.pattern(report).tolist() for report in reports] == patterns[[5, 26]].tolist()
    predicted_bps = learnt.predict(reports[0], attach(reports[0], patterns[0]))
    assert np.percentile(predicted_bps, 10) == pytest.approx(1e8, rel=0.1)
    assert catalog.to_bytes(model, "parent") == before


def test_a_log_with_nothing_to_learn_from_is_refused(model):
    with pytest.raises(RemoraError, match="no row has a reward"):
        model.refit(list, Training())


@pytest.mark.parametrize(("name", "ues"), [("madrid", 50), ("madrid", 1), ("urban", 20)])
def test_a_served_answer_keeps_every_promise(model, name, ues):
    for seed in range(5):
        report = load_scenario(name).changed(ues={"count": ues}).drop(seed).report
        decision = decide(report, model)
        assert decision.source == "model"
        assert breaches(report, decision.action) == []


def test_no_ues_means_no_change(model, madrid):
    decision = decide(read_report(madrid.drop(0).request() | {"ues": []}), model)
    assert decision.source == "model" and not decision.action.muted.any()


def test_another_size_or_no_positions_gets_the_fallback_and_the_reason(model, madrid):
    report = madrid.drop(0).report
    unplaced = replace(report, ues=replace(report.ues, position_m=np.full((50, 2), np.nan)))
    assert "needs x_m and y_m" in decide(unplaced, model).warnings[-1]
    assert "one macro and 5 small cells" in decide(load_scenario("dense").drop(0).report, model).warnings[-1]


def test_ref_mutes_a_pico_that_only_interferes_and_keeps_one_that_serves():
    cells = [{"id": "m", "tier": "macro", "max_power_dbm": 40}, *({"id": id_, "max_power_dbm": 30} for id_ in "ab")]
    ues = [{"id": "1", "path_loss_db": {"m": 100, "a": 93}}, {"id": "2", "path_loss_db": {"m": 130, "b": 80}}]
    report = read_report({"task": "muting", "radio": {"bandwidth_hz": 1e6}, "cells": cells, "ues": ues})
    assert single_antenna_rates(report, np.zeros(3, dtype=bool))[0] == pytest.approx(np.log2(1 + 10**0.3), rel=1e-3)
    assert Ref().propose(report).muted.tolist() == [False, True, False]
