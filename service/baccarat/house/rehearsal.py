"""Rehearsal: finding a client seed that deals a wanted outcome. The deal itself is the same as ever."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.rounds import REHEARSAL_ORIGIN
from baccarat.game.outcome import Outcome, Reason, Winner
from baccarat.game.rules import Game, Rules, Wallet
from baccarat.game.tables import DEFAULT_TABLES, Table
from baccarat.house.play.batch import Batch
from baccarat.store.claims import Claim

MAX_SEEDS_TRIED = 10_000
REHEARSAL_CREDITS = 10_000
REHEARSAL_TABLES = tuple(replace(each, rules=replace(each.rules, wallet=Wallet.CREDITS)) for each in DEFAULT_TABLES)

_REASONS = {Game.PUNTO_BANCO: (Reason.NATURAL,), Game.THREE_CARD: (Reason.THREE_FACES, Reason.FACES)}


@dataclass(frozen=True, slots=True)
class FoundSeed:
    """`client_seed` deals the outcome only from `commitment`, so pin the slip to that."""

    client_seed: str
    commitment: str


class PeekOrder:
    """Gives the player's open commitment and its server seed, so that the search runs outside the transaction."""

    def __init__(self, player_id: str) -> None:
        self.claim = Claim(player_id)

    def carry_out(self, batch: Batch) -> tuple[str, bytes]:
        player = batch.locked.players[self.claim.player_id]
        server_seed = batch.open_seed(player)
        return str(player.commitment), server_seed


def matches(dealt: Outcome, outcome: str) -> bool:
    return outcome in (dealt.winner, dealt.reason)


def check_outcome(rules: Rules, outcome: str) -> None:
    if outcome not in (possible := (*Winner, *_REASONS[rules.game])):
        message = f"{rules.game} has no outcome {quote(outcome)}; it has {', '.join(possible)}"
        raise Refusal(Cause.FIELD_INVALID, message, "outcome")


async def search_seeds(rules: Rules, server_seed: bytes, outcome: str) -> str:
    for _ in range(MAX_SEEDS_TRIED):
        client_seed = secrets.token_hex(16)
        if matches(rules.deal(server_seed, client_seed), outcome):
            return client_seed
        # Other calls take their turn between deals.
        await asyncio.sleep(0)
    message = f"none of {MAX_SEEDS_TRIED:,} client seeds dealt {quote(outcome)}; ask again"
    raise Refusal(Cause.SEARCH_TOO_BROAD, message, "outcome")


def check_origin(origin: str) -> None:
    if not origin.startswith(REHEARSAL_ORIGIN):
        raise ValueError(
            f"a rehearsal lets players choose their cards, so it refuses the keys of {quote(origin)}: "
            f"use a new data folder, or keys whose origin begins {REHEARSAL_ORIGIN}"
        )


def check_wallets(tables: Sequence[Table]) -> None:
    for table in tables:
        if table.rules.wallet is not Wallet.CREDITS:
            raise ValueError(
                f"a rehearsal plays only for built-in credits, but table {quote(table.table_id)} has the "
                f'{table.rules.wallet} wallet: give it wallet = "credits"'
            )
