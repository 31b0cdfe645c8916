"""Release 1.1 itself, run beside the working tree."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from baccarat import Cause, Receipt, load_tables, verify
from baccarat.evidence.files.documents import read_checkpoint
from baccarat.game.tables_file import parse_tables
from tests.docs.pages import FENCE, blocks
from tests.support.audits import findings_of
from tests.support.programs import find_program
from tests.support.release import COMMITS, HEAD, released, unpack
from tests.support.site import ORIGIN, Site, cause_of, slip
from tests.support.tables import TABLES_FILE, TETHER_FILE

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).with_name("program.py")
SURFACE = Path(__file__).with_name("surface.py")
TABLES = TABLES_FILE + '[tables.credits]\ngame = "punto-banco"\ndecks = 8\nwallet = "credits"\n'
# The stakes that the program plays.
STAKES = {"player": 40, "banker": 100, "tie": 20}
# Activation, and a parameter that the manual never showed.
WITHDRAWN = ("baccarat migrate --activate ", "baccarat.Cause.NOT_ACTIVATED", "baccarat.Slip(uses_spot_enum")


@pytest.fixture
def old():
    return released("1.1")


@pytest.fixture
def tables(tmp_path):
    (tmp_path / "tables.toml").write_text(TABLES, encoding="utf-8")
    return tmp_path / "tables.toml"


def run_program(release, server):
    printed = release.run_python(PROGRAM, server.address, server.verifier_key)
    receipts = [Receipt.parse(line) for line in printed.splitlines()]
    assert len(receipts) == 6
    return receipts


async def test_1_1_cannot_check_a_usdt_round_and_no_longer_starts_where_one_is_served(old, sqlite_site, tmp_path):
    async with sqlite_site.open(tables=parse_tables(TETHER_FILE.encode())) as house:
        (receipt := tmp_path / "receipt.json").write_text(str((await house.play(slip(table_id="usdt"))).round.receipt))
    assert HEAD.run("verify", receipt, "--key", sqlite_site.key).stdout.endswith("Verified.\n")
    refused = old.run("verify", receipt, "--key", sqlite_site.key, expect=2)
    assert re.search('cannot check a record of type "baccarat.round.v3".*; upgrade', refused.stdout + refused.stderr)
    assert sqlite_site.sql("SELECT compatible_revision FROM house") == [("0003",)]


@pytest.mark.parametrize("store", ["postgres", "sqlite"])
async def test_what_1_1_stored_verifies_and_plays_on(old, store, tables, request, tmp_path):
    postgres = request.getfixturevalue("postgres") if store == "postgres" else None
    old.run("keys", "init", "--origin", ORIGIN, "--data-dir", tmp_path / "data")
    site = Site(tmp_path / "data", postgres and postgres.url(postgres.create_database()))
    if postgres:
        old.run("migrate", *site.flags)
    with old.serve(*site.flags, "--tables", tables) as server:
        receipts = run_program(old, server)
        old.run("export", "--server", server.address, "--output", tmp_path / "log.jsonl")
    assert site.sql("SELECT version_num FROM alembic_version") == [("0002",)]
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
        assert seat.balance == receipts[3].record["balance"]
        later = (await house.play(slip("玩家", table_id="credits", commitment=seat.commitment))).round
        assert later.number == 2
        assert await cause_of(house.play(slip("dave"))) is Cause.PLAYER_EXCLUDED
        [limit] = (await house.get_player("carol")).limits
        assert (limit.amount, limit.lost) == (150, -(await house.get_round(receipts[4].record["round_id"])).net)
        await house.get_evidence(later.round_id)
    assert findings_of(site, checkpoints=kept) == []


@pytest.mark.parametrize("old_side", ["caller", "server"])
def test_a_client_and_commands_play_against_the_other_releases_server(old, old_side, tables, tmp_path):
    caller, house = (old, HEAD) if old_side == "caller" else (HEAD, old)
    with house.serve("--data-dir", tmp_path / "data", "--tables", tables) as server:
        round_id = run_program(caller, server)[4].record["round_id"]
        key = ("--key", server.verifier_key)

        def says(*args, **options):
            env = {"BACCARAT_SERVER": server.address, "BACCARAT_TIMEOUT": "60"}
            return caller.run(*args, env=env, cwd=tmp_path, **options).stdout

        played = says("play", "--player", "bob", "--bet", "banker=100", "--receipt", "receipt.json", *key)
        assert "dealt from the commitment held before the bet" in played
        assert says("replay", round_id).endswith("The replay matches the record.\n")
        assert round_id in says("rounds", "--player", "carol")
        assert json.loads(says("dispute", round_id, "--json", *key))["verified"]
        says("limit", "--player", "bob", "--period", "day", "--amount", "2000")
        # This release's `exclude` goes by the server's clock, which 1.1 does not give. It must then change nothing.
        says("exclude", "--player", "bob", "--for", "6 months", "--yes", expect=0 if house is HEAD else 2)
        assert ("is excluded until" in says("player", "--player", "bob", "--zone", "UTC")) == (house is HEAD)
        says("export", "--output", "log.jsonl")
        says("monitor", "--once", "--checkpoint", "checkpoint.txt", *key)
        assert read_checkpoint((tmp_path / "checkpoint.txt").read_bytes()).size > 4
    for name in ("receipt.json", f"round-{round_id}.json", "log.jsonl"):
        assert says("verify", name, *key).endswith("Verified.\n")


def test_the_examples_of_1_1_that_embed_the_house_still_run(old, tmp_path_factory):
    pages = [old.folder / "docs" / page for page in ("front-end/embedding.md", "operator/wallet.md")]
    examples = [each for page in pages for each in blocks(page, "python") if "open_house" in each]
    assert len(examples) == 4
    assert all(HEAD.run_python("-c", example, cwd=tmp_path_factory.mktemp("example")) for example in examples)


def python_names_in_user_docs(release):
    """Each name that the manual's code shows alone, after a dot, or as a keyword, and each that it shows called."""
    docs = release.folder / "docs"
    pages = [release.folder / "README.md", *(each for each in docs.rglob("*.md") if each.parent.name != "contributor")]
    code = [each.read_text(encoding="utf-8") for each in docs.rglob("*.py") if each.name != "make_samples.py"]
    for text in (page.read_text(encoding="utf-8") for page in pages):
        code += [block for language, block in FENCE.findall(text) if language == "python"]
        code += re.findall(r"`([^`\n]+)`", FENCE.sub("", text))
    return {name for each in code for name in re.findall(r"(?:^|\.|[( ](?=\w+[=(,)]))(\w+)", each)}, {
        name for each in code for name in re.findall(r"(\w+)\(", each)
    }


