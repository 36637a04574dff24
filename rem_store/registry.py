"""Trained models as bytes, and which of them is active for each network and task."""

import hashlib
import time
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from sqlalchemy import Connection, func, insert, select

from remora.contract import Task
from remora.errors import RemoraError
from remora.rem_store.database import Database
from remora.rem_store.errors import Conflict, NotFound
from remora.rem_store.schema import models, promotions


class CorruptModel(RemoraError):
    """The stored weights are not those that were registered."""


@dataclass(frozen=True, kw_only=True)
class ModelEntry:
    network: str
    task: Task
    name: str
    version: str
    parent: str | None = None  # A version, perhaps of a shipped model.
    rows_used: int = 0
    trained_through_seq: int = 0  # The last row of the log that it or an ancestor trained on.
    verdict: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    created_at_s: float = field(default_factory=time.time)
    sha256: str = ""  # `Registry.add` sets it.


@dataclass(frozen=True)
class Promotion:
    kind: Literal["promote", "rollback"]
    model: str | None  # Active from then on: a version, a shipped model's name, or None for the default.
    at_s: float


_ENTRIES = select(*(models.c[each.name] for each in fields(ModelEntry))).order_by(models.c.seq)


def _line(history: list[Promotion]) -> list[str | None]:
    """The default model, then each promotion that has not been rolled back. The last is active."""
    line: list[str | None] = [None]
    for step in history:
        line = [*line, step.model] if step.kind == "promote" else line[:-1]
    return line


class Registry:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, entry: ModelEntry, weights: bytes) -> None:
        """Register a model without making it active. The same weights again only renew the verdict and scores."""
        row = vars(entry) | {"weights": weights, "sha256": hashlib.sha256(weights).hexdigest()}
        statement = self._database.insert(models).values(row)
        renewed = {name: statement.excluded[name] for name in ("verdict", "scores", "weights", "sha256")}
        with self._database.writing() as connection:
            connection.execute(statement.on_conflict_do_update(index_elements=["network", "version"], set_=renewed))

    def entries(self, network: str | None = None, task: Task | None = None) -> list[ModelEntry]:
        """Oldest first."""
        query = _ENTRIES if network is None else _ENTRIES.where(models.c.network == network)
        with self._database.reading() as connection:
            rows = connection.execute(query if task is None else query.where(models.c.task == task)).mappings()
            return [ModelEntry(**row) for row in rows]

    def find(self, network: str, name_or_version: str, task: Task | None = None) -> ModelEntry | None:
        """That version, else the latest model of that name."""
        entries = self.entries(network, task)[::-1]
        by_version = (entry for entry in entries if entry.version == name_or_version)
        return next(by_version, None) or next((entry for entry in entries if entry.name == name_or_version), None)

    def weights(self, network: str, version: str) -> bytes:
        query = select(models.c.weights, models.c.sha256).filter_by(network=network, version=version)
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise NotFound(f"network {network!r} has no model {version!r}: see `remora models list`")
        if hashlib.sha256(row.weights).hexdigest() != row.sha256:
            raise CorruptModel(f"the stored weights of model {version!r} do not match their hash")
        return row.weights

    def active(self) -> dict[tuple[str, Task], str]:
        """By network and task, where it is not the default model."""
        latest = select(func.max(promotions.c.seq)).group_by(promotions.c.network, promotions.c.task)
        query = select(promotions).where(promotions.c.seq.in_(latest), promotions.c.model.is_not(None))
        with self._database.reading() as connection:
            return {(row.network, row.task): row.model for row in connection.execute(query)}

    def history(self, network: str, task: Task) -> list[Promotion]:
        """Oldest first."""
        with self._database.reading() as connection:
            return self._history(connection, network, task)

    def promote(self, network: str, task: Task, model: str, expect: Any = ...) -> None:
        """Make a version, or a shipped model's name, active. Given `expect`, only while that is the active one."""
        with self._database.writing() as connection:
            active = self._locked_line(connection, network, task)[-1]
            if expect is not ... and active != expect:
                raise Conflict(f"the active model changed meanwhile, to {active or 'the default'}: train again")
            if active != model:
                self._append(connection, network, task, Promotion("promote", model, time.time()))

    def rollback(self, network: str, task: Task) -> str | None:
        """Undo the latest promotion that still stands. Returns what is then active."""
        with self._database.writing() as connection:
            line = self._locked_line(connection, network, task)
            if len(line) == 1:
                raise NotFound(f"nothing to roll back: network {network!r} has the default {task} model")
            self._append(connection, network, task, Promotion("rollback", line[-2], time.time()))
        return line[-2]

    def _history(self, connection: Connection, network: str, task: Task) -> list[Promotion]:
        query = select(promotions).filter_by(network=network, task=task).order_by(promotions.c.seq)
        return [Promotion(row.kind, row.model, row.at_s) for row in connection.execute(query)]

    def _locked_line(self, connection: Connection, network: str, task: Task) -> list[str | None]:
        if not self._database.is_sqlite:
            connection.exec_driver_sql("LOCK TABLE promotions IN EXCLUSIVE MODE")  # Readers still pass.
        return _line(self._history(connection, network, task))

    def _append(self, connection: Connection, network: str, task: Task, step: Promotion) -> None:
        connection.execute(insert(promotions).values(network=network, task=task, **vars(step)))
