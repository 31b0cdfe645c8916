"""Which rounds a command is about: --player and --table, which both repeat, and the search that finds them."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import product
from operator import attrgetter
from typing import Annotated

import typer

from baccarat.base.text import check_id
from baccarat.cli.read.times import Period
from baccarat.client.connection import SEARCH_PATIENCE_SECONDS, Connection
from baccarat.v1 import game_pb2, round_pb2

PAGE_SIZE = 500
MAX_SEARCHES = 200

Players = Annotated[
    list[str] | None, typer.Option("--player", metavar="ID", help="Only this player's rounds. Repeats.")
]
Tables = Annotated[list[str] | None, typer.Option("--table", metavar="ID", help="Only rounds at this table. Repeats.")]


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
    common = game_pb2.ListRoundsRequest(page_size=PAGE_SIZE)
    for field, moment in ((common.start_time, period.start), (common.end_time, period.end)):
        if moment:
            field.FromDatetime(moment)
    requests = [
        game_pb2.ListRoundsRequest(player_id=player, table_id=table)
        for player, table in product(players or [""], tables or [""])
    ]
    for request in requests:
        request.MergeFrom(common)
    return requests


def search(connection: Connection, requests: Sequence[game_pb2.ListRoundsRequest]) -> Iterator[round_pb2.Round]:
    """The rounds of all the requests, newest first. It moves their page tokens along."""
    # Round ids sort by time.
    return heapq.merge(*(_search_one(connection, each) for each in requests), key=attrgetter("round_id"), reverse=True)


def _search_one(connection: Connection, request: game_pb2.ListRoundsRequest) -> Iterator[round_pb2.Round]:
    while True:
        page = connection.call(connection.game.ListRounds, request, patience=SEARCH_PATIENCE_SECONDS)
        yield from page.rounds
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token
