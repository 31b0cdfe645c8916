"""`baccarat tables`, `close`, `open`, `suspend`, `reinstate`, `transfer` and `token`."""

import uuid
from typing import Annotated

import typer

from baccarat.base.text import check_author, quote
from baccarat.cli.commands.players import ExactId, check_meant
from baccarat.cli.connecting import Server, if_unanswered
from baccarat.cli.options import Actor, PlayerId, Reason, RequestId, WalletToken
from baccarat.cli.output import answer, columns, warn
from baccarat.cli.render.words import currency_of, describe_limits
from baccarat.client.client import Client
from baccarat.client.receipts import name_of
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.slip import SPOTS
from baccarat.game.transfer import TransferKind
from baccarat.v1 import admin_pb2, game_pb2, table_pb2

TableId = Annotated[str | None, typer.Option("--table", metavar="ID", help="One table.")]
AllPlay = Annotated[bool, typer.Option("--all", help="All play. Each table also keeps its own status.")]


def tables(server: Server) -> None:
    """List the tables that are served, and whether each is open."""
    response, rows, notes = server.call(server.game.ListTables, game_pb2.ListTablesRequest()), [], []
    for table in response.tables:
        stakes = describe_limits(table.min_stake, table.max_stake, currency_of(table))
        wallet, status = name_of(table_pb2.Wallet, table.wallet), "open" if table.open else "closed"
        rows.append([table.table_id, table.name, wallet, stakes, table.rules_id, status])
        if side_bets := [each.spot_id for each in table.terms if each.spot_id not in SPOTS]:
            notes += ["", f"Side bets at {table.table_id}: {', '.join(side_bets)}"]
    answer(response, [*columns(["Table", "Name", "Wallet", "Stakes", "Rules", "Status"], rows), *notes])


def close(server: Server, actor: Actor, reason: Reason, table: TableId = None, all_play: AllPlay = False) -> None:
    """Close a table, or all play, on every replica."""
    _set_table(server, table, all_play, "closed", actor, reason)


def open_(server: Server, actor: Actor, reason: Reason, table: TableId = None, all_play: AllPlay = False) -> None:
    """Open a table, or all play, again."""
    _set_table(server, table, all_play, "open", actor, reason)
    if closed := [
        quote(name) for name, each in Client(server).tables().items() if not each.open and table in (None, name)
    ]:
        advice = "all play is closed; `open --all` opens it" if table else "`open --table ID` opens each"
        warn(f"still closed: {', '.join(closed)}; {advice}")


def suspend(server: Server, actor: Actor, player: PlayerId, reason: Reason, exact_id: ExactId = False) -> None:
    """Stop a player from playing at any table."""
    _set_player(server, player, exact_id, "suspended", actor, reason)


def reinstate(server: Server, actor: Actor, player: PlayerId, reason: Reason, exact_id: ExactId = False) -> None:
    """Let a suspended player play again."""
    _set_player(server, player, exact_id, "active", actor, reason)


def _set_table(server: Server, table: str | None, all_play: bool, status: str, actor: str, reason: str) -> None:
    if (table is not None) == all_play:
        raise ValueError("give either --table ID or --all")
    check_author(actor, reason)
    request = admin_pb2.SetTableStatusRequest(table_id=table or "", all_play=all_play, reason=reason, actor=actor)
    request.status = admin_pb2.TableStatus.Value(f"TABLE_STATUS_{status.upper()}")
    response = server.call(server.admin.SetTableStatus, request)
    subject = "All play" if all_play else f"Table {quote(table)}"
    answer(response, [f"{subject} {'is now' if response.changed else 'was already'} {status}."])


def _set_player(server: Server, player: str, exact_id: bool, status: str, actor: str, reason: str) -> None:
    check_author(actor, reason)
    check_meant(server, player, exact_id)
    request = admin_pb2.SetPlayerStatusRequest(player_id=player, reason=reason, actor=actor)
    request.status = admin_pb2.PlayerStatus.Value(f"PLAYER_STATUS_{status.upper()}")
    response = server.call(server.admin.SetPlayerStatus, request)
    answer(response, [f"Player {quote(player)} {'is now' if response.changed else 'was already'} {status}."])


def transfer(
    server: Server,
    actor: Actor,
    player: PlayerId,
    kind: Annotated[TransferKind, typer.Option(case_sensitive=False, help="Why the credits move.")],
    amount: Annotated[int, typer.Option(min=1 - MONEY_LIMIT, max=MONEY_LIMIT - 1, help="A correction may be below 0.")],
    reason: Reason = "",
    round_id: Annotated[str | None, typer.Option("--round", metavar="ID", help="What a correction concerns.")] = None,
    request_id: RequestId = None,
) -> None:
    """Move a player's credits: a buy-in, a cash-out or a correction, which needs a reason."""
    check_author(actor, reason, needs_reason=False)
    request_id = request_id or str(uuid.uuid4())
    request = admin_pb2.TransferCreditsRequest(
        request_id=request_id, player_id=player, amount=amount, reason=reason, round_id=round_id or "", actor=actor
    )
    request.kind = admin_pb2.TransferKind.Value(f"TRANSFER_KIND_{kind.name}")
    with if_unanswered("the credits may have moved", request_id):
        response = server.call(server.admin.TransferCredits, request)
    if response.repeated:
        answer(response, [f"This request id had already made the transfer, which left {response.balance:,} credits."])
    else:
        answer(response, [f"Player {quote(player)} now has {response.balance:,} credits."])


def token(
    server: Server,
    player: PlayerId,
    ttl: Annotated[int, typer.Option(min=1, max=2**31 - 1, metavar="SECONDS", help="How long it is good for.")] = 900,
    wallet_token: WalletToken = "",
    table: Annotated[list[str] | None, typer.Option(metavar="ID", help="Keep it to this table. Repeatable.")] = None,
    language: Annotated[str, typer.Option(metavar="TAG", help="The table page's, such as pt or zh-Hant.")] = "",
    lobby_url: Annotated[str, typer.Option(metavar="URL", help="Where the table page's lobby link leads.")] = "",
) -> None:
    """Print a player token, which plays and reads as that player, for credits or the operator's money."""
    request = admin_pb2.IssuePlayerTokenRequest(
        player_id=player,
        ttl_seconds=ttl,
        wallet_token=wallet_token,
        table_ids=table,
        language=language,
        lobby_url=lobby_url,
    )
    response = server.call(server.admin.IssuePlayerToken, request)
    answer(response, [response.token])
