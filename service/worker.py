"""A thread for work that may hang, with a hand-over that costs little more than a call."""

import ctypes
import os
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, cast

Result = TypeVar("Result")


class Worker:
    """It takes its work in order, from one thread.

    The two wake each other through a socket. A lock or a queue would wake a thread that must then wait for the GIL.
    """

    def __init__(self, name: str, wait_s: float) -> None:
        self._queue: deque[tuple[Future[Any], Callable[[Any], Any], Any, bool]] = deque()
        self._caller_end, self._own_end = socket.socketpair()
        self._caller_end.settimeout(wait_s)
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._cores: set[int] = set()

    def submit(self, work: Callable[[Any], Result], argument: Any, wait: bool = False) -> Future[Result]:
        """With `wait`, it returns when the work has ended or `wait_s` has passed."""
        if self._thread.ident is None:
            self._thread.start()
        self._place(wait)
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        self._queue.append((future, work, argument, wait))
        self._caller_end.send(b"!")
        with suppress(TimeoutError):
            while wait and self._caller_end.recv(64) and not future.done():  # That was for work given up on earlier.
                pass
        return future

    def _place(self, beside_caller: bool) -> None:
        """A caller that waits lends its core. Linux would rather wake an idle one, whose caches are cold."""
        if sys.platform == "linux":
            cores = {ctypes.pythonapi.sched_getcpu()} if beside_caller else os.sched_getaffinity(0)
            if cores != self._cores:
                self._cores = cores
                with suppress(OSError):  # A sandbox may forbid it.
                    os.sched_setaffinity(cast(int, self._thread.native_id), cores)

    def _work(self) -> None:
        while self._own_end.recv(1):
            self._finish(*self._queue.popleft())

    def _finish(self, future: Future[Any], work: Callable[[Any], Any], argument: Any, awaited: bool) -> None:
        try:
            future.set_result(work(argument))
        except Exception as error:
            future.set_exception(error)
        if awaited:
            self._own_end.send(b"!")
