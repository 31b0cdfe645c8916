"""Writes what this release stores into a new folder here: python -m tests.frozen.freeze 2.0

Later releases must open every folder, so one that has been released is never written again.
"""

import asyncio
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import Request, urlopen

from baccarat import Client, Connection, Period, TransferKind, WitnessPolicy
from baccarat.game.tables_file import parse_tables
from baccarat.game.terms import Wallet
from baccarat.house.keys.keyring import Keyring
from baccarat.store.location import SQLITE_FILE_NAME
from tests.frozen.dumps import dump_postgres
from tests.support import tables, wallets
from tests.support.audits import recoveries_of
from tests.support.postgres import Postgres
from tests.support.server import Server, run
from tests.support.site import Site, buy_in, slip, table_like
from tests.support.wallets import MemoryWallet, euro_slip
from tests.support.witnesses import policy_text, running_witnesses

TABLES = [
    replace(each, changed_by="operator") for each in (*tables.TABLES, table_like("credits", wallet=Wallet.CREDITS))
]
[TETHER] = (replace(each, changed_by="operator") for each in parse_tables(tables.TETHER_FILE.encode()))
EUROS = replace(wallets.EUROS, changed_by="operator")


async def fill(site):
    """A record of every type, under two generations of keys."""
    run("migrate", *site.flags)
    async with site.open(tables=TABLES) as house:
        seat = await house.seat_player("alice")
        first = slip(
            request_id="first",
            stakes={"player": 100, "banker": 40, "tie": 20},
            commitment=seat.commitment,
            client_seed='é\u2028"🂡',
        )
        rounds = [(await house.play(first)).round]
    run("keys", "add", "--keys-file", site.keys_file)
    run("keys", "activate", "--keys-file", site.keys_file)
    async with site.open(tables=TABLES) as house:
        for player_id in ("alice", "=1+1", "玩家"):
            rounds.append((await house.play(slip(player_id, table_id="punto-banco"))).round)
        await house.transfer(buy_in())
        await house.cancel_request("alice", "cancelled")
        await house.set_player_status("=1+1", suspended=True, reason="self-exclusion")
        await house.set_table_status("punto-banco", is_open=False, reason="review")
        await house.transfer(buy_in("玩家"))
        corrected = (await house.play(slip("玩家", table_id="credits"))).round.round_id
        correction = {"kind": TransferKind.CORRECTION, "reason": "goodwill", "round_id": corrected}
        await house.transfer(replace(buy_in("玩家"), request_id="mended", **correction))
        await house.transfer(buy_in("carol"))
        rounds.append((await house.play(slip("carol", table_id="side-bets", stakes=tables.SIX_SPOTS))).round)
        await house.seat_player("carol")
        rounds.append(
            (await house.play(slip("carol", table_id="eur", stakes={"banker": 100, "player_pair": 20}))).round
        )
        await house.set_loss_limit("carol", Period.WEEK, 50_000, "EUR")
        await house.set_loss_limit("carol", Period.WEEK, None, "EUR")
        await house.exclude_player("dave", datetime(2126, 1, 1, tzinfo=UTC), reason="asked by telephone")
    async with site.open(tables=[*TABLES, EUROS, TETHER], wallet=MemoryWallet()) as house:
        await house.play(euro_slip("erin"))
        await house.set_loss_limit("grace", Period.DAY, 50_000, "USDT")
        while (in_tether := (await house.play(slip("grace", table_id="usdt"))).round).net >= 0:
            pass
        await house.refund_round(in_tether.round_id, reason="the page froze", actor="supervisor")
        rounds.insert(2, in_tether)
    lost = Site(
        shutil.copytree(site.data_dir, site.data_dir.with_suffix(".lost"), ignore=lambda *_: [SQLITE_FILE_NAME])
    )
    async with lost.open(tables=TABLES) as house:
        evidence = await house.get_evidence((await house.play(slip("bob", request_id="lost"))).round.round_id)
    (lost.data_dir / "lost.json").write_text(json.dumps(evidence.to_json()))
    run("recover", *site.flags, "--receipt", lost.data_dir / "lost.json", "--actor", "operator", "--yes")
    async with site.open(tables=TABLES) as house:
        return rounds, [await house.get_evidence(rounds[each].round_id) for each in (1, -1)]


def freeze_witnessed(site, folder, round_id):
    policy = ["--witness-policy", folder / "policy.txt"]
    with running_witnesses(Keyring.load(site.keys_file).verifier_keys) as witnesses:
        (folder / "policy.txt").write_text(text := policy_text(witnesses), encoding="utf-8")
        with Server(*site.flags, *policy) as server, Connection(server.address) as connection:
            run("export", "--server", server.address, "--format", "tiles", "--output", folder / "mirror", *policy)
            evidence, _ = Client(connection).get_evidence(round_id, WitnessPolicy.parse(text))
    (folder / "evidence-witnessed.json").write_text(json.dumps(evidence.to_json()) + "\n", encoding="utf-8")


def freeze(folder, scratch):
    folder.mkdir()
    with Postgres() as postgres:
        site = Site(scratch / "postgres", postgres.url(postgres.create_database()))
        rounds, (evidence, evidence_v2) = asyncio.run(fill(site))
        with Server(*site.flags) as server:
            run("export", "--server", server.address, "--output", folder / "export.jsonl")
            run("export", "--server", server.address, "--output", folder / "export.csv", "--zone", "UTC")
            run("export", "--server", server.address, "--player", "grace", "--output", folder / "export-player.jsonl")
            url = f"{server.http}/baccarat.v1.AuditService/ReplayRound"
            for name, played in (("replay-reply.json", rounds[1]), ("replay-reply-v2.json", rounds[-1])):
                asked = json.dumps({"roundId": played.round_id}).encode()
                with urlopen(Request(url, asked, {"content-type": "application/json"})) as reply:
                    (folder / name).write_bytes(reply.read() + b"\n")
        freeze_witnessed(site, folder, rounds[-1].round_id)
        dump_postgres(postgres, site, folder)
        run(
            "audit",
            *site.flags,
            "--key",
            run("keys", "public", "--keys-file", site.keys_file).stdout,
            *(f"--accept-recovery={each}" for each in recoveries_of(site)),
            "--state",
            folder / "audit.state",
        )
    (folder / "receipt.json").write_text(f"{rounds[0].receipt}\n", encoding="utf-8")
    (folder / "evidence.json").write_text(json.dumps(evidence.to_json()) + "\n", encoding="utf-8")
    (folder / "receipt-v2.json").write_text(f"{rounds[-2].receipt}\n", encoding="utf-8")
    (folder / "receipt-v3.json").write_text(f"{rounds[2].receipt}\n", encoding="utf-8")
    (folder / "evidence-v2.json").write_text(json.dumps(evidence_v2.to_json()) + "\n", encoding="utf-8")
    (folder / "checkpoint.txt").write_text(evidence.proof.checkpoint.text, encoding="utf-8")
    shutil.copy(site.keys_file, folder / "postgres-test-keys.json")

    site = Site(scratch / "sqlite")
    asyncio.run(fill(site))
    with closing(sqlite3.connect(site.location.path)) as connection:
        (folder / "sqlite.dump.txt").write_text("\n".join(connection.iterdump()) + "\n", encoding="utf-8")
    shutil.copy(site.keys_file, folder / "sqlite-test-keys.json")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(__file__).parent / sys.argv[1], Path(scratch))
