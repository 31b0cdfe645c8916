"""Distributing an installation as an operator does: by the commands, with roles of which none is a superuser."""

import json
from itertools import product

import psycopg
import pytest

from tests.frozen.upgrade import upgrade_and_roll_back
from tests.support.citus import SHARDS, sql
from tests.support.ports import ask
from tests.support.release import HEAD, released
from tests.support.site import ORIGIN, Site, slip
from tests.support.tables import write_tables

PLAYERS = [f"player-{number}" for number in range(12)]


def make_roles(cluster, database, folder, schema=None):
    prefix = schema or "baccarat"
    roles = [f"{prefix}_{role}" for role in ("migrate", "serve", "audit")]
    room = (
        f"CREATE SCHEMA {schema} AUTHORIZATION {roles[0]}" if schema else f"GRANT CREATE ON SCHEMA public TO {roles[0]}"
    )
    sql(cluster.coordinator, database, *(f"CREATE ROLE {role} LOGIN" for role in roles), room)
    return [Site(folder, cluster.url(database, role), schema) for role in roles]


def play_all(server, request_id, table_id="three-card"):
    bet = {"spotId": "player_pair"} if table_id == "eur" else {"spot": "SPOT_BANKER"}
    fields = {"requestId": request_id, "tableId": table_id, "bets": [bet | {"stake": 100}]}
    answers = [ask(server, "grpc", "PlayRound", fields | {"playerId": each}) for each in PLAYERS]
    assert {each.code for each in answers} == {"OK"}, answers
    return [each.body["round"] for each in answers]


def distribute(owner, *, expect=0):
    return HEAD.run("distribute", *owner.flags[2:], "--shards", SHARDS, expect=expect)


def audit(auditor, *flags):
    return json.loads(HEAD.run("audit", *auditor.flags, "--key", auditor.key, "--json", *flags).stdout)


def test_a_database_of_release_1_0_is_upgraded_distributed_and_played_on(cluster, database, tmp_path):
    old, kept, receipts = released("1.0"), tmp_path / "checkpoint.txt", tmp_path / "export.jsonl"
    old.run("keys", "init", "--origin", ORIGIN, "--data-dir", tmp_path)
    owner, serve, auditor = make_roles(cluster, database, tmp_path)
    old.run("migrate", *owner.flags)
    with old.serve(*serve.flags) as server:
        before = play_all(server, "by 1.0")
        old.run("transfer", "--server", server.address, "--player=alice", "--kind=buy-in", "--amount=500")
        old.run("suspend", "--server", server.address, "--player=bob", "--reason=an inquiry")
        assert ask(server, "grpc", "CancelRequest", {"playerId": "alice", "requestId": "refunded"}).body["cancelled"]
        assert ask(server, "grpc", "GetProof", {"roundId": before[-1]["roundId"]}).code == "OK"
        old.run("export", "--server", server.address, "--output", receipts)
        old.run("monitor", "--server", server.address, "--key", serve.key, "--checkpoint", kept, "--once")
    assert "run `baccarat migrate` first" in distribute(owner, expect=2).stderr
    HEAD.run("migrate", *owner.flags)
    with HEAD.serve(*serve.flags):
        assert "a replica is still running" in distribute(owner, expect=2).stderr

    assert "is now distributed" in distribute(owner).stdout
    assert "was already distributed" in distribute(owner).stdout
    HEAD.run("migrate", *owner.flags)
    assert {cluster.worker_of(database, each) for each in PLAYERS} == set(cluster.workers)
    with HEAD.serve(*serve.flags, "--checkpoint", kept, "--tables", write_tables(tmp_path)) as server:
        assert [each["receipt"] for each in play_all(server, "by 1.0")] == [each["receipt"] for each in before]
        assert {each["number"] for each in play_all(server, "on Citus")} == {"2"}
        last = play_all(server, "in euros", "eur")[-1]
        assert ask(server, "grpc", "GetProof", {"roundId": last["roundId"]}).code == "OK"
        for player_id, request_id, reason in (
            ("alice", "refunded", "REQUEST_CANCELLED"),
            ("bob", "1", "PLAYER_SUSPENDED"),
        ):
            fields = {"playerId": player_id, "requestId": request_id, "tableId": "three-card"}
            assert (
                ask(server, "grpc", "PlayRound", fields | {"bets": [{"spot": "SPOT_TIE", "stake": 20}]}).reason
                == reason
            )
        HEAD.run("monitor", "--server", server.address, "--key", serve.key, "--checkpoint", kept, "--once")
    assert audit(auditor, "--checkpoint", kept, "--receipt", receipts)["passed"]
    assert auditor.count("rounds") == 3 * len(PLAYERS)
    HEAD.run("recover", *owner.flags, "--yes")
    assert audit(auditor)["passed"]


def test_a_database_that_1_1_distributed_is_upgraded_and_rolled_back_under_load(cluster, database, tmp_path):
    old = released("1.1")
    old.run("keys", "init", "--origin", ORIGIN, "--data-dir", tmp_path)
    owner, serve, auditor = make_roles(cluster, database, tmp_path)
    old.run("migrate", *owner.flags)
    old.run("distribute", *owner.flags[2:], "--shards", SHARDS)
    # The chart runs both commands before each upgrade.
    upgrade_and_roll_back(owner, serve, auditor, tmp_path, distributes=True)
    HEAD.run("recover", *owner.flags, "--yes")
    assert audit(auditor)["passed"]


def test_brands_are_distributed_each_in_its_schema(cluster, database, tmp_path):
    brands = [make_roles(cluster, database, tmp_path / name, name) for name in ("north", "south")]
    for owner, _, _ in brands:
        HEAD.run("migrate", *owner.flags)
        distribute(owner)
    for owner, serve, auditor in brands:
        with HEAD.serve(*serve.flags) as server:
            played = play_all(server, "the same id")
            assert ask(server, "grpc", "GetProof", {"roundId": played[-1]["roundId"]}).code == "OK"
        HEAD.run("recover", *owner.flags, "--yes")
        assert audit(auditor)["passed"]
        assert auditor.count("rounds") == len(PLAYERS)


async def test_not_even_the_owner_changes_a_round_through_any_node(cluster, database, site):
    async with site.open() as house:
        await house.play_many([slip(each) for each in PLAYERS])
    changes = "UPDATE rounds SET pinned = true", "DELETE FROM rounds WHERE player_id = 'player-1'", "TRUNCATE rounds"
    # A shard that moves is made anew.
    source = cluster.worker_of(database, "player-1")
    target = next(each for each in cluster.workers if each is not source)
    shard = "get_shard_id_for_distribution_column('players', 'player-1')"
    move = f"{shard}, '127.0.0.1', {source.port}, '127.0.0.1', {target.port}, 'block_writes'"
    sql(cluster.coordinator, database, f"SELECT citus_move_shard_placement({move})")
    changes += "DELETE FROM rounds WHERE player_id = 'player-2'", "DELETE FROM commitments", "DELETE FROM rules"
    for node, change in product(cluster.nodes, changes):
        with pytest.raises(psycopg.Error, match="append-only"):
            sql(node, database, change)
    assert site.count("rounds") == len(PLAYERS)
