import pytest


@pytest.fixture(scope="session")
def ns3_cache(pytestconfig):
    """ns-3 programs are built in pytest's own cache, which its workers share, and not in the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(pytestconfig.cache.mkdir("ns3")))
        yield
