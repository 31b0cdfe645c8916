"""`baccarat tables`, `close`, `open`, `suspend`, `reinstate`, `transfer` and `token`."""

import shlex
import uuid
from typing import Annotated

import typer

from baccarat.base.process import local_actor
from baccarat.base.text import check_author, check_id, quote
from baccarat.cli.commands.players import ExactId, check_meant
from baccarat.cli.options import Actor, Command, PlayerId, WalletToken, calls_server
from baccarat.cli.output import answer, columns, currency_of, warn
from baccarat.cli.render.words import describe_limits
from baccarat.client.connection import CallError, Connection
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.slip import SPOTS
from baccarat.game.transfer import Transfer, TransferKind
from baccarat.v1 import admin_pb2, game_pb2, table_pb2

TableId = Annotated[str | None, typer.Option("--table", metavar="ID", help="One table.")]
AllPlay = Annotated[bool, typer.Option("--all", help="All play. Each table also keeps its own status.")]
Reason = Annotated[str, typer.Option("--reason", help="Why. It stays in the log for good.")]


@calls_server
def tables(connection: Connection) -> None:
    """List the tables that are served, and whether each is open."""
    response = connection.call(connection.game.ListTables, game_pb2.ListTablesRequest())
    rows = [
        (
            table.table_id,
            table.name,
            table_pb2.Wallet.Name(table.wallet).removeprefix("WALLET_").lower(),
            describe_limits(table.min_stake, table.max_stake, currency_of(table)),
            table.rules_id,
            "open" if table.open else "closed",
        )
        for table in response.tables
    ]
    text = list(columns(["Table", "Name", "Wallet", "Stakes", "Rules", "Status"], rows))
    for table in response.tables:
        if side_bets := [each.spot_id for each in table.terms if each.spot_id not in SPOTS]:
            text += ["", f"Side bets at {table.table_id}: {', '.join(side_bets)}"]
    answer(response, text)


def _sets_table(status: str, help_text: str) -> Command:
    def command(
        connection: Connection, reason: Reason, table: TableId = None, all_play: AllPlay = False, actor: Actor = None
    ) -> None:
        if (table is not None) == all_play:
            raise ValueError("give either --table ID or --all")
        if table is not None:
            check_id(table, "--table")
        check_author(actor := actor or local_actor(), reason)
        number = admin_pb2.TableStatus.Value(f"TABLE_STATUS_{status.upper()}")
        request = admin_pb2.SetTableStatusRequest(
            table_id=table or "", all_play=all_play, status=number, reason=reason, actor=actor
        )
        response = connection.call(connection.admin.SetTableStatus, request)
        answer(response, _describe("All play" if all_play else f"Table {quote(table)}", status, response.changed))
        if status == "open":
            listed = connection.call(connection.game.ListTables, game_pb2.ListTablesRequest()).tables
            if closed := [quote(each.table_id) for each in listed if not each.open and table in (None, each.table_id)]:
                advice = "all play is closed; `open --all` opens it" if table else "`open --table ID` opens each"
                warn(f"still closed: {', '.join(closed)}; {advice}")

    command.__doc__ = help_text
    return calls_server(command)


def _sets_player(status: str, help_text: str) -> Command:
    def command(
        connection: Connection, player: PlayerId, reason: Reason, actor: Actor = None, exact_id: ExactId = False
    ) -> None:
        check_author(actor := actor or local_actor(), reason)
        check_meant(connection, player, exact_id)
        number = admin_pb2.PlayerStatus.Value(f"PLAYER_STATUS_{status.upper()}")
        request = admin_pb2.SetPlayerStatusRequest(player_id=player, status=number, reason=reason, actor=actor)
        response = connection.call(connection.admin.SetPlayerStatus, request)
        answer(response, _describe(f"Player {quote(player)}", status, response.changed))

    command.__doc__ = help_text
    return calls_server(command)


def _describe(subject: str, status: str, changed: bool) -> list[str]:
    return [f"{subject} {'is now' if changed else 'was already'} {status}."]


close = _sets_table("closed", "Close a table, or all play, on every replica.")
open_ = _sets_table("open", "Open a table, or all play, again.")
suspend = _sets_player("suspended", "Stop a player from playing at any table.")
reinstate = _sets_player("active", "Let a suspended player play again.")


@calls_server
def transfer(
    connection: Connection,
    player: PlayerId,
    kind: Annotated[TransferKind, typer.Option(case_sensitive=False, help="Why the credits move.")],
    amount: Annotated[
        int, typer.Option(min=1 - MONEY_LIMIT, max=MONEY_LIMIT - 1, help="Negative only in a correction.")
    ],
    reason: Annotated[str, typer.Option(help="For the log. A correction needs one.")] = "",
    round_id: Annotated[str | None, typer.Option("--round", help="The round that a correction concerns.")] = None,
    request_id: Annotated[str | None, typer.Option(help="Give it again to retry. Random by default.")] = None,
    actor: Actor = None,
) -> None:
    """Move a player's credits: a buy-in, a cash-out or a correction."""
    request_id, actor = str(uuid.uuid4()) if request_id is None else request_id, actor or local_actor()
    # Making one checks the fields, so that a bad one is named before anything is sent.
    Transfer(
        request_id=request_id, player_id=player, kind=kind, amount=amount, reason=reason, round_id=round_id, actor=actor
    )
    request = admin_pb2.TransferCreditsRequest(
        request_id=request_id,
        player_id=player,
        kind=admin_pb2.TransferKind.Value(f"TRANSFER_KIND_{kind.name}"),
        amount=amount,
        reason=reason,
        round_id=round_id or "",
        actor=actor,
    )
    try:
        response = connection.call(connection.admin.TransferCredits, request)
    except CallError as error:
        if error.outcome_unknown:
            again = shlex.join(["--request-id", request_id])
            error.add_note(f"the credits may have moved, so retry with {again}")
        raise
    if response.repeated:
        answer(response, [f"This request id had already made the transfer, which left {response.balance:,} credits."])
    else:
        answer(response, [f"Player {quote(player)} now has {response.balance:,} credits."])


@calls_server
def token(
    connection: Connection,
    player: PlayerId,
    ttl: Annotated[int, typer.Option(min=1, max=2**31 - 1, metavar="SECONDS", help="How long it is good for.")] = 900,
    wallet_token: WalletToken = "",
    table: Annotated[list[str] | None, typer.Option(metavar="ID", help="Keep it to this table. Repeatable.")] = None,
    language: Annotated[str, typer.Option(metavar="TAG", help="The table page's, such as pt or zh-Hant.")] = "",
    lobby_url: Annotated[str, typer.Option(metavar="URL", help="Where the table page's lobby link leads.")] = "",
) -> None:
    """Print a player token, which plays and reads as that player, for credits or the operator's money."""
    check_id(player, "--player")
    request = admin_pb2.IssuePlayerTokenRequest(
        player_id=player,
        ttl_seconds=ttl,
        wallet_token=wallet_token,
        table_ids=table,
        language=language,
        lobby_url=lobby_url,
    )
    response = connection.call(connection.admin.IssuePlayerToken, request)
    answer(response, [response.token])
