"""Where work runs, and how much of it may wait. A full lane refuses at once, so no queue grows."""

import asyncio
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from remora.service.refusals import Busy

Result = TypeVar("Result")

LAST_CHANCE_S = 0.01


class Lane:
    def __init__(self, name: str, places: int, threads: int = 1) -> None:
        self._name = name
        self._places = threading.Semaphore(places)
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """The place stays taken until the work ends, even if its caller has stopped waiting."""
        if not self._places.acquire(blocking=False):
            raise Busy(f"the controller is overloaded with {self._name}")
        future = self._pool.submit(work, *arguments)
        future.add_done_callback(lambda _: self._places.release())
        return future


class Lanes:
    """Three sizes, so that a request waits only behind those of its own size. The bounds are ours.

    The smallest has no lane. It runs on the event loop, since a change of thread would cost more than it frees.
    """

    def __init__(self) -> None:
        self._medium = Lane("medium requests", places=32)
        self._large = Lane("large requests", places=4)

    def for_body(self, size_bytes: int) -> Lane | None:
        return None if size_bytes <= 2**16 else self._medium if size_bytes <= 2**20 else self._large

    def for_network(self, cells: int, ues: int) -> Lane | None:
        links = cells * ues
        return None if cells <= 8 and links <= 512 else self._medium if links <= 20_000 else self._large


async def run(lane: Lane | None, work: Callable[..., Result], *arguments: Any) -> Result:
    return work(*arguments) if lane is None else await asyncio.wrap_future(lane.submit(work, *arguments))


async def ends_within(future: Future[Any], wait_s: float) -> bool:
    """Never cancels the work, and does not blame it for a time in which this whole process stood still.

    So it gives up only after a last short wait that ended on time, which shows that the work had its chance to run.
    """
    loop = asyncio.get_running_loop()
    over: asyncio.Future[None] = loop.create_future()
    timer: asyncio.TimerHandle

    def end() -> None:
        if not over.done():
            over.set_result(None)

    def check(due_s: float) -> None:
        nonlocal timer
        if loop.time() < due_s + LAST_CHANCE_S:
            return end()
        timer = loop.call_later(LAST_CHANCE_S, check, loop.time() + LAST_CHANCE_S)

    timer = loop.call_later(max(0.0, wait_s - LAST_CHANCE_S), check, -math.inf)
    future.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(end))
    try:
        await over
    finally:
        timer.cancel()
    return future.done()
