import asyncio
import json
import stat

import pytest

from baccarat import Cause, StoreError, open_house
from baccarat.house.keys.keyring import Keyring, KeysError, Purpose
from baccarat.store.migrate import migrate
from tests.support.postgres import Postgres
from tests.support.server import run
from tests.support.site import ORIGIN, Site, cause_of, slip
from tests.support.waiting import wait_until


async def start(site, **options):
    async with site.open(**options) as house:
        return await house.play(slip())


async def test_sqlite_needs_nothing_but_a_folder(tmp_path):
    async with open_house(tmp_path / "new" / "data") as house:
        assert (await house.play(slip())).round.number == 1
        with pytest.raises(StoreError, match="another server is using"):
            await open_house(tmp_path / "new" / "data").__aenter__()
    assert stat.S_IMODE((tmp_path / "new" / "data" / "keys.json").stat().st_mode) == 0o600


async def test_lost_keys_are_not_made_anew(site):
    await start(site)
    site.keys_file.unlink()
    with pytest.raises(KeysError, match="there is no keys file"):
        await start(site)


@pytest.mark.parametrize("wrong", ["origin", Purpose.SIGNING, Purpose.SEED])
async def test_wrong_keys_do_not_serve(site, tmp_path, wrong):
    await start(site)
    other = Keyring.generate(ORIGIN)
    keys = [key for key in site.keyring.keys.values() if key.purpose != wrong]
    keys += [key for key in other.keys.values() if key.purpose == wrong]
    Keyring("elsewhere" if wrong == "origin" else ORIGIN, tuple(keys)).save(tmp_path / "wrong.json")
    with pytest.raises(KeysError, match="wrong keys"):
        await start(site, keys_file=tmp_path / "wrong.json")
    assert (await start(site)).round.number == 2


def test_a_damaged_keys_file_is_refused_without_showing_secrets(sqlite_site):
    text = sqlite_site.keys_file.read_text()
    secret = json.loads(text)["keys"][0]["secret"]
    for damaged in (text[:-30], text.replace(secret, secret[2:]), text.replace(secret, secret[::-1]), "[]"):
        sqlite_site.keys_file.write_text(damaged)
        with pytest.raises(KeysError) as caught:
            Keyring.load(sqlite_site.keys_file)
        assert secret[4:20] not in str(caught.value)


async def test_a_database_that_could_lose_commits_does_not_serve(tmp_path):
    with Postgres({"fsync": "off"}) as postgres:
        site = Site(tmp_path, postgres.url())
        run("migrate", *site.flags)
        with pytest.raises(StoreError, match="fsync off"):
            await start(site)
        postgres.stop()
        postgres.settings = {"synchronous_commit": "off"}
        postgres.start()
        with pytest.raises(StoreError, match="synchronous_commit off"):
            await start(site)


async def test_a_commit_that_skips_a_named_standby_is_refused_at_the_start_and_while_serving(tmp_path):
    with Postgres({"synchronous_commit": "local"}) as postgres:
        site = Site(tmp_path, postgres.url())
        migrate(site.location)
        async with site.open() as house:
            await house.play(slip())
            postgres.settings["synchronous_standby_names"] = "standby"
            postgres.reload()
            await asyncio.to_thread(wait_until, lambda: house.health.unfit)
            assert "synchronous_commit = local" in house.health.unfit
            assert await cause_of(house.play(slip())) is Cause.OUTCOME_UNKNOWN
            assert await cause_of(house.set_table_status(None, is_open=False, reason="x")) is Cause.OUTCOME_UNKNOWN
        with pytest.raises(StoreError, match="a standby but synchronous_commit = local"):
            await start(site)
        assert (site.count("rounds"), site.count("table_statuses")) == (1, 0)


async def test_a_newer_schema_serves_only_while_it_says_so(site):
    await start(site)
    site.sql("UPDATE alembic_version SET version_num = '9999'")
    assert (await start(site)).round.number == 2
    site.sql("UPDATE house SET compatible_revision = '9999'")
    with pytest.raises(StoreError, match="needs a newer release"):
        await start(site)


@pytest.mark.unsharded
async def test_a_dump_restored_into_a_running_server_deals_no_seen_seed(postgres, postgres_site):
    dump = postgres.data_dir.parent / "before.dump"
    await start(postgres_site)
    postgres.run("pg_dump", "--format=custom", "--file", dump, postgres_site.url)
    seen = [(await start(postgres_site)).round]
    for url in (postgres_site.url, postgres.url(postgres.create_database())):
        postgres.run("pg_restore", "--clean", "--if-exists", "--dbname", url, dump)
        seen.append((await start(Site(postgres_site.data_dir, url))).round)
    assert [each.number for each in seen] == [2, 2, 2]
    assert len({each.fairness.server_seed for each in seen}) == 3
