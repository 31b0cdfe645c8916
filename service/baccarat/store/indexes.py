"""The indexes of tables that may be large. Building one holds up writes, so on those it is done after the migration.

In the index of deals each card has a prime, and a deal's key is the product of its cards' primes. The database works it
out from the cards' own columns. The primes are part of the schema, and never change.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement, count, islice

from sqlalchemy import BigInteger, ColumnElement, Connection, literal_column, select, text

from baccarat.game.cards import DECK, Card
from baccarat.game.shuffle import MAX_CARDS_DEALT
from baccarat.store import schema
from baccarat.store.location import is_postgres, schema_of

DEALS = "rounds_by_deal"
# Each has its table and what it holds. Of these, a round that plays adds only to the first two.
_PLAIN = {
    "wagers_unfinished": (
        schema.wagers,
        "(player_id) WHERE due_us IS NOT NULL OR (ending = 'lost' AND answer IS NULL)",
    ),
    "wagers_by_bet": (schema.wagers, "(bet_id)"),
    "wagers_without_rounds": (schema.wagers, "(player_id, opened_us, bet_id) WHERE cause IS NOT NULL"),
    "refunds_by_payment": (schema.refunds, "(payment_id)"),
    **{
        f"{name}_by_player": (schema.metadata.tables[name], "(player_id, record_id)")
        for name in ("transfers", "cancellations", "player_statuses")
    },
}
ALL = {DEALS: schema.rounds, **{name: table for name, (table, _) in _PLAIN.items()}}
MIN_CARDS_DEALT = 4
# Over more rows, building an index inside a migration would stop play for a second or longer.
MAX_ROWS_WHILE_LOCKED = 50_000

_ODD_PRIMES = (number for number in count(3) if all(number % each for each in range(2, number)))
_CARD_AT = dict(zip(islice(_ODD_PRIMES, len(DECK)), DECK, strict=True))
_PRIME_OF = {card: prime for prime, card in _CARD_AT.items()}


def has_cards(connection: Connection, cards: Sequence[Card]) -> ColumnElement[bool]:
    """The condition that these cards were dealt, with any others. It takes `MIN_CARDS_DEALT` or more."""
    known = math.prod(_PRIME_OF[card] for card in cards)
    others = combinations_with_replacement([1, *_CARD_AT], MAX_CARDS_DEALT - len(cards))
    keys = ", ".join(str(known * math.prod(each)) for each in others)
    return literal_column(_key(connection), BigInteger).op("IN", is_comparison=True)(literal_column(f"({keys})"))


def exists(connection: Connection, name: str) -> bool:
    if is_postgres(connection):
        query = "SELECT 1 FROM pg_index WHERE indexrelid = to_regclass(:name) AND indisvalid"
    else:
        query = "SELECT 1 FROM sqlite_master WHERE name = :name"
    return connection.execute(text(query), {"name": name}).first() is not None


def built_while_migrating(connection: Connection, *, is_new: bool) -> list[str]:
    """Locking several of play's tables could deadlock with it, so only the index of deals may be built so then."""
    if is_new or not is_postgres(connection):
        return list(ALL)
    beyond = select(schema.rounds.c.player_id).offset(MAX_ROWS_WHILE_LOCKED).limit(1)
    return [] if connection.execute(beyond).first() else [DEALS]


def build_missing(connection: Connection, names: Iterable[str], *, during_play: bool = False) -> None:
    """`during_play` is PostgreSQL's, and must be outside any transaction, where only a prefix names the schema."""
    how, prefix = "CONCURRENTLY" if during_play else "", f'"{named}".' if (named := schema_of(connection)) else ""
    keys = {DEALS: f"({_key(connection)})", **{name: key for name, (_, key) in _PLAIN.items()}}
    for name in (each for each in names if not exists(connection, each)):
        # A build that was cut short leaves an index that is kept up but never used.
        connection.exec_driver_sql(f"DROP INDEX {how} IF EXISTS {prefix}{name}")
        connection.exec_driver_sql(f"CREATE INDEX {how} {name} ON {prefix}{ALL[name]} {keys[name]}")
        if during_play and name == DEALS:
            connection.exec_driver_sql(f"ANALYZE {prefix}{ALL[name]}")


def _key(connection: Connection) -> str:
    # A card's prime is its position in this text. A card that was not dealt is the empty text, whose position is 1.
    places = ""
    for prime, card in _CARD_AT.items():
        places = places.ljust(prime - 1, ".") + card
    find = "strpos" if is_postgres(connection) else "instr"
    first, *rest = (
        f"{find}('{places}', substr({hand}_cards, {start}, 2))" for hand in ("player", "banker") for start in (1, 4, 7)
    )
    return f"(CAST({first} AS bigint) * {' * '.join(rest)})"
