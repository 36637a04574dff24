"""A live copy of a SQLite REM. Copying the file itself would miss the commits that are still in its WAL."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from remora.errors import RemoraError
from remora.rem_store.database import LOCK_WAIT_S, Database
from remora.rem_store.migrate import VERSION_TABLE
from remora.rem_store.sqlite_file import Stamp


def back_up(database: Database, target: Path) -> None:
    """The copy is of one instant, and appears whole or not at all. The REM is not migrated, whatever its release."""
    if database.path is None:
        raise RemoraError("PostgreSQL has its own live backup: run `pg_dump --format custom --file FILE URL`")
    if not database.path.is_file():
        raise RemoraError(f"there is no REM at {database.name}: check the path")
    if not target.parent.is_dir():
        raise RemoraError(f"there is no folder {target.parent} for the backup: make it, or check the path")
    for taken in (target, Path(f"{target}-wal"), Path(f"{target}-journal")):  # SQLite would apply a stray log to it.
        if os.path.lexists(taken):
            raise RemoraError(f"{taken} is there already, and a backup overwrites nothing: give another name")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.", suffix=".partial") as folder:
        partial = Path(folder) / target.name
        partial.touch(mode=0o600)  # It holds UE positions.
        try:
            _copy(database.path, partial)
        except sqlite3.Error as error:
            raise RemoraError(f"{database.name} could not be backed up to {target}: {error}") from None
        partial.rename(target)


def _copy(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source, timeout=LOCK_WAIT_S)) as rem, closing(sqlite3.connect(target)) as copy:
        rem.execute(f"SELECT * FROM {VERSION_TABLE}").fetchall()  # Else it is no REM.
        rem.backup(copy)  # In one read transaction, which holds up no writer.
        copy.execute("PRAGMA journal_mode = DELETE")  # One file, which can be read from a read-only folder.
        Stamp(0, 0).write(copy)  # So that a controller can tell it from the original.
