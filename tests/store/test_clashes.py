"""Someone else's tables, indexes, types and functions, under names that baccarat needs."""

import pytest

from baccarat import StoreError
from baccarat.store.migrate import migrate
from tests.support.brands import Host
from tests.support.site import Site


@pytest.fixture
def host(postgres, tmp_path):
    return Host(postgres, tmp_path)


@pytest.mark.parametrize("revision", ["0001", "0002", "ae1027a6acf"])
async def test_someone_elses_tables_are_named_and_left_alone(host, revision):
    host.owner.sql(f"UPDATE alembic_version SET version_num = '{revision}'")
    before = host.dump()
    message = "alembic_version, players, rounds; nothing was changed; .* with --schema NAME"
    with pytest.raises(StoreError, match=message):
        migrate(host.owner.location)
    with pytest.raises(StoreError, match=message):
        async with host.owner.open():
            pass
    assert host.dump() == before


@pytest.mark.parametrize("schema", [None, "north"])
@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("alembic_version", "CREATE TABLE alembic_version (version_num text)"),
        ("house", "CREATE VIEW house AS SELECT 1"),
        ("rounds_by_player", "CREATE TABLE golf (name text); CREATE INDEX rounds_by_player ON golf (name)"),
        ("rules", "CREATE TYPE rules AS ENUM ('strict')"),
        ("refuse_change", "CREATE FUNCTION refuse_change() RETURNS int LANGUAGE sql AS 'SELECT 1'"),
        ("check_durable_v2", "CREATE FUNCTION check_durable_v2() RETURNS int LANGUAGE sql AS 'SELECT 1'"),
    ],
)
def test_any_kind_of_clash_is_named_and_changes_nothing(host, schema, name, statement):
    host.owner.sql("DROP SCHEMA public CASCADE", f"CREATE SCHEMA {schema or 'public'}")
    site = host.site(host.name, schema)
    site.sql(statement)
    before = host.dump()
    with pytest.raises(StoreError, match=f"not baccarat's.*{name}.*; nothing was changed; give .*--schema"):
        migrate(site.location)
    assert host.dump() == before


@pytest.mark.parametrize(
    "stamp", ["UPDATE alembic_version SET version_num = 'ae1027'", "INSERT INTO alembic_version VALUES ('ae1027')"]
)
def test_another_projects_revision_is_not_taken_for_a_newer_one_of_ours(site, stamp):
    migrate(site.location)
    site.sql(stamp)
    with pytest.raises(StoreError, match=r"another project has written to baccarat's alembic_version.*ae1027"):
        migrate(site.location)


def test_a_clash_on_sqlite_points_to_another_folder(tmp_path):
    site = Site(tmp_path)
    site.sql("CREATE TABLE players (name text)")
    with pytest.raises(StoreError, match="players; nothing was changed; give baccarat another --data-dir"):
        migrate(site.location)
    assert site.sql("SELECT name FROM sqlite_master") == [("players",)]
