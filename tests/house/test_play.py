import asyncio
from dataclasses import replace

import pytest

from baccarat import Cause, Refusal, verify
from baccarat.game.tables import DEFAULT_TABLES
from baccarat.machine import play
from tests.support.site import slip
from tests.support.terms import terms_like


async def cause_of(call):
    with pytest.raises(Refusal) as caught:
        await call
    return caught.value.cause


@pytest.mark.parametrize("table_id", ["three-card", "punto-banco"])
async def test_a_round_is_stored_signed_and_replays(house, site, table_id):
    sent = slip("joué'; --", table_id=table_id, stakes={"tie": 20, "player": 1000}, client_seed='三公 "\\ 🂡')
    played = await house.play(sent)
    assert (played.repeated, played.round.number, played.round.difference_from(sent)) == (False, 1, None)
    assert [payout.spot for payout in played.round.payouts] == ["player", "tie"]
    assert verify(str(played.round.receipt), [site.key]).verified
    assert await house.get_round(played.round.round_id.upper()) == played.round
    assert await house.get_round_by_request(sent.player_id, sent.request_id) == played.round
    assert (await house.replay(played.round.round_id)).matches


async def test_commitments_chain_across_tables(house, site):
    seat = await house.seat_player("alice")
    assert await house.seat_player("alice") == seat
    assert seat.receipt.record["commitment"] == seat.commitment
    assert verify(str(seat.receipt), [site.key]).verified
    first = (await house.play(slip(commitment=seat.commitment))).round
    second = (await house.play(slip(table_id="punto-banco", commitment=first.fairness.next_commitment))).round
    assert (first.fairness.commitment, first.fairness.pinned, second.number) == (seat.commitment, True, 2)
    seat = await house.seat_player("alice")
    assert (seat.next_number, seat.commitment, seat.receipt) == (3, second.fairness.next_commitment, second.receipt)


async def test_a_retry_gets_the_same_round(house, site):
    sent = slip(stakes={"player": 20, "banker": 40})
    together = await asyncio.gather(*(house.play(sent) for _ in range(5)))
    later = await house.play(replace(sent, bets=sent.bets[::-1]))
    assert [each.repeated for each in (*together, later)] == [False] + [True] * 5
    assert all(each.round == later.round for each in together)
    assert not (await house.play(replace(sent, player_id="bob"))).repeated
    assert site.count("rounds") == 2


async def test_a_refusal_uses_up_nothing(house, site):
    seat = await house.seat_player("alice")
    assert await cause_of(house.play(slip(stakes={"tie": 30}))) is Cause.STAKE_OFF_STEP
    assert await cause_of(house.play(slip(commitment="0" * 64))) is Cause.COMMITMENT_STALE
    assert await cause_of(house.play(slip("bob", table_id="nowhere"))) is Cause.TABLE_NOT_FOUND
    assert await house.seat_player("alice") == seat
    assert (site.count("rounds"), site.count("players")) == (0, 1)


async def test_one_players_calls_play_in_order(house):
    played = await asyncio.gather(*(house.play(slip()) for _ in range(30)))
    assert [each.round.number for each in played] == list(range(1, 31))
    assert sorted(played, key=lambda each: each.round.round_id) == played
    assert len({each.round.fairness.server_seed for each in played}) == 30


async def test_a_cancelled_caller_leaves_the_others_alone(house):
    calls = [asyncio.create_task(house.play(slip(f"p{number}"))) for number in range(6)]
    for call in calls[:3]:
        await asyncio.sleep(0)
        call.cancel()
    assert [each.round.number for each in await asyncio.gather(*calls[3:])] == [1, 1, 1]


async def test_an_order_that_breaks_its_transaction_fails_alone(house, site, monkeypatch):
    def deal(batch, player, *rest, real=play.deal):
        played = real(batch, player, *rest)
        if player.player_id == "p3":
            player.next_number = None
        return played

    monkeypatch.setattr(play, "deal", deal)
    results = await asyncio.gather(*(house.play(slip(f"p{number}")) for number in range(6)), return_exceptions=True)
    assert [getattr(each, "cause", None) for each in results] == [None] * 3 + [Cause.INTERNAL_ERROR] + [None] * 2
    assert site.count("rounds") == 5


async def test_a_full_queue_sheds_load_at_once(site):
    async with site.open(max_queued=4) as house:
        results = await asyncio.gather(*(house.play(slip()) for _ in range(10)), return_exceptions=True)
    assert [getattr(each, "cause", None) for each in results] == [None] * 4 + [Cause.OVERLOADED] * 6


async def test_old_rounds_keep_their_rules(site):
    sent = slip(stakes={"player": 20, "banker": 20, "tie": 20})
    async with site.open() as house:
        old = (await house.play(sent)).round
    table = DEFAULT_TABLES[0]
    rules = terms_like(table.rules, decks=8, min_stake=100, pays={"tie": 10})
    async with site.open(tables=[replace(table, rules=rules)]) as house:
        replayed = await house.replay(old.round_id)
        assert (replayed.matches, replayed.round.rules) == (True, table.rules)
        assert (await house.play(sent)).round == old
        assert (await house.play(slip())).round.rules == rules


async def test_a_changed_row_shows_in_the_replay(house, site):
    played = (await house.play(slip())).round
    site.tamper("UPDATE rounds SET banker_returned = 7")
    differences = (await house.replay(played.round_id)).differences
    assert [each.field for each in differences] == ["payouts[0].returned", "signature"]
    assert (differences[0].recorded, differences[0].replayed) == ("7", str(played.total_returned))
    site.tamper("UPDATE rounds SET player_cards = 'ZZ'")
    assert await cause_of(house.replay(played.round_id)) is Cause.RECORD_DAMAGED


async def test_the_database_does_not_hold_an_undealt_seed(house, site):
    await house.seat_player("alice")
    rows = site.sql("SELECT * FROM players") + site.sql("SELECT * FROM commitments")
    stored = " ".join(value.hex() if isinstance(value, bytes) else str(value) for row in rows for value in row)
    fairness = (await house.play(slip())).round.fairness
    assert fairness.commitment in stored
    assert fairness.server_seed not in stored


async def test_a_salt_that_misses_its_commitment_deals_nothing(house, site):
    await house.seat_player("alice")
    site.sql("UPDATE players SET salt = commitment")
    assert await cause_of(house.play(slip())) is Cause.RECORD_DAMAGED
    assert site.count("rounds") == 0


async def test_a_commitment_from_another_incarnation_is_retired(house, site):
    old = (await house.seat_player("alice")).commitment
    site.sql("UPDATE house SET epoch = 'restored'")
    with pytest.raises(Refusal) as caught:
        await house.play(slip(commitment=old))
    seat = await house.seat_player("alice")
    assert caught.value.details == {"commitment": seat.commitment}
    assert seat.receipt.record["retired_commitment"] == old != seat.commitment
    assert (await house.play(slip(commitment=seat.commitment))).round.number == 1


async def test_a_house_closes_although_a_caller_keeps_playing(site):
    played = []

    async def keep_playing():
        while True:
            played.append(await house.play(slip()))

    async with asyncio.timeout(30), site.open() as house:
        playing = asyncio.create_task(cause_of(keep_playing()))
        await house.seat_player("alice")
    assert await playing is Cause.OUTCOME_UNKNOWN
    assert site.count("rounds") == len(played) > 0


async def test_a_closed_house_plays_nothing(site):
    async with site.open() as house:
        await house.play(slip())
    assert (await cause_of(house.play(slip())), site.count("rounds")) == (Cause.OUTCOME_UNKNOWN, 1)
