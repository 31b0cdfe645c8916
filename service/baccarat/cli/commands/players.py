"""`baccarat player`, `events`, `exclude` and `limit`."""

import json
from collections.abc import Iterator
from datetime import UTC, tzinfo
from itertools import islice
from typing import Annotated

import typer

from baccarat.base.text import check_author, count, quote
from baccarat.cli.connecting import Server, ServerOrDatabase
from baccarat.cli.options import Actor, PlayerId, Reason
from baccarat.cli.output import answer, columns, confirm, warn
from baccarat.cli.read.amounts import read_amount
from baccarat.cli.read.times import When, Zone, read_end, show_time
from baccarat.cli.render.events import event_row, show_stamp
from baccarat.cli.render.words import currency_of
from baccarat.client.client import Client
from baccarat.client.connection import SEARCH_PATIENCE_SECONDS, CallError, Connection
from baccarat.client.receipts import name_of
from baccarat.client.support import EVENTS_A_PAGE
from baccarat.game.money import read_code, show_amount
from baccarat.game.protection import Period
from baccarat.v1 import player_pb2 as pb

MAX_EVENTS = 10_000

ExactId = Annotated[bool, typer.Option("--exact-id", help="This id is meant, even if a player has one much like it.")]


def player_(house: ServerOrDatabase, zone: Zone, player: PlayerId) -> None:
    """Show whether a player may play, why not, and what is left of their limits."""
    found = _look_up(house, player, find_similar=True)
    answer(found.player, _describe(found.player, zone))


def events(
    house: ServerOrDatabase,
    period: When,
    zone: Zone,
    player: PlayerId,
    limit: Annotated[int, typer.Option(min=1, max=MAX_EVENTS, help="The most events to list.")] = 50,
) -> None:
    """List a player's rounds, failed bets, transfers, refunds, exclusions and limits, newest first."""
    listed = Client(house).events(player, period.start, period.end, page_size=min(limit + 1, EVENTS_A_PAGE))
    shown, more = list(islice(listed, limit)), next(listed, None) is not None
    rows = [(*event_row(each, zone), ": ".join(filter(None, (each.actor, each.reason)))) for each in shown]
    text = [*columns([f"Time ({zone or UTC})", "Round or request", "What happened", "By"], rows), ""] if rows else []
    summary = f"{count(len(shown), 'event')} {period.describe(zone)}".rstrip()
    text.append(f"The newest {summary}. There are more: give --to, or raise --limit." if more else f"Found {summary}.")
    answer({"events": shown, "more": more}, text)


def exclude(
    server: Server,
    zone: Zone,
    actor: Actor,
    player: PlayerId,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Until this time, or the end of this day.")] = None,
    length: Annotated[str | None, typer.Option("--for", help='From now, such as 24h, "7 days" or "6 months".')] = None,
    reason: Reason = "",
    yes: Annotated[bool, typer.Option("--yes", help="Do it without asking.")] = False,
    exact_id: ExactId = False,
) -> None:
    """Bar a player from all tables for a time. It can be lengthened, and nobody can shorten or lift it."""
    check_author(actor, reason, needs_reason=False)
    now = Client(server).server_time(player)
    end = read_end(until, length, zone, now)
    if end <= now:
        raise ValueError(f"--until {show_time(end, zone)} has passed; give a time in the future")
    check_meant(server, player, exact_id)
    what = f"player {quote(player)} until {show_time(end, zone)}"
    if not (yes or confirm(f"Exclude {what}? Nobody can undo it.")):
        raise ValueError(f"nothing was changed; add --yes to exclude {what}, which nobody can undo")
    response = Client(server).exclude_player(player, end, reason=reason, actor=actor)
    unchanged = [] if response.changed else ["Nothing was changed: an exclusion can only be lengthened."]
    answer(response, [*unchanged, *_describe(response.player, zone)])


