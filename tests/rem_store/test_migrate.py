import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from remora.errors import RemoraError
from remora.rem_store import migrate
from remora.rem_store.database import Database
from remora.rem_store.errors import Unavailable, Unusable
from remora.rem_store.rem import Rem
from remora.rem_store.schema import metadata
from support.postgres import free_port
from support.records import request, row

# Each fork migrates and is killed one statement later than the last, until one gets through.
KILL_AT_EVERY_STATEMENT = """
import itertools, os, signal, sys
import alembic.command, alembic.config
from sqlalchemy import event, inspect
from remora.rem_store.database import Database
from remora.rem_store.migrate import migrate

for last in itertools.count():
    database = Database(sys.argv[1])
    if not os.fork():
        writes = itertools.count()
        def maybe_die(connection, cursor, statement, *rest):
            if statement.split()[0] in ("CREATE", "INSERT") and next(writes) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        event.listen(database.engine, "after_cursor_execute", maybe_die)
        migrate(database, create=True)
        os._exit(0)
    status = os.wait()[1]
    with database.connect() as connection:
        print(os.waitstatus_to_exitcode(status), len(inspect(connection).get_table_names()), flush=True)
    database.close()
    if not os.WIFSIGNALED(status):
        break
"""


def run_sql(url, *statements):
    """Returns the database's tables afterwards."""
    database = Database(url)
    with database.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
        connection.commit()
        tables = inspect(connection).get_table_names()
    database.close()
    return tables


def test_the_migrations_build_exactly_the_schema(rem):
    with rem.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrate.VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
    assert ScriptDirectory(str(Path(migrate.__file__).with_name("migrations"))).get_current_head() == migrate.HEAD


def test_a_migration_killed_at_any_statement_leaves_no_trace(db_url):
    printed = subprocess.check_output([sys.executable, "-c", KILL_AT_EVERY_STATEMENT, db_url], text=True, timeout=300)

    *killed, whole = (tuple(map(int, line.split())) for line in printed.splitlines())

    assert len(killed) > len(metadata.tables) and set(killed) == {(-signal.SIGKILL, 0)}
    assert whole == (0, len(metadata.tables) + 1)
    with Rem.open(db_url) as rem:
        assert rem.log.write([row()]) == [None]


def test_migrations_started_together_run_once(db_url):
    together = threading.Barrier(4)

    def start(_):
        together.wait()
        with Rem.open(db_url) as rem:
            rem.log.write([row()])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(4)))

    with Rem.open(db_url) as rem, rem.database.reading() as connection:
        assert rem.log.count("default", "muting") == 4
        assert connection.exec_driver_sql("SELECT * FROM remora_version").all() == [(migrate.HEAD,)]


def test_a_newer_database_is_refused_untouched(db_url):
    tables = run_sql(
        db_url, "CREATE TABLE remora_version (version_num TEXT)", "INSERT INTO remora_version VALUES ('9')"
    )
    rem = Rem(db_url)
    before = rem.database.path and rem.database.path.read_bytes()

    with pytest.raises(Unusable, match="newer release"):
        rem.connect()
    with pytest.raises(Unavailable):
        rem.log.write([row()])

    assert run_sql(db_url) == tables
    assert before == (rem.database.path and rem.database.path.read_bytes())


def test_another_programs_tables_are_left_alone(db_url):
    run_sql(db_url, "CREATE TABLE models (name TEXT)")

    with pytest.raises(Unusable, match="another program's table 'models'"):
        Rem.open(db_url)
    with pytest.raises(Unusable, match="holds no REM"):
        Rem.open(db_url, create=False)

    assert run_sql(db_url) == ["models"]


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("not a database\n" * 100)

    with pytest.raises(Unusable, match="not a SQLite database"):
        Rem.open(f"sqlite:///{path}")

    assert path.read_text() == "not a database\n" * 100


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:hunter2@127.0.0.1:{port}/rem",
        "postgresql://user@127.0.0.1:{port}/rem?password=hunter2",
        "postgresql://user:my@hunter2@127.0.0.1:{port}/rem",
        "postgresql://user:hunter2/rem",
        "postgresql:/user:hunter2@127.0.0.1:{port}/rem",
        "mysql://user:hunter2@127.0.0.1:{port}/rem",
        "sqlite://user:hunter2@/rem.db",
    ],
)
def test_no_error_shows_the_password(url):
    with pytest.raises(RemoraError) as raised:
        Rem.open(url.format(port=free_port()))

    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_new_database_can_be_synced_before_anything_is_read(db_url):
    with Rem.open(db_url) as rem:
        rem.sync()
        assert rem.log.count("lab", "muting") == 0


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_postgresql_database_that_is_not_utf8_is_refused_untouched(postgres, encoding):
    url = postgres.new_database(encoding)

    with pytest.raises(Unusable, match=f"encoded in {encoding}, and the REM needs UTF-8"):
        Rem.open(url)

    assert run_sql(url) == []


def test_any_text_is_stored_whatever_encoding_the_environment_asks_for(postgres_url, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with Rem.open(postgres_url) as rem:
        rem.log.write([row(request(network="東京"))])
        assert rem.log.count("東京", "muting") == 1
