import pytest

from remora.rem_store.rem import Rem
from support.memory_map import Memory


@pytest.fixture
def rem(db_url):
    with Rem.open(db_url) as opened:
        yield opened


@pytest.fixture
def tell():
    return Memory()
