"""Sums over rounds, by table and rules. The database adds, or counts rounds that paid alike."""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import orjson
from sqlalchemy import ColumnElement, Connection, Double, Integer, Row, cast, func, literal_column, select

from baccarat.game.cards import Winner
from baccarat.game.odds.returns import Product, SpotSums, products_of
from baccarat.game.slip import SPOTS
from baccarat.store import schema
from baccarat.store.queries.search import RoundFilter, conditions, in_range

# SQLite's sums stop at 2^63. The halves of a round's money, which is under 2^53, leave room for 2^36 rounds.
_HALF = 2**27
_MONEY = ("stake", "returned", "commission")
_ROUNDS = schema.rounds.c
_WINNERS = tuple(Winner)
_MONEY_AT = 3 + len(_WINNERS)
_PLAIN_PRODUCTS = tuple(products_of(SPOTS))


@dataclass(slots=True)
class Sums:
    """`products` and `largest` are the arguments of `spread_of`."""

    wins: Counter[Winner] = field(default_factory=Counter)
    spots: defaultdict[str, SpotSums] = field(default_factory=lambda: defaultdict(SpotSums))
    products: defaultdict[Product, float] = field(default_factory=lambda: defaultdict(float))
    largest: dict[str, int] = field(default_factory=dict)

    def add(self, other: "Sums") -> None:
        self.wins.update(other.wins)
        for spot, each in other.spots.items():
            self.spots[spot] += each
            self.largest[spot] = max(self.largest.get(spot, 0), other.largest[spot])
        for spots, total in other.products.items():
            self.products[spots] += total


# By a table's id and its rules'.
ByTable: TypeAlias = defaultdict[tuple[str, str], Sums]


def add_all(whole: ByTable, part: ByTable) -> None:
    for key, each in part.items():
        whole[key].add(each)


def nth_round_id(
    connection: Connection, wanted: RoundFilter, start_id: str, skip: int = 0, end_id: str | None = None
) -> str | None:
    """Among the wanted rounds in a range of ids, the id of the one that comes after `skip` others."""
    query = select(_ROUNDS.round_id).where(*conditions(connection, wanted, start_id, end_id))
    return connection.execute(query.order_by(_ROUNDS.round_id).offset(skip).limit(1)).scalar()


def list_refunds(connection: Connection, wanted: RoundFilter, start_id: str, limit: int) -> Sequence[Row[Any]]:
    """From an id on, those of the wanted player and table that were given in the wanted time."""
    refunds = schema.refunds.c
    query = select(*refunds["record_id", "refunded_round_id", "table_id", "wallet", "currency", "decimals", "amount"])
    for name in ("player_id", "table_id"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(refunds[name] == value)
    query = query.where(*in_range(refunds.record_id, wanted, start_id))
    return connection.execute(query.order_by(refunds.record_id).limit(limit)).all()


def sum_rounds(connection: Connection, wanted: RoundFilter, start_id: str, end_id: str) -> ByTable:
    """The wanted rounds from one id until just before the other."""
    found: ByTable = defaultdict(Sums)
    listed: defaultdict[tuple[str, str, Product], list[tuple[int, list[list[Any]]]]] = defaultdict(list)
    for row in connection.execute(_SUMS.where(*conditions(connection, wanted, start_id, end_id))).all():
        table_id, rules_id, payouts = row[:3]
        sums, wins = found[table_id, rules_id], row[3:_MONEY_AT]
        for winner, rounds in zip(_WINNERS, wins, strict=True):
            if rounds:
                sums.wins[winner] += rounds
        if payouts is None:
            sums.add(_read_columns(iter(row[_MONEY_AT:])))
        else:
            bets = orjson.loads(payouts)
            listed[table_id, rules_id, tuple(bet[0] for bet in bets)].append((sum(wins), bets))
    for (table_id, rules_id, spots), alike in listed.items():
        found[table_id, rules_id].add(_sum_listed(spots, alike))
    return found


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


def _read_columns(values: Iterator[Any]) -> Sums:
    """Version 1 rounds, as the database has summed them."""
    sums = Sums()
    for spot in SPOTS:
        bets, largest = next(values), next(values)
        money = [int(next(values) or 0) * _HALF + int(next(values) or 0) for _ in _MONEY]
        if bets:
            sums.spots[spot], sums.largest[spot] = SpotSums(bets, *money), largest
    sums.products.update({spots: total for spots, total in zip(_PLAIN_PRODUCTS, values, strict=True) if total})
    return sums


def _sum_listed(spots: Product, alike: Sequence[tuple[int, list[list[Any]]]]) -> Sums:
    """Version 2 rounds with bets on just these spots: how many had each list of payouts. It goes a column at a time."""
    sums, (counts, payouts) = Sums(), zip(*alike, strict=True)
    stakes: dict[str, Sequence[int]] = {}
    for spot, bets in zip(spots, zip(*payouts, strict=True), strict=True):
        _, stakes[spot], _, _, commissions, returns = zip(*bets, strict=True)
        money = (sum(map(operator.mul, counts, each)) for each in (stakes[spot], returns, commissions))
        sums.spots[spot], sums.largest[spot] = SpotSums(sum(counts), *money), max(stakes[spot])
    columns: dict[Product, list[float]] = {(): list(map(float, counts))}
    for product in products_of(spots):
        columns[product] = list(map(operator.mul, columns[product[:-1]], stakes[product[-1]]))
        sums.products[product] = sum(columns[product])
    return sums
