import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from remora.client import Client
from remora.errors import RemoraError
from remora.jobs.evaluate.run import Evaluation, evaluate
from remora.jobs.evaluate.scoring import PICKING_SEED, SCORING_SEED
from remora.jobs.evaluate.summary import Bootstrap, rate
from remora.jobs.sweep import Sweep, actions_to_try, sweep
from remora.models import catalog
from remora.rem_store.registry import ModelEntry
from remora.rem_store.rem import Rem
from remora.simulator.scenario import load_scenario
from support.controller import Controller

CELLS = [{"id": "macro", "tier": "macro", "max_power_dbm": 20, "antennas": 8, "max_layers": 2}]
CELLS += [{"id": "pico", "count": 3, "max_power_dbm": 24, "antennas": 4, "max_layers": 2}]
SMALL = load_scenario("urban").changed(cells=CELLS, ues={"count": 12}, radio={"bandwidth_hz": 20e6})
HERE = "evaluated_policies"
POLICIES = """
import numpy as np
from remora.action import Action
from remora.coverage import attach

class MuteAll:
    def propose(self, report):
        return attach(report, np.ones(len(report.cells), bool))

class Vandal:
    def propose(self, report):
        report.path_loss_db[:] = 1
        return Action([False] * len(report.cells), [-1] * len(report.ues))

class Throws:
    def propose(self, report):
        return 1 / 0

class TooShort:
    def propose(self, report):
        return Action(np.zeros(2, bool), np.zeros(len(report.ues), int))

class Silent:
    def propose(self, report):
        pass
"""


@pytest.fixture(autouse=True)
def own_policies(tmp_path, monkeypatch):
    (tmp_path / f"{HERE}.py").write_text(POLICIES)
    monkeypatch.syspath_prepend(tmp_path)


def rows(scenario, settings, **more):
    return {row["name"]: row for row in evaluate(scenario, settings, jobs=1, **more)["policies"]}


def test_the_search_picks_on_one_set_of_draws_and_is_scored_on_another():
    bare = SMALL.changed(limits={"max_mean_loss": 1, "min_edge_share": 0})
    found, by_hand, all_on = rows(bare, Evaluation(drops=6, draws=2)), [], []
    for drop in map(bare.drop, range(6)):
        actions = actions_to_try(drop, 8)
        picked = max(actions, key=lambda action: drop.reward(drop.measure(action, 2, PICKING_SEED)))
        by_hand.append(drop.reward(drop.measure(picked, 2, SCORING_SEED)))
        all_on.append(drop.reward(drop.measure(actions[0], 2, SCORING_SEED)))
    assert found["optimum"]["reward_by_drop"] == pytest.approx(by_hand, rel=1e-3)
    assert found["optimum"]["gain"]["mean"] == pytest.approx(sum(by_hand) / sum(all_on) - 1, abs=1e-3)
    model = found["rem-dqn"]
    assert model["share_of_search_gain"]["mean"] == pytest.approx(
        model["gain"]["mean"] / found["optimum"]["gain"]["mean"]
    )


def test_the_best_fixed_pattern_is_the_best_over_all_drops_and_is_left_out_where_cells_move():
    scenario, settings = load_scenario("madrid").changed(ues={"count": 10}), Evaluation(drops=3, draws=1)
    drops = [scenario.drop(seed) for seed in range(3)]
    picking, scoring = (
        np.array([[drop.reward(drop.measure(each, 1, seed)) for each in actions_to_try(drop, 32)] for drop in drops])
        for seed in (PICKING_SEED, SCORING_SEED)
    )
    by_hand = scoring[:, picking.sum(axis=0).argmax()]
    assert rows(scenario, settings)["best-fixed"]["reward_by_drop"] == pytest.approx(by_hand, rel=1e-3)
    assert "best-fixed" not in rows(SMALL, settings)


def test_a_policy_that_cuts_ues_off_is_shown_up_and_one_that_writes_on_its_report_harms_nobody():
    weak = SMALL.changed(channel={"radius_m": 500})
    settings = Evaluation(drops=4, draws=1, policies=[f"{HERE}:Vandal", f"{HERE}:MuteAll"], with_optimum=False)
    found, clean = rows(weak, settings), rows(weak, Evaluation(drops=4, draws=1, with_optimum=False))
    muted = found[f"{HERE}:MuteAll"]
    assert [muted[figure]["mean"] for figure in ("cut_off", "starved", "breach", "gain")] == [1, 1, 1, -1]
    assert found["rule"]["reward_by_drop"] == clean["rule"]["reward_by_drop"]
    assert muted["share_of_search_gain"] is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policies": [f"{HERE}:Throws"]}, r"failed at .*policies.py:17: ZeroDivisionError"),
        ({"policies": [f"{HERE}:TooShort"]}, "bad `muted`: give 4 booleans"),
        ({"policies": [f"{HERE}:Silent"]}, "must return a remora.action.Action"),
        ({"policies": [f"{HERE}:Missing"]}, "Cannot load the policy"),
        ({"policies": [HERE]}, "is not a policy"),
        ({"models": ["pdqn"]}, "is a model for association"),
        ({"models": ["nobody"]}, "No model is named 'nobody'"),
    ],
)
def test_a_wrong_policy_or_model_is_refused_with_the_cause(settings, message):
    with pytest.raises(RemoraError, match=message):
        rows(SMALL, Evaluation(drops=1, draws=1, **settings))


