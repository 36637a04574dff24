"""Whether the SQLite file at a path is still the one that was opened.

SQLite goes on writing to a file that was deleted or replaced, and takes whatever write-ahead log (WAL) lies beside a
file for that file's own, which corrupts it. A new file shows in its inode. One that was copied over the old keeps the
inode, and shows in the stamp in its header, which checkpoints move only forward.
"""

import os
import secrets
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, NamedTuple

Change = Literal["deleted", "replaced", "overwritten", "parted from its -wal or -shm file"]

CHECKPOINT_WAIT_S = 1


class Stamp(NamedTuple):
    """In the two fields of the header that SQLite leaves to the application. Zeros: not stamped yet."""

    application_id: int  # Random, for each file.
    user_version: int  # Counts the checkpoints.

    @classmethod
    def read(cls, connection: sqlite3.Connection) -> "Stamp":
        return cls(*(connection.execute(f"PRAGMA {field}").fetchone()[0] for field in cls._fields))

    def write(self, connection: sqlite3.Connection) -> None:
        for field, value in self._asdict().items():
            connection.execute(f"PRAGMA {field} = {value}")

    def follows(self, earlier: "Stamp") -> bool:
        return earlier.application_id in (0, self.application_id) and self.user_version >= earlier.user_version


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_at(path: Path, opened: os.stat_result) -> bool:
    return (found := _stat(path)) is not None and os.path.samestat(found, opened)


def version_of(path: Path) -> tuple[int, int, int] | None:
    """Differs after each write to the file. None where there is no file."""
    return (found := _stat(path)) and (found.st_ino, found.st_size, found.st_mtime_ns)


class SqliteFile:
    """Holds a database in WAL mode open, so that its three files keep their inodes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = sqlite3.connect(path, timeout=CHECKPOINT_WAIT_S, check_same_thread=False)
        Stamp.read(self._connection)  # Opens the WAL.
        self._wal_path = Path(f"{path.resolve()}-wal")
        # Closing a file drops the process's locks on it. Of the three, only the WAL has none.
        self._wal = self._wal_path.open("r+b" if os.access(self._wal_path, os.W_OK) else "rb")
        self._beside = {each: each.stat() for each in (self._wal_path, Path(f"{path.resolve()}-shm"))}
        self._seen, self._stamp = path.stat(), self._stored_stamp()
        self._stamped_wal: tuple[int, int, int] | None = None
        self._lock = threading.Lock()

    def change(self) -> Change | None:
        """What has befallen the file. Takes three `stat` calls, unless the file was written to since the last time."""
        found = _stat(self._path)
        if found is None or not os.path.samestat(found, self._seen):
            return "replaced" if found else "deleted"
        if (found.st_mtime_ns, found.st_size) != (self._seen.st_mtime_ns, self._seen.st_size):
            with self._lock:
                if not (stamp := self._stored_stamp()).follows(self._stamp):
                    return "overwritten"
                self._seen, self._stamp = found, stamp
        whole = all(_is_at(path, opened) for path, opened in self._beside.items())
        return None if whole else "parted from its -wal or -shm file"

    def _stored_stamp(self) -> Stamp:
        """From the file alone, without its WAL."""
        with closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True)) as connection:
            try:
                connection.execute("PRAGMA writable_schema = ON")  # Else a file in mid-checkpoint counts as corrupt.
                return Stamp.read(connection)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                    raise
                return Stamp(0, 0)

    @property
    def needs_stamp(self) -> bool:
        return version_of(self._wal_path) != self._stamped_wal

    def stamp(self, connection: sqlite3.Connection) -> None:
        """In a transaction. The stamp reaches the file with the next checkpoint."""
        latest = Stamp.read(connection)
        identity = self._stamp.application_id or latest.application_id or 1 + secrets.randbits(30)
        Stamp(identity, max(latest.user_version, self._stamp.user_version) + 1).write(connection)

    def sync_wal(self) -> None:
        """A checkpoint does this too, but not while an older reader holds it back."""
        self._stamped_wal = version_of(self._wal_path)
        os.fsync(self._wal.fileno())

    def abandon(self, change: Change) -> None:
        """Take the WAL away from whatever is at the path now. A file that was only moved gets its last commits."""
        if change == "overwritten":
            self._wal.truncate(0)  # Else closing the last connection would copy it into the new content.
        else:
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA wal_checkpoint(FULL)")
        for path, opened in self._beside.items():
            if _is_at(path, opened):
                path.unlink(missing_ok=True)

    def close(self) -> None:
        self._connection.close()
        self._wal.close()
