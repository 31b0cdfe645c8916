import pytest

from baccarat.store.citus.distribute import distribute
from baccarat.store.migrate import migrate
from tests.support.citus import SHARDS, Citus
from tests.support.site import Site


@pytest.fixture
def cluster():
    """Of the test's own, since these tests stop and restore its nodes."""
    with Citus() as own:
        yield own


@pytest.fixture
def database(cluster):
    return cluster.create_database()


@pytest.fixture
def site(cluster, database, tmp_path):
    site = Site(tmp_path / "data", cluster.url(database))
    migrate(site.location)
    distribute(site.location, SHARDS)
    return site