def test_association_is_scored_against_brute_force_with_floors_and_breaches():
    found = rows(load_scenario("hetnet"), Evaluation(drops=5))
    assert all(0 < row["share_of_optimum"]["mean"] <= 1.001 for row in found.values() if not row["breach"]["mean"])
    assert found["pdqn"]["share_of_optimum"]["low"] > found["ran-rule"]["share_of_optimum"]["high"]
    assert found["pdqn"]["breach"]["mean"] == found["optimum"]["breach"]["mean"] == 0


def test_positions_alone_need_a_map_and_a_network_s_own_model_is_scored_beside_the_shipped_one(tmp_path):
    cells = [{"id": "macro", "tier": "macro", "x_m": 0, "y_m": 0, "max_power_dbm": 40}]
    cells += [{"id": "pico", "x_m": 20, "y_m": 0, "max_power_dbm": 30}]
    scenario = SMALL.changed(cells=cells, channel={"radius_m": 30}, reports={"links": False})
    settings = Evaluation(drops=2, draws=1)
    with Rem.open(f"sqlite:///{tmp_path}/rem.db") as rem:
        with pytest.raises(RemoraError, match="remora sweep"):
            rows(scenario, settings, rem=rem, network="lab")
        sweep(scenario, rem, "lab", Sweep(drops=30, draws=1, patterns=1), jobs=1)
        weights = catalog.to_bytes(catalog.shipped("rem-dqn"), "ours")
        version = catalog.version_of(weights)
        rem.registry.add(ModelEntry(network="lab", task="muting", name="ours", version=version), weights)
        rem.registry.promote("lab", "muting", version)
        found = rows(scenario, settings, rem=rem, network="lab")
    assert found[f"ours@{version}"]["reward_by_drop"] == found["rem-dqn"]["reward_by_drop"]
    assert found["rem-dqn"]["fallbacks"] == 0 < min(found["rem-dqn"]["reward_by_drop"])


def test_a_controller_scores_the_same_through_http_as_its_model_in_process(tmp_path):
    settings = Evaluation(drops=3, draws=1, with_baselines=False, with_optimum=False)
    with Controller(f"sqlite:///{tmp_path}/rem.db") as controller, Client(controller.url) as client:
        for scenario, model in ((SMALL, "rem-dqn"), (load_scenario("hetnet"), "pdqn")):
            served, own = rows(scenario, settings, client=client)["active (HTTP)"], rows(scenario, settings)[model]
            assert served["reward_by_drop"] == pytest.approx(own["reward_by_drop"])
            assert served["version"] == own["version"]


def test_the_interval_of_a_paired_gain_holds_the_truth_about_95_times_in_100():
    rng, bootstrap, held = np.random.default_rng(0), Bootstrap(100), 0
    for _ in range(200):
        base = rng.lognormal(size=100)
        gain = bootstrap.ratio(base * rng.normal(0.1, 0.05, 100), base)
        held += gain["low"] < 0.1 < gain["high"]
    assert 180 <= held <= 197


def test_no_event_in_ten_drops_is_not_called_certain_and_a_share_of_no_gain_is_not_given():
    assert rate(np.zeros(10)) == pytest.approx({"mean": 0, "low": 0, "high": 0.2775}, abs=1e-4)
    assert Bootstrap(3).ratio(np.ones(3), np.zeros(3)) is None


def test_the_command_finds_a_policy_in_the_folder_and_writes_json_and_plots(tmp_path):
    remora = Path(sys.executable).with_name("remora")
    flags = ["--policy", f"{HERE}:MuteAll", "--drops", "2", "--draws", "1", "--jobs", "1", "--out", "results"]
    table = subprocess.run([remora, "evaluate", "urban", *flags], cwd=tmp_path, capture_output=True, text=True).stdout
    result = json.loads((tmp_path / "results" / "urban.json").read_text())
    assert {"rem-dqn", f"{HERE}:MuteAll", "all-on", "optimum"} <= {row["name"] for row in result["policies"]}
    assert all(f"{row['gain']['mean']:+.1%}" in table for row in result["policies"])
    assert [file.read_bytes()[:4] for file in (tmp_path / "results").glob("*.png")] == [b"\x89PNG"] * 2
