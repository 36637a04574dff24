"""Clients that connect and then say nothing, or too little."""

import json
import socket
import sqlite3
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPResponse

import pytest

from remora.limits import MAX_BODY_BYTES
from support.controller import POST_HEAD, until
from support.forked import ForkedController
from support.street import request

ALIVE = b"GET /ric/v1/health/alive HTTP/1.1\r\nHost: localhost\r\n\r\n"
BODY = json.dumps(request("muting")).encode()
DESCRIPTORS, DEADLINE_S = 256, 1
FEW_DESCRIPTORS = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({DESCRIPTORS // 2}, {DESCRIPTORS}))"
DEADLINES = "import remora.service.connections as c; c.FIRST_REQUEST_S = c.KEEP_ALIVE_S = {}"
SHORT_DEADLINES, LONG_DEADLINES = DEADLINES.format(DEADLINE_S), DEADLINES.format(600)


def head(size_bytes=None):
    return f"{POST_HEAD}Content-Length: {size_bytes or len(BODY)}\r\n\r\n".encode()


def status(connection):
    with closing(HTTPResponse(connection)) as response:
        response.begin()
        response.read()
        return response.status


def is_closed(connection, waiting_s=30):
    connection.settimeout(waiting_s)
    try:
        while connection.recv(2**16):
            pass
    except TimeoutError:
        return False
    except ConnectionError:
        pass
    return True


class Site(ExitStack):
    """A controller, and raw connections to it."""

    def start(self, db_url, *flags, prepare=""):
        self.controller = ForkedController(db_url, *flags)
        self.controller.prepare = prepare
        return self.enter_context(self.controller)

    def connect(self, first_words=b""):
        connection = self.enter_context(socket.create_connection(("127.0.0.1", self.controller.port), timeout=30))
        with suppress(ConnectionError):
            connection.sendall(first_words)
        return connection


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.mark.parametrize("first_words", [b"", b"POST /deci", head() + BODY[:9]], ids=["nothing", "a head", "a body"])
def test_more_stalled_connections_than_descriptors_stop_neither_old_clients_nor_new(site, sqlite_url, first_words):
    controller = site.start(sqlite_url, "--max-pending", "16", prepare=f"{FEW_DESCRIPTORS}; {LONG_DEADLINES}")
    old = site.connect(ALIVE)
    assert status(old) == 200

    stalled = [site.connect(first_words) for _ in range(DESCRIPTORS + 50)]

    assert is_closed(stalled[0])
    assert status(site.connect(head() + BODY)) == 200
    old.sendall(head() + BODY)
    assert status(old) == 200
    assert controller.decide(request("muting"))["logged"]
    assert {line["event"].partition(":")[0] for line in controller.logs()[2:]} == {"too many connections"}
    assert len(controller.logs()) < 10


def test_a_connection_that_owes_a_request_is_closed_at_its_deadline(site, sqlite_url):
    site.start(sqlite_url, prepare=SHORT_DEADLINES)
    silent, dripping = site.connect(), site.connect(POST_HEAD.encode() + b"X-Slow: ")
    answered = site.connect(ALIVE + b"G")  # A byte of a next request ends uvicorn's own deadline.

    def drip():
        with suppress(ConnectionError):
            dripping.sendall(b"x")
        return is_closed(dripping, waiting_s=0.05)

    until(drip)
    assert is_closed(silent) and is_closed(answered)


def test_a_connection_that_waits_for_its_answer_outlives_the_deadline(site, sqlite_url):
    site.start(sqlite_url, prepare=SHORT_DEADLINES)
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = site.connect(head() + BODY)
        time.sleep(2.5 * DEADLINE_S)
    assert status(waiting) == 200


def test_a_body_that_never_ends_gets_408_and_its_connection_is_closed(site, sqlite_url):
    site.start(sqlite_url, prepare="import remora.service.bodies as b; b.UPLOAD_WAIT_S = 0.1")
    stalled = site.connect(head() + BODY[:9])
    assert status(stalled) == 408 and is_closed(stalled)


def test_stalled_uploads_give_their_places_to_whole_requests_and_keep_them_otherwise(site, sqlite_url):
    controller = site.start(sqlite_url, "--max-pending", "2")
    uploads = []
    for _ in range(2):
        uploads.append(site.connect(head() + BODY[:9]))
        assert status(site.connect(ALIVE)) == 200  # By now the upload has its place.

    assert controller.decide(request("muting"))["logged"]

    uploads[1].sendall(BODY[9:])
    assert [status(upload) for upload in uploads] == [503, 200]


def test_stalled_large_uploads_give_their_memory_to_one_that_moves(site, sqlite_url):
    controller, large = site.start(sqlite_url), b" " * (MAX_BODY_BYTES - 1)
    stalled = [site.connect(head(MAX_BODY_BYTES) + large) for _ in range(2)]

    until(lambda: controller.post("/decide", large).status_code == 422)

    for upload in stalled:
        upload.sendall(b" ")
    assert sorted(map(status, stalled)) == [422, 503]


def test_a_flood_of_what_is_not_http_is_logged_only_now_and_then(site, sqlite_url):
    controller = site.start(sqlite_url)
    assert {status(site.connect(b"\0\r\n\r\n")) for _ in range(100)} == {400}
    assert 1 <= sum("Invalid HTTP" in line["event"] for line in controller.logs()) < 10
