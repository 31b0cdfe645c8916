"""`baccarat odds`."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer

from baccarat.base.text import count, quote
from baccarat.cli.options import Json, TablesFile
from baccarat.cli.output import say, say_json, say_table
from baccarat.evidence.rounds import id_of_rules, rules_to_json
from baccarat.game.games.registry import Game
from baccarat.game.odds.exact import count_deals, spot_odds
from baccarat.game.outcome import Winner
from baccarat.game.rules import Price, Rules
from baccarat.game.slip import SPOTS
from baccarat.game.tables import DEFAULT_TABLES, Table
from baccarat.house.tables import load_tables

TableIds = Annotated[list[str] | None, typer.Option("--table", metavar="ID", help="Only this table. Repeats.")]

_COUNTED_OVER = {Game.THREE_CARD: "pairs of hands", Game.PUNTO_BANCO: "six-card sequences"}
_FRACTIONS = {
    "win_chance": "Wins",
    "push_chance": "Pushes",
    "expected_return": "Return",
    "house_edge": "House edge",
    "variance": "Variance",
}


def odds(tables: TablesFile = None, table_ids: TableIds = None, as_json: Json = False) -> None:
    """Print each spot's exact chance, return, house edge and standard deviation, from counting every deal."""
    chosen = choose_tables(tables, table_ids)
    if as_json:
        say_json({"tables": [_as_json(table) for table in chosen]})
        return
    for table in chosen:
        _print(table)
    say("Return includes the stake, and a push counts as a bet. Variance and deviation are for a stake of 1.")


def choose_tables(path: Path | None, table_ids: Sequence[str] | None) -> list[Table]:
    tables = load_tables(path) if path else DEFAULT_TABLES
    known = [table.table_id for table in tables]
    for table_id in table_ids or ():
        if table_id not in known:
            raise ValueError(f"there is no table {quote(table_id)}; the tables are {', '.join(map(quote, known))}")
    return [table for table in tables if not table_ids or table.table_id in table_ids]


def name_rules(rules: Rules) -> dict[str, Any]:
    """The rules as a round's record gives them, and their id."""
    as_recorded = rules_to_json(rules)
    return {"rules_id": id_of_rules(as_recorded), "rules": as_recorded}


def describe_rules(rules: Rules) -> str:
    prices = ", ".join(f"{spot.title()} {_describe_price(rules.paytable[spot])}" for spot in SPOTS)
    return f"{rules.game}, {count(rules.decks, 'deck')}; {prices}"


def _describe_price(price: Price) -> str:
    return f"{price.pays} to 1" + (f" less {price.commission_bps / 100:g}%" if price.commission_bps else "")


def _print(table: Table) -> None:
    rules = table.rules
    deals = count_deals(rules.game, rules.decks)
    each = {spot.title(): spot_odds(rules, spot) for spot in SPOTS}
    say(f"{table.table_id}: {describe_rules(rules)}")
    say(f"Rules {name_rules(rules)['rules_id']}, counted over {sum(deals.values()):,} {_COUNTED_OVER[rules.game]}", "")
    say_table(
        ["Spot", ">Winning deals", ">Wins", ">Pushes", ">Return", ">House edge", ">Std. deviation"],
        (
            [
                spot,
                f"{deals[Winner(spot.lower())]:,}",
                *(f"{float(share):.4%}" for share in (of.win_chance, of.push_chance, of.expected_return)),
                f"{float(of.house_edge):.2%}",
                f"{of.standard_deviation:.4f}",
            ]
            for spot, of in each.items()
        ),
    )
    say("")
    say_table(
        ["Spot", "Exactly", ""],
        (
            ["" if index else spot, label, getattr(of, name)]
            for spot, of in each.items()
            for index, (name, label) in enumerate(_FRACTIONS.items())
        ),
    )
    say("")


def _as_json(table: Table) -> dict[str, Any]:
    rules = table.rules
    deals = count_deals(rules.game, rules.decks)
    spots = [
        {
            "spot": spot,
            "winning_deals": str(deals[Winner(spot.value)]),
            **{name: _fraction(getattr(of, name)) for name in _FRACTIONS},
            "standard_deviation": of.standard_deviation,
        }
        for spot, of in ((spot, spot_odds(rules, spot)) for spot in SPOTS)
    ]
    counted = {"deals": str(sum(deals.values())), "counted_over": _COUNTED_OVER[rules.game]}
    return {"table_id": table.table_id, **name_rules(rules), **counted, "spots": spots}


def _fraction(value: Fraction) -> dict[str, object]:
    """As the API gives one: the parts are text, since they can pass what JSON readers hold exactly."""
    return {"numerator": str(value.numerator), "denominator": str(value.denominator), "value": float(value)}
