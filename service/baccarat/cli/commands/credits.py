"""`baccarat transfer` and `baccarat token`."""

import shlex
import uuid
from typing import Annotated

import typer

from baccarat.base.machine import local_actor
from baccarat.base.text import check_id, quote
from baccarat.cli.options import Actor, Json, PlayerId, WalletToken, calls_server
from baccarat.cli.output import say, say_json
from baccarat.client.connection import CallError, Connection
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.transfer import Transfer, TransferKind
from baccarat.v1 import admin_pb2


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
    as_json: Json = False,
) -> None:
    """Move a player's credits: a buy-in, a cash-out or a correction."""
    wanted = Transfer(
        request_id=str(uuid.uuid4()) if request_id is None else request_id,
        player_id=player,
        kind=kind,
        amount=amount,
        reason=reason,
        round_id=round_id,
        actor=actor or local_actor(),
    )
    request = admin_pb2.TransferCreditsRequest(
        request_id=wanted.request_id,
        player_id=player,
        kind=admin_pb2.TransferKind.Value(f"TRANSFER_KIND_{kind.name}"),
        amount=amount,
        reason=reason,
        round_id=round_id or "",
        actor=wanted.actor,
    )
    try:
        response = connection.call(connection.admin.TransferCredits, request)
    except CallError as error:
        if error.outcome_unknown:
            again = shlex.join(["--request-id", wanted.request_id])
            error.add_note(f"the credits may have moved, so retry with {again}")
        raise
    if as_json:
        say_json(response)
    elif response.repeated:
        say(f"This request id had already made the transfer, which left {response.balance:,} credits.")
    else:
        say(f"Player {quote(player)} now has {response.balance:,} credits.")


@calls_server
def token(
    connection: Connection,
    player: PlayerId,
    ttl: Annotated[int, typer.Option(min=1, max=2**31 - 1, metavar="SECONDS", help="How long it is good for.")] = 900,
    wallet_token: WalletToken = "",
    as_json: Json = False,
) -> None:
    """Print a player token, which plays and reads as that player, for credits or the operator's money."""
    check_id(player, "--player")
    request = admin_pb2.IssuePlayerTokenRequest(player_id=player, ttl_seconds=ttl, wallet_token=wallet_token)
    response = connection.call(connection.admin.IssuePlayerToken, request)
    if as_json:
        say_json(response)
    else:
        say(response.token)
