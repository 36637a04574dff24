"""Overload: past so many requests in flight, or so many bytes of them, the next is refused at once."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from remora.limits import MAX_BODY_BYTES
from remora.service.refusals import Busy

HELD_BYTES = 2 * MAX_BODY_BYTES  # Ours.
UNCOUNTED_BYTES = 2**18  # Of each body, so that large requests cannot crowd out small ones.
TURNS_A_ROUND = 6  # Ours: enough to share a commit, and about 10 ms of work.


class Admission:
    """Belongs to the event loop."""

    def __init__(self, places: int) -> None:
        self._places = self._free_places = places
        self._free_bytes = HELD_BYTES
        self._turns_left = TURNS_A_ROUND
        self._line: deque[asyncio.Future[None]] = deque()

    @property
    def alone(self) -> bool:
        """For a request with a place: whether it is the only one, and the first of this round of the loop."""
        return self._free_places == self._places - 1 and self._turns_left >= TURNS_A_ROUND - 1

    @contextmanager
    def place(self) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with the size of the body so far."""
        if not self._free_places:
            raise Busy("the controller is overloaded")
        held = 0

        def grow_to(size_bytes: int) -> None:
            nonlocal held
            more = max(0, size_bytes - UNCOUNTED_BYTES) - held
            if more > self._free_bytes:
                raise Busy("the controller is overloaded with large requests")
            held += more
            self._free_bytes -= more

        self._free_places -= 1
        try:
            yield grow_to
        finally:
            self._free_places += 1
            self._free_bytes += held

    async def turn(self) -> None:
        """Lets a few requests work in each round of the loop, so that refusals and health checks get in between."""
        loop = asyncio.get_running_loop()
        if self._turns_left == TURNS_A_ROUND:
            loop.call_soon(self._next_round)
        if self._turns_left:
            self._turns_left -= 1
        else:
            self._line.append(waiting := loop.create_future())
            await waiting

    def _next_round(self) -> None:
        self._turns_left = TURNS_A_ROUND
        while self._line and self._turns_left:
            self._turns_left -= 1
            if not (waiting := self._line.popleft()).cancelled():
                waiting.set_result(None)
        if self._turns_left < TURNS_A_ROUND:
            asyncio.get_running_loop().call_soon(self._next_round)
