"""The decision log: what was asked, what was answered, and what came of it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, bindparam, func, select, update

from remora.action import Experience
from remora.contract import DecideRequest, Feedback, Task
from remora.decoding import unchecked
from remora.rem_store import tallies
from remora.rem_store.database import Database
from remora.rem_store.errors import Conflict, NotFound
from remora.rem_store.packing import decompress
from remora.rem_store.rows import BLANK_ROW, FEEDBACK_COLUMNS, Row, feedback_row
from remora.rem_store.schema import decisions
from remora.rem_store.stored import SWEEP, Stored

FeedbackResult = Literal["new", "same", "conflict"]

PAGE_ROWS = 200
PAGE_LINKS = 2_000_000  # Fewer rows make a page where each is large.


def _meaning(request: bytes) -> bytes:
    """The same for bodies that differ only in spacing, the order of keys or the spelling of numbers."""
    return orjson.dumps(unchecked(DecideRequest).model_validate_json(request).model_dump(), option=orjson.OPT_SORT_KEYS)


def stored_answer(earlier: Stored, request: bytes) -> bytes:
    """The answer for a request whose `request_id` came before. Raises `Conflict` if its body is another."""
    before = earlier.request_json
    if earlier.source == SWEEP or (before != request and _meaning(before) != _meaning(request)):
        raise Conflict(
            f"request_id {earlier.request_id!r} was used in network {earlier.network!r} for another body: "
            "give each new request its own id"
        )
    return earlier.answer_json


def feedback_conflict(decision_id: str) -> Conflict:
    return Conflict(f"decision {decision_id!r} already has other feedback, which stays: send one for each decision")


def _part(network: str, task: Task, after_seq: int = 0) -> ColumnElement[bool]:
    return (decisions.c.network == network) & (decisions.c.task == task) & (decisions.c.seq > after_seq)


class DecisionLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        column = decisions.c
        this_one = column.id == bindparam("decision_id")
        named = (column.network == bindparam("network")) & (column.request_id == bindparam("request_id"))
        self._by_id = select(decisions).where(this_one)
        self._insert = database.compile(database.insert(decisions).on_conflict_do_nothing().inline(), list(BLANK_ROW))
        self._update = database.compile(update(decisions).where(this_one, column.outcomes.is_(None)), FEEDBACK_COLUMNS)
        self._holder = database.compile(select(decisions).where(named))
        self._told = database.compile(select(column.outcomes, column.baseline_reward).where(this_one))
        self._tally = tallies.add_sql(database)

    def write(self, rows: Sequence[Row]) -> list[Stored | None]:
        """Commit decision or sweep rows together. For each: None, or the earlier one that holds its `request_id`."""
        with self._database.cursor() as cursor:
            stored = self._counted(cursor, self._insert, rows)
            return [None if new else self._earlier(cursor, row) for row, new in zip(rows, stored, strict=True)]

    def write_feedback(self, rows: Sequence[Row]) -> list[FeedbackResult]:
        """Commit `feedback_row`s together. Only the first feedback on a decision is kept."""
        with self._database.cursor() as cursor:
            stored = self._counted(cursor, self._update, rows)
            return ["new" if new else self._compare(cursor, row) for row, new in zip(rows, stored, strict=True)]

    def _counted(self, cursor: Any, sql: str, rows: Sequence[Row]) -> list[bool]:
        cursor.executemany(self._tally, tallies.changes(rows))
        stored = self._database.each_changed(cursor, sql, rows)
        if not all(stored):
            repeats = (row for row, new in zip(rows, stored, strict=True) if not new)
            cursor.executemany(self._tally, tallies.changes(repeats, sign=-1))
        return stored

    def _earlier(self, cursor: Any, row: Row) -> Stored | None:
        """None too where the row itself was there, from a commit whose acknowledgement was lost."""
        found = cursor.execute(self._holder, row).fetchone()
        return None if found is None or (holder := Stored(*found)).id == row["id"] else holder

    def _compare(self, cursor: Any, row: Row) -> FeedbackResult:
        told = cursor.execute(self._told, row).fetchone()
        same = told and (decompress(told[0]), told[1]) == (decompress(row["outcomes"]), row["baseline_reward"])
        return "same" if same else "conflict"

    def add_feedback(self, feedback: Feedback) -> float | None:
        """Store one feedback and return its reward. Raises `NotFound`, `BadInput` or `Conflict`."""
        row = feedback_row(self.get(feedback.decision_id), feedback)
        if self.write_feedback([row]) == ["conflict"]:
            raise feedback_conflict(feedback.decision_id)
        return row["reward"]

    def get(self, decision_id: str) -> Stored:
        found = None
        if decision_id.isprintable():
            with self._database.reading() as connection:
                found = connection.execute(self._by_id, {"decision_id": decision_id}).first()
        if found is None:
            raise NotFound(f"no decision has the id {decision_id[:128]!r}: use the `decision_id` of a logged answer")
        return Stored(*found)

    def sweep_keys(self, network: str, task: Task) -> set[str]:
        """The drops that sweeps have stored."""
        query = select(decisions.c.request_id).where(_part(network, task), decisions.c.source == SWEEP)
        with self._database.reading() as connection:
            return set(connection.scalars(query))

    def count(self, network: str, task: Task, after_seq: int = 0) -> int:
        with self._database.reading() as connection:
            return connection.execute(select(func.count()).where(_part(network, task, after_seq))).scalar_one()

    def latest_seq(self, network: str, task: Task, back: int = 0) -> int:
        """The `seq` of the row that has `back` rows after it; 0 if there is none."""
        query = select(decisions.c.seq).where(_part(network, task)).order_by(decisions.c.seq.desc())
        with self._database.reading() as connection:
            return connection.scalar(query.offset(back).limit(1)) or 0

    def stream(self, network: str, task: Task, after_seq: int = 0, through_seq: int | None = None) -> Iterator[Stored]:
        """Oldest first, up to the latest row at the start. No transaction stays open between pages."""
        last, rows = self.latest_seq(network, task) if through_seq is None else through_seq, 1
        while True:
            query = select(decisions).where(_part(network, task, after_seq), decisions.c.seq <= last)
            with self._database.reading() as connection:
                page = connection.execute(query.order_by(decisions.c.seq).limit(rows)).all()
            if not page:
                return
            after_seq = page[-1].seq
            rows = max(1, min(PAGE_ROWS, PAGE_LINKS // max(1, *(row.cells * row.ues for row in page))))
            yield from (Stored(*row) for row in page)

    def experiences(
        self, network: str, task: Task, after_seq: int = 0, through_seq: int | None = None
    ) -> Iterator[tuple[int, Experience]]:
        """Each row's `seq` and experience, which has no outcomes where feedback never came."""
        return ((stored.seq, stored.experience) for stored in self.stream(network, task, after_seq, through_seq))
