"""Overload: past so many requests in flight, or so many bytes of them, the next is refused at once.

A request whose body is still coming gives way first, so that stalled uploads shut nobody out.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, cast

from remora.limits import MAX_BODY_BYTES
from remora.service.refusals import Busy

HELD_BYTES = 2 * MAX_BODY_BYTES  # Ours.
UNCOUNTED_BYTES = 2**18  # Of each body, so that large requests cannot crowd out small ones.
TURNS_A_ROUND = 6  # Ours: enough to share a commit, and about 10 ms of work.
SLOWEST_BYTES_PER_S, LONGEST_PAUSE_S = 100e3, 1.0  # Ours: an upload that falls behind these has stalled.

GrowTo = Callable[[int, bool], None]  # Takes the size of the body so far, and whether more is to come.


@dataclass(eq=False, slots=True)
class Place:
    task: asyncio.Task[Any]
    stalls_at_s: float
    size_bytes: int = 0
    held_bytes: int = 0
    given_up: bool = False


class Admission:
    """Belongs to the event loop."""

    def __init__(self, places: int) -> None:
        self._places = self._free_places = places
        self._free_bytes = HELD_BYTES
        self._uploading: set[Place] = set()
        self._turns_left = TURNS_A_ROUND
        self._line: deque[asyncio.Future[None]] = deque()

    @property
    def alone(self) -> bool:
        """For a request with a place: whether it is the only one, and the first of this round of the loop."""
        return self._free_places == self._places - 1 and self._turns_left >= TURNS_A_ROUND - 1

    @contextmanager
    def place(self) -> Iterator[GrowTo]:
        if not self._free_places:
            self._turn_out(list(self._uploading), "the controller is overloaded")
        self._free_places -= 1
        self._uploading.add(place := Place(cast(asyncio.Task[Any], asyncio.current_task()), time.monotonic()))
        try:
            yield partial(self._grow, place)
        except asyncio.CancelledError:
            if place.given_up and not place.task.uncancel():
                raise Busy("the controller is overloaded, and this body was slow to arrive") from None
            raise
        finally:
            self._give_up(place)

    def _grow(self, place: Place, size_bytes: int, more: bool) -> None:
        now_s, earned_s = time.monotonic(), (size_bytes - place.size_bytes) / SLOWEST_BYTES_PER_S
        place.size_bytes, place.stalls_at_s = size_bytes, min(place.stalls_at_s + earned_s, now_s + LONGEST_PAUSE_S)
        needed_bytes = max(0, size_bytes - UNCOUNTED_BYTES) - place.held_bytes
        while needed_bytes > self._free_bytes:
            stalled = [each for each in self._uploading - {place} if each.held_bytes and each.stalls_at_s < now_s]
            self._turn_out(stalled, "the controller is overloaded with large requests")
        place.held_bytes += needed_bytes
        self._free_bytes -= needed_bytes
        if not more:
            self._uploading.discard(place)

    def _turn_out(self, uploads: list[Place], refusal: str) -> None:
        """The one that is furthest behind. Raises `Busy` if there is none."""
        if not uploads:
            raise Busy(refusal)
        self._give_up(place := min(uploads, key=attrgetter("stalls_at_s")))
        place.task.cancel()

    def _give_up(self, place: Place) -> None:
        if not place.given_up:
            place.given_up = True
            self._uploading.discard(place)
            self._free_places += 1
            self._free_bytes += place.held_bytes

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
