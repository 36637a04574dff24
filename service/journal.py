"""Group commit: decisions that arrive while one transaction runs share the next, on a thread of its own.

An answer waits for its row for as long as transactions keep ending, however long the queue. Only when one fails or
falls silent do answers leave unlogged. Their rows then wait in a bounded backlog for the database to come back.
All the state here belongs to the event loop.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice

from remora.rem_store.errors import Unavailable
from remora.rem_store.log import DecisionLog
from remora.rem_store.rows import BLANK_ROW, Row
from remora.rem_store.stored import Stored
from remora.service.lanes import ends_within
from remora.service.logs import log
from remora.service.metrics import Metrics
from remora.service.worker import Worker

BACKLOG_BYTES = 16 * 2**20  # Ours: a few thousand of decisions at the papers' sizes.
ROW_OVERHEAD_BYTES = 2_000
BACKLOG_ROWS_AT_ONCE = 16  # Few, so that catching up holds up no new decision.
RETRY_S = 0.25
AT_ONCE_S = 0.002  # Ours: about as long as a small decision keeps the event loop.
SLOWEST_BYTES_PER_S = 10e6  # Ours: large rows get more time.

Writing = Future[list[Stored | None]]


@dataclass(frozen=True)
class Entry:
    row: Row
    answered: asyncio.Future[Stored | None]

    @property
    def size_bytes(self) -> int:
        return len(self.row["record"]) + len(self.row["answer"]) + ROW_OVERHEAD_BYTES


def _key(row: Row) -> str | tuple[str, str]:
    return row["id"] if row["request_id"] is None else (row["network"], row["request_id"])


class Journal:
    def __init__(self, decisions: DecisionLog, metrics: Metrics, wait_s: float) -> None:
        self._decisions = decisions
        self._metrics = metrics
        self.wait_s = wait_s
        self._writer = Worker("journal", AT_ONCE_S)
        self._waiting: list[Entry] = []
        self._backlog: dict[str | tuple[str, str], Entry] = {}
        self._backlog_bytes = 0
        self._pump: asyncio.Task[None] | None = None
        self.trouble: str | None = None  # Why the last transaction did not end well.
        self.committed_at_s = -math.inf

    async def commit(self, row: Row, alone: bool) -> Stored | None:
        """None once the row is committed, or the earlier decision with its `request_id`. Raises `Unavailable`.

        For a request that is `alone`, the event loop stands still a moment: to leave it and be woken again would take
        as long as the commit does.
        """
        idle, started = self._pump is None or self._pump.done(), None
        if alone and idle and not self.trouble:
            started = self._writer.submit(self._decisions.write, [row], wait=True)
            if started.done() and not started.exception():
                self.committed_at_s = time.perf_counter()
                return started.result()[0]
        entry = Entry(row, asyncio.get_running_loop().create_future())
        if self.trouble:
            self._set_aside([entry])
        elif not started:
            self._waiting.append(entry)
        if idle:
            self._pump = asyncio.create_task(self._write_all((entry, started) if started else None))
        return await entry.answered

    def unlogged_twin(self, row: Row) -> Stored | None:
        """An earlier decision with this row's `request_id` that is still in the backlog."""
        twin = self._backlog.get(_key(row))
        return Stored(seq=0, **{column: twin.row[column] for column in BLANK_ROW}) if twin else None

    def holds(self, decision_id: str) -> bool:
        return any(entry.row["id"] == decision_id for entry in self._backlog.values())

    async def drain(self, wait_s: float) -> None:
        if self._pump is not None:
            await asyncio.wait([self._pump], timeout=wait_s)
            self._pump.cancel()
        if self._backlog:
            log.error("unlogged decisions are lost at exit", decisions=len(self._backlog))

    async def _write_all(self, started: tuple[Entry, Writing] | None) -> None:
        if started:
            await self._settle([started[0]], [started[0]], started[1])
        while self._waiting or self._backlog:
            fresh, self._waiting = self._waiting, []
            batch = [*islice(self._backlog.values(), BACKLOG_ROWS_AT_ONCE), *fresh]
            await self._settle(batch, fresh, self._writer.submit(self._decisions.write, [entry.row for entry in batch]))

    async def _settle(self, batch: list[Entry], fresh: list[Entry], writing: Writing) -> None:
        try:
            extra_s = sum(entry.size_bytes for entry in batch) / SLOWEST_BYTES_PER_S
            if not await ends_within(writing, self.wait_s + extra_s):
                self.give_up("the database is not answering", fresh)
                await asyncio.wrap_future(writing)
            results = writing.result()
        except Unavailable as error:
            self.give_up(str(error), fresh)
            return await asyncio.sleep(RETRY_S)
        except Exception:  # The rows themselves are at fault, and would fail for ever.
            log.exception("decisions could not be stored", decisions=len(batch))
            self._metrics.lost.inc(len(batch))
            self._set_aside(fresh)
            results = [None] * len(batch)
        for entry, earlier in zip(batch, results, strict=True):
            if not entry.answered.done():
                entry.answered.set_result(earlier)
            elif self._backlog.get(_key(entry.row)) is entry:
                self._backlog_bytes -= self._backlog.pop(_key(entry.row)).size_bytes
        self.committed_at_s = time.perf_counter()
        if self.trouble:
            self.trouble = None
            log.info("logging has resumed")

    def give_up(self, cause: str, fresh: Sequence[Entry] = ()) -> None:
        """Let no answer wait until a transaction has ended well."""
        if not self.trouble:
            log.error("decisions are not being logged", cause=cause)
        self.trouble = cause
        self._set_aside([*fresh, *self._waiting])
        self._waiting = []

    def _set_aside(self, entries: list[Entry]) -> None:
        for entry in entries:
            if entry.answered.done():
                continue
            entry.answered.set_exception(Unavailable(self.trouble))
            if self._backlog_bytes + entry.size_bytes > BACKLOG_BYTES:
                self._metrics.lost.inc()
            elif self._backlog.setdefault(_key(entry.row), entry) is entry:
                self._backlog_bytes += entry.size_bytes