def is_promised(offer, shown, called):
    """Commands, protos and the exported names all are. Their members and parameters are if the manual shows them."""
    found = re.match(r"baccarat\.(?!v1\b)(\w+)(?:\.(\w+))?(\()?", offer)
    if not found:
        return True
    name, member, is_parameter = found.groups()
    if member:
        return member in shown or member.isupper() or name.islower()
    return not is_parameter or name.islower() or name in called


def test_every_name_command_flag_field_and_call_of_1_1_is_still_there(old):
    was, now = (json.loads(release.run_python(SURFACE)) for release in (old, HEAD))
    shown, called = python_names_in_user_docs(old)
    promised = {each for each in was["offers"] if is_promised(each, shown, called)}
    assert {
        "baccarat.Client.play(request_id=None)",
        "baccarat.Round.round_id",
        "baccarat.House.set_loss_limit(period) at 2",
        "baccarat.Bet.spot",
        "baccarat.Slip(wallet_token)",
        "baccarat keys init --origin VALUE",
        "baccarat transfer --kind buy-in",
        "baccarat serve --tables reads BACCARAT_TABLES",
        "baccarat.v1.Spot.SPOT_TIE name=SPOT_TIE number=3",
    } <= promised
    assert sorted(each for each in promised - set(now["offers"]) if not each.startswith(WITHDRAWN)) == []
    # A class that the manual never calls is only ever made by the service.
    callables = [name for name in was["demands"] if name in now["demands"] and is_promised(f"{name}(", shown, called)]
    demanded = {name: set(now["demands"][name]) - set(was["demands"][name]) for name in callables}
    assert {name: more for name, more in demanded.items() if more} == {}


def test_every_chart_value_of_1_1_keeps_its_default(old):
    def defaults(values, prefix=""):
        for name, value in values.items():
            if value and isinstance(value, dict):
                yield from defaults(value, f"{prefix}{name}.")
            else:
                yield f"{prefix}{name}={json.dumps(value)}"

    was, now = (
        set(defaults(yaml.safe_load((release.folder / "deploy/chart/values.yaml").read_bytes())))
        for release in (old, HEAD)
    )
    assert was - now == {"migrate.activate=false"}


def test_a_clone_without_the_release_is_told_how_to_get_it(tmp_path):
    subprocess.run([find_program("git"), "init", "--quiet"], cwd=tmp_path, check=True, timeout=60)
    with pytest.raises(RuntimeError, match="git fetch --unshallow"):
        unpack(COMMITS["1.1"], tmp_path / "release", repository=tmp_path)
    assert not (tmp_path / "release").exists()
