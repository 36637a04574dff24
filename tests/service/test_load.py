import socket
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import pytest

from remora.limits import MAX_BODY_BYTES, MAX_CELLS, MAX_UES
from remora.rem_store.rem import Rem
from support.controller import POST_HEAD, until
from support.load import Load
from support.street import TASKS, request


def test_past_the_pending_limit_comes_503_at_once_and_health_still_answers(serve, sqlite_url):
    controller = serve(sqlite_url, "--max-pending", "4")
    with ThreadPoolExecutor(20) as pool:
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")  # The four that are let in wait for their commit.
            calls = [pool.submit(controller.post, "/decide", request("muting")) for _ in range(20)]
            finished = as_completed(calls)
            refused = [next(finished).result() for _ in range(16)]
            assert {(each.status_code, each.headers["retry-after"]) for each in refused} == {(503, "1")}
            assert controller.http.get("/ric/v1/health/ready").status_code == 200
        assert Counter(call.result().status_code for call in calls) == {200: 4, 503: 16}
    assert controller.metric("remora_busy_answers_total") == 16
    assert controller.decide(request("muting"))["logged"]


def test_large_bodies_in_flight_are_bounded_and_leave_room_for_small_ones(serve, sqlite_url):
    controller, large = serve(sqlite_url), b" " * (MAX_BODY_BYTES - 1)
    head = f"{POST_HEAD}Content-Length: {MAX_BODY_BYTES}"
    stalled = [socket.create_connection(("127.0.0.1", controller.port)) for _ in range(2)]
    for connection in stalled:
        connection.sendall(f"{head}\r\n\r\n".encode() + large)
    until(lambda: controller.post("/decide", large) and controller.metric("remora_busy_answers_total"))
    assert controller.decide(request("muting"))["logged"]
    for connection in stalled:
        connection.close()
    until(lambda: controller.post("/decide", large).status_code == 422)
    assert not [line for line in controller.logs() if line["level"] == "error"]


@pytest.mark.parametrize("task", TASKS)
def test_small_requests_and_health_checks_pass_the_largest_request(controller, network, task):
    largest = request(task, network, MAX_CELLS, MAX_UES)
    with ThreadPoolExecutor() as pool:
        large, passed = pool.submit(controller.decide, largest), []
        while not large.done():
            assert controller.http.get("/ric/v1/health/alive").status_code == 200
            passed.append(controller.decide(request(task, network))["decision_id"])
    with Rem.open(controller.db_url) as rem:
        stored, ends_s = rem.log.get(large.result()["decision_id"]), [rem.log.get(id_).created_at_s for id_ in passed]
    second_half_s = stored.created_at_s - stored.latency_ms / 2e3
    assert any(second_half_s < end_s < stored.created_at_s for end_s in ends_s)


def test_many_clients_at_once_all_get_their_rows_committed(serve, db_url):
    with Load(serve(db_url).url, clients=32) as load:
        load.wait_for_more(150)
    assert set(load.statuses) == {200}
    with Rem.open(db_url) as rem:
        assert sum(rem.log.count("default", task) for task in TASKS) == len(load.answers)


def test_memory_is_flat_over_ever_new_ue_ids_and_networks(serve, sqlite_url):
    """The short form of benchmarks/soak.py: long ids and many links fill the bounded memories sooner."""
    controller, body = serve(sqlite_url), request("muting", cells=5, ues=60)

    def resident_after(numbers):
        for number in numbers:
            ues = [ue | {"id": f"{number:0100}{ue['id']}"} for ue in body["ues"]]
            controller.decide(body | {"network": f"net-{number}", "request_id": str(number), "ues": ues})
        return controller.memory_bytes()

    filled = resident_after(range(500))
    assert resident_after(range(500, 900)) - filled < 8 * 2**20
