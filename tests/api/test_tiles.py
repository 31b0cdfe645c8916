"""The log's tiles on the HTTP port."""

import asyncio
import gzip
import json

import pytest

from baccarat import Access, Checkpoint, HttpWitnesses, WitnessPolicy, asgi_app
from baccarat.api.access import Role, new_api_key
from baccarat.evidence.log import merkle, tiles
from baccarat.game.terms import Wallet
from baccarat.store.store import Lane
from tests.api.test_asgi_app import hosting
from tests.support.audits import play_some, read_feed
from tests.support.mirrors import abandon_many
from tests.support.site import table_like
from tests.support.witnesses import Witness, play_witnessed, policy_text

KEYS = {role: new_api_key(role) for role in Role}
AUDITOR = {"authorization": f"Bearer {KEYS[Role.AUDIT][0]}"}


def serving(house):
    return hosting(asgi_app(house, Access(entry for _, entry in KEYS.values())))


async def get(host, path, headers=None):
    return await host.fetch(f"/log/{path}", "GET", None, headers)


async def test_tiles_and_bundles_hold_the_feeds_records(house):
    await play_some(house, 260)
    feed = await read_feed(house)
    rest = len(feed) - 256
    async with serving(house) as host:
        _, headers, text = await get(host, "checkpoint")
        assert (headers["content-type"], headers["cache-control"]) == ("text/plain; charset=utf-8", "no-cache")
        assert Checkpoint.parse(text.decode()) == await house.log.checkpoint()
        for name, records in (("000", feed[:256]), ("000.p/3", feed[:3]), (f"001.p/{rest}", feed[256:])):
            _, headers, hashes = await get(host, f"tile/0/{name}")
            assert hashes.hex() == "".join(each.leaf_hash for each in records)
            assert (headers["content-type"], headers["cache-control"]) == (
                "application/octet-stream",
                "public, max-age=60",
            )
            assert (await get(host, f"tile/0/{name}", {"if-none-match": headers["etag"]}))[::2] == (304, b"")
            assert (await get(host, "tile/0/000.p/1", {"if-none-match": headers["etag"]}))[0] == 200

            _, headers, packed = await get(host, f"tile/entries/{name}", AUDITOR | {"accept-encoding": "gzip"})
            assert (headers["cache-control"], headers["etag"]) == ("private, no-store", None)
            assert tiles.split_entries(gzip.decompress(packed)) == [each.receipt.body for each in records]
            lines = (await get(host, f"tile/signatures/{name}", AUDITOR))[2].splitlines()
            assert [json.loads(line)["signature"] for line in lines] == [each.receipt.signature for each in records]
        first = merkle.Frontier()
        for each in feed[:256]:
            first.append(bytes.fromhex(each.leaf_hash))
        assert (await get(host, "tile/1/000.p/1"))[2] == first.root
        for path in (
            "0/001",
            f"0/001.p/{rest + 1}",
            "1/000.p/2",
            "2/000.p/1",
            "63/" + "x999/" * 6 + "999",
            "entries/001",
        ):
            status, headers, said = await get(host, f"tile/{path}", AUDITOR)
            assert (status, headers["cache-control"], said[:14]) == (404, "no-store", b"LOG_TOO_SHORT:"), path


@pytest.mark.usefixtures("quick_witnessing")
async def test_the_checkpoint_carries_its_cosignatures(sqlite_site):
    with Witness("ann", [sqlite_site.key]) as ann:
        policy = WitnessPolicy.parse(policy_text([ann], 1))
        async with sqlite_site.open(witnesses=HttpWitnesses(policy)) as house, serving(house) as host:
            cosigned = (await play_witnessed(house, policy)).proof.checkpoint
            ann.answer = 503, ""
            await play_some(house, 1)
            served = Checkpoint.parse((await get(host, "checkpoint"))[2].decode())
            served.check_signature(sqlite_site.keyring.trusted)
            assert (served.size >= cosigned.size, policy.named_in(served)) == (True, {"ann"})
    async with sqlite_site.open() as house, serving(house) as host:
        assert (await get(host, "checkpoint"))[2].decode() == (await house.log.checkpoint()).text


async def test_a_signed_in_player_reads_tiles_but_no_entries(sqlite_site):
    async with (
        sqlite_site.open(tables=[table_like(wallet=Wallet.CREDITS)]) as house,
        hosting(asgi_app(house, lambda _: "alice")) as host,
    ):
        statuses = [(await get(host, f"tile/{each}/000.p/1"))[0] for each in ("0", "entries", "signatures")]
    assert statuses == [200, 403, 403]


async def test_a_tile_has_one_path_and_can_only_be_read(sqlite_site):
    wrong = ["0/0.p/1", "00/000.p/1", "0/x000/000.p/1", "0/000.p/01", "0/000.p/0", "0/000.p/256", "0/000.p/1/"]
    wrong += ["64/000", "0/%D9%A0%D9%A0%D9%A0.p/1", "8/0/000.p/1", "../checkpoint", "0/" + "x001/" * 900 + "000"]
    async with sqlite_site.open() as house, serving(house) as host:
        for path in ("", "checkpoint/", *(f"tile/{each}" for each in wrong)):
            status, _, said = await get(host, path, AUDITOR)
            assert (status, said[:12]) == (404, b"not the path"), path
        assert (await host.fetch("/log/tile/0/000.p/1", "HEAD"))[1]["content-length"] == "32"
        assert (await host.fetch("/log/checkpoint", "POST"))[0] == 405


async def test_a_full_queue_of_public_calls_turns_tiles_away_but_not_play_or_auditors(sqlite_site, monkeypatch):
    async with sqlite_site.open() as house, serving(house) as host:
        monkeypatch.setattr(Lane.PUBLIC, "max_calls", 0)
        assert (await get(host, "tile/0/000.p/1"))[0] == 429
        await play_some(house, 1)
        assert (await get(host, "tile/entries/000.p/1", AUDITOR))[0] == 200


async def test_a_damaged_row_is_never_served(site):
    async with site.open() as house, serving(house) as host:
        await play_some(house, 8)
        await asyncio.to_thread(
            site.tamper, "UPDATE rounds SET client_seed = 'x'", "DELETE FROM log_leaves WHERE leaf_index = 12"
        )
        for path in ("tile/entries/000.p/12", "tile/0/000.p/13"):
            status, _, said = await get(host, path, AUDITOR)
            assert (status, said[:15]) == (500, b"RECORD_DAMAGED:")


@pytest.mark.parametrize(("abandoned", "status"), [(640, 200), (1000, 404)])
async def test_a_record_too_long_for_an_entry_comes_with_its_signature(sqlite_site, abandoned, status):
    recovery = await abandon_many(sqlite_site, abandoned)
    async with sqlite_site.open() as house, serving(house) as host:
        name = f"000.p/{(await house.log.checkpoint()).size}"
        entries, signatures = [await get(host, f"tile/{each}/{name}", AUDITOR) for each in tiles.Bundle]
        assert (entries[0], entries[2].startswith(b"RECORD_TOO_LONG")) == (status, status == 404)
        assert recovery.body in (entries if status == 200 else signatures)[2]
        assert (await get(host, f"tile/0/{name}"))[0] == 200
