import pytest

from baccarat import StoreError
from baccarat.store.migrate import migrate
from tests.support.site import Site


@pytest.mark.parametrize("revision", ["0001", "0002", "ae1027a6acf"])
async def test_someone_elses_tables_are_named_and_left_alone(postgres, tmp_path, revision):
    site = Site(tmp_path, postgres.url(postgres.create_database()))
    site.sql("CREATE TABLE players AS SELECT 'ann' AS name")
    site.sql(f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
    with pytest.raises(StoreError, match="alembic_version, players; nothing was changed"):
        migrate(site.location)
    with pytest.raises(StoreError, match="alembic_version, players; nothing was changed"):
        async with site.open():
            pass
    assert site.sql("SELECT * FROM players, alembic_version") == [("ann", revision)]
    assert site.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(2,)]
