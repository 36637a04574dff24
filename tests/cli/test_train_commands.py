"""`remora train` and `remora models` with the shipped models and real processes."""

import json
import shutil
from contextlib import closing, contextmanager

import pytest
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.client import Client
from remora.jobs import versions
from remora.models import catalog
from remora.rem_store.rem import Rem
from remora.simulator import ran
from remora.simulator.scenario import load_scenario
from support.controller import PATIENCE_S, until
from support.forked import ForkedController
from support.planted import KIND, TRUE_LEAK, Planted, activate, active, fill

TRAIN = ("train", "--network", "lab", "--task", "muting")


@pytest.fixture(autouse=True)
def planted_kind(monkeypatch):
    monkeypatch.setattr(catalog, "KINDS", catalog.KINDS | KIND)


def remora(db_url, *arguments):
    result = CliRunner().invoke(build_app(), [*arguments, "--db", db_url], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


class Pessimist(Client):
    """States a poorer link than its RAN has, which leaves retraining something to learn."""

    def decide(self, request):
        return super().decide(request | {"radio": request["radio"] | {"link": {"efficiency": 0.55}}})


def test_a_serving_controller_learns_a_modulation_table_and_can_be_rolled_back(tmp_path):
    db_url, scenario = f"sqlite:///{tmp_path / 'rem.db'}", load_scenario("hetnet-mcs")
    where = "--network", "lab", "--task", "association"
    with ForkedController(db_url, "--explore", "0.5", "--seed", "0") as controller, Pessimist(controller.url) as client:

        def serving():
            return client.decide(scenario.drop(0, "test").request(network="lab")).model.version

        def bits_per_joule():
            return ran.run(scenario, client, 40, network="lab", mode="drops", split="test")["reward"]

        shipped, before = serving(), bits_per_joule()
        ran.run(scenario, client, 600, network="lab", mode="drops")
        trained = remora(db_url, "train", *where, "--json")
        version = trained["model"]["version"]
        assert (trained["verdict"], trained["model"]["parent"]) == ("promoted", shipped)
        assert trained["left_out"]["no_feedback"] == 1
        until(lambda: serving() == version)
        assert bits_per_joule() > 1.03 * before

        listed = remora(db_url, "models", "list", *where, "--json")
        assert [each["version"] for each in listed if each["active_in"] == ["lab"]] == [version]
        assert "shipped default" in remora(db_url, "models", "rollback", *where)
        until(lambda: serving() == shipped)
        assert remora(db_url, "models", "promote", version, *where, "--json")["active"] == version
        assert "promoted" in remora(db_url, "models", "list")


@contextmanager
def forked_job(db_url, *flags, prepare=""):
    """Yields the process and its log. Planted models are known to it."""
    with closing(ForkedController(db_url)) as launcher:
        launcher.prepare = f"from remora.models.catalog import KINDS; KINDS.update({KIND})\n{prepare}"
        launcher.log_path.touch()
        launcher.process = launcher.spawn([*TRAIN, "--db", db_url, *flags])
        yield launcher.process, launcher.log_path


def test_the_repeating_job_carries_on_until_there_is_enough_to_learn_from(tmp_path):
    db_url = f"sqlite:///{tmp_path / 'rem.db'}"
    with Rem.open(db_url) as rem:
        parent = activate(rem, Planted(leak=20.0))
        with forked_job(db_url, "--every", "0.2") as (_, log):
            until(lambda: "Not enough evidence" in log.read_text(), PATIENCE_S)
            fill(rem, 250)
            until(lambda: "Promoted" in log.read_text(), PATIENCE_S)
        assert rem.registry.find("lab", active(rem)).parent == parent


KILL_AT_COMMIT = """
import os, sqlalchemy
left = iter(range({commits}))
sqlalchemy.event.listen(sqlalchemy.Engine, "commit", lambda _: next(left, None) is None and os.kill(os.getpid(), 9))
"""


def test_a_job_killed_in_any_of_its_transactions_leaves_a_whole_active_model(db_url):
    with Rem.open(db_url) as rem:
        fill(rem, 250)
        activate(rem, Planted(leak=20.0))
        states = []
        for commits in range(3):
            with forked_job(db_url, prepare=KILL_AT_COMMIT.format(commits=commits)) as (process, log):
                assert process.wait(PATIENCE_S) == -9, log.read_text()
            model, _ = versions.load(rem.registry, "lab", active(rem))
            states.append((model.leak, [entry.verdict for entry in rem.registry.entries()[1:]]))
    assert states == [(20.0, []), (20.0, ["passed"]), (TRUE_LEAK, ["passed"])]


def test_the_same_seed_gives_the_same_muting_model(tmp_path):
    with Rem.open(f"sqlite:///{tmp_path / 'one.db'}") as rem:
        fill(rem, 250)
    shutil.copy(tmp_path / "one.db", tmp_path / "other.db")
    result = remora(f"sqlite:///{tmp_path / 'one.db'}", *TRAIN, "--seed", "3", "--json")
    assert result["error"]["candidate"] < result["error"]["active"]
    assert result["model"]["version"] in remora(f"sqlite:///{tmp_path / 'other.db'}", *TRAIN, "--seed", "3")
