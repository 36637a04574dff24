import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # As the command does, and before NumPy or torch loads.

import pytest
from hypothesis import HealthCheck, settings

from support.postgres import Postgres

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def db_url(request, tmp_path):
    """An empty database of each kind."""
    return f"sqlite:///{tmp_path / 'rem.db'}" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
