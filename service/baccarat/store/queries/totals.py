"""Sums over rounds, by table and rules. The database adds; only the sums leave it."""

import operator
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, Integer, Row, cast, func, literal_column, select

from baccarat.base.clock import first_id_at, to_microseconds
from baccarat.game.odds.returns import TERMS, Term
from baccarat.game.outcome import Winner
from baccarat.game.rules import Game, Paytable, Price, Rules, Wallet
from baccarat.game.slip import SPOTS, Spot
from baccarat.store import schema
from baccarat.store.queries.search import RoundFilter, conditions

# SQLite's sums stop at 2^63. The halves of a round's money, which is under 2^53, leave room for 2^36 rounds.
_HALF = 2**27
_MONEY = ("stake", "returned", "commission")
_ROUNDS = schema.rounds.c


@dataclass(frozen=True, slots=True)
class Sums:
    """`products` and `largest` are the arguments of `spread_of`."""

    table_id: str
    rules_id: str
    rounds: int
    staked: int
    returned: int
    commission: int
    wins: Counter[Winner]
    products: dict[Term, float]
    largest: dict[Spot, int]


def nth_round_id(
    connection: Connection, wanted: RoundFilter, start_id: str, skip: int = 0, end_id: str | None = None
) -> str | None:
    """Among the wanted rounds in a range of ids, the id of the one that comes after `skip` others."""
    query = select(_ROUNDS.round_id).where(*_within(wanted, start_id, end_id))
    return connection.execute(query.order_by(_ROUNDS.round_id).offset(skip).limit(1)).scalar()


def sum_rounds(connection: Connection, wanted: RoundFilter, start_id: str, end_id: str) -> list[Sums]:
    """The wanted rounds from one id until just before the other."""
    return [_read_sums(row) for row in connection.execute(_SUMS.where(*_within(wanted, start_id, end_id))).all()]


def read_rules(connection: Connection, rules_ids: Collection[str]) -> dict[str, Rules]:
    """Those that are there, unchecked."""
    rows = connection.execute(select(schema.rules).where(schema.rules.c.rules_id.in_(rules_ids))).mappings()
    return {
        row["rules_id"]: Rules(
            game=Game(row["game"]),
            wallet=Wallet(row["wallet"]),
            paytable=Paytable(*(Price(row[f"{spot}_pays"], row[f"{spot}_commission_bps"]) for spot in SPOTS)),
            **{name: row[name] for name in ("decks", "min_stake", "max_stake", "stake_step")},
        )
        for row in rows
    }


def _within(wanted: RoundFilter, start_id: str, end_id: str | None) -> list[ColumnElement[bool]]:
    # Of two bounds on one side SQLite seeks by either, and would then read the whole period for each slice.
    if wanted.start_time:
        start_id = max(start_id, first_id_at(to_microseconds(wanted.start_time)))
    ends = [end_id, wanted.end_time and first_id_at(to_microseconds(wanted.end_time))]
    found = [*conditions(replace(wanted, start_time=None, end_time=None)), _ROUNDS.round_id >= start_id]
    return [*found, _ROUNDS.round_id < min(filter(None, ends))] if any(ends) else found


def _halves(part: str) -> list[ColumnElement[Any]]:
    zero, half = (literal_column(str(number), Integer) for number in (0, _HALF))
    amount: ColumnElement[int] = reduce(operator.add, [func.coalesce(_ROUNDS[f"{s}_{part}"], zero) for s in SPOTS])
    return [func.sum(amount // half), func.sum(amount % half)]


def _product(term: Term) -> ColumnElement[float]:
    # Null, and so left out of the sum, unless the slip has a stake on each of the term's spots.
    return reduce(operator.mul, [cast(_ROUNDS[f"{spot}_stake"], Double) for spot in term])


_SUMS = select(
    _ROUNDS.table_id,
    _ROUNDS.rules_id,
    func.count(),
    *(half for part in _MONEY for half in _halves(part)),
    *(func.count().filter(_ROUNDS.winner == winner.value) for winner in Winner),
    *(func.sum(_product(term)) for term in TERMS),
    *(func.max(_ROUNDS[f"{spot}_stake"]) for spot in SPOTS),
).group_by(_ROUNDS.table_id, _ROUNDS.rules_id)


def _read_sums(row: Row[Any]) -> Sums:
    values = iter(row)
    table_id, rules_id, rounds = next(values), next(values), next(values)
    staked, returned, commission = (int(next(values)) * _HALF + int(next(values)) for _ in _MONEY)
    wins = Counter({winner: next(values) for winner in Winner})
    products = {term: next(values) or 0.0 for term in TERMS}
    largest = {spot: next(values) or 0 for spot in SPOTS}
    return Sums(table_id, rules_id, rounds, staked, returned, commission, wins, products, largest)
