import json
import os
import subprocess
import sys

import pytest

# Ray's start-up asks cloud metadata services where it is, unless a launcher's file in the home folder says so already.
LAUNCHER_FILE = "provider:\n  type: local\n"
ON_LOOPBACK_AND_SILENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

SWEEP_THREE_WAYS = """
import json, ray
from remora.jobs.sweep import Sweep, sweep
from remora.rem_store.rem import Rem
from remora.simulator.scenario import load_scenario

cluster = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=80 * 2**20)
scenario, rewards = load_scenario("urban").changed(ues={"count": 10}), {}
with Rem.open("sqlite:///rem.db") as rem:
    for way, how in {"serial": {"jobs": 1}, "joblib": {"jobs": 2}, "ray": {"ray": True}}.items():
        sweep(scenario, rem, way, Sweep(drops=5, draws=1, patterns=4, seed=7), **how)
        rewards[way] = [[each.reward for each in row.outcomes] for _, row in rem.log.experiences(way, "muting")]
ray.shutdown()
print(json.dumps(rewards))
"""


def test_one_process_joblib_and_a_local_ray_give_the_same_sweep(tmp_path):
    pytest.importorskip("ray")
    (tmp_path / "ray_bootstrap_config.yaml").write_text(LAUNCHER_FILE)
    env = os.environ | ON_LOOPBACK_AND_SILENT | {"HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SWEEP_THREE_WAYS], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    rewards = json.loads(done.stdout.splitlines()[-1])
    assert len(rewards["serial"]) == 5
    assert rewards["serial"] == rewards["joblib"] == rewards["ray"]