def limit(
    server: Server,
    zone: Zone,
    actor: Actor,
    player: PlayerId,
    period: Annotated[Period, typer.Option(case_sensitive=False, help="Any 24 hours, 7 days or 30 days.")],
    amount: Annotated[str | None, typer.Option(help="The most to lose: 50.00 for fifty euros, or credits.")] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Have no limit, after 24 hours.")] = False,
    currency: Annotated[str, typer.Option(help="Such as EUR. Without it, the tables that have none.")] = "",
    exact_id: ExactId = False,
) -> None:
    """Set or lift a player's loss limit. A lower one holds at once; a higher one, or none, after 24 hours."""
    if (amount is not None) == lift:
        raise ValueError("give either --amount NUMBER or --lift")
    client, code = Client(server), read_code(currency)
    served = {table.currency: currency_of(table) for table in client.tables().values()}
    if code not in served:
        choices = " or ".join(f"give --currency {each}" if each else "leave --currency out" for each in sorted(served))
        raise ValueError(f"no table plays {f'in {quote(code)}' if code else 'without a currency'}; {choices}")
    minor_units = None if amount is None else read_amount(amount, served[code], "--amount")
    check_meant(server, player, exact_id)
    response = client.set_loss_limit(player, period, minor_units, code, actor=actor)
    unchanged = [] if response.changed else ["Nothing was changed: that is already so, or waiting."]
    answer(response, [*unchanged, *_describe(response.player, zone)])


def check_meant(connection: Connection, player_id: str, exact_id: bool) -> None:
    """Refuse an id that looks mistyped: a change to it would seem to protect the player, and would not."""
    if _look_up(connection, player_id, find_similar=not exact_id).similar_player_ids:
        raise ValueError(f"nothing was changed; correct --player, or add --exact-id if {_spell(player_id)} is meant")


def _look_up(connection: Connection, player_id: str, *, find_similar: bool) -> pb.GetPlayerResponse:
    """Warns of an id that has never played."""
    asked = pb.GetPlayerRequest(player_id=player_id, find_similar=find_similar)
    try:
        found = connection.call(connection.player.GetPlayer, asked, patience=SEARCH_PATIENCE_SECONDS)
    except CallError as error:
        if error.reason != "SEARCH_TOO_BROAD":
            raise
        slow = "the search for ids like it took too long; a change can skip that with --exact-id"
        raise ValueError(f"player {_spell(player_id)} has never played, and {slow}") from None
    if not found.player.has_played:
        similar = " or ".join(map(_spell, found.similar_player_ids))
        warn(f"player {_spell(player_id)} has never played" + (similar and f"; did you mean {similar}?"))
    return found


def _spell(player_id: str) -> str:
    """An id with its escapes too, since two Unicode forms of one id look the same."""
    return quote(player_id) if player_id.isascii() else f"{quote(player_id)} (spelled {json.dumps(player_id)})"


def _describe(player: pb.Player, zone: tzinfo | None) -> Iterator[str]:
    bars = {"suspended": player.suspension_reason} if player.suspended else {}
    if player.HasField("excluded_until"):
        bars[f"excluded until {show_stamp(player.excluded_until, zone)}"] = player.exclusion_reason
    for bar, reason in (bars or {"neither suspended nor excluded": ""}).items():
        yield f"Player {quote(player.player_id)} is {bar}." + (f" Reason: {reason}" if reason else "")
    if player.limits:
        headings = ["Period", "Currency", ">Loss limit", ">Lost", ">Left", "Waiting"]
        yield from columns(headings, (_limit_row(each, zone) for each in player.limits))
    else:
        yield "They have no loss limit."


def _limit_row(limit: pb.LossLimit, zone: tzinfo | None) -> list[str]:
    currency = currency_of(limit)
    coming = show_amount(limit.next_amount, currency) if limit.HasField("next_amount") else "no limit"
    waiting = f"{coming} from {show_stamp(limit.next_at, zone)}" if limit.HasField("next_at") else ""
    amounts = (show_amount(int(each), currency) for each in (limit.amount, limit.lost, limit.left))
    return [name_of(pb.Period, limit.period), limit.currency or "none", *amounts, waiting]
