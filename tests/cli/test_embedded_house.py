"""The support commands read a house that a host has open, with no server between."""

import asyncio
import json

import psycopg
import pytest

from baccarat import Bet, Slip, Spot
from tests.support.server import Server, run


def slip(request_id):
    return Slip(request_id=request_id, player_id="alice", table_id="three-card", bets=[Bet(Spot.BANKER, 100)])


async def test_each_support_command_reads_while_the_host_plays_on(site, house, tmp_path):
    played = (await house.play(slip("first"))).round
    before = await house.seat_player("alice")
    where = ["--database-url", site.url] if site.url else ["--data-dir", site.data_dir]

    async def read(*args):
        return json.loads((await asyncio.to_thread(run, *args, *where, "--json")).stdout)

    assert [each["round_id"] for each in (await read("rounds", "--player", "alice"))["rounds"]] == [played.round_id]
    assert (await read("replay", played.round_id))["matches"]
    assert (await read("dispute", played.round_id, "--key", house.active_key, "-o", tmp_path))["verified"]
    assert (await read("report"))["total"]["figures"]["staked"] == "100"
    await read("export", "-o", tmp_path / "log.jsonl")
    await asyncio.to_thread(run, "verify", tmp_path / "log.jsonl", "--key", house.active_key)

    # A second house would have retired the open commitment.
    assert (await house.play(slip("second"))).round.fairness.commitment == before.commitment


def test_a_role_that_may_only_read_is_enough(postgres_site):
    with Server(*postgres_site.flags) as server:
        run("play", "--server", server.address, "--player", "alice", "--bet", "tie=20")
    with psycopg.connect(postgres_site.url, autocommit=True) as owner:
        owner.execute("CREATE ROLE support_desk LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO support_desk")
        owner.execute("ALTER ROLE support_desk SET default_transaction_read_only = on")
    url = postgres_site.url.replace("//postgres@", "//support_desk@")
    assert url != postgres_site.url
    assert "Found 1 round" in run("rounds", "--database-url", url).stdout


def test_variables_that_are_meant_for_serve_leave_the_commands_with_the_server(sqlite_site, tmp_path):
    exported = {"BACCARAT_DATA_DIR": str(tmp_path / "none"), "BACCARAT_DATABASE_URL": "postgresql://127.0.0.1:1/none"}
    with Server(*sqlite_site.flags) as server:
        assert "Found no round" in run("rounds", "--server", server.address, env=exported).stdout


@pytest.mark.parametrize(
    ("more", "told"), [([], "there is no database at"), (["--server", "127.0.0.1:1"], "give either --server")]
)
def test_a_wrong_place_is_named_and_nothing_is_made(tmp_path, more, told):
    assert told in run("rounds", "--data-dir", tmp_path / "none", *more, expect=2).stderr
    assert not (tmp_path / "none").exists()
