"""`baccarat.round.v1`: its shape, and the game's values to and from it, field by field."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from baccarat.evidence.formats.fields import Cards, Count, Exact, Hash, Id, Positive, Record, Text, Time
from baccarat.game.games.registry import Game
from baccarat.game.outcome import Outcome
from baccarat.game.rules import Paytable, Price, Rules
from baccarat.game.slip import Spot
from baccarat.game.terms import Payout, Result, Wallet

SPOTS = ("player", "banker", "tie")
_LINES = {"win": "win", "push": "push", "lose": None}
Side = Literal["player", "banker", "tie"]


class PriceShape(Exact):
    pays: Positive
    commission_bps: Annotated[int, Field(ge=0, lt=10_000)]


class PaytableShape(Exact):
    player: PriceShape
    banker: PriceShape
    tie: PriceShape


class RulesShape(Exact):
    game: Literal["three-card", "punto-banco"]
    deal: Literal["baccarat-deal-v1"]
    decks: Annotated[int, Field(ge=1, le=8)]
    wallet: Literal["host", "credits"]
    min_stake: Positive
    max_stake: Positive
    stake_step: Positive
    paytable: PaytableShape


class PayoutShape(Exact):
    spot: Side
    stake: Positive
    result: Literal["win", "lose", "push"]
    commission: Count
    returned: Count


class RoundShape(Exact):
    type: Text
    origin: Text
    round_id: Id
    player_id: Text
    number: Positive
    request_id: Text
    played_at: Time
    table_id: Text
    rules: RulesShape
    commitment: Hash
    pinned: bool
    server_seed: Hash
    client_seed: Text
    next_commitment: Hash
    player_cards: Cards
    banker_cards: Cards
    winner: Side
    payouts: Annotated[list[PayoutShape], Field(min_length=1, max_length=3)]
    balance: Count | None


def write_rules(rules: Rules) -> Record:
    prices = {spot: rules.paytable[Spot(spot)] for spot in SPOTS}
    return {
        "game": str(rules.game),
        "deal": "baccarat-deal-v1",
        "decks": rules.decks,
        "wallet": str(rules.wallet),
        "min_stake": rules.min_stake,
        "max_stake": rules.max_stake,
        "stake_step": rules.stake_step,
        "paytable": {spot: {"pays": each.pays, "commission_bps": each.commission_bps} for spot, each in prices.items()},
    }


def read_rules(value: Record) -> Rules:
    prices = (value["paytable"][spot] for spot in SPOTS)
    return Rules(
        game=Game(value["game"]),
        decks=value["decks"],
        wallet=Wallet(value["wallet"]),
        min_stake=value["min_stake"],
        max_stake=value["max_stake"],
        stake_step=value["stake_step"],
        paytable=Paytable(*(Price(price["pays"], price["commission_bps"]) for price in prices)),
    )


def write_dealt(outcome: Outcome, payouts: Sequence[Payout]) -> Record:
    """The fields that follow from a round's seeds, rules and stakes."""
    return {
        "player_cards": list(outcome.player_hand.cards),
        "banker_cards": list(outcome.banker_hand.cards),
        "winner": str(outcome.winner),
        "payouts": [
            {
                "spot": str(payout.spot),
                "stake": payout.stake,
                "result": str(payout.result),
                "commission": payout.commission,
                "returned": payout.returned,
            }
            for payout in payouts
        ],
    }


def read_payouts(record: Record) -> tuple[Payout, ...]:
    return tuple(
        Payout(
            Spot(paid["spot"]),
            paid["stake"],
            Result(paid["result"]),
            paid["commission"],
            paid["returned"],
            _LINES[paid["result"]],
        )
        for paid in record["payouts"]
    )
