"""Brings a database to this release's schema, in one transaction and once among all who try."""

import sqlite3
import time
from pathlib import Path

from sqlalchemy import Connection, exc, inspect

from remora.rem_store.database import LOCK_WAIT_S, Database
from remora.rem_store.errors import Unusable
from remora.rem_store.schema import metadata

HEAD = "0002"  # The latest migration. Naming it spares an up-to-date database the import of Alembic.
VERSION_TABLE = "remora_version"  # Not Alembic's default, which another program in the database may be using.
ADVISORY_LOCK = int.from_bytes(b"remora")


def migrate(database: Database, create: bool) -> None:
    if not create and database.path and not database.path.is_file():
        raise Unusable(f"there is no REM at {database.name}: check the path, or make one with `remora serve`")
    if database.path and not database.path.parent.is_dir():
        raise Unusable(f"there is no folder {database.path.parent} for the REM: make it, or check the path")
    with database.connect() as connection:
        if not database.is_sqlite:
            _require_utf8(database, connection)
        revision = _revision(connection)
        connection.rollback()
        if revision is None and not create:
            raise Unusable(f"{database.name} holds no REM: check the URL, or make one with `remora serve`")
        if revision != HEAD:
            _upgrade(database, connection)
        if database.is_sqlite:
            _use_wal(connection)
    database.mark_ready()


def _require_utf8(database: Database, connection: Connection) -> None:
    """Ids are any Unicode text."""
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
        raise Unusable(
            f"{database.name} is encoded in {encoding}, and the REM needs UTF-8: make a database with "
            "`createdb --encoding UTF8 --locale C --template template0`, and move any data to it with pg_dump"
        )


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def _upgrade(database: Database, connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with connection.begin():
        lock = "BEGIN IMMEDIATE" if database.is_sqlite else f"SELECT pg_advisory_xact_lock({ADVISORY_LOCK})"
        connection.exec_driver_sql(lock)
        revision = _revision(connection)
        if revision is not None and revision not in known:
            raise Unusable(
                f"{database.name} is from a newer release of Remora (schema {revision}; this one knows up to {HEAD}), "
                "and was left untouched: upgrade Remora"
            )
        if revision is None and (taken := set(inspect(connection).get_table_names()) & set(metadata.tables)):
            raise Unusable(f"{database.name} has another program's table {min(taken)!r}: give the REM its own database")
        command.upgrade(config, "head")


def _use_wal(connection: Connection) -> None:
    """This is the one statement for which SQLite does not wait for a lock."""
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            return
        except exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
