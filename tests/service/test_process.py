import json
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.rem_store.rem import Rem
from support.controller import POST_HEAD, Controller, until
from support.forked import ForkedController
from support.street import request


def failure(db_url, *flags, **options):
    """What a controller that cannot start says."""
    controller = ForkedController(db_url, *flags, **options)
    with closing(controller):
        controller.process = controller.spawn(["serve", "--db", db_url, "--port", "0", *flags])
        assert controller.process.wait(120) == 1
        said = controller.log_path.read_text()
    assert "Traceback" not in said
    return said


def test_a_fresh_process_listens_on_loopback_logs_json_and_stays_under_350_mb(sqlite_url, controller):
    """The fixture `controller` has filled Numba's cache."""
    with Controller(sqlite_url, env={"REMORA_LOG_LEVEL": "debug"}) as fresh:
        answer = fresh.decide(request("muting", "line\nbreak"))
        assert fresh.memory_bytes() < 350 * 2**20
        assert fresh.stop() == 0
        lines = [json.loads(line) for line in fresh.log_path.read_text().splitlines()]
    assert [line["event"] for line in lines] == ["listening", "ready", "decision", "stopped"]
    assert lines[0]["url"].startswith("http://127.0.0.1:")
    assert (lines[2]["decision_id"], lines[2]["network"]) == (answer["decision_id"], "line\nbreak")


def test_settings_come_from_variables_and_a_flag_wins(serve, sqlite_url):
    env = {"REMORA_EXPLORE": "0.25", "REMORA_MAX_PENDING": "7"}
    controller = serve(sqlite_url, "--max-pending", "9", env=env, token="from-the-environment")
    controls = json.loads(controller.http.get("/ric/v1/config").json()[0]["config"])["controls"]
    assert (controls["explore"], controls["max_pending"]) == (0.25, 9)
    assert controller.http.get("/ric/v1/config", headers={"Authorization": ""}).status_code == 401


def test_the_variable_that_kubernetes_sets_for_a_service_named_remora_is_not_taken_for_a_port(monkeypatch):
    served = []
    monkeypatch.setattr("remora.service.server.serve", served.append)
    for value in ("tcp://10.0.0.11:80", "9000", "65536", "http"):
        result = CliRunner().invoke(build_app(), ["serve"], env={"REMORA_PORT": value})
        assert result.exit_code == 0 or "from 0 to 65535" in result.output
    assert [settings.port for settings in served] == [8080, 9000]


def test_what_keeps_the_controller_from_starting_is_said_in_one_line(sqlite_url, controller, tmp_path):
    assert "give a token" in failure(sqlite_url, "--host", "0.0.0.0")
    assert "from 0 to 1" in failure(sqlite_url, "--explore", "nan")
    assert "another --host or --port" in failure(sqlite_url, "--port", str(controller.port))
    assert "as a URL" in failure("remora.db")
    assert "no folder" in failure(f"sqlite:///{tmp_path}/missing/rem.db")


def test_a_database_from_a_newer_release_is_refused_untouched(sqlite_url):
    Rem.open(sqlite_url).close()
    path = Path(sqlite_url.removeprefix("sqlite:///"))
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE remora_version SET version_num = '9999'")
    before = path.read_bytes()
    assert "newer release" in failure(sqlite_url)
    assert path.read_bytes() == before


def test_while_it_warms_up_the_controller_is_alive_but_not_ready_and_can_be_stopped(sqlite_url):
    with closing(ForkedController(sqlite_url)) as controller:
        controller.prepare = "import time, remora.service.keeper as k; k.Keeper.rehearse = lambda _: time.sleep(600)"
        controller.launch()
        assert controller.http.get("/ric/v1/health/alive").status_code == 200
        assert controller.http.get("/ric/v1/health/ready").status_code == 503
        assert controller.post("/decide", request("muting")).headers["retry-after"] == "1"
        assert controller.stop() == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_the_request_in_flight(serve, sqlite_url, how):
    controller, body = serve(sqlite_url), json.dumps(request("muting")).encode()
    head = f"{POST_HEAD}Content-Length: {len(body)}"

    def closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", controller.port))

    with socket.create_connection(("127.0.0.1", controller.port)) as connection, connection.makefile("rb") as replies:
        connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in replies.readline()
        controller.process.send_signal(how)
        until(closed)
        connection.sendall(body)
        answer = json.loads(replies.read().rpartition(b"\r\n\r\n")[2])
    assert controller.process.wait(60) == 0
    with Rem.open(sqlite_url) as rem:
        assert rem.log.get(answer["decision_id"]).answer == answer
