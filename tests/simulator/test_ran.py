import json
import signal
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

from remora.client import Client
from remora.rem_store.rem import Rem
from remora.simulator.ran import closed_loop, run
from remora.simulator.scenario import load_scenario
from support.controller import Controller, until

URBAN = load_scenario("urban").changed(ues={"count": 20})
HETNET = load_scenario("hetnet")


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    with Controller(f"sqlite:///{tmp_path_factory.mktemp('ran')}/rem.db") as running:
        yield running


@pytest.fixture
def client(controller):
    with Client(controller.url, timeout_s=60) as connected:
        yield connected


def logged(controller, network, task):
    with Rem.open(controller.db_url) as rem:
        return list(rem.log.stream(network, task))


@pytest.mark.parametrize("scenario", [URBAN, HETNET], ids=["muting", "association"])
def test_a_run_beats_the_baseline_and_leaves_the_same_rewards_in_the_rem(controller, client, scenario):
    summary = run(scenario, client, 8, mode="drops", network="gain")
    rows = logged(controller, "gain", scenario.task)
    assert summary["gain"] > 0
    assert summary["sources"] == {"model": 8}
    assert np.mean([row.reward for row in rows]) == pytest.approx(summary["reward"])
    assert np.mean([row.baseline_reward for row in rows]) == pytest.approx(summary["baseline_reward"])


@pytest.mark.parametrize("scenario", [URBAN, HETNET], ids=["muting", "association"])
def test_refused_handovers_are_told_and_the_rem_credits_what_was_applied(controller, client, scenario):
    stubborn = scenario.changed(motion={"refused_handovers": 1, "driving_share": 1, "step_s": 10, "mean_stay_s": 1e9})
    steps = list(islice(closed_loop(stubborn, client, network="stubborn"), 6))
    rows = logged(controller, "stubborn", scenario.task)
    assert any((row.action.serving != row.outcome.action.serving).any() for row in rows)
    for step, row in zip(steps, rows, strict=True):
        assert (row.outcome.action.serving == step.applied.serving).all()
        assert (row.outcome.action.muted == step.applied.muted).all()
        assert (step.applied.serving == steps[0].applied.serving).all()


def test_a_muted_cell_wakes_when_a_crowd_comes_to_it(client):
    macro = {"id": "macro", "tier": "macro", "x_m": 0, "y_m": 0, "max_power_dbm": 46, "antennas": 64, "max_layers": 8}
    pico = {"id": "pico", "x_m": 400, "y_m": 0, "max_power_dbm": 33, "antennas": 16, "max_layers": 4}
    crowd = {"cell": "pico", "count": 40, "from_step": 3}
    scenario = URBAN.changed(cells=[macro, pico], channel={"radius_m": 300, "model": "hsieh"}, crowd=crowd)
    scenario = scenario.changed(scheduler={"idle_power_share": 1})
    muted = [step.applied.muted[1] for step in islice(closed_loop(scenario, client, network="crowd"), 6)]
    assert any(muted[:3])
    assert not any(muted[3:])


def test_the_ran_holds_its_action_while_the_controller_is_away_and_then_carries_on(tmp_path):
    with Controller(f"sqlite:///{tmp_path}/rem.db") as controller, Client(controller.url, patience_s=0.1) as client:
        loops = [closed_loop(scenario, client) for scenario in (URBAN, HETNET)]
        before = [next(loop) for loop in loops]
        controller.stop(signal.SIGKILL)
        during = [next(loop) for loop in loops]
        controller.start()
        after = [next(loop) for loop in loops]
        assert len([row for row in logged(controller, "urban", "muting") if row.reward]) == 2
    assert before[0].applied.muted.any()
    for last, held, resumed in zip(before, during, after, strict=True):
        assert held.answer is None
        assert (held.applied.muted == last.applied.muted).all()
        assert held.measurement.connected.all()
        assert resumed.answer.source == "model"


def simulate(*arguments):
    command = [sys.executable, "-m", "remora.cli", "simulate", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_an_endless_run_sums_up_when_it_is_told_to_end(controller):
    with simulate("hetnet", "--url", controller.url, "--steps", "0", "--interval-s", "0.1", "--json") as process:
        try:
            until(lambda: logged(controller, "hetnet", "association"), patience_s=120)
        finally:
            process.terminate()
        summary = json.loads(process.communicate()[0])
    assert process.returncode == 0
    assert summary["steps"] == summary["feedback_sent"] == len(logged(controller, "hetnet", "association"))
