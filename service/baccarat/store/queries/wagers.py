"""Reading wagers. Only a batch writes them, with their player locked."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, Select, func, select, update

from baccarat.game.money import Currency
from baccarat.game.terms import Wallet
from baccarat.store import schema
from baccarat.store.citus.layout import own_rows
from baccarat.store.claims import Ending, Wager
from baccarat.store.statements import statements_for

# With the outbox's backoff, about half a minute of trying.
STUCK_FAILURES = 5

_wagers = schema.wagers.c
_ALL = select(schema.wagers)
_UNFINISHED = _wagers.due_us.is_not(None)
_STUCK = _UNFINISHED & (_wagers.failures >= STUCK_FAILURES)


def find(connection: Connection, player_id: str, bet_id: str) -> Wager | None:
    return next(_read(connection, _ALL.where(_wagers.player_id == player_id, _wagers.bet_id == bet_id)), None)


def find_many(connection: Connection, keys: Iterable[tuple[str, str]]) -> Iterator[Wager]:
    """Those that exist, of some hundreds."""
    player_ids, bet_ids = zip(*keys, strict=True)
    among = statements_for(connection).among(_wagers.bet_id, bet_ids)
    return _read(connection, _ALL.where(_wagers.player_id.in_(set(player_ids)), among))


def opened_between(connection: Connection, start_us: int, end_us: int) -> Iterator[Wager]:
    return _read(connection, _ALL.where(_wagers.opened_us.between(start_us, end_us)))


def unfinished(connection: Connection, *, only_stuck: bool = False) -> Iterator[Wager]:
    """Open wagers, and those in the outbox."""
    return _read(connection, _ALL.where(_STUCK if only_stuck else _UNFINISHED).order_by(_wagers.opened_us))


def due_keys(connection: Connection, now_us: int, limit: int) -> list[tuple[str, str]]:
    own = own_rows(connection, schema.wagers).c
    query = select(own.player_id, own.bet_id).where(own.due_us <= now_us).order_by(own.due_us)
    return [(row.player_id, row.bet_id) for row in connection.execute(query.limit(limit))]


def count_unfinished(connection: Connection) -> tuple[int, int]:
    """All of them, and those that keep failing."""
    own = own_rows(connection, schema.wagers).c
    counts = select(func.count(), func.count().filter(own.failures >= STUCK_FAILURES))
    total, stuck = connection.execute(counts.where(own.due_us.is_not(None))).one()
    return total, stuck


def has_paid_any(connection: Connection) -> bool:
    paid = select(_wagers.bet_id).where(_wagers.ending == Ending.WIN.value, ~_UNFINISHED, _wagers.cause.is_(None))
    return connection.execute(paid.limit(1)).first() is not None


def currencies(connection: Connection) -> dict[str, Currency]:
    """Those of every table that has been served at the operator's wallet."""
    terms = schema.terms.c
    query = select(terms.currency, terms.decimals).where(terms.wallet == Wallet.OPERATOR.value).distinct()
    return {code: Currency(code, decimals) for code, decimals in connection.execute(query)}


def is_frozen(connection: Connection) -> bool:
    return bool(connection.execute(select(schema.wallet_state.c.frozen)).scalar_one())


def set_frozen(connection: Connection, *, frozen: bool) -> None:
    connection.execute(update(schema.wallet_state).values(frozen=frozen))


def _read(connection: Connection, query: Select[Any]) -> Iterator[Wager]:
    return (Wager(**row._asdict()) for row in connection.execute(query))
