"""The SQLite file is taken away from under a running controller."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from remora.rem_store.rem import Rem
from support.controller import until
from support.records import row
from support.street import feedback, request


def ids_in(path):
    with closing(sqlite3.connect(f"file:{path}?mode=rw", uri=True)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {id_ for (id_,) in connection.execute("SELECT id FROM decisions")}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rem.db"


@pytest.fixture
def other(tmp_path):
    with Rem.open(f"sqlite:///{tmp_path / 'other.db'}") as rem:
        rem.log.write([row() for _ in range(40)])
    return tmp_path / "other.db"


def delete_all(path, _other):
    for each in path.parent.glob("rem.db*"):
        each.unlink(missing_ok=True)


MISHAPS = {  # What happens, and whose rows the file at the path must hold afterwards.
    "deleted": (lambda path, other: path.unlink(), None),
    "deleted with its WAL": (delete_all, None),
    "replaced": (lambda path, other: other.replace(path), "other"),
    "overwritten": (lambda path, other: shutil.copyfile(other, path), "other"),
    "parted from its WAL": (lambda path, other: Path(f"{path}-wal").unlink(), "own"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_only_what_is_in_the_file_at_the_path_counts_as_logged(serve, sqlite_url, path, other, mishap):
    controller, (happen, whose) = serve(sqlite_url), MISHAPS[mishap]
    bodies = [request("muting", request_id=f"step-{step}") for step in range(20)]
    kept = {"own": {controller.decide(body)["decision_id"] for body in bodies}, "other": ids_in(other), None: set()}

    happen(path, other)

    unlogged = controller.decide(request("muting"))
    assert not unlogged["logged"] and not controller.decide(bodies[-1])["logged"]
    state = controller.http.get("/ric/v1/health/ready").json()
    assert state["database"] == "down" and mishap.split()[0] in state["warning"]
    logged = until(lambda: (answer := controller.decide(request("muting")))["logged"] and answer)
    until(lambda: controller.post("/feedback", feedback(unlogged)).status_code == 200)
    assert ids_in(path) >= {unlogged["decision_id"], logged["decision_id"], *kept[whose]}
    assert any(mishap.split()[0] in line["event"] for line in controller.logs() if line["level"] == "error")
    assert controller.stop() == 0
    assert ids_in(path) >= kept[whose]


def test_a_file_that_is_no_rem_is_left_alone_and_decisions_go_on(serve, sqlite_url, path, other):
    controller = serve(sqlite_url)
    controller.decide(request("muting"))
    path.write_text("notes\n" * 1000)

    until(lambda: any("not a SQLite database" in line.get("cause", "") for line in controller.logs()))

    assert not controller.decide(request("muting"))["logged"]
    assert path.read_text() == "notes\n" * 1000
    other.replace(path)
    until(lambda: controller.decide(request("muting"))["logged"])


def test_a_file_that_is_moved_away_takes_its_last_commits_along(sqlite_url, path):
    with Rem.open(sqlite_url) as rem:
        rem.log.write([written := row()])
        moved = path.rename(path.with_name("moved.db"))

    assert ids_in(moved) == {written["id"]}
    assert not list(path.parent.glob("rem.db*"))


def test_an_earlier_copy_put_back_in_place_is_not_mixed_with_later_commits(sqlite_url, path):
    with Rem.open(sqlite_url) as rem:
        rem.log.write([first := row()])
        rem.sync()
        copy = shutil.copyfile(path, path.with_name("copy.db"))
        for _ in range(2):
            rem.sync()
            rem.log.write([row() for _ in range(50)])
        shutil.copyfile(copy, path)

    assert ids_in(path) == {first["id"]}


def test_other_programs_checkpoints_and_vacuums_are_no_loss(sqlite_url, path):
    with Rem.open(sqlite_url) as rem, closing(sqlite3.connect(path, isolation_level=None)) as program:
        for statement in ("PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)") * 2:
            rem.log.write([row()])
            program.execute(statement)
            with Rem.open(sqlite_url) as second:
                second.sync()
            rem.sync()

        assert (rem.database.loss, rem.log.count("default", "muting")) == (None, 6)
