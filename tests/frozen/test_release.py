"""Release 1.0 itself, run beside the working tree."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from baccarat import Cause, Client, Connection, Receipt, Spot, load_tables, verify
from baccarat.evidence.files.documents import read_checkpoint
from tests.docs.pages import blocks
from tests.support.audits import findings_of
from tests.support.programs import find_program
from tests.support.release import COMMITS, HEAD, released, unpack
from tests.support.site import ORIGIN, Site, cause_of, slip

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).with_name("program_1_0.py")
SURFACE = Path(__file__).with_name("surface.py")
TABLES = """
[tables]
three-card = { game = "three-card" }
punto-banco = { game = "punto-banco" }
credits = { game = "punto-banco", decks = 8, wallet = "credits" }
"""
# The stakes that the program plays.
STAKES = {"player": 40, "banker": 100, "tie": 20}


@pytest.fixture
def old():
    return released("1.0")


@pytest.fixture
def tables(tmp_path):
    (tmp_path / "tables.toml").write_text(TABLES, encoding="utf-8")
    return tmp_path / "tables.toml"


def run_program(release, server):
    printed = release.run_python(PROGRAM, server.address, server.verifier_key)
    receipts = [Receipt.parse(line) for line in printed.splitlines()]
    assert len(receipts) == 4
    return receipts


@pytest.mark.parametrize("store", ["postgres", "sqlite"])
async def test_what_1_0_stored_verifies_and_plays_on(old, store, tables, request, tmp_path):
    postgres = request.getfixturevalue("postgres") if store == "postgres" else None
    old.run("keys", "init", "--origin", ORIGIN, "--data-dir", tmp_path / "data")
    site = Site(tmp_path / "data", postgres and postgres.url(postgres.create_database()))
    if postgres:
        old.run("migrate", *site.flags)
    with old.serve(*site.flags, "--tables", tables) as server:
        receipts = run_program(old, server)
        old.run("export", "--server", server.address, "--output", tmp_path / "log.jsonl")
    assert site.sql("SELECT version_num FROM alembic_version") == [("0001",)]
    header = json.loads((tmp_path / "log.jsonl").read_text(encoding="utf-8").partition("\n")[0])
    kept = [read_checkpoint(header["checkpoint"].encode())]

    assert HEAD.run("verify", tmp_path / "log.jsonl", "--key", site.key).stdout.endswith("Verified.\n")
    HEAD.run("migrate", *site.flags)
    async with site.open(tables=load_tables(tables), checkpoints=kept) as house:
        for receipt in receipts:
            assert verify(str(receipt), [site.key]).verified
            replay = await house.replay(receipt.record["round_id"])
            assert replay.matches and str(replay.round.receipt) == str(receipt)
        first = receipts[0].record
        seeds = {"commitment": first["commitment"], "client_seed": first["client_seed"]}
        retried = await house.play(slip(request_id="first", stakes=STAKES, **seeds))
        assert retried.repeated and retried.round.round_id == first["round_id"]
        assert await cause_of(house.play(slip(request_id="cancelled"))) is Cause.REQUEST_CANCELLED
        seat = await house.seat_player("玩家")
        assert seat.balance == receipts[-1].record["balance"]
        later = (await house.play(slip("玩家", table_id="credits", commitment=seat.commitment))).round
        assert later.number == 2
        await house.get_evidence(later.round_id)
    assert findings_of(site, checkpoints=kept) == []


@pytest.mark.parametrize("old_side", ["caller", "server"])
def test_a_client_and_commands_play_against_the_other_releases_server(old, old_side, tables, tmp_path):
    caller, house = (old, HEAD) if old_side == "caller" else (HEAD, old)
    with house.serve("--data-dir", tmp_path / "data", "--tables", tables) as server:
        round_id = run_program(caller, server)[-1].record["round_id"]
        key = ("--key", server.verifier_key)

        def says(*args):
            env = {"BACCARAT_SERVER": server.address, "BACCARAT_TIMEOUT": "60"}
            return caller.run(*args, env=env, cwd=tmp_path).stdout

        played = says("play", "--player", "bob", "--bet", "banker=100", "--receipt", "receipt.json", *key)
        assert "dealt from the commitment held before the bet" in played
        assert says("replay", round_id).endswith("The replay matches the record.\n")
        assert round_id in says("rounds", "--player", "玩家")
        assert json.loads(says("dispute", round_id, "--json", *key))["verified"]
        says("export", "--output", "log.jsonl")
        says("monitor", "--once", "--checkpoint", "checkpoint.txt", *key)
        assert read_checkpoint((tmp_path / "checkpoint.txt").read_bytes()).size > 4
    for name in ("receipt.json", f"round-{round_id}.json", "log.jsonl"):
        assert says("verify", name, *key).endswith("Verified.\n")


def test_a_restart_of_1_0_is_not_taken_for_cheating(old, tmp_path):
    with old.serve("--data-dir", tmp_path) as server, Connection(server.address, timeout=60) as connection:
        client = Client(connection, [server.verifier_key])
        before = client.play("alice", "three-card", {Spot.BANKER: 100})
        server.process.terminate()
        server.process.wait(30)
        with old.serve("--data-dir", tmp_path, "--grpc-listen", server.address):
            after = client.play("alice", "three-card", {Spot.BANKER: 100})
    assert after.round.fairness.commitment != before.round.fairness.next_commitment
    assert after.fair


def test_the_examples_of_1_0_that_embed_the_house_still_run(old, tmp_path):
    examples = [each for each in blocks(old.folder / "docs" / "python.md", "python") if "open_house" in each]
    assert len(examples) == 2
    assert all(HEAD.run_python("-c", example, cwd=tmp_path) for example in examples)


def test_every_name_command_flag_field_and_call_of_1_0_is_still_there(old):
    was, now = (json.loads(release.run_python(SURFACE)) for release in (old, HEAD))
    assert {
        "baccarat.Client.play(request_id=None)",
        "baccarat.Round.round_id",
        "baccarat keys init --origin VALUE",
        "baccarat transfer --kind buy-in",
        "baccarat serve --tables reads BACCARAT_TABLES",
        "baccarat.v1.Spot.SPOT_TIE name=SPOT_TIE number=3",
    } <= set(was["offers"])
    assert sorted(set(was["offers"]) - set(now["offers"])) == []
    demanded = {name: set(now["demands"][name]) - set(before) for name, before in was["demands"].items()}
    assert {name: more for name, more in demanded.items() if more} == {}


def test_every_chart_value_of_1_0_is_still_there(old):
    def names(values, prefix=""):
        for name, value in values.items():
            yield prefix + name
            yield from names(value, f"{prefix}{name}.") if isinstance(value, dict) else ()

    was, now = (
        set(names(yaml.safe_load((release.folder / "deploy/chart/values.yaml").read_bytes())))
        for release in (old, HEAD)
    )
    assert "serve.drainSeconds" in was
    assert was - now == set()


def test_a_clone_without_the_release_is_told_how_to_get_it(tmp_path):
    subprocess.run([find_program("git"), "init", "--quiet"], cwd=tmp_path, check=True, timeout=60)
    with pytest.raises(RuntimeError, match="git fetch --unshallow"):
        unpack(COMMITS["1.0"], tmp_path / "release", repository=tmp_path)
    assert not (tmp_path / "release").exists()
