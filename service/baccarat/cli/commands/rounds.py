"""`baccarat rounds`, and the search for rounds that `export` and `report` share with it."""

import heapq
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import islice, product
from operator import attrgetter
from typing import Annotated

import typer

from baccarat.base.text import check_id, count, quote
from baccarat.cli.options import AnyRoundId, reads_house
from baccarat.cli.output import answer, columns, currency_of
from baccarat.cli.read.ids import explain, find_mistaken, find_slip, has_round
from baccarat.cli.read.times import From, Period, To, Zone, read_around, read_period, read_zone, show_time
from baccarat.client.connection import Connection
from baccarat.game.cards import Card, Winner
from baccarat.game.money import MONEY_LIMIT, show_amount
from baccarat.game.shuffle import MAX_CARDS_DEALT
from baccarat.v1 import game_pb2, round_pb2

DEFAULT_LIMIT = 20
MAX_LIMIT = 10_000
PAGE_SIZE = 500
MAX_SEARCHES = 200

Players = Annotated[
    list[str] | None, typer.Option("--player", metavar="ID", help="Only this player's rounds. Repeats.")
]
Tables = Annotated[list[str] | None, typer.Option("--table", metavar="ID", help="Only rounds at this table. Repeats.")]

_CARD = re.compile("(10|[A2-9TJQK]) ?([CDHS])")
# Phones put an invisible variation selector after a suit.
_SUIT_LETTERS = str.maketrans("♣♦♥♠♧♢♡♤,", "CDHSCDHS ", "\ufe0e\ufe0f")
_WINNERS = {round_pb2.Winner.Value(f"WINNER_{each.name}"): each for each in Winner}


@reads_house
def rounds(
    connection: Connection,
    slip_id: AnyRoundId = None,
    players: Players = None,
    tables: Tables = None,
    number: Annotated[
        int | None, typer.Option(min=1, max=MONEY_LIMIT - 1, metavar="N", help="The player's Nth round.")
    ] = None,
    request_id: Annotated[str | None, typer.Option(metavar="ID", help="The slip's request id.")] = None,
    cards: Annotated[
        list[str] | None, typer.Option("--cards", metavar="CARDS", help='Cards of either hand, such as "10h, K♠".')
    ] = None,
    stake: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MONEY_LIMIT - 1,
            metavar="N",
            help="The stake on one spot, or in total. In minor units: 1000 for €10.00.",
        ),
    ] = None,
    winner: Annotated[Winner | None, typer.Option(case_sensitive=False, help="The hand that won.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help='Around this time, such as "2026-08-14 21:30", or on this day.')
    ] = None,
    within: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="How far off --at may be, such as 90s or 2h. 5m by default.")
    ] = None,
    start: From = None,
    end: To = None,
    zone: Zone = None,
    limit: Annotated[int, typer.Option(min=1, max=MAX_LIMIT, help="The most rounds to list.")] = DEFAULT_LIMIT,
) -> None:
    """Find rounds by an id, or from what a screenshot shows, newest first."""
    local = read_zone(zone)
    if at is not None and (start is not None or end is not None):
        raise ValueError("give either --at, or --from and --to")
    if at is None and within is not None:
        raise ValueError("--within says how far off --at may be; give --at too")
    period = read_period(start, end, local) if at is None else read_around(at, within, local)
    requests = search_requests(players, tables, period)
    if request_id is not None:
        check_id(request_id, "--request-id")
    wanted = game_pb2.ListRoundsRequest(
        request_id=request_id or "",
        number=number or 0,
        stake=stake or 0,
        cards=read_cards(" ".join(cards)) if cards else (),
        winner=round_pb2.Winner.Value(f"WINNER_{winner.name}") if winner else round_pb2.WINNER_UNSPECIFIED,
        # One more than is shown tells whether there are more.
        page_size=min(limit + 1, PAGE_SIZE),
    )
    for request in requests:
        request.MergeFrom(wanted)
    found, match = [], None
    if slip_id is None:
        found = list(islice(search(connection, requests), limit + 1))
        match = find_mistaken(connection, "", request_id) if request_id and not found else None
    elif request_id is not None:
        raise ValueError("give either an id, or --request-id")
    else:
        match = find_slip(connection, slip_id)
    if match and has_round(match):
        own = [each for each in requests if each.player_id in ("", match.player_id)]
        for request in own:
            request.player_id, request.request_id = match.player_id, match.request_id
        found = list(search(connection, own))
    shown, more = found[:limit], len(found) > limit
    text = [f"{explain(str(slip_id or request_id), match)}.", ""] if match else []
    facts = {"rounds": shown, "more": more, **({"match": match} if match else {})}
    answer(facts, [*text, *_describe(shown, more, period, local)])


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
    time, currency = show_time(found.played_at.ToDatetime(UTC), zone), currency_of(found)
    hands = (" ".join(hand.cards) for hand in (found.player_hand, found.banker_hand))
    amounts = show_amount(found.total_staked, currency), show_amount(found.net, currency, sign=True)
    winner = _WINNERS.get(found.winner, "unknown")
    return [found.round_id, time, found.player_id, found.number, found.table_id, *hands, winner, *amounts]


def distinct(ids: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(ids or ()))


def search_requests(
    players: Sequence[str] | None, tables: Sequence[str] | None, period: Period
) -> list[game_pb2.ListRoundsRequest]:
    """The API takes one player and one table, so this is a request for each pair. No two find the same round."""
    players, tables = distinct(players), distinct(tables)
    # To the API an empty id means everyone, which an unset shell variable must not ask for.
    for ids, flag in ((players, "--player"), (tables, "--table")):
        for each in ids:
            check_id(each, flag)
    if (pairs := max(len(players), 1) * max(len(tables), 1)) > MAX_SEARCHES:
        raise ValueError(f"--player and --table make {pairs:,} searches; the limit is {MAX_SEARCHES}")
    requests = [
        game_pb2.ListRoundsRequest(player_id=player, table_id=table, page_size=PAGE_SIZE)
        for player, table in product(players or [""], tables or [""])
    ]
    for request in requests:
        for field, moment in ((request.start_time, period.start), (request.end_time, period.end)):
            if moment:
                field.FromDatetime(moment)
    return requests


def search(connection: Connection, requests: Sequence[game_pb2.ListRoundsRequest]) -> Iterator[round_pb2.Round]:
    """The rounds of all the requests, newest first. It moves their page tokens along."""
    searches = (
        (each for page in connection.pages(connection.game.ListRounds, request) for each in page.rounds)
        for request in requests
    )
    # Round ids sort by time.
    return heapq.merge(*searches, key=attrgetter("round_id"), reverse=True)
