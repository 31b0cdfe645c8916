import pytest
from hypothesis import HealthCheck, settings

from baccarat import open_house
from baccarat.store.location import PostgresLocation
from baccarat.store.migrate import migrate
from tests.support.postgres import Postgres
from tests.support.site import Site

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_app_folder(tmp_path, monkeypatch):
    """`baccarat play` counts unplayed slips in the user's folder, which no test may read or leave a file in."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_template(postgres):
    name = postgres.create_database()
    migrate(PostgresLocation.parse(postgres.url(name)))
    return name


@pytest.fixture
def postgres_site(postgres, migrated_template, tmp_path):
    return Site(tmp_path / "data", postgres.url(postgres.create_database(migrated_template)))


@pytest.fixture
def sqlite_site(tmp_path):
    return Site(tmp_path / "data")


@pytest.fixture(params=["sqlite", "postgres"])
def site(request):
    """Each behaviour test runs on both stores."""
    return request.getfixturevalue(f"{request.param}_site")


@pytest.fixture
async def house(site):
    async with open_house(site.data_dir, database_url=site.url) as opened:
        yield opened
