import json
import subprocess
import sys

from remora.rem_store.rem import Rem


def test_the_demo_beats_both_baselines_and_logs_every_decision_with_its_reward(tmp_path):
    command = [sys.executable, "-m", "remora.cli", "demo", "--steps", "20", "--no-browser", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    runs = json.loads(done.stdout)["runs"]
    assert {run["task"]: (run["gain"] > 0.05, run["sources"]) for run in runs} == dict.fromkeys(
        ("muting", "association"), (True, {"model": 20})
    )
    assert "100%" in done.stderr
    with Rem.open(f"sqlite:///{tmp_path / 'remora.db'}") as rem:
        for run in runs:
            stored = list(rem.log.stream(f"demo-{run['scenario']}", run["task"]))
            assert [row.reward is not None and row.kmeans_state is not None for row in stored] == [True] * 20
