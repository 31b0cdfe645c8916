"""The store's own defences, one at a time and in-process."""

import asyncio
from contextlib import asynccontextmanager, closing

import psycopg
import pytest

from baccarat.store.errors import StoreUnavailable
from baccarat.store.location import PostgresLocation, connect
from baccarat.store.postgres import PostgresStore, end_stalled_transactions
from baccarat.store.store import Lane
from tests.faults.relay import Relay
from tests.support.waiting import wait_until


@pytest.fixture
def relay(postgres):
    with Relay(lambda: postgres.port) as opened:
        yield opened


def by_way_of(relay, site):
    return f"postgresql://postgres@127.0.0.1:{relay.port}/{site.location.parameters['dbname']}"


@asynccontextmanager
async def opened(url):
    database = PostgresStore(PostgresLocation.parse(url))
    try:
        yield database
    finally:
        await database.close()


def backend(connection):
    return connection.exec_driver_sql("SELECT pg_backend_pid()").scalar_one()


async def test_one_silent_connection_retires_those_of_every_lane(relay, postgres_site):
    async with opened(by_way_of(relay, postgres_site)) as database:
        before = await asyncio.gather(*(database.run(lane, backend) for lane in [*Lane] * 3))
        relay.black_hole()
        relay.heal()
        # One connection is cut rather than silent, to spare the wait.
        [link] = (each for each in relay.links if each.server_side_port == port_of(postgres_site, before[1]))
        link.cut()
        after = [await database.run(lane, backend) for lane in (Lane.SEAL, *Lane)]
    assert set(before).isdisjoint(after)


def port_of(site, pid):
    return site.sql(f"SELECT client_port FROM pg_stat_activity WHERE pid = {pid}")[0][0]


async def test_a_first_connection_that_falls_silent_is_given_up(relay, postgres_site, monkeypatch):
    async with opened(by_way_of(relay, postgres_site)) as database:
        monkeypatch.setattr(Lane.READ, "timeout_seconds", 1)
        trap = relay.arm(lambda link, data: b"version()" in data, lambda link, data: setattr(link, "swallowed", True))
        try:
            with pytest.raises(StoreUnavailable):
                await asyncio.wait_for(database.run(Lane.READ, backend), 30)
        finally:
            relay.cut()
        assert trap.link
        monkeypatch.undo()
        assert await database.run(Lane.READ, backend)


async def test_a_server_that_turns_read_only_answers_no_more_reads(postgres_site):
    def turn_read_only(connection):
        connection.exec_driver_sql("SET default_transaction_read_only = on")
        return backend(connection)

    async with opened(postgres_site.url) as database:
        demoted = await database.run(Lane.READ, turn_read_only)
        assert await database.run(Lane.READ, backend) != demoted


def test_only_a_stalled_session_that_holds_the_services_rows_is_ended(relay, postgres_site):
    url = by_way_of(relay, postgres_site)

    def stall(connection, first):
        connection.execute(first)
        trap = relay.arm(lambda link, data: b"half" in data, lambda link, data: link.forward(data[:-30]))
        connection.pgconn.send_query_params(b"SELECT $1::text", [b"half" * 100])
        wait_until(lambda: trap.link)

    def count(condition):
        query = f"SELECT count(*) FROM pg_stat_activity WHERE pid = ANY (ARRAY{pids}) AND {condition}"
        return postgres_site.sql(query)[0][0]

    with (
        closing(psycopg.connect(url)) as holder,
        closing(psycopg.connect(url)) as reader,
        closing(psycopg.connect(url, application_name="citus_rebalancer gpid=1")) as mover,
    ):
        pids = [each.info.backend_pid for each in (holder, reader, mover)]
        stall(mover, "SELECT FROM players FOR UPDATE")
        stall(holder, "SELECT FROM log_head FOR UPDATE")
        stall(reader, "SELECT FROM log_head")
        wait_until(lambda: count("state = 'active' AND query_start < now() - interval '2.5 s'") == 3)
        with connect(postgres_site.location) as connection:
            assert end_stalled_transactions(connection) == 1
        wait_until(lambda: not count(f"pid = {pids[0]}"))
        assert count(f"pid <> {pids[0]}") == 2
