"""Reading wagers, and the payments of refunds. Only a batch writes them, with their player locked."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    exists,
    func,
    literal_column,
    or_,
    select,
    true,
    tuple_,
    union_all,
    update,
)

from baccarat.base.clock import now_us
from baccarat.game.money import Currency
from baccarat.game.terms import Wallet
from baccarat.machine.wagers import SESSION_REFUSED, STUCK_FAILURES, STUCK_OVERDUE_US, Ending, Step, Wager, id_of_step
from baccarat.store import schema
from baccarat.store.citus.layout import own_rows
from baccarat.store.queries.events import Position
from baccarat.store.statements import among, among_pairs

MAX_OWED_A_PLAYER = 64

_wagers = schema.wagers.c
_ALL = select(schema.wagers)


def find_many(connection: Connection, keys: Iterable[tuple[str, str]]) -> Iterator[Wager]:
    """Those that exist, of some hundreds."""
    player_ids, bet_ids = zip(*keys, strict=True)
    return _read(
        connection, _ALL.where(_wagers.player_id.in_(set(player_ids)), among(connection, _wagers.bet_id, bet_ids))
    )


def opened_between(connection: Connection, start_us: int, end_us: int) -> Iterator[Wager]:
    return _read(connection, _ALL.where(_wagers.opened_us.between(start_us, end_us)).execution_options(yield_per=1000))


def find_payments(connection: Connection, bets: Collection[tuple[str, object]]) -> Iterator[Wager]:
    """Those of the refunds of these players' bets."""
    wanted = among_pairs(schema.refund_payments.c["player_id", "bet_id"], bets) if bets else None
    return _read(connection, select(schema.refund_payments).where(*wanted)) if wanted else iter(())


def all_refunds(connection: Connection) -> Sequence[Row[Any]]:
    """Those of rounds at the operator's wallet, whoever pays them."""
    return connection.execute(select(schema.refunds).where(schema.refunds.c.wallet == Wallet.OPERATOR.value)).all()


def unfinished(connection: Connection) -> Iterator[Wager]:
    """Open wagers, all that is in the outbox, and wagers that only a statement can settle. The oldest come first."""
    queries = (select(table).where(_is_unfinished(table.c)).order_by(table.c.opened_us) for table in schema.OUTBOXES)
    found = [_read(connection, query) for query in queries]
    return heapq.merge(*found, key=lambda each: each.opened_us)


def list_unfinished(
    connection: Connection, player_id: str | None, after: Position | None, limit: int, *, only_stuck: bool
) -> list[tuple[Position, str]]:
    """The oldest, each with its player. A refund's payment is left out if its wager is listed, and so shows it."""

    def listed(rows: Any) -> ColumnElement[bool]:
        return _is_unfinished(rows) & _is_stuck(rows) if only_stuck else _is_unfinished(rows)

    found = []
    for rows in (table.c for table in schema.OUTBOXES):
        place = rows.opened_us, rows.bet_id
        query = select(*place, rows.player_id).where(listed(rows), _is_of(rows, player_id)).order_by(*place)
        if after:
            query = query.where(tuple_(*place) > after)
        if rows is not _wagers:
            same_bet = _wagers.player_id == rows.player_id, _wagers.bet_id == rows.bet_id
            query = query.where(~exists().where(*same_bet, listed(_wagers)))
        found += [(Position(time_us, bet_id), who) for time_us, bet_id, who in connection.execute(query.limit(limit))]
    return sorted(found)[:limit]


def owed(connection: Connection, player_ids: Collection[str]) -> Iterator[Wager]:
    """The players' newest wins, rollbacks and refunds that are unanswered, or that fail for want of a session."""
    return (Wager(**row._asdict()) for row in connection.execute(_select_owed(), {"player_ids": list(player_ids)}))


@cache
def _select_owed() -> Select[Any]:
    player_ids: BindParameter[str] = bindparam("player_ids", expanding=True)
    selects = []
    for table in schema.OUTBOXES:
        lacks_session = table.c.session.is_(None) | table.c.answer.startswith(SESSION_REFUSED)
        selects.append(
            select(table)
            .where(table.c.player_id.in_(player_ids), table.c.due_us.is_not(None), table.c.ending.is_not(None))
            .where((table.c.attempts == 0) | ((table.c.failures > 0) & lacks_session))
        )
    both = union_all(*selects).subquery()
    place = func.row_number().over(partition_by=both.c.player_id, order_by=both.c.opened_us.desc())
    found = select(both, place.label("place")).subquery()
    return select(*found.c[tuple(_wagers.keys())]).where(found.c.place <= MAX_OWED_A_PLAYER)


def due_keys(connection: Connection, limit: int) -> list[tuple[str, str]]:
    due = []
    for table, step in zip(schema.OUTBOXES, (Step.BET, Step.REFUND), strict=True):
        own = own_rows(connection, table).c
        query = select(own.due_us, own.player_id, own.bet_id).where(own.due_us <= now_us()).order_by(own.due_us)
        due += [(at_us, player, id_of_step(bet, step)) for at_us, player, bet in connection.execute(query.limit(limit))]
    return [each[1:] for each in sorted(due)[:limit]]


def count_unfinished(connection: Connection, player_id: str | None = None) -> tuple[int, int]:
    """All of them, and those that are stuck."""
    total = stuck = 0
    for own in (own_rows(connection, table).c for table in schema.OUTBOXES):
        query = select(func.count(), func.count().filter(_is_stuck(own))).where(_is_unfinished(own))
        counts = connection.execute(query.where(_is_of(own, player_id))).one()
        total, stuck = total + counts[0], stuck + counts[1]
    return total, stuck


def _is_of(wagers: Any, player_id: str | None) -> ColumnElement[bool]:
    return true() if player_id is None else wagers.player_id == player_id


def _is_unfinished(wagers: Any) -> ColumnElement[bool]:
    return or_(wagers.due_us.is_not(None), (wagers.ending == literal_column("'lost'")) & wagers.answer.is_(None))


def _is_stuck(wagers: Any) -> ColumnElement[bool]:
    """`Wager.is_stuck`, in SQL."""
    return or_(wagers.failures >= STUCK_FAILURES, func.coalesce(wagers.due_us, 0) < now_us() - STUCK_OVERDUE_US)


def has_paid_any(connection: Connection) -> bool:
    paid = select(_wagers.bet_id).where(
        _wagers.ending == Ending.WIN.value, _wagers.due_us.is_(None), _wagers.cause.is_(None)
    )
    return connection.execute(paid.limit(1)).first() is not None


def currencies(connection: Connection) -> dict[str, Currency]:
    """Those of every table that has been served at the operator's wallet."""
    terms = schema.terms.c
    query = select(terms.currency, terms.decimals).where(terms.wallet == Wallet.OPERATOR.value).distinct()
    return {code: Currency(code, decimals) for code, decimals in connection.execute(query)}


def is_frozen(connection: Connection) -> bool:
    return bool(connection.execute(select(schema.wallet_state.c.frozen)).scalar_one())


def holds_up_tables(connection: Connection) -> bool:
    """Every recovery freezes the wallet, even of a house that has none."""
    return is_frozen(connection) and bool(currencies(connection))


def set_frozen(connection: Connection, *, frozen: bool) -> None:
    connection.execute(update(schema.wallet_state).values(frozen=frozen))


def _read(connection: Connection, query: Select[Any]) -> Iterator[Wager]:
    return (Wager(**row._asdict()) for row in connection.execute(query))
