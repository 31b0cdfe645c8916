"""The house's values as protobuf messages, and back."""

import math
from datetime import UTC, datetime
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeVar

from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.rounds import Round
from baccarat.game.games.how_to_play import HOW_TO_PLAY
from baccarat.game.odds.exact import spot_odds
from baccarat.game.outcome import Hand, Reason, Winner
from baccarat.game.rules import Game, Result, Rules, Wallet
from baccarat.game.slip import SPOTS, Bet, Slip, Spot
from baccarat.game.tables import Table
from baccarat.game.tables_file import MAX_TABLES
from baccarat.v1 import game_pb2, round_pb2, table_pb2

_Member = TypeVar("_Member", bound=StrEnum)


def numbers_of(members: type[_Member], wire: Any) -> dict[_Member, Any]:
    """Each member's number in the protobuf enum of the same name: Spot.TIE is SPOT_TIE."""
    prefix = wire.Name(0).removesuffix("UNSPECIFIED")
    return {member: wire.Value(prefix + member.name) for member in members}


def members_of(numbers: dict[_Member, Any]) -> dict[int, _Member]:
    return {number: member for member, number in numbers.items()}


_SPOTS = numbers_of(Spot, round_pb2.Spot)
_WINNERS = numbers_of(Winner, round_pb2.Winner)
_REASONS = numbers_of(Reason, round_pb2.Reason)
_RESULTS = numbers_of(Result, round_pb2.Result)
_GAMES = numbers_of(Game, table_pb2.Game)
_WALLETS = numbers_of(Wallet, table_pb2.Wallet)
_SPOT_OF: dict[int, Any] = members_of(_SPOTS)
_WINNER_OF = members_of(_WINNERS)


def read_slip(request: game_pb2.PlayRoundRequest) -> Slip:
    return Slip(
        request_id=request.request_id,
        player_id=request.player_id,
        table_id=request.table_id,
        # An unknown spot goes through as it is, for Slip to refuse. The fourth bet is always at fault.
        bets=[Bet(_SPOT_OF.get(bet.spot, bet.spot), bet.stake) for bet in request.bets[: len(SPOTS) + 1]],
        client_seed=request.client_seed,
        commitment=request.commitment or None,
        rules_id=request.rules_id or None,
    )


def read_winner(number: int) -> Winner | None:
    if number and number not in _WINNER_OF:
        raise Refusal(Cause.FIELD_INVALID, f"winner {number} is not player, banker or tie", "winner")
    return _WINNER_OF.get(number)


def read_time(request: Any, field: str) -> datetime | None:
    if not request.HasField(field):
        return None
    try:
        moment: datetime = getattr(request, field).ToDatetime(UTC)
    except (ValueError, OverflowError):
        raise Refusal(Cause.FIELD_INVALID, f"{field} is not a time in the years 1 to 9999", field) from None
    return moment


def round_message(played: Round) -> round_pb2.Round:
    fill_round(message := round_pb2.Round(), played)
    return message


def fill_round(message: round_pb2.Round, played: Round) -> None:
    """Write a round in place. Building its parts and copying them in would take twice as long."""
    record, outcome = played.receipt.record, played.outcome
    message.round_id = record["round_id"]
    message.player_id = record["player_id"]
    message.number = record["number"]
    message.request_id = record["request_id"]
    message.table_id = record["table_id"]
    played_at, moment = message.played_at, played.played_at
    played_at.seconds, played_at.nanos = math.floor(moment.timestamp()), moment.microsecond * 1000
    _fill_hand(message.player_hand, outcome.player_hand)
    _fill_hand(message.banker_hand, outcome.banker_hand)
    message.winner = _WINNERS[outcome.winner]
    message.reason = _REASONS[outcome.reason]
    staked = returned = 0
    for payout in played.payouts:
        paid = message.payouts.add()
        paid.spot, paid.stake, paid.result = _SPOTS[payout.spot], payout.stake, _RESULTS[payout.result]
        paid.commission, paid.returned = payout.commission, payout.returned
        staked, returned = staked + payout.stake, returned + payout.returned
    message.total_staked, message.total_returned, message.net = staked, returned, returned - staked
    if record["balance"] is not None:
        message.balance = record["balance"]
    fairness = message.fairness
    fairness.commitment, fairness.pinned = record["commitment"], record["pinned"]
    fairness.server_seed, fairness.client_seed = record["server_seed"], record["client_seed"]
    fairness.next_commitment = record["next_commitment"]
    message.receipt = str(played.receipt)


def table_message(table: Table, rules_id: str, *, is_open: bool) -> table_pb2.Table:
    rules = table.rules
    return table_pb2.Table(
        table_id=table.table_id,
        name=table.name,
        game=_GAMES[rules.game],
        decks=rules.decks,
        min_stake=rules.min_stake,
        max_stake=rules.max_stake,
        stake_step=rules.stake_step,
        chips=table.chips,
        spots=_spot_terms(rules),
        how_to_play=HOW_TO_PLAY[rules.game],
        wallet=_WALLETS[rules.wallet],
        rules_id=rules_id,
        open=is_open,
        min_interval_ms=table.min_interval_ms,
    )


def _fill_hand(message: round_pb2.Hand, hand: Hand) -> None:
    message.cards.extend(hand.cards)
    message.points, message.faces = hand.points, hand.faces
    message.three_faces, message.natural = hand.three_faces, hand.natural


@lru_cache(maxsize=MAX_TABLES)
def _spot_terms(rules: Rules) -> list[table_pb2.SpotTerms]:
    return [
        table_pb2.SpotTerms(
            spot=_SPOTS[spot],
            pays=rules.paytable[spot].pays,
            commission_bps=rules.paytable[spot].commission_bps,
            win_chance=_fraction_message(odds.win_chance),
            push_chance=_fraction_message(odds.push_chance),
            expected_return=_fraction_message(odds.expected_return),
        )
        for spot, odds in ((spot, spot_odds(rules, spot)) for spot in SPOTS)
    ]


def _fraction_message(value: Fraction) -> table_pb2.Fraction:
    return table_pb2.Fraction(numerator=str(value.numerator), denominator=str(value.denominator), value=float(value))
