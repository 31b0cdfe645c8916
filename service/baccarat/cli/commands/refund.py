"""`baccarat refund`, and how other commands show a round's refund."""

from typing import Annotated

import typer

from baccarat.base.process import local_actor
from baccarat.base.text import check_author, quote
from baccarat.cli.options import Actor, Keys, RoundId, calls_server
from baccarat.cli.output import answer
from baccarat.cli.read.ids import read_round_id
from baccarat.cli.read.trust import trusted_keys
from baccarat.client.client import Client
from baccarat.client.connection import CallError, Connection, if_allowed
from baccarat.v1 import support_pb2 as pb


@calls_server
def refund(
    connection: Connection,
    round_id: RoundId,
    reason: Annotated[str, typer.Option(help="Why. It stays in the log for good.")],
    actor: Actor = None,
    key: Keys = None,
) -> None:
    """Give back what the player lost on a round, once. It says whether the service pays it, or you must."""
    check_author(actor := actor or local_actor(), reason)
    client, round_id = Client(connection, trusted_keys(key)), read_round_id(connection, round_id)
    try:
        response = client.refund(round_id, reason, actor=actor)
    except CallError as error:
        if error.outcome_unknown:
            error.add_note("the round may have been refunded, so run this again, which never refunds it twice")
        raise
    done = "had already been refunded, so nothing moved now" if response.repeated else "is refunded"
    whose = f"Round {round_id} of player {quote(response.refund.player_id)}"
    answer(response, [f"{whose} {done}.", *describe_refund(response.refund)])


def fetch_refund(connection: Connection, round_id: str) -> pb.Refund | None:
    """None if there is none, or if the caller is not one who may know."""
    with if_allowed():
        found = connection.call(connection.support.GetRefund, pb.GetRefundRequest(round_id=round_id))
        return found.refund if found.HasField("refund") else None
    return None


def describe_refund(given: pb.Refund) -> list[str]:
    if given.payer == pb.REFUND_PAYER_OPERATOR:
        duty = f"Pay it yourself, unless your books already have the payment id {given.payment_id}."
    else:
        duty = f"Pay nothing by hand. Its payment id is {given.payment_id}."
    return [given.summary, f"  {duty}", f"  Given by {given.actor}: {given.reason}", ""]
