"""What each release stored must open whole in this one."""

import csv
import shutil
from pathlib import Path

import pytest

from baccarat import Cause, Period
from baccarat.audit.audit import AuditState
from baccarat.evidence.files.documents import read_checkpoint
from baccarat.evidence.records import RECORD_TYPES
from baccarat.house.keys.keyring import Keyring
from baccarat.store.migrate import migrate
from tests.frozen.dumps import restore
from tests.support.audits import findings_of, play_some, read_feed, recoveries_of
from tests.support.server import Server, run
from tests.support.site import cause_of, slip
from tests.support.tables import TABLES

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/export.jsonl"))
DUMPS = sorted(Path(__file__).parent.glob("*/*.dump.txt"))
CENTURY_SECONDS = 100 * 365 * 86_400


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_every_record_type_has_been_frozen():
    exported = "".join((folder / "export.jsonl").read_text(encoding="utf-8") for folder in RELEASES)
    assert [name for name in RECORD_TYPES if f'"{name}"' not in exported] == []


@pytest.mark.parametrize("pattern", ["receipt*.json", "evidence*.json", "export*.jsonl", "replay-reply*.json"])
def test_evidence_verifies(release, pattern):
    keys = " ".join(map(str, Keyring.load(release / "postgres-test-keys.json").verifier_keys))
    assert {run("verify", path, "--key", keys).stdout.endswith("Verified.\n") for path in release.glob(pattern)} == {
        True
    }


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: f"{path.parent.name}-{path.name.partition('.')[0]}")
async def test_a_database_migrates_passes_its_audit_and_plays_on(dump, postgres, tmp_path):
    release, store = dump.parent, dump.name.partition(".")[0]
    site, kept = restore(release, store, postgres, tmp_path), {}
    if store == "postgres":
        kept = {
            "checkpoints": [read_checkpoint((release / "checkpoint.txt").read_bytes())],
            "resume": AuditState.load(release / "audit.state"),
        }
    leaves = site.count("log_leaves")
    migrate(site.location)
    assert findings_of(site, accepted=recoveries_of(site)) == []
    async with site.open(tables=TABLES) as house:
        first = await house.get_round_by_request("alice", "first")
        assert (first.number, first.total_staked) == (1, 160)
        assert (await house.replay(first.round_id)).matches
        assert len(await read_feed(house)) >= leaves > 0
        assert (await house.play(slip("alice", request_id="later"))).round.number == 3
        assert (await house.seat_player("alice")).balance == 1000
        for refused, cause in (
            (slip("alice", request_id="cancelled"), Cause.REQUEST_CANCELLED),
            (slip("bob", request_id="lost"), Cause.ROUND_LOST),
            (slip("=1+1", request_id="refused"), Cause.PLAYER_SUSPENDED),
            (slip(table_id="punto-banco", request_id="refused"), Cause.TABLE_CLOSED),
        ):
            assert await cause_of(house.play(refused)) is cause
        await house.set_loss_limit("frank", Period.DAY, 20, "EUR")
        assert await cause_of(house.play(slip("frank", table_id="eur"))) is Cause.LOSS_LIMIT_REACHED
        assert (await house.play(slip("frank", table_id="eur", stakes={"player_pair": 20}))).round.number == 1
        await play_some(house, 2)
    assert findings_of(site, accepted=recoveries_of(site), **kept) == []


def test_a_csv_export_keeps_its_columns_and_cells_and_adds_only_at_the_end(release, postgres, tmp_path):
    site = restore(release, "postgres", postgres, tmp_path)
    migrate(site.location)
    with Server(*site.flags) as server:
        run("export", "--server", server.address, "--output", tmp_path / "export.csv", "--zone", "UTC")
    frozen = read_csv(release / "export.csv")
    assert len(frozen) > 1
    assert [row[: len(frozen[0])] for row in read_csv(tmp_path / "export.csv")] == frozen


@pytest.mark.parametrize("release", [each for each in RELEASES if (each / "mirror").exists()], ids=lambda it: it.name)
def test_cosignatures_verify_and_a_mirror_passes_its_audit_and_grows(release, postgres, tmp_path):
    site = restore(release, "postgres", postgres, tmp_path)
    migrate(site.location)
    mirror = shutil.copytree(release / "mirror", tmp_path / "mirror")
    keys = ["--key", " ".join(map(str, Keyring.load(site.keys_file).verifier_keys))]
    policy = ["--witness-policy", release / "policy.txt", "--witness-deadline", CENTURY_SECONDS]
    accepted = [f"--accept-recovery={each}" for each in recoveries_of(site)]
    assert "vouch that the round existed" in run("verify", release / "evidence-witnessed.json", *keys, *policy).stdout
    run("audit", *site.flags, *keys, *accepted, *policy)
    run("audit", "--mirror", mirror, *keys, *accepted, *policy)
    with Server(*site.flags) as server:
        run("play", "--server", server.address, "--player", "alice", "--bet", "banker=100", cwd=tmp_path)
        run("export", "--server", server.address, "--format", "tiles", "--output", mirror)
    old, new = (read_checkpoint((each / "checkpoint").read_bytes()) for each in (release / "mirror", mirror))
    assert new.size > old.size
    run("audit", "--mirror", mirror, *keys, *accepted, "--checkpoint", release / "mirror/checkpoint")
