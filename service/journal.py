"""Group commit: decisions that arrive while one transaction runs share the next, on a thread of its own.

An answer waits for its row for as long as transactions keep ending, however long the queue. Only when one fails or
falls silent do answers leave unlogged. Their rows then wait in a bounded backlog for the database to come back.
A row that the database rejects is lost alone.
All the state here belongs to the event loop.
"""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from remora.rem_store.errors import Rejected, Unavailable
from remora.rem_store.rem import Rem
from remora.rem_store.rows import BLANK_ROW, Row
from remora.rem_store.stored import Stored
from remora.service.lanes import ends_within
from remora.service.logs import log
from remora.service.metrics import Metrics
from remora.service.worker import Worker

BACKLOG_BYTES = 16 * 2**20  # Ours: a few thousand of decisions at the papers' sizes.
REMEMBERED_BYTES = 4 * 2**20  # Ours: of logged decisions, for retries during an outage.
ROW_OVERHEAD_BYTES = 2_000
BACKLOG_ROWS_AT_ONCE = 16  # Few, so that catching up holds up no new decision.
RETRY_S = 0.25
AT_ONCE_S = 0.002  # Ours: about as long as a small decision keeps the event loop.
SLOWEST_BYTES_PER_S = 10e6  # Ours: large rows get more time.

Key = str | tuple[str, str]
Result = Stored | Exception | None  # The earlier decision with the row's `request_id`, or why the row was rejected.
Writing = Future[list[Result]]


class Receipt(NamedTuple):
    earlier: Stored | None  # The decision that holds the row's `request_id`, and answers in its place.
    logged: bool


@dataclass(frozen=True)
class Entry:
    row: Row
    answered: asyncio.Future[Receipt]


def _key(row: Row) -> Key:
    return row["id"] if row["request_id"] is None else (row["network"], row["request_id"])


def _size_bytes(row: Row) -> int:
    return len(row["record"]) + len(row["answer"]) + ROW_OVERHEAD_BYTES


def _as_stored(row: Row) -> Stored:
    return Stored(seq=0, **{column: row[column] for column in BLANK_ROW})


class Rows:
    """Rows by `request_id`, oldest first, and their size."""

    def __init__(self) -> None:
        self.by_key: OrderedDict[Key, Row] = OrderedDict()
        self.size_bytes = 0

    def add(self, row: Row) -> None:
        if self.by_key.setdefault(_key(row), row) is row:
            self.size_bytes += _size_bytes(row)

    def discard(self, row: Row) -> bool:
        """Says whether the row was here."""
        if here := self.by_key.get(_key(row)) is row:
            self.size_bytes -= _size_bytes(self.by_key.pop(_key(row)))
        return here

    def trim(self, most_bytes: int) -> None:
        while self.size_bytes > most_bytes:
            self.size_bytes -= _size_bytes(self.by_key.popitem(last=False)[1])


