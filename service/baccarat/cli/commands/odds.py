"""`baccarat odds`."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from typing import Annotated, Any

import typer

from baccarat.base.text import quote
from baccarat.cli.options import TablesFile
from baccarat.cli.output import answer, columns
from baccarat.cli.render.words import describe_limits, describe_price, describe_rules
from baccarat.evidence.rounds import id_of_rules, rules_to_json
from baccarat.game.games.lines import show_name
from baccarat.game.games.registry import GAMES
from baccarat.game.odds.exact import SpotOdds, count_deals, spot_odds
from baccarat.game.tables import DEFAULT_TABLES, DEMO_TABLES, Table, with_credits
from baccarat.game.tables_file import load_tables
from baccarat.game.terms import SpotTerms, Terms

TableIds = Annotated[list[str] | None, typer.Option("--table", metavar="ID", help="Only this table. Repeats.")]
Demo = Annotated[bool, typer.Option("--demo", help="The tables as `serve --demo` has them, side bets included.")]

_FRACTIONS = {
    "win_chance": "Wins",
    "push_chance": "Pushes",
    "expected_return": "Return",
    "house_edge": "House edge",
    "variance": "Variance",
}


def choose_tables(path: TablesFile = None, table_ids: TableIds = None, demo: Demo = False) -> list[Table]:
    tables = load_tables(path) if path else DEMO_TABLES if demo else DEFAULT_TABLES
    tables = with_credits(tables) if demo else tables
    known = [table.table_id for table in tables]
    for table_id in table_ids or ():
        if table_id not in known:
            raise ValueError(f"there is no table {quote(table_id)}; the tables are {', '.join(map(quote, known))}")
    return [table for table in tables if not table_ids or table.table_id in table_ids]


Tables = Annotated[list[Table], choose_tables]


def odds(tables: Tables) -> None:
    """Print each spot's exact chance, return, house edge and standard deviation, from counting every deal."""
    note = "Return includes the stake, and a push counts as a bet. Variance and deviation are for a stake of 1."
    answer({"tables": list(map(_as_json, tables))}, [*chain.from_iterable(map(_describe, tables)), note])


def name_rules(rules: Terms) -> dict[str, Any]:
    """The rules as a round's record gives them, and their id."""
    as_recorded = rules_to_json(rules)
    return {"rules_id": id_of_rules(as_recorded), "rules": as_recorded}


def _describe(table: Table) -> Iterator[str]:
    rules, rounded, exact = table.rules, [], []
    for spot in table.terms.by_spot:
        of, name = spot_odds(rules, spot), show_name(spot)
        shares = map(_percent, (of.win_chance, of.push_chance, of.expected_return, of.house_edge))
        rounded.append([name, f"{of.winning_deals:,}", *shares, f"{of.standard_deviation:.4f}"])
        exact += [
            ["" if at else name, label, getattr(of, field)] for at, (field, label) in enumerate(_FRACTIONS.items())
        ]
    deals = sum(count_deals(rules.game, rules.decks).values())
    yield f"{table.table_id}: {describe_rules(rules)}"
    yield from (f"Rules {name_rules(rules)['rules_id']}, counted over {deals:,} {GAMES[rules.game].counted_over}", "")
    headings = ["Spot", ">Winning deals", ">Wins", ">Pushes", ">Return", ">House edge", ">Std. deviation"]
    yield from (*columns(headings, rounded), "")
    if not rules.plain:
        yield from (*_describe_lines(rules), "")
    yield from (*columns(["Spot", "Exactly", ""], exact), "")


def _describe_lines(terms: Terms) -> Iterator[str]:
    rows = []
    for spot in terms.spots:
        of = spot_odds(terms, spot.spot)
        heading = [show_name(spot.spot), describe_limits(spot.min_stake, spot.max_stake, terms.currency)]
        for line in spot.lines:
            deals = of.line_deals[line.name]
            chance = _percent(Fraction(deals, of.deals))
            rows.append([*heading, show_name(line.name), describe_price(spot, line), f"{deals:,}", chance])
            heading = ["", ""]
    return columns(["Spot", "Stakes", "Line", "Pays", ">Deals", ">Chance"], rows)


def _percent(share: Fraction) -> str:
    return f"{float(share):.4%}"


def _as_json(table: Table) -> dict[str, Any]:
    rules = table.rules
    deals = sum(count_deals(rules.game, rules.decks).values())
    spots = [_spot_json(each, spot_odds(rules, each.spot)) for each in table.terms.spots]
    counted = {"deals": str(deals), "counted_over": GAMES[rules.game].counted_over}
    return {"table_id": table.table_id, **name_rules(rules), **counted, "spots": spots}


def _spot_json(spot: SpotTerms, of: SpotOdds) -> dict[str, Any]:
    return {
        "spot": spot.spot,
        "winning_deals": str(of.winning_deals),
        **{name: _fraction(getattr(of, name)) for name in _FRACTIONS},
        "standard_deviation": of.standard_deviation,
        "lines": [
            {"line": line.name, "price": _fraction(line.price), "deals": str(of.line_deals[line.name])}
            for line in spot.lines
        ],
    }


def _fraction(value: Fraction) -> dict[str, object]:
    """As the API gives one: the parts are text, since they can pass what JSON readers hold exactly."""
    return {"numerator": str(value.numerator), "denominator": str(value.denominator), "value": float(value)}
