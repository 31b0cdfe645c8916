"""The ids that people hand in for a slip: a round's, a wallet transaction's, or one of those as a request id."""

from typing import Annotated

import typer

from baccarat.base.clock import is_record_id
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.client.client import Client
from baccarat.client.connection import Connection, if_allowed
from baccarat.v1 import support_pb2 as pb

_HELP = "The round's id, or the wallet's id for any step of its bet."
RoundId = Annotated[str, typer.Argument(metavar="ROUND_ID", help=_HELP)]
AnyRoundId = Annotated[str | None, typer.Argument(metavar="[ROUND_ID]", help=_HELP)]


def read_slip_id(connection: Connection, text: str) -> pb.Match:
    """A round's id needs no `Find`, which not every key may call. What nothing has is also taken for one."""
    plain = text.strip().lower()
    return (None if is_record_id(plain) else find_slip(connection, text)) or pb.Match(round_id=plain)


def read_round_id(connection: Connection, text: str) -> str:
    if not has_round(match := read_slip_id(connection, text)):
        message = f"{explain(text, match)}; `baccarat dispute` shows what the wallet was told"
        raise Refusal(Cause.ROUND_LOST if match.lost else Cause.ROUND_NOT_FOUND, message, "round_id")
    return match.round_id


def find_mistaken(connection: Connection, player_id: str, request_id: str) -> pb.Match | None:
    """The slip that a supposed request id stands for, if it is really a round's or a transaction's id."""
    with if_allowed():
        if match := find_slip(connection, request_id):
            own = Client(connection).find(request_id, player_id) if player_id else []
            return None if any(each.kind == pb.MATCH_KIND_REQUEST for each in own) else match
    return None


def has_round(match: pb.Match) -> bool:
    return bool(match.round_id) and not match.lost


def explain(text: str, match: pb.Match) -> str:
    """What an id turned out to be, and what became of its slip."""
    if match.lost:
        fate = f"played {f'round {match.round_id}' if match.round_id else 'a round'}, which a restore lost"
    elif match.round_id:
        fate = f"played round {match.round_id}"
    elif why := match.wager.refusal:
        fate = f"was not dealt ({': '.join(filter(None, (why, match.wager.because)))}), and never will be"
    else:
        fate = "is still with the wallet, and may yet be dealt"
    kind = "a round id" if match.kind == pb.MATCH_KIND_ROUND else "a wallet's transaction id"
    slip = f"slip with the request id {quote(match.request_id)}" if match.request_id else "slip"
    return f"{quote(text)} is {kind} of player {quote(match.player_id)}, whose {slip} {fate}"


def find_slip(connection: Connection, text: str) -> pb.Match | None:
    kinds = pb.MATCH_KIND_ROUND, pb.MATCH_KIND_TRANSACTION
    return next((each for each in Client(connection).find(text) if each.kind in kinds), None)


def fetch_refund(connection: Connection, round_id: str) -> pb.Refund | None:
    """None if there is none, or if the caller is not one who may know."""
    with if_allowed():
        found = connection.call(connection.support.GetRefund, pb.GetRefundRequest(round_id=round_id))
        return found.refund if found.HasField("refund") else None
    return None
