"""`baccarat rounds`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from itertools import islice
from typing import Annotated, Any

import typer

from baccarat.base.text import count, quote
from baccarat.cli.connecting import ServerOrDatabase
from baccarat.cli.output import answer, columns
from baccarat.cli.read.ids import AnyRoundId, explain, find_mistaken, find_slip, has_round
from baccarat.cli.read.selection import PAGE_SIZE, Selected
from baccarat.cli.read.times import Period, read_around
from baccarat.cli.render.events import show_stamp
from baccarat.cli.render.words import currency_of
from baccarat.client.receipts import name_of
from baccarat.game.cards import Card, Winner
from baccarat.game.money import MONEY_LIMIT, show_amount
from baccarat.game.shuffle import MAX_CARDS_DEALT
from baccarat.v1 import round_pb2

DEFAULT_LIMIT = 20
MAX_LIMIT = 10_000

_CARD = re.compile("(10|[A2-9TJQK]) ?([CDHS])")
# Phones put an invisible variation selector after a suit.
_SUIT_LETTERS = str.maketrans("♣♦♥♠♧♢♡♤,", "CDHSCDHS ", "\ufe0e\ufe0f")


def rounds(
    house: ServerOrDatabase,
    wanted: Selected,
    slip_id: AnyRoundId = None,
    number: Annotated[int | None, typer.Option(min=1, max=MONEY_LIMIT - 1, help="The player's Nth round.")] = None,
    request_id: Annotated[str | None, typer.Option(metavar="ID", help="The slip's request id.")] = None,
    cards: Annotated[list[str] | None, typer.Option(help='Cards of either hand, such as "10h, K♠".')] = None,
    stake: Annotated[
        int | None, typer.Option(min=1, max=MONEY_LIMIT - 1, help="On one spot, or in total: 1000 for €10.00.")
    ] = None,
    winner: Annotated[Winner | None, typer.Option(case_sensitive=False, help="The hand that won.")] = None,
    at: Annotated[str | None, typer.Option(help='Around this time, such as "2026-08-14 21:30", or this day.')] = None,
    within: Annotated[str | None, typer.Option(help="How far off --at may be: 90s, 2h, or by default 5m.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=MAX_LIMIT, help="The most rounds to list.")] = DEFAULT_LIMIT,
) -> None:
    """Find rounds by an id, or from what a screenshot shows, newest first."""
    if at is not None and wanted.period != Period():
        raise ValueError("give either --at, or --from and --to")
    if at is None and within is not None:
        raise ValueError("--within says how far off --at may be; give --at too")
    if slip_id is not None and request_id:
        raise ValueError("give either an id, or --request-id")
    if at is not None:
        wanted = replace(wanted, period=read_around(at, within, wanted.zone))
    fields: dict[str, Any] = {"number": number, "stake": stake, "winner": winner and f"WINNER_{winner.name}"}
    fields["cards"] = read_cards(" ".join(cards)) if cards else None
    if slip_id is None:
        # One more than is shown tells whether there are more.
        found = list(
            islice(wanted.search(house, min(limit + 1, PAGE_SIZE), request_id=request_id, **fields), limit + 1)
        )
        match = find_mistaken(house, "", request_id) if request_id and not found else None
    else:
        found, match = [], find_slip(house, slip_id)
    if match and has_round(match) and (not wanted.players or match.player_id in wanted.players):
        found = list(replace(wanted, players=[match.player_id]).search(house, request_id=match.request_id, **fields))
    shown, more = found[:limit], len(found) > limit
    text = [f"{explain(str(slip_id or request_id), match)}.", ""] if match else []
    facts = {"rounds": shown, "more": more, **({"match": match} if match else {})}
    answer(facts, [*text, *_describe(shown, more, wanted.period, wanted.zone)])


def read_cards(text: str) -> list[Card]:
    """Cards as people type them: "10h", "TD" or "K♠", with commas, spaces or nothing between."""
    plain = " ".join(text.upper().translate(_SUIT_LETTERS).split())
    found = [rank.replace("10", "T") + suit for rank, suit in _CARD.findall(plain)]
    if (rest := _CARD.sub(" ", plain).split()) or not found:
        raise ValueError(
            f"--cards: {quote(rest[0] if rest else text)} is not a card; "
            "write a rank (A, 2 to 10, J, Q, K) and then a suit (C, D, H, S or its symbol), such as 10h or K♠"
        )
    if len(found) > MAX_CARDS_DEALT:
        raise ValueError(f"--cards names {len(found)} cards, but a round has at most {MAX_CARDS_DEALT}")
    return found


def _describe(shown: Sequence[round_pb2.Round], more: bool, period: Period, zone: tzinfo | None) -> Iterator[str]:
    time, searched = f"Time ({zone or UTC})", f" {period.describe(zone)}".rstrip()
    headings = ["Round", time, "Player", ">No.", "Table", "Player hand", "Banker hand", "Winner", ">Staked", ">Net"]
    if shown:
        yield from (*columns(headings, (_row(each, zone) for each in shown)), "")
    if more:
        yield f"The newest {count(len(shown), 'round')}{searched}. There are more: narrow the search, or raise --limit."
    else:
        yield f"Found {count(len(shown), 'round') if shown else 'no round'}{searched}."


def _row(found: round_pb2.Round, zone: tzinfo | None) -> list[object]:
    time, currency = show_stamp(found.played_at, zone), currency_of(found)
    hands = (" ".join(hand.cards) for hand in (found.player_hand, found.banker_hand))
    amounts = show_amount(found.total_staked, currency), show_amount(found.net, currency, sign=True)
    winner = name_of(round_pb2.Winner, found.winner)
    return [found.round_id, time, found.player_id, found.number, found.table_id, *hands, winner, *amounts]
