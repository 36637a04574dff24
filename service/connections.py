"""Connections that say nothing: each has a deadline, and when there are too many, the longest silent makes room."""

import asyncio
import socket
import sys
from collections import OrderedDict
from functools import cache
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from remora.service.logs import connection_log

FIRST_REQUEST_S = 10  # Ours, as are the next.
KEEP_ALIVE_S = 75
MAX_CONNECTIONS = 4096
ROUNDS_OF_ROOM = 8  # A connection is accepted a few rounds of the loop before the one that makes room for it is closed.


@cache
def most_connections() -> int:
    """Half of the process's file descriptors, whose soft limit it raises. The rest are for files and new arrivals."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS if hard == resource.RLIM_INFINITY else min(2 * MAX_CONNECTIONS, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted // 2


class Listener(socket.socket):
    """Ends each of asyncio's rounds of accepting early. Left alone, it takes thousands, and goes on after an error."""

    _left_in_round = 1

    def accept(self) -> tuple[socket.socket, Any]:
        left, self._left_in_round = self._left_in_round, 1 + most_connections() // ROUNDS_OF_ROOM
        if not left:
            raise BlockingIOError
        try:
            accepted = super().accept()
        except BlockingIOError:
            raise
        except OSError:
            self._left_in_round = 0
            raise
        self._left_in_round = left - 1
        return accepted


class Connection(HttpToolsProtocol):
    """uvicorn's own has a deadline only between an answer and the next byte."""

    # Longest silent first. The larger group makes room, so a flood of either kind leaves the other alone.
    _new: ClassVar[OrderedDict["Connection", None]] = OrderedDict()
    _answered: ClassVar[OrderedDict["Connection", None]] = OrderedDict()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._due_s = self.loop.time() + FIRST_REQUEST_S
        self._timer = self.loop.call_at(self._due_s, self._check)
        self._new[self] = None
        if len(self._new) + len(self._answered) > most_connections():
            connection_log.warning("too many connections: closing those that have been silent longest")
            larger, smaller = sorted((self._new, self._answered), key=len, reverse=True)
            waiting = (each for group in (larger, smaller) for each in group if each is not self and each._client_owes)
            next(waiting, self)._drop()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._due_s = self.loop.time() + KEEP_ALIVE_S
        if self in self._answered:
            self._answered.move_to_end(self)
        elif self in self._new and not self.cycle.more_body:  # A refused upload earns no place among the others.
            self._answered[self] = self._new.pop(self)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._due_s = self.loop.time() + KEEP_ALIVE_S  # The client is reading a long answer.

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    @property
    def _in_request(self) -> bool:
        """Its head has come, and the answer is not held up by a client that does not read."""
        return self.cycle is not None and not self.cycle.response_complete and not self.flow.write_paused

    @property
    def _client_owes(self) -> bool:
        return not self._in_request or self.cycle.more_body

    def _check(self) -> None:
        """A body has its own deadline, in `read_bytes`."""
        if self._in_request or self.loop.time() < self._due_s:
            self._timer = self.loop.call_at(max(self._due_s, self.loop.time() + FIRST_REQUEST_S), self._check)
        else:
            self._drop()

    def _drop(self) -> None:
        self._forget()
        self.transport.abort()  # Closing would wait for a client that does not read.

    def _forget(self) -> None:
        self._timer.cancel()
        self._new.pop(self, None)
        self._answered.pop(self, None)
