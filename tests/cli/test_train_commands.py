"""`remora train` and `remora models` with the shipped models and real processes."""

import json
import shutil
import subprocess
import sys

from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.client import Client
from remora.jobs import versions
from remora.rem_store.rem import Rem
from remora.simulator import ran
from remora.simulator.scenario import load_scenario
from support.controller import Controller, until
from support.planted import fill

TRAIN = ("train", "--network", "lab", "--task", "muting")


def remora(db_url, *arguments):
    result = CliRunner().invoke(build_app(), [*arguments, "--db", db_url], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_a_serving_controller_learns_a_modulation_table_and_can_be_rolled_back(tmp_path):
    db_url, scenario = f"sqlite:///{tmp_path / 'rem.db'}", load_scenario("hetnet-mcs")
    where = "--network", "lab", "--task", "association"
    with Controller(db_url, "--explore", "0.5") as controller, Client(controller.url) as client:

        def serving():
            return client.decide(scenario.drop(0, "test").request(network="lab")).model.version

        def floors_met():
            return ran.run(scenario, client, 40, network="lab", mode="drops", split="test")["floors_met"]

        shipped, met_before = serving(), floors_met()
        ran.run(scenario, client, 230, network="lab", mode="drops")
        trained = remora(db_url, "train", *where, "--json")
        version = trained["model"]["version"]
        assert (trained["verdict"], trained["model"]["parent"]) == ("promoted", shipped)
        assert trained["left_out"]["no_feedback"] == 1
        until(lambda: serving() == version)
        assert floors_met() > met_before

        listed = remora(db_url, "models", "list", *where, "--json")
        assert [each["version"] for each in listed if each["active_in"] == ["lab"]] == [version]
        assert "shipped default" in remora(db_url, "models", "rollback", *where)
        until(lambda: serving() == shipped)
        assert remora(db_url, "models", "promote", version, *where, "--json")["active"] == version
        assert "promoted" in remora(db_url, "models", "list")


def test_the_repeating_job_waits_for_data_and_harms_nothing_when_killed(db_url):
    command = [sys.executable, "-m", "remora.cli", *TRAIN, "--db", db_url, "--every", "0.1"]
    with (
        Rem.open(db_url) as rem,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job,
    ):
        try:
            assert any("Not enough evidence" in line for line in job.stdout)
            fill(rem, 250)
            assert any("Training: " in line for line in job.stdout)
        finally:
            job.kill()
        job.wait()
        assert rem.log.count("lab", "muting") == 250
        for version in (*rem.registry.active().values(), *(entry.version for entry in rem.registry.entries())):
            assert versions.load(rem.registry, "lab", version)[0].task == "muting"


def test_the_same_seed_gives_the_same_muting_model(tmp_path):
    with Rem.open(f"sqlite:///{tmp_path / 'one.db'}") as rem:
        fill(rem, 250)
    shutil.copy(tmp_path / "one.db", tmp_path / "other.db")
    result = remora(f"sqlite:///{tmp_path / 'one.db'}", *TRAIN, "--seed", "3", "--json")
    assert result["error"]["candidate"] < result["error"]["active"]
    assert result["model"]["version"] in remora(f"sqlite:///{tmp_path / 'other.db'}", *TRAIN, "--seed", "3")
