"""Sums over rounds, by table and rules. The database adds, or counts rounds that paid alike."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Double, Integer, cast, func, literal_column, select

from baccarat.base.clock import first_id_at, to_microseconds
from baccarat.game.odds.returns import Product, SpotSums, products_of
from baccarat.game.outcome import Winner
from baccarat.game.slip import SPOTS
from baccarat.store import schema
from baccarat.store.queries.search import RoundFilter, conditions

# SQLite's sums stop at 2^63. The halves of a round's money, which is under 2^53, leave room for 2^36 rounds.
_HALF = 2**27
_MONEY = ("stake", "returned", "commission")
_ROUNDS = schema.rounds.c
_PLAIN_PRODUCTS = tuple(products_of(SPOTS))


@dataclass(slots=True)
class Sums:
    """`products` and `largest` are the arguments of `spread_of`."""

    wins: Counter[Winner] = field(default_factory=Counter)
    spots: defaultdict[str, SpotSums] = field(default_factory=lambda: defaultdict(SpotSums))
    products: defaultdict[Product, float] = field(default_factory=lambda: defaultdict(float))
    largest: dict[str, int] = field(default_factory=dict)


def nth_round_id(
    connection: Connection, wanted: RoundFilter, start_id: str, skip: int = 0, end_id: str | None = None
) -> str | None:
    """Among the wanted rounds in a range of ids, the id of the one that comes after `skip` others."""
    query = select(_ROUNDS.round_id).where(*_within(connection, wanted, start_id, end_id))
    return connection.execute(query.order_by(_ROUNDS.round_id).offset(skip).limit(1)).scalar()


def sum_rounds(connection: Connection, wanted: RoundFilter, start_id: str, end_id: str) -> dict[tuple[str, str], Sums]:
    """The wanted rounds from one id until just before the other, by their table's id and their rules'."""
    found: defaultdict[tuple[str, str], Sums] = defaultdict(Sums)
    for row in connection.execute(_SUMS.where(*_within(connection, wanted, start_id, end_id))).all():
        table_id, rules_id, payouts, *values = row
        sums = found[table_id, rules_id]
        wins = Counter(dict(zip(Winner, values, strict=False)))
        sums.wins.update(wins)
        if payouts is None:
            _add_columns(sums, iter(values[len(Winner) :]))
        else:
            _add_alike(sums, orjson.loads(payouts), wins.total())
    return found


def _within(
    connection: Connection, wanted: RoundFilter, start_id: str, end_id: str | None
) -> list[ColumnElement[bool]]:
    # Of two bounds on one side SQLite seeks by either, and would then read the whole period for each slice.
    if wanted.start_time:
        start_id = max(start_id, first_id_at(to_microseconds(wanted.start_time)))
    ends = [end_id, wanted.end_time and first_id_at(to_microseconds(wanted.end_time))]
    found = [*conditions(connection, replace(wanted, start_time=None, end_time=None)), _ROUNDS.round_id >= start_id]
    return [*found, _ROUNDS.round_id < min(filter(None, ends))] if any(ends) else found


def _spot_sums(spot: str) -> list[ColumnElement[Any]]:
    half, stake = literal_column(str(_HALF), Integer), _ROUNDS[f"{spot}_stake"]
    amounts = (_ROUNDS[f"{spot}_{part}"] for part in _MONEY)
    return [func.count(stake), func.max(stake), *(func.sum(x) for each in amounts for x in (each // half, each % half))]


def _product(spots: Product) -> ColumnElement[float]:
    # Null, and so left out of the sum, unless the slip has a stake on each of the spots.
    return reduce(operator.mul, [cast(_ROUNDS[f"{spot}_stake"], Double) for spot in spots])


_GROUPS = _ROUNDS["table_id", "rules_id", "payouts"]
_SUMS = select(
    *_GROUPS,
    *(func.count().filter(_ROUNDS.winner == winner.value) for winner in Winner),
    *(column for spot in SPOTS for column in _spot_sums(spot)),
    *(func.sum(_product(spots)) for spots in _PLAIN_PRODUCTS),
).group_by(*_GROUPS)


def _add_columns(sums: Sums, values: Iterator[Any]) -> None:
    """Version 1 rounds, as the database has summed them."""
    for spot in SPOTS:
        bets, largest = next(values), next(values)
        money = [int(next(values) or 0) * _HALF + int(next(values) or 0) for _ in _MONEY]
        if bets:
            sums.spots[spot], sums.largest[spot] = SpotSums(bets, *money), largest
    sums.products.update({spots: total for spots, total in zip(_PLAIN_PRODUCTS, values, strict=True) if total})


def _add_alike(sums: Sums, payouts: list[list[Any]], rounds: int) -> None:
    """So many version 2 rounds, each with these payouts."""
    stakes = {}
    for spot, stake, _, _, commission, returned in payouts:
        sums.spots[spot] += SpotSums(rounds, rounds * stake, rounds * returned, rounds * commission)
        sums.largest[spot] = max(sums.largest.get(spot, 0), stake)
        stakes[spot] = stake
    for spots in products_of(list(stakes)):
        sums.products[spots] += rounds * math.prod([stakes[spot] for spot in spots])
