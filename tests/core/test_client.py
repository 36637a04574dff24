import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from remora.client import Client, Refused, Unreachable
from support.postgres import free_port

ANSWER = {"decision_id": "d", "task": "muting", "source": "model", "model": {"name": "m", "version": "1"}} | {
    "muted_cells": ["a"],
    "assignments": [],
    "changes": [],
    "predicted": {},
    "unmet": [],
    "warnings": [],
    "logged": True,
}


@contextmanager
def scripted(*statuses):
    """A server that answers with these statuses in turn, and the bodies that it got."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null"))
            self.send_response(statuses[len(bodies) - 1])
            self.end_headers()
            self.wfile.write(json.dumps(ANSWER).encode())

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()


def test_a_busy_controller_is_asked_again_with_the_same_request_id():
    with scripted(503, 503, 200) as (url, bodies), Client(url) as client:
        answer = client.decide({"task": "muting", "ues": [{"x_m": np.float32(2)}]})
    assert bodies == [{"task": "muting", "ues": [{"x_m": 2}], "request_id": bodies[0]["request_id"]}] * 3
    assert client.last_answers == {("default", "muting"): answer}


def test_a_controller_that_is_starting_is_waited_for_longer_than_an_absent_one():
    with scripted(503, 503, 200) as (url, bodies), Client(url) as client:
        client.wait_until_ready(patience_s=0)
    assert len(bodies) == 3


def test_a_refusal_is_not_retried():
    with scripted(422) as (url, bodies), Client(url) as client, pytest.raises(Refused, match="422"):
        client.decide({})
    assert len(bodies) == 1


def test_an_absent_controller_is_an_error_that_names_the_remedy():
    with (
        Client(f"http://127.0.0.1:{free_port()}", patience_s=0.1) as client,
        pytest.raises(Unreachable, match="remora serve"),
    ):
        client.decide({})
