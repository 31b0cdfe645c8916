import gc
import shutil
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

from baccarat import open_house
from baccarat.house.keys import rotation
from baccarat.house.log import sealer
from baccarat.house.witnesses import calling
from baccarat.store.citus.distribute import distribute
from baccarat.store.location import PostgresLocation, locate
from baccarat.store.migrate import migrate
from tests.support.citus import HOW_TO_INSTALL, SHARDS, Citus, is_installed
from tests.support.postgres import Postgres
from tests.support.server import Server
from tests.support.site import Site

pytest.register_assert_rewrite("tests.machine")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--citus", action="store_true", help="run only tests of a database, on Citus")


def pytest_configure(config):
    if config.getoption("citus") and not is_installed():
        raise pytest.UsageError(HOW_TO_INSTALL)


def pytest_collection_modifyitems(config, items):
    if config.getoption("citus"):
        config.hook.pytest_deselected(items=[each for each in items if not _runs_on_citus(each)])
        items[:] = filter(_runs_on_citus, items)


def pytest_collection_finish():
    # Otherwise each full collection would walk every module and test again.
    gc.freeze()


def _runs_on_citus(item):
    given = item.callspec.params.values() if hasattr(item, "callspec") else ()
    stores = {each for each in given if isinstance(each, str)}
    if "sqlite" in stores or item.get_closest_marker("unsharded"):
        return False
    return "postgres" in stores or item.path.parent.name == "shards" or {"postgres", "new_site"} & {*item.fixturenames}


@pytest.fixture(autouse=True)
def own_app_folder(tmp_path, monkeypatch):
    """`baccarat play` counts unplayed slips in the user's folder, which no test may read or leave a file in."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    # Autovacuum would start a process a minute for each of the hundreds of databases that tests leave behind.
    with Citus() if pytestconfig.getoption("citus") else Postgres({"autovacuum": "off"}) as server:
        yield server


@pytest.fixture(scope="session")
def migrated_template(postgres):
    name = postgres.create_database()
    migrate(location := PostgresLocation.parse(postgres.url(name)))
    if isinstance(postgres, Citus):
        distribute(location, SHARDS)
    return name


@pytest.fixture(scope="session")
def new_site(request, tmp_path_factory):
    """For tests that need only one store. It is SQLite, or with `--citus` that."""

    def make():
        if not request.config.getoption("citus"):
            return Site(tmp_path_factory.mktemp("site"))
        citus, template = map(request.getfixturevalue, ("postgres", "migrated_template"))
        return Site(tmp_path_factory.mktemp("site"), citus.url(citus.create_database(template)))

    return make


@pytest.fixture(scope="module")
def home(new_site):
    """A site that a module's tests share."""
    return new_site()


@pytest.fixture(scope="module")
def server(home):
    """That site, served with the usual flags. A module that needs others has a `server` of its own."""
    with Server(*home.flags) as started:
        yield started


@pytest.fixture
def player(request):
    """An id that no other test of a shared server has."""
    return request.node.name[-100:]


@pytest.fixture
def postgres_site(postgres, migrated_template, tmp_path):
    with postgres.tidying() if isinstance(postgres, Citus) else nullcontext():
        yield Site(tmp_path / "data", postgres.url(postgres.create_database(migrated_template)))


@pytest.fixture
def sqlite_site(tmp_path):
    return Site(tmp_path / "data")


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    migrate(location := locate(None, tmp_path_factory.mktemp("template")))
    return location.path


@pytest.fixture(params=["sqlite", "postgres"])
def site(request):
    """Each behaviour test runs on both stores. Copying a database is far quicker than migrating one."""
    made = request.getfixturevalue(f"{request.param}_site")
    if request.param == "sqlite":
        shutil.copy(request.getfixturevalue("migrated_file"), made.location.path)
    return made


@pytest.fixture
async def house(site):
    async with open_house(site.data_dir, database_url=site.url) as opened:
        yield opened


@pytest.fixture
def quick_witnessing(monkeypatch):
    """Cut short the waits between offers, in a house of this process."""
    for module, names in (
        (calling, ("POLL_SECONDS", "RETRY_SECONDS", "TAKE_OVER_SECONDS", "BUSY_SECONDS")),
        (sealer, ("SEAL_SECONDS",)),
        (rotation, ("RELOAD_SECONDS",)),
    ):
        for name in names:
            monkeypatch.setattr(module, name, 0.02)
