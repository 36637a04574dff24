"""Alembic's scripts. `remora.rem_store.migrate` runs them."""
