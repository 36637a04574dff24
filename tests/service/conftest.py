import uuid
from contextlib import ExitStack

import pytest

from support.forked import ForkedController


@pytest.fixture(scope="session")
def controller(tmp_path_factory):
    """One controller on SQLite for all the tests that leave it whole. Each keeps to its own `network`."""
    with ForkedController(f"sqlite:///{tmp_path_factory.mktemp('controller') / 'rem.db'}") as running:
        yield running


@pytest.fixture
def network():
    return f"net-{uuid.uuid4().hex}"


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'rem.db'}"


@pytest.fixture
def serve():
    """Starts controllers, and stops them when the test ends."""
    with ExitStack() as running:
        yield lambda *arguments, **options: running.enter_context(ForkedController(*arguments, **options))
