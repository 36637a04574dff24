import os
import resource
import signal
import sqlite3
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from remora.client import Client, Unreachable
from remora.rem_store.rem import Rem
from support.controller import until
from support.load import Load
from support.postgres import Postgres
from support.street import TASKS, feedback, request


def stored_rows(db_url):
    with Rem.open(db_url) as rem:
        return [stored for task in TASKS for stored in rem.log.stream("default", task)]


def test_all_that_got_a_200_is_there_once_after_twenty_kills_under_load(serve, db_url):
    controller = serve(db_url)
    with Load(controller.url) as load:
        for kill in range(20):
            load.wait_for_more(3 + kill % 5)
            assert controller.stop(signal.SIGKILL) == -signal.SIGKILL
            controller.start()
        load.wait_for_more(4)
    rows = stored_rows(db_url)
    by_request = {stored.request_id: stored for stored in rows}
    assert len(by_request) == len(rows)
    assert {name: by_request[name].answer for name in load.answers} == load.answers
    assert {name: by_request[name].reward for name in load.rewards} == load.rewards
    assert set(load.statuses) <= {200, 503, None}


@pytest.fixture(scope="module")
def own_postgres():
    """A server that these tests may stop."""
    with Postgres() as server:
        yield server


@contextmanager
def sqlite_locked(controller, _server):
    with closing(sqlite3.connect(controller.db_url.removeprefix("sqlite:///"), isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def sqlite_disk_full(controller, _server):
    """The kernel refuses the controller's writes, as it does on a full disk."""
    before = resource.prlimit(controller.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    resource.prlimit(controller.process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def postgres_stopped(_controller, server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def postgres_frozen(_controller, server):
    os.kill(server.pids()[0], signal.SIGSTOP)  # First the postmaster, so that no new child escapes.
    pids = server.pids()
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@contextmanager
def postgres_disk_full(_controller, server):
    """The server can no longer write its log, so it shuts down, as it does on a full disk."""
    limit = "import resource, sys; [resource.prlimit(int(pid), resource.RLIMIT_FSIZE, (0, 0)) for pid in sys.argv[1:]]"
    subprocess.run(["python3", "-c", limit, *map(str, server.pids())], user=server.user, check=True)
    try:
        yield
    finally:
        server.stop()
        server.start()


@pytest.mark.parametrize(
    "fault", [sqlite_locked, sqlite_disk_full, postgres_stopped, postgres_frozen, postgres_disk_full]
)
def test_decisions_go_on_unlogged_while_the_database_fails_and_logging_resumes(serve, sqlite_url, own_postgres, fault):
    db_url = sqlite_url if fault.__name__.startswith("sqlite") else own_postgres.new_database()
    controller, body = serve(db_url, patient=False), request("muting")
    before = until(lambda: (answer := controller.decide(body))["logged"] and answer)
    unlogged_before = controller.metric("remora_unlogged_decisions_total")
    unmapped = request("muting", "new") | {"ues": [{"id": "u", "x_m": 1, "y_m": 1}]}

    with fault(controller, own_postgres):
        answers, waits_s = [], []
        for each in (body | {"request_id": "in the dark"}, unmapped, *[body] * 9):
            started_s = time.perf_counter()
            answers.append(controller.decide(each))
            waits_s.append(time.perf_counter() - started_s)
        assert [(answer["logged"], answer["source"]) for answer in answers] == [(False, "model")] * 11
        assert max(waits_s) < 5 and statistics.median(waits_s) < 0.5  # No answer waits for a driver's timeout.
        assert controller.metric("remora_unlogged_decisions_total") == unlogged_before + 11
        assert controller.decide(body | {"request_id": "in the dark"}) == answers[0]
        refused = controller.post("/feedback", feedback(before))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert controller.metric("remora_database_up") == 0
        assert controller.http.get("/ric/v1/health/ready").json() == {"status": "ready", "database": "down"}

    until(lambda: controller.decide(body)["logged"])
    with Client(controller.url, patience_s=30) as client:
        assert [client.feedback(feedback(answer)).reward for answer in (before, answers[0])] == [1e6, 1e6]
    assert {answer["decision_id"] for answer in answers[2:]} <= {stored.id for stored in stored_rows(db_url)}


def test_a_controller_that_starts_before_its_database_serves_and_then_logs(serve, own_postgres):
    db_url = own_postgres.new_database()
    with postgres_stopped(None, own_postgres):
        controller = serve(db_url)
        early = controller.decide(request("association"))
        assert (early["source"], early["logged"]) == ("model", False)
        assert "has not been reached" in early["warnings"][-1]
    until(lambda: (answer := controller.decide(request("association")))["logged"] and not answer["warnings"])
    until(lambda: controller.http.get(f"/decisions/{early['decision_id']}").status_code == 200)


def test_a_hanging_database_does_not_keep_the_controller_from_stopping(serve, own_postgres):
    controller = serve(own_postgres.new_database(), patient=False)
    with postgres_frozen(controller, own_postgres):
        assert not controller.decide(request("muting"))["logged"]
        assert controller.stop() == 0
    assert any("lost" in line["event"] for line in controller.logs())


def test_the_client_keeps_the_last_action_while_the_controller_is_away_and_then_carries_on(serve, db_url):
    controller = serve(db_url)
    with Client(controller.url, patience_s=0.1) as hasty, Client(controller.url, patience_s=60) as patient:
        last = hasty.decide(request("muting"))
        controller.stop(signal.SIGKILL)
        with pytest.raises(Unreachable):
            hasty.decide(request("muting"))
        assert hasty.last_answers["default", "muting"] == last
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(patient.decide, request("muting"))
            controller.start()
            assert waiting.result().logged
    assert len(stored_rows(db_url)) == 2


def forbid_request_id(db_url, request_id):
    """As a constraint that an administrator added would."""
    with Rem.open(db_url) as rem, rem.database.writing() as connection:
        connection.exec_driver_sql(
            f"CREATE TRIGGER forbid BEFORE INSERT ON decisions WHEN NEW.request_id = '{request_id}' "
            "BEGIN SELECT RAISE(ABORT, 'forbidden'); END"
            if rem.database.is_sqlite
            else f"ALTER TABLE decisions ADD CONSTRAINT forbidden CHECK (request_id <> '{request_id}')"
        )


def test_a_row_that_the_database_rejects_is_lost_alone(serve, db_url):
    controller = serve(db_url)
    forbid_request_id(db_url, "bad")
    names = [f"good-{number}" if number % 8 else "bad" for number in range(32)]

    assert not controller.decide(request("muting", request_id="bad"))["logged"]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(controller.decide, [request("muting", request_id=name) for name in names]))

    assert [answer["logged"] for answer in answers] == [name != "bad" for name in names]
    assert {stored.request_id for stored in stored_rows(db_url)} == set(names) - {"bad"}
    assert (controller.metric("remora_lost_decisions_total"), controller.metric("remora_database_up")) == (5, 1)
    assert sum("forbidden" in line.get("cause", "") for line in controller.logs()) == 5


def test_a_rejected_row_in_the_backlog_holds_up_no_other(serve, sqlite_url):
    controller = serve(sqlite_url, patient=False)
    forbid_request_id(sqlite_url, "bad")
    with sqlite_locked(controller, None):
        for name in ("first", "bad", "last"):
            controller.decide(request("muting", request_id=name))

    until(lambda: [stored.request_id for stored in stored_rows(sqlite_url)] == ["first", "last"])
    until(lambda: controller.decide(request("muting"))["logged"])


@pytest.mark.parametrize("fault", [sqlite_locked, postgres_stopped])
def test_a_retry_during_an_outage_gets_an_answer_that_takes_feedback(serve, sqlite_url, own_postgres, fault):
    db_url = sqlite_url if fault is sqlite_locked else own_postgres.new_database()
    controller, replica = serve(db_url, patient=False), serve(db_url, patient=False)
    body = request("muting", request_id="step-1")
    first = until(lambda: (answer := controller.decide(body))["logged"] and answer)

    with fault(controller, own_postgres), ThreadPoolExecutor(4) as pool:
        assert controller.decide(body) == first
        assert controller.post("/decide", body | {"ues": []}).status_code == 409
        elsewhere, *same = pool.map(replica.decide, [body] * 4)
        assert not elsewhere["logged"] and same == [elsewhere] * 3

    with Client(replica.url, patience_s=30) as client:
        assert [client.feedback(feedback(answer)).reward for answer in (elsewhere, first)] == [1e6, 1e6]
    until(lambda: replica.decide(body) == first)
    assert len(stored_rows(db_url)) == 2
