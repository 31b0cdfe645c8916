"""What SupportService tells staff, and how much less it tells a player."""

from datetime import timedelta

import pytest
from google.protobuf.json_format import MessageToDict

from baccarat import Access, Cause, Period, TransferKind, WalletStatus
from baccarat.api.access import Role, new_api_key
from baccarat.api.dispatch import Dispatcher
from baccarat.v1 import admin_pb2, player_pb2
from baccarat.v1 import support_pb2 as pb
from tests.house.test_support import SLOW, be_declined, lose, opened
from tests.support.ports import CALL
from tests.support.site import buy_in, cause_of, slip
from tests.support.waiting import until
from tests.support.wallets import MemoryWallet, euro_slip, refuse

AUTHOR = {"actor": "secret-agent", "reason": "a secret inquiry"}


@pytest.fixture
def wallet():
    return MemoryWallet()


@pytest.fixture
async def house(sqlite_site, wallet):
    async with opened(sqlite_site, wallet, SLOW) as house:
        yield house


@pytest.fixture
def ask(house):
    key, key_hash = new_api_key(Role.SUPPORT, "dana")
    dispatcher = Dispatcher(house, Access([key_hash]))

    def answer(name, credential=key, **fields):
        request = CALL[name].request_type(**fields).SerializeToString()
        return dispatcher.answer(CALL[name], {"authorization": f"Bearer {credential}"}, request)

    return answer


def steps_of(wager):
    return [(each.step, each.transaction_id[-1], each.amount, each.pending) for each in wager.transactions]


async def test_a_wager_is_the_same_in_every_call(sqlite_site, house, wallet, ask):
    wallet.before["win"] = refuse(WalletStatus.OTHER, "down for the night")
    played = await lose(house)
    await house.refund_round(played.round_id, **AUTHOR)
    await until(lambda: not sqlite_site.sql("SELECT 1 FROM wagers WHERE failures = 0"))
    [match] = (await ask("Find", text=played.round_id)).matches
    assert (match.kind, match.player_id, match.request_id) == (pb.MATCH_KIND_ROUND, "alice", played.request_id)
    wager = match.wager
    assert (wager.round_id, wager.table_id, wager.currency, wager.decimals) == (played.round_id, "euros", "EUR", 2)
    paid = [("win", "1", played.total_returned, True), ("refund", "3", -played.net, True)]
    assert steps_of(wager) == [("bet", "0", 220, False), *paid]
    assert "down for the night" in wager.transactions[1].answer
    assert (await ask("GetWager", player_id="alice", request_id=played.request_id)).transactions == wager.transactions
    listed = await ask("ListWagers")
    assert (listed.wagers[-1], listed.unfinished, listed.stuck, listed.frozen) == (wager, played.number + 1, 0, False)
    refund, dealt = (await ask("ListEvents", player_id="alice", page_size=2)).events
    assert (dealt.wager, refund.refund.transaction) == (wager, wager.transactions[2])
    due = await ask("RetryWager", transaction_id=wager.transactions[0].transaction_id)
    assert due.transaction_ids == [each.transaction_id for each in wager.transactions[1:]]
    assert await ask("GetCaller") == pb.GetCallerResponse(name="dana", role="support")


async def test_a_bet_that_only_a_statement_can_settle_is_pending_and_stuck(house, wallet, ask):
    wallet.before["bet"] = refuse(WalletStatus.DUPLICATE)
    assert await cause_of(house.play(euro_slip())) is Cause.ROUND_LOST
    [wager] = (await ask("ListWagers", stuck=True)).wagers
    assert (steps_of(wager), wager.transactions[0].stuck) == ([("bet", "0", 100, True)], True)
    [match] = (await ask("Find", text=wager.transactions[0].transaction_id)).matches
    assert (match.kind, match.lost, match.round_id, match.wager) == (pb.MATCH_KIND_TRANSACTION, True, "", wager)


async def test_a_token_gets_no_reasons_actors_wallets_words_or_host_tables(sqlite_site, house, wallet, ask):
    await house.transfer(buy_in(amount=100_000))
    corrected = (await house.play(slip(table_id="credits"))).round
    await house.transfer(buy_in(amount=-7, kind=TransferKind.CORRECTION, round_id=corrected.round_id, **AUTHOR))
    await be_declined(house, wallet)
    wallet.before["win"] = refuse(WalletStatus.OTHER, "a secret host is down")
    at_wallet, hosted = await lose(house), await lose(house, slip)
    for played in (at_wallet, hosted):
        await house.refund_round(played.round_id, **AUTHOR)
    await until(lambda: not sqlite_site.sql("SELECT 1 FROM wagers WHERE failures = 0 AND ending = 'win'"))
    for amount in (500, None):
        await house.set_loss_limit("alice", Period.WEEK, amount, "EUR", actor=AUTHOR["actor"])
    await house.set_player_status("alice", suspended=True, **AUTHOR)
    await house.exclude_player("alice", timedelta(days=1), **AUTHOR)

    events = (await ask("ListEvents", player_id="alice")).events
    exclusion, suspension, lifted, limit, refund, *_, declined, correction, dealt, _ = events
    assert [bool(each.receipt) for each in events] == [each is not declined for each in events]
    assert {(each.actor, each.reason) for each in (exclusion, suspension, refund, correction)} == {(*AUTHOR.values(),)}
    assert exclusion.until.ToDatetime() == (await house.get_player("alice")).excluded_until.replace(tzinfo=None)
    assert (limit.period, limit.amount, limit.currency, limit.decimals) == (player_pb2.PERIOD_WEEK, 500, "EUR", 2)
    assert (lifted.HasField("amount"), lifted.effective_at.seconds - lifted.time.seconds) == (False, 86_400)
    assert (refund.round_id, refund.refund.amount) == (hosted.round_id, -hosted.net)
    assert (correction.transfer_kind, correction.amount) == (admin_pb2.TRANSFER_KIND_CORRECTION, -7)
    assert (correction.round_id, correction.balance) == (dealt.round_id, dealt.round.balance - 7)
    assert (declined.kind, declined.wager.because) == (pb.EVENT_KIND_WAGER, "NOT_ENOUGH_MONEY")
    assert declined.request_id == events[-5].request_id != ""

    token = house.issue_player_token("alice").token
    own = await ask("ListEvents", token)
    kept = [each for each in events if each is not refund and each.round.table_id != "three-card"]
    assert [(each.kind, each.time) for each in own.events] == [(each.kind, each.time) for each in kept]
    assert [bool(each.receipt) for each in own.events] == [each.kind == pb.EVENT_KIND_ROUND for each in kept]
    assert not [each for each in ("secret", "local", "'answer'", hosted.round_id) if each in str(MessageToDict(own))]
    assert await cause_of(ask("ListEvents", token, player_id="bob")) is Cause.NOT_ALLOWED