class Journal:
    def __init__(self, rem: Rem, metrics: Metrics, wait_s: float) -> None:
        self._rem = rem
        self._metrics = metrics
        self.wait_s = wait_s
        self._writer = Worker("journal", AT_ONCE_S)
        self._waiting: list[Entry] = []
        self._backlog = Rows()
        self._logged, self._logged_after = Rows(), rem.database.loss
        self._pump: asyncio.Task[None] | None = None
        self.trouble: str | None = None  # Why the last transaction did not end well.
        self.committed_at_s = -math.inf

    async def commit(self, row: Row, alone: bool) -> Receipt:
        """Returns once the row is committed, or the database has failed it.

        For a request that is `alone`, the event loop stands still a moment: to leave it and be woken again would take
        as long as the commit does.
        """
        if twin := self._backlog.by_key.get(_key(row)):
            return Receipt(_as_stored(twin), logged=False)
        idle, started = self._pump is None or self._pump.done(), None
        if alone and idle and not self.trouble:
            started = self._writer.submit(self._write, [row], wait=True)
            if started.done() and not started.exception():
                self.committed_at_s = time.perf_counter()
                return self._receipt(row, started.result()[0])
        entry = Entry(row, asyncio.get_running_loop().create_future())
        if self.trouble:
            self._set_aside([entry])
        elif not started:
            self._waiting.append(entry)
        if idle:
            self._pump = asyncio.create_task(self._write_all((entry, started) if started else None))
        return await entry.answered

    def holds(self, decision_id: str) -> bool:
        return any(row["id"] == decision_id for row in self._backlog.by_key.values())

    async def drain(self, wait_s: float) -> None:
        if self._pump is not None:
            await asyncio.wait([self._pump], timeout=wait_s)
            self._pump.cancel()
        if self._backlog.by_key:
            log.error("unlogged decisions are lost at exit", decisions=len(self._backlog.by_key))

    def _write(self, rows: list[Row]) -> list[Result]:
        """On the writer's thread. Where the rows themselves are at fault, each gets a transaction of its own."""
        try:
            return list(self._rem.log.write(rows))
        except Exception as error:
            if isinstance(error, Unavailable) and not isinstance(error, Rejected):
                raise
            return [error] if len(rows) == 1 else [self._write([row])[0] for row in rows]

    async def _write_all(self, started: tuple[Entry, Writing] | None) -> None:
        if started:
            await self._settle([], [started[0]], started[1])
        while self._waiting or self._backlog.by_key:
            fresh, self._waiting = self._waiting, []
            late = list(islice(self._backlog.by_key.values(), BACKLOG_ROWS_AT_ONCE))
            await self._settle(late, fresh, self._writer.submit(self._write, [*late, *(entry.row for entry in fresh)]))

    async def _settle(self, late: list[Row], fresh: list[Entry], writing: Writing) -> None:
        rows = [*late, *(entry.row for entry in fresh)]
        try:
            if not await ends_within(writing, self.wait_s + sum(map(_size_bytes, rows)) / SLOWEST_BYTES_PER_S):
                self.give_up("the database is not answering", fresh)
                await asyncio.wrap_future(writing)
            results = writing.result()
        except Unavailable as error:
            self.give_up(str(error), fresh)
            return await asyncio.sleep(RETRY_S)
        awaited = {entry.row["id"]: entry.answered for entry in fresh if not entry.answered.done()}
        for row, result in zip(rows, results, strict=True):
            receipt = self._receipt(row, result)
            if row["id"] in awaited:
                awaited[row["id"]].set_result(receipt)
            elif self._backlog.discard(row) and receipt.earlier:
                # A retry, which only the database knew for one. The RAN has acted on its answer and will report on it.
                self._backlog.add(row | {"request_id": None})
        self.committed_at_s = time.perf_counter()
        if self.trouble:
            self.trouble = None
            log.info("logging has resumed")

    def _receipt(self, row: Row, result: Result) -> Receipt:
        if isinstance(result, Exception):
            log.error("a decision could not be stored", decision_id=row["id"], cause=str(result))
            self._metrics.lost.inc()
            return Receipt(None, logged=False)
        if result is None and row["request_id"] is not None:
            logged = self._latest_logged()
            logged.add(row)
            logged.trim(REMEMBERED_BYTES)
        return Receipt(result, logged=True)

    def _latest_logged(self) -> Rows:
        """None from a SQLite file that has since been taken away."""
        if self._logged_after is not self._rem.database.loss:
            self._logged, self._logged_after = Rows(), self._rem.database.loss
        return self._logged

    def give_up(self, cause: str, fresh: Sequence[Entry] = ()) -> None:
        """Let no answer wait until a transaction has ended well."""
        if not self.trouble:
            log.error("decisions are not being logged", cause=cause)
        self.trouble = cause
        self._set_aside([*fresh, *self._waiting])
        self._waiting = []

    def _set_aside(self, entries: list[Entry]) -> None:
        for entry in entries:
            if not entry.answered.done():
                entry.answered.set_result(self._keep(entry.row))

    def _keep(self, row: Row) -> Receipt:
        """Without the database: a retry gets what memory has, and any other row waits if there is room."""
        for rows, logged in ((self._latest_logged(), True), (self._backlog, False)):
            if twin := rows.by_key.get(_key(row)):
                return Receipt(_as_stored(twin), logged)
        if self._backlog.size_bytes + _size_bytes(row) > BACKLOG_BYTES:
            self._metrics.lost.inc()
        else:
            self._backlog.add(row)
        return Receipt(None, logged=False)
