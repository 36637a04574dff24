import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest

from remora.errors import RemoraError
from remora.rem_store.backup import back_up
from remora.rem_store.database import Database
from remora.rem_store.rem import Rem
from support.records import row


def ids_in(path):
    """From the file alone, as on a read-only disk."""
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [id_ for (id_,) in connection.execute("SELECT id FROM decisions ORDER BY seq")]


@pytest.fixture
def live(tmp_path):
    with Rem.open(f"sqlite:///{tmp_path / 'live.db'}") as rem:
        yield rem


def test_a_backup_amid_commits_and_checkpoints_holds_all_up_to_one_instant(live, tmp_path):
    written, done = [], Event()

    def write():
        while not done.is_set():
            live.log.write(rows := [row() for _ in range(3)])
            written.extend(each["id"] for each in rows)
            if len(written) % 30 == 0:
                live.sync()

    with ThreadPoolExecutor() as pool:
        writing, before = pool.submit(write), {}
        try:
            for copy in (tmp_path / f"copy-{number}.db" for number in range(8)):
                before[copy] = len(written)
                back_up(live.database, copy)
        finally:
            done.set()
        writing.result()

    assert live.database.loss is None and not list(tmp_path.glob("*partial*"))
    for copy, count in before.items():
        ids = ids_in(copy)
        assert ids == written[: len(ids)] and len(ids) >= count and len(ids) % 3 == 0
        assert copy.stat().st_mode & 0o077 == 0  # It holds UE positions.
        with Rem.open(f"sqlite:///{copy}", create=False) as restored:
            assert restored.log.count("default", "muting") == len(ids)


def test_a_backup_copied_over_the_live_file_is_not_mixed_with_later_commits(live, tmp_path):
    live.log.write([kept := row()])
    live.sync()
    back_up(live.database, copy := tmp_path / "copy.db")
    live.log.write([row() for _ in range(50)])

    live.database.path.write_bytes(copy.read_bytes())
    live.close()

    assert ids_in(live.database.path) == [kept["id"]]


def test_the_released_rem_is_copied_as_it_is_with_no_migration(tmp_path):
    with closing(sqlite3.connect(old := tmp_path / "old.db")) as connection:
        connection.executescript(Path(__file__).with_name("released.sql").read_text())
        dump = list(connection.iterdump())

    back_up(Database(f"sqlite:///{old}"), copy := tmp_path / "copy.db")

    for path in (old, copy):
        with closing(sqlite3.connect(path)) as connection:
            assert list(connection.iterdump()) == dump


@pytest.mark.parametrize(
    ("url", "target", "cause"),
    [
        ("sqlite:///live.db", "live.db", "overwrites nothing"),
        ("sqlite:///live.db", "notes.txt", "overwrites nothing"),
        ("sqlite:///live.db", "stray.db", "stray.db-wal is there already"),
        ("sqlite:///live.db", "missing/copy.db", "no folder"),
        ("sqlite:///typo.db", "copy.db", "no REM at"),
        ("sqlite:///notes.txt", "copy.db", "not a database"),
        ("postgresql://remora@127.0.0.1/never-reached", "copy.db", "pg_dump"),
    ],
)
def test_a_backup_that_cannot_be_made_says_why_and_leaves_nothing(live, tmp_path, monkeypatch, url, target, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("notes.txt", "stray.db-wal"):
        Path(name).write_text("notes\n" * 100)
    before = set(tmp_path.iterdir())

    with pytest.raises(RemoraError, match=cause):
        back_up(Database(url), Path(target))

    assert set(tmp_path.iterdir()) == before and Path("notes.txt").read_text() == "notes\n" * 100
