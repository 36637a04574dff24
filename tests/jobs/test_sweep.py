import subprocess
import sys
import time

import numpy as np
import pytest

from remora.jobs.sweep import Sweep, actions_to_try, sweep
from remora.rem_store.rem import Rem
from remora.simulator.scenario import load_scenario, scenario_file

SMALL = load_scenario("urban").changed(ues={"count": 8})


def stored(rem, network="lab", task="muting"):
    return [experience for _, experience in rem.log.experiences(network, task)]


def test_a_sweep_stores_every_pattern_of_each_training_drop_and_adds_only_what_is_missing(db_url):
    with Rem.open(db_url) as rem:
        sweep(SMALL, rem, "lab", Sweep(drops=2, draws=1), jobs=1)
        again = sweep(SMALL, rem, "lab", Sweep(drops=3, draws=1), jobs=1)
        assert (again["drops_added"], again["drops_already_there"]) == (1, 2)
        *_, last = experiences = stored(rem)
    drop, outcome = SMALL.drop(2, "train"), last.outcomes[9]
    assert [len({each.action.muted.tobytes() for each in row.outcomes}) for row in experiences] == [32] * 3
    assert last.report.ues.ids == drop.ue_ids
    assert outcome.reward == pytest.approx(np.percentile(drop.measure(outcome.action).throughput_bps, 10), rel=1e-3)


def test_a_changed_scenario_is_swept_anew_and_a_renamed_one_is_not(tmp_path):
    with Rem.open(f"sqlite:///{tmp_path}/rem.db") as rem:
        scenarios = SMALL, SMALL.changed(name="other"), SMALL.changed(scheduler={"fairness": 2})
        added = [sweep(each, rem, "lab", Sweep(drops=1, draws=1), jobs=1)["drops_added"] for each in scenarios]
    assert added == [1, 0, 1]


def test_a_sweep_fills_the_map_that_positions_alone_then_need(tmp_path):
    scenario, url = load_scenario("madrid-positions"), f"sqlite:///{tmp_path}/rem.db"
    with Rem.open(url) as rem:
        sweep(scenario.changed(ues={"count": 300}), rem, "lab", Sweep(drops=6, draws=1, patterns=1), jobs=1)
    drop = scenario.drop(0)
    with Rem.open(url) as rem:
        mapped = rem.map.complete("lab", drop.report)
    assert np.median(abs(mapped.path_loss_db[:, 0] - drop.truth.path_loss_db[:, 0])) < 4


def test_too_many_patterns_are_sampled_with_all_on_first_and_the_macro_never_muted():
    muted = np.array([action.muted for action in actions_to_try(load_scenario("dense").drop(0), 20)])
    assert len(np.unique(muted, axis=0)) == 20
    assert not muted[0].any() and not muted[:, 0].any()


def test_a_killed_sweep_resumes_and_ends_with_each_drop_once(tmp_path):
    file, url = tmp_path / "lab.toml", f"sqlite:///{tmp_path}/rem.db"
    file.write_text(scenario_file("hetnet").read_text())
    command = [sys.executable, "-m", "remora.cli", "sweep", file, "--db", url, "--jobs", "1", "--drops", "100000"]
    with Rem.open(url) as rem, subprocess.Popen(command) as process:
        while not rem.log.count("lab", "association") and process.poll() is None:
            time.sleep(0.05)
        process.kill()
        process.wait()
        before = rem.log.count("lab", "association")
        result = sweep(load_scenario(file), rem, "lab", Sweep(drops=before + 3), jobs=1)
        first_ues = [row.report.ues.ids[0] for row in stored(rem, task="association")]
    assert result["drops_already_there"] == before > 0
    assert first_ues == [f"train-{seed}-ue-1" for seed in range(before + 3)]
