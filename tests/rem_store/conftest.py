import pytest

from remora.rem_store.rem import Rem


@pytest.fixture
def rem(db_url):
    with Rem.open(db_url) as opened:
        yield opened
