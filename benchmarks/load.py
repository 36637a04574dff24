"""A light HTTP client for timing, so that the client's own cost stays out of the figures. Loopback only."""

import socket
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import cycle
from typing import Any

import httptools
import orjson

from remora.models import catalog
from remora.simulator.scenario import Scenario
from remora.wire import write_measurement


class Connection:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._parser = httptools.HttpResponseParser(self)
        self.answer, self._whole = b"", False
        self.call("/ric/v1/health/ready")  # A connection that has never spoken is soon closed.

    def on_body(self, part: bytes) -> None:
        self.answer += part

    def on_message_complete(self) -> None:
        self._whole = True

    def call(self, path: str, body: bytes = b"") -> float:
        """Milliseconds from the first byte out to the last byte in. Anything but a logged 200 ends the run."""
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        message = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
        self.answer, self._whole, started_s = b"", False, time.perf_counter()
        self._socket.sendall(message)
        while not self._whole:
            received = self._socket.recv(2**18)
            assert received, "the server closed the connection"
            self._parser.feed_data(received)
        taken_ms = (time.perf_counter() - started_s) * 1e3
        assert self._parser.get_status_code() == 200, self.answer[:500]
        assert b'"logged":false' not in self.answer and b'"source":"fallback"' not in self.answer, self.answer[-500:]
        return taken_ms

    def send_feedback(self, ues: bytes) -> float:
        """For the answer just received."""
        decision_id = orjson.loads(self.answer)["decision_id"].encode()
        return self.call("/feedback", b'{"decision_id":"%s","ues":%s}' % (decision_id, ues))


class Bodies:
    """Held-out drops as request bodies, each time under a new `request_id`."""

    def __init__(self, scenario: Scenario, drops: int, **fields: Any) -> None:
        self._drops = [scenario.drop(50_000 + seed) for seed in range(drops)]
        requests = (drop.request(network=scenario.name) | fields for drop in self._drops)
        self._tails = [orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY)[1:] for request in requests]

    def __iter__(self) -> Iterator[bytes]:
        return (b'{"request_id":"%s",%s' % (uuid.uuid4().hex.encode(), tail) for tail in cycle(self._tails))

    @cached_property
    def measured(self) -> list[bytes]:
        """Each drop's `ues` for its feedback. Invented numbers would bring the safe baseline."""
        model = catalog.shipped(catalog.DEFAULT_MODEL[self._drops[0].scenario.task])
        measurements = ((drop.report, drop.measure(model.propose(drop.report))) for drop in self._drops)
        return [orjson.dumps(write_measurement(*each)["ues"]) for each in measurements]


def in_turns(calls: list[Callable[[], float]], rounds: int, each: int) -> list[list[float]]:
    """Each call's times, taken in alternating runs so that all meet the same machine. A first round warms up."""
    times_ms: list[list[float]] = [[] for _ in calls]
    for round_ in range(rounds + 1):
        for call, kept in zip(calls, times_ms, strict=True):
            run = [call() for _ in range(each)]
            kept += run if round_ else []
    return times_ms


def decider(port: int, bodies: Bodies, feedback: bool = False) -> Callable[[], float]:
    connection, body, measured = Connection(port), iter(bodies), cycle(bodies.measured if feedback else ())

    def call() -> float:
        taken_ms = connection.call("/decide", next(body))
        if feedback:
            connection.send_feedback(next(measured))
        return taken_ms

    return call


def decisions_a_second(port: int, bodies: Bodies, clients: int, each: int) -> float:
    calls, started_s = [decider(port, bodies) for _ in range(clients)], time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda call: [call() for _ in range(each)], calls))
    return clients * each / (time.perf_counter() - started_s)
