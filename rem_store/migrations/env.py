"""Alembic runs this inside the transaction that `remora.rem_store.migrate` holds."""

from alembic import context

from remora.rem_store.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
