"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, PoolProxiedConnection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql import ClauseElement

from remora.rem_store.errors import Unavailable, Unusable

URL_EXAMPLES = "such as sqlite:///remora.db or postgresql://user:password@host/remora"
LOCK_WAIT_S = 10
POSTGRES_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
# `checkpoint` does this work off the hot path. SQLite's own, which waits for the disk inside a commit, is the backstop.
CHECKPOINT_BACKSTOP_PAGES = 16_000
CHECKPOINT, CHECKPOINT_ROUNDS, QUICK_CHECKPOINT_S = "PRAGMA wal_checkpoint(PASSIVE)", 4, 0.005


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise Unusable(f"the database must be given as a URL, {URL_EXAMPLES}") from None
    if "@" in f"{url.host}{url.database}{dict(url.query)}" and url.password is not None:
        raise Unusable("the database URL holds a second @: write one in a password as %40")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise Unusable(f"the REM runs on SQLite or PostgreSQL: give a URL {URL_EXAMPLES}")
    if url.database in (None, "", ":memory:") or url.host or url.username is not None:
        raise Unusable("the REM needs a file: give sqlite:///relative/path.db or sqlite:////absolute/path.db")
    return url.set(drivername="sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA synchronous = NORMAL")  # With WAL, a commit survives a killed process.
    connection.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_BACKSTOP_PAGES}")
    connection.execute(f"PRAGMA journal_size_limit = {2 * 4096 * CHECKPOINT_BACKSTOP_PAGES}")


class Database:
    def __init__(self, url: str) -> None:
        """Connects to nothing yet."""
        self._url = _parse(url)
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        self.path = Path(self._url.database or "") if self.is_sqlite else None
        self.name = str(self.path or self._url.set(drivername="postgresql", query={}))  # With the password hidden.
        self.ready = False  # Until the schema is known to be this release's, nothing may touch it.
        options: dict[str, Any] = {"timeout": LOCK_WAIT_S, "isolation_level": None}
        if not self.is_sqlite:
            options = {name: value for name, value in POSTGRES_DEFAULTS.items() if name not in self._url.query}
        try:
            self.engine = create_engine(
                self._url, connect_args=options, hide_parameters=True, pool_size=8, pool_timeout=LOCK_WAIT_S
            )
        except (exc.ArgumentError, ValueError):
            raise Unusable(f"the options after the ? in the URL of {self.name} are not understood") from None
        # SQLite's writers poll for their turn, in sleeps of milliseconds. Within a process they can queue instead.
        self._one_writer: AbstractContextManager[Any] = threading.RLock() if self.is_sqlite else nullcontext()
        self._spare: list[PoolProxiedConnection] = []  # For `cursor`, which cannot afford a trip to the pool.
        self._driver_error: type[Exception] = self.engine.dialect.loaded_dbapi.Error
        if self.is_sqlite:
            event.listen(self.engine, "connect", _set_up_sqlite)

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def compile(self, statement: ClauseElement, columns: list[str] | None = None) -> str:
        """SQL with named parameters, for `cursor`."""
        dialect = sqlite.dialect(paramstyle="named") if self.is_sqlite else self.engine.dialect
        return str(statement.compile(dialect=dialect, column_keys=columns))

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection, whatever the schema."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, self._driver_error) as error:
            raise self._unavailable(error) from None

    def reading(self) -> AbstractContextManager[Connection]:
        self._require_ready()
        return self.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, committed at the end."""
        with self._one_writer, self.reading() as connection, connection.begin():
            if self.is_sqlite:  # A read that turns into a write would fail at once, without waiting for the lock.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """`writing` on the driver's own cursor. SQLAlchemy's execution costs more than a decision's insert does."""
        self._require_ready()
        with self._one_writer:
            connection = None
            try:
                connection = self._take_spare()
                cursor = connection.cursor()
                if self.is_sqlite:
                    cursor.execute("BEGIN IMMEDIATE")
                yield cursor
                connection.commit()
                self._spare.append(connection)
            except BaseException as error:
                if connection is not None:
                    connection.invalidate()
                    self.close()  # After a server's restart the other connections are dead too.
                if isinstance(error, (exc.DBAPIError, exc.TimeoutError, self._driver_error)):
                    raise self._unavailable(error) from None
                raise

    def each_changed(self, cursor: Any, sql: str, rows: Sequence[Mapping[str, Any]]) -> list[bool]:
        """Run `sql` for each row, on PostgreSQL in one round trip. Says for each whether it changed anything."""
        if self.is_sqlite or len(rows) < 2:
            return [cursor.execute(sql, row).rowcount > 0 for row in rows]
        cursor.executemany(sql, rows, returning=True)
        changed = [cursor.rowcount > 0]
        while cursor.nextset():
            changed.append(cursor.rowcount > 0)
        return changed

    def _take_spare(self) -> PoolProxiedConnection:
        try:
            return self._spare.pop()
        except IndexError:
            return self.engine.raw_connection()

    def close(self) -> None:
        """Drop the idle connections. Later calls make new ones."""
        spare, self._spare = self._spare, []
        for connection in spare:
            connection.invalidate()
        self.engine.dispose()

    def checkpoint(self) -> None:
        """Put SQLite's committed transactions safely on the disk, holding up no writer for long.

        SQLite reuses its log file only if no commit came during a checkpoint, and appending costs twice as much. So
        once a round is quick, one more runs with this process's writers held.
        """
        if self.is_sqlite:
            with self.reading() as connection:
                for _ in range(CHECKPOINT_ROUNDS):
                    started_s = time.perf_counter()
                    connection.exec_driver_sql(CHECKPOINT)
                    if time.perf_counter() - started_s < QUICK_CHECKPOINT_S:
                        with self._one_writer:
                            connection.exec_driver_sql(CHECKPOINT)
                        return

    def _require_ready(self) -> None:
        if not self.ready:
            raise Unavailable(f"the database {self.name} has not been reached yet")

    def _unavailable(self, error: Exception) -> Unavailable | Unusable:
        cause = getattr(error, "orig", error)
        reason = str(cause).strip().partition("\n")[0]
        if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB and not self.ready:
            return Unusable(f"{self.name} is not a SQLite database: give another path")
        return Unavailable(f"the database {self.name} is not available: {reason}")
