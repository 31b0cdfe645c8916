"""Two brands and their host take turns on one backend of PgBouncer's, in transaction mode."""

import asyncio

from baccarat.store.migrate import migrate
from tests.faults.databases import pgbouncer
from tests.support.audits import findings_of, play_some
from tests.support.brands import Host
from tests.support.server import run
from tests.support.site import Site


async def test_no_brands_schema_stays_on_a_shared_backend(postgres, tmp_path):
    host = Host(postgres, tmp_path)
    before = host.dump("--schema=public")
    with pgbouncer(tmp_path, postgres, host.name, host.name, pool_size=1) as port:
        url = f"postgresql://{host.name}@127.0.0.1:{port}/{host.name}"
        own, north, south = (Site(tmp_path / str(name), url, name) for name in (None, "north", "south"))
        [(backend,)] = own.sql("SELECT pg_backend_pid()")
        await asyncio.gather(*(asyncio.to_thread(migrate, site.location) for site in (north, south, north)))
        async with north.open() as one, south.open() as other:
            for _ in range(5):
                *_, players = await asyncio.gather(
                    play_some(one, 30), play_some(other, 20), asyncio.to_thread(own.sql, "TABLE players")
                )
                assert players == [("ann",)]
            assert await asyncio.to_thread(findings_of, north) == []
        run("recover", *south.flags, "--yes")
        assert "Passed." in run("audit", *south.flags, "--key", south.key).stdout
        assert (north.count("rounds"), south.count("rounds")) == (150, 100)
        assert own.sql("SELECT pg_backend_pid(), current_setting('search_path')") == [(backend, '"$user", public')]
    assert host.dump("--schema=public") == before
