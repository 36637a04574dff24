"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

from sqlalchemy import URL, Connection, PoolProxiedConnection, QueuePool, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql import ClauseElement

from remora.rem_store.errors import Rejected, Unavailable, Unusable
from remora.rem_store.sqlite_file import Change, SqliteFile, version_of

URL_EXAMPLES = "such as sqlite:///remora.db or postgresql://user:password@host/remora"
LOCK_WAIT_S = 10
POSTGRES_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
# `checkpoint` does this work off the hot path. SQLite's own, which waits for the disk inside a commit, is the backstop.
CHECKPOINT_BACKSTOP_PAGES = 16_000
CHECKPOINT, CHECKPOINT_ROUNDS, QUICK_CHECKPOINT_S = "PRAGMA wal_checkpoint(PASSIVE)", 4, 0.005
# SQLSTATE classes that blame the row: bad data, a constraint, a limit on size, a trigger's exception.
ROW_FAULTS = ("22", "23", "54", "P0")


class Loss(NamedTuple):
    """The SQLite file was taken away while it was open."""

    change: Change
    at_s: float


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
        self.loss: Loss | None = None  # The latest.
        self._file: SqliteFile | None = None
        self._version_found: object = None  # Of the file at the path, at the last try to open it after a loss.
        options: dict[str, Any] = {"timeout": LOCK_WAIT_S, "isolation_level": None}
        if not self.is_sqlite:
            options = {name: value for name, value in POSTGRES_DEFAULTS.items() if name not in self._url.query}
            options["client_encoding"] = "utf8"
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
        self._require_file()
        return self.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, committed at the end."""
        with self._one_writer:
            with self.reading() as connection, connection.begin():
                if self.is_sqlite:  # A read that turns into a write would fail at once, without waiting for the lock.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
            self._require_file()

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """`writing` on the driver's own cursor. SQLAlchemy's execution costs more than a decision's insert does."""
        with self._one_writer:
            self._require_ready()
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
                    if self.is_sqlite:  # Closing alone would keep the lock for as long as the error is remembered.
                        with suppress(sqlite3.Error):
                            connection.rollback()
                    connection.invalidate()
                if not isinstance(error, (exc.DBAPIError, exc.TimeoutError, self._driver_error)):
                    raise
                self._require_file()
                refusal = self._unavailable(error)
                if not (self.is_sqlite or isinstance(refusal, Rejected)):
                    self._drop_connections()  # After a server's restart the others are dead too.
                raise refusal from None
            self._require_file()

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
            self._require_file()
            return self.engine.raw_connection()

    def _drop_spares(self) -> None:
        spare, self._spare = self._spare, []
        for connection in spare:
            connection.invalidate()

    def _drop_connections(self) -> None:
        """The idle ones. Later calls make new ones."""
        self._drop_spares()
        self.engine.dispose()

    def close(self) -> None:
        with suppress(Unavailable):
            self._require_file()  # Closing checkpoints, which must not reach another file.
        self._drop_connections()
        if file := self._file:
            self._file = None
            file.close()

    def mark_ready(self) -> None:
        """The schema is this release's. From now on each commit checks that its file is still at the path."""
        if self.path and not self._file:
            with self._file_errors():
                self._file = SqliteFile(self.path)
        self.ready = True

    def prepare_to_reopen(self) -> None:
        """After a loss: raises `Unavailable` while the old file is in use, or the new one may still be being copied."""
        if self.path and self.loss and not self.ready:
            self._drop_spares()
            with self._file_errors():
                before, self._version_found = self._version_found, version_of(self.path)
            if before != self._version_found or cast(QueuePool, self.engine.pool).checkedout():
                self._require_ready()
            self.close()

    def checkpoint(self) -> None:
        """Put SQLite's committed transactions safely on the disk, holding up no writer for long.

        SQLite reuses its log file only if no commit came during a checkpoint, and appending costs twice as much. So
        once a round is quick, one more runs with this process's writers held.
        """
        if not (file := self._file):
            return
        with self._file_errors():
            if file.needs_stamp:
                with self.cursor() as cursor:
                    file.stamp(cursor.connection)
                file.sync_wal()
        for _ in range(CHECKPOINT_ROUNDS):
            started_s = time.perf_counter()
            self._checkpoint_once()
            if time.perf_counter() - started_s < QUICK_CHECKPOINT_S:
                with self._one_writer:
                    return self._checkpoint_once()

    def _checkpoint_once(self) -> None:
        """SQLite before 3.51.3 loses commits if one restarts the WAL as a checkpoint begins (its "WAL-reset bug").

        An open reader rules that out in every process: either it reads the WAL, which then cannot restart, or it reads
        the file alone, which the checkpoint then cannot write.
        """
        with self.reading() as reader, self.connect() as connection:
            reader.exec_driver_sql("BEGIN")
            reader.exec_driver_sql("PRAGMA schema_version").all()
            connection.exec_driver_sql("PRAGMA schema_version").all()  # A checkpoint needs a read to open the WAL.
            connection.exec_driver_sql(CHECKPOINT).all()

    def _require_ready(self) -> None:
        if not self.ready:
            state = f"was {self.loss.change} while in use" if self.loss else "has not been reached yet"
            raise Unavailable(f"the database {self.name} {state}")

    def _require_file(self) -> None:
        """As `_require_ready`, after a look at the SQLite file."""
        if self.ready and (file := self._file):
            with self._file_errors():
                if file.change():
                    with self._one_writer:
                        if self.ready and file is self._file and (change := file.change()):
                            self.ready, self.loss, self._version_found = False, Loss(change, time.time()), object()
                            file.abandon(change)
        self._require_ready()

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> Unavailable | Unusable:
        cause = getattr(error, "orig", error)
        reason = str(cause).strip().partition("\n")[0]
        if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB and not self.ready:
            return Unusable(f"{self.name} is not a SQLite database: give another path")
        driver, sqlstate = self.engine.dialect.loaded_dbapi, getattr(cause, "sqlstate", None) or ""
        if isinstance(cause, (driver.IntegrityError, driver.DataError)) or sqlstate.startswith(ROW_FAULTS):
            return Rejected(f"the database {self.name} rejected a row: {reason}")
        return Unavailable(f"the database {self.name} is not available: {reason}")
