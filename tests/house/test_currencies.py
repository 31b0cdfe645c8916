"""Codes such as USDT and mBTC go wherever a currency does, in record types of their own."""

from dataclasses import replace

import pytest

from baccarat import Cause, Period, verify
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.records import check_record
from baccarat.game.money import Currency, show_amount
from baccarat.game.tables import TableError
from baccarat.game.tables_file import parse_tables
from tests.support.audits import findings_of, read_feed
from tests.support.site import cause_of, slip
from tests.support.wallets import OPENING, QUICK, MemoryWallet, drained, euro_slip


def tables_in(*codes, wallet="host"):
    table = 'game = "punto-banco", wallet = "{}", currency = "{}", decimals = 2'
    return parse_tables("".join(f"tables.t{n} = {{{table.format(wallet, c)}}}\n" for n, c in enumerate(codes)).encode())


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (" eur ", "€12.50"),
        ("USDT", "USDT 12.50"),
        ("mBTC", "mBTC 12.50"),
        ("b2x", "b2x 12.50"),
        ("TRC20", "TRC20 12.50"),
    ],
)
def test_only_three_letters_are_read_in_capitals(typed, shown):
    [table] = tables_in(typed)
    assert show_amount(1250, table.terms.currency) == shown


async def test_codes_that_differ_only_by_case_are_refused_now_and_later(sqlite_site):
    with pytest.raises(ValueError, match='MBTC differs only by case from mBTC at table "t0"'):
        tables_in("mBTC", "MBTC")
    async with sqlite_site.open(tables=tables_in("mBTC")):
        pass
    with pytest.raises(TableError, match="from mBTC at this database's earlier tables"):
        async with sqlite_site.open(tables=tables_in("mbtc")):
            pass
    [table] = tables_in("EUR")
    with pytest.raises(TableError, match="is not three capitals"):
        replace(table, rules=replace(table.terms, currency=Currency("eur", 2))).check()


async def test_only_a_wide_code_writes_the_new_types_and_ends_the_way_back(site):
    async def play_under_a_limit(tables, table_id, code):
        async with site.open(tables=tables) as house:
            await house.set_loss_limit("alice", Period.DAY, 100, code)
            assert await cause_of(house.play(slip(table_id=table_id, stakes={"tie": 120}))) is Cause.LOSS_LIMIT_REACHED
            played = (await house.play(asked := slip(table_id=table_id))).round
            assert (await house.play(asked)).round.receipt == played.receipt
            assert verify(str(played.receipt), [site.key]).verified and (await house.replay(played.round_id)).matches
            events = (await house.list_events("alice")).events
            assert [each.receipt.record["type"] for each in events][:1] == [played.receipt.record["type"]]
        async with site.open(tables=tables) as house:
            return played, {each.receipt.record["type"].removeprefix("baccarat.") for each in await read_feed(house)}

    _, narrow = await play_under_a_limit(tables_in("EUR"), "t0", "EUR")
    assert narrow - {"key.v1", "commitment.v1"} == {"rules.v2", "round.v2", "loss-limit.v1"}
    assert site.sql("SELECT compatible_revision FROM house") == [("0002",)]
    played, wide = await play_under_a_limit(tables_in("EUR", "mBTC"), "t1", "mBTC")
    assert wide - narrow == {"rules.v3", "round.v3", "loss-limit.v2"}
    assert site.sql("SELECT compatible_revision FROM house") == [("0003",)]
    assert site.count("terms_changes") == 2
    assert findings_of(site) == []
    with pytest.raises(BadEvidence, match=r"rules\.currency is malformed"):
        check_record(played.receipt.record | {"type": "baccarat.round.v2"})


async def test_the_operators_wallet_is_told_the_code_as_it_is_spelt(site):
    wallet = MemoryWallet()
    async with site.open(tables=tables_in("mBTC", wallet="operator"), wallet=wallet, wallet_timing=QUICK) as house:
        played = (await house.play(replace(euro_slip("alice"), table_id="t0"))).round
        await drained(site)
        assert await house.get_balance("alice", "t0") == OPENING + played.net
    assert {told.currency for _, told in wallet.calls} == {Currency("mBTC", 2)}
    assert findings_of(site) == []
