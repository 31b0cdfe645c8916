"""Which rounds --player, --table, --from and --to ask for."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from itertools import product
from operator import attrgetter
from typing import Annotated, Any

import typer

from baccarat.cli.read.times import Period, When, Zone
from baccarat.client.connection import Connection
from baccarat.v1 import game_pb2, round_pb2

PAGE_SIZE = 500
MAX_SEARCHES = 200


@dataclass(frozen=True, slots=True)
class Selection:
    players: list[str]
    tables: list[str]
    period: Period
    zone: tzinfo | None

    @property
    def filters(self) -> list[dict[str, Any]]:
        """The API takes one player and one table, so these are a request's fields for each pair. None overlap."""
        span = {"start_time": self.period.start, "end_time": self.period.end}
        pairs = product(self.players or [""], self.tables or [""])
        return [{"player_id": player, "table_id": table, **span} for player, table in pairs]

    def search(self, connection: Connection, page_size: int = PAGE_SIZE, **more: Any) -> Iterator[round_pb2.Round]:
        """Its rounds that also meet `more` fields of the request, newest first."""
        requests = (game_pb2.ListRoundsRequest(**each, **more, page_size=page_size) for each in self.filters)
        pages = (connection.pages(connection.game.ListRounds, request) for request in requests)
        searches = ((found for page in each for found in page.rounds) for each in pages)
        # Round ids sort by time.
        return heapq.merge(*searches, key=attrgetter("round_id"), reverse=True)


def _select(
    period: When,
    zone: Zone,
    player: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this player's rounds. Repeats.")] = None,
    table: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only rounds at this table. Repeats.")] = None,
) -> Selection:
    players, tables = list(dict.fromkeys(player or ())), list(dict.fromkeys(table or ()))
    if (pairs := max(len(players), 1) * max(len(tables), 1)) > MAX_SEARCHES:
        raise ValueError(f"--player and --table make {pairs:,} searches; the limit is {MAX_SEARCHES}")
    return Selection(players, tables, period, zone)


Selected = Annotated[Selection, _select]
