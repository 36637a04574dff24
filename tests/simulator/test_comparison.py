"""The benchmark that compares muting policies on ns-3, CRRM and the bundled simulator."""

import importlib
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from remora.action import Action
from remora.coverage import attach
from remora.reading import read_report
from remora.report import NONE
from support.forked import ForkedController


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


@pytest.fixture
def comparison(benchmarks):
    return importlib.import_module("comparison")


def macro_and_pico(pico_below_db):
    """A UE for each entry, which hears the pico so far below the macro."""
    cells = [{"id": "macro", "tier": "macro", "max_power_dbm": 43}, {"id": "pico", "max_power_dbm": 30}]
    ues = [{"id": f"ue-{i}", "path_loss_db": {"macro": 103, "pico": 90 + db}} for i, db in enumerate(pico_below_db)]
    return read_report({"task": "muting", "radio": {"bandwidth_hz": 5e6}, "cells": cells, "ues": ues})


def test_range_expansion_moves_the_ues_within_its_bias(comparison):
    assert comparison.range_expansion(macro_and_pico([-1, 3, 5]), 4).serving.tolist() == [1, 1, 0]


def test_proportional_fair_association_relieves_a_crowded_cell_only(comparison):
    assert comparison.proportional_fair(macro_and_pico([1] + [30] * 8)).serving.tolist() == [1] + [0] * 8
    assert comparison.proportional_fair(macro_and_pico([1] + [-30] * 8)).serving.tolist() == [0] + [1] * 8


def test_the_search_finds_brute_forces_best_pattern_within_the_limit_on_the_mean(comparison):
    gains = []
    for number in range(8):
        drop = comparison.crrm_drop(comparison.Series.TUNING, number)
        report = replace(drop.report, min_edge_share=0.0)

        def measure(action, drop=drop):
            return drop.measure(action, comparison.Fading.SEARCH)

        every_bps = np.array([measure(attach(report, [0, *muted])) for muted in product((0, 1), repeat=5)])
        edges_bps = np.percentile(every_bps, 10, axis=1)
        best_bps = edges_bps[every_bps.mean(axis=1) >= 0.9 * every_bps[0].mean()].max()
        assert np.percentile(measure(comparison.protected_search(report, measure)), 10) == best_bps
        gains.append(best_bps / edges_bps[0])
    assert np.mean(gains) > 1.05


def test_a_policy_earns_no_edge_by_leaving_a_ue_out(comparison):
    drop = comparison.crrm_drop(comparison.Series.TUNING, 0)
    plain = comparison.all_on(drop.report)
    one_left_out = Action(plain.muted, np.append(plain.serving[:-1], NONE))
    assert comparison.score(drop, comparison.Choice(plain)).edge_bps > 0
    assert comparison.score(drop, comparison.Choice(one_left_out)).edge_bps == 0


@pytest.mark.usefixtures("ns3_cache")
def test_an_ns3_run_is_simulated_once_for_each_action_and_fading(comparison, tmp_path):
    drop, fading = comparison.ns3_drop(tmp_path, comparison.Series.TUNING, 0), comparison.Fading.BIAS
    plain = comparison.all_on(drop.report)
    all_on_bps, alone_bps = (drop.measure(each, fading) for each in (plain, attach(drop.report, [0] + [1] * 5)))
    assert all_on_bps.sum() > 2 * alone_bps.sum() > 0
    kept = {path: path.stat().st_ino for path in tmp_path.rglob("*.npz")}
    again = comparison.ns3_drop(tmp_path, comparison.Series.TUNING, 0)
    assert again.request == drop.request and again.measure(plain, fading).tolist() == all_on_bps.tolist()
    assert len(kept) == 3 and kept == {path: path.stat().st_ino for path in tmp_path.rglob("*.npz")}


class MuteEverything:
    def propose(self, report):
        return attach(report, report.cells.can_mute)


def test_one_command_scores_a_policy_and_the_controller_on_each_ran(comparison, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(comparison, "PAUSE_S", 0)
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    with ForkedController(f"sqlite:///{tmp_path / 'rem.db'}") as controller:
        flags = f"--series tuning --drops 3 --feedbacks 2 --policy mine:MuteEverything --url {controller.url}"
        monkeypatch.setattr(sys, "argv", ["comparison.py", "oldtown-other-ran", "crrm", *flags.split()])
        comparison.main()
    with closing(sqlite3.connect(tmp_path / "rem.db")) as db:
        rewards = [reward for (reward,) in db.execute("SELECT reward FROM decisions")]
    assert len(rewards) == 2 * (3 * 3 + 2) and sum(reward is not None for reward in rewards) == 2 * 2
    for table, rows in zip(capsys.readouterr().out.split("###")[1:], (8, 6), strict=True):
        cells = {line.split(" | ")[0][2:]: line.split(" | ")[1:] for line in table.strip().splitlines()[4:]}
        assert len(cells) == rows and cells["All cells on"][:2] == ["+0.0%"] * 2
        assert cells["mine:MuteEverything"][2].startswith("100%")  # Of drops that break `max_mean_loss`.
        assert float(cells["Remora, ideal link stated"][5].split()[0]) > 1  # Shannon's rate overstates both RANs'.
