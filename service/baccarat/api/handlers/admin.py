"""AdminService."""

from typing import Any

from baccarat.api.access import Caller
from baccarat.api.calls import ADMIN, LOGIN, SUPERVISOR, serves
from baccarat.api.messages import members_of, numbers_of
from baccarat.base.refusals import Cause, Refusal
from baccarat.game.transfer import Transfer, TransferKind
from baccarat.house.house import House
from baccarat.house.keys.tokens import DEFAULT_TTL_SECONDS
from baccarat.v1 import admin_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["AdminService"]
_KIND_OF: dict[int, Any] = members_of(numbers_of(TransferKind, pb.TransferKind))


@serves(ADMIN)
async def transfer_credits(
    house: House, caller: Caller, request: pb.TransferCreditsRequest
) -> pb.TransferCreditsResponse:
    transfer = Transfer(
        request_id=request.request_id,
        player_id=request.player_id,
        # An unknown kind goes through as it is, for Transfer to refuse.
        kind=_KIND_OF.get(request.kind, request.kind),
        amount=request.amount,
        reason=request.reason,
        round_id=request.round_id or None,
        actor=caller.actor(request.actor),
    )
    done = await house.transfer(transfer)
    return pb.TransferCreditsResponse(balance=done.balance, repeated=done.repeated, receipt=str(done.receipt))


@serves(LOGIN)
async def issue_player_token(
    house: House, caller: Caller, request: pb.IssuePlayerTokenRequest
) -> pb.IssuePlayerTokenResponse:
    issued = house.issue_player_token(
        request.player_id,
        request.ttl_seconds or DEFAULT_TTL_SECONDS,
        wallet_token=request.wallet_token,
        table_ids=request.table_ids,
        language=request.language,
        lobby_url=request.lobby_url,
    )
    response = pb.IssuePlayerTokenResponse(token=issued.token)
    response.expires_at.FromDatetime(issued.expires_at)
    return response


@serves(SUPERVISOR)
async def set_table_status(
    house: House, caller: Caller, request: pb.SetTableStatusRequest
) -> pb.SetTableStatusResponse:
    if bool(request.table_id) == request.all_play:
        raise Refusal(Cause.FIELD_INVALID, "give either table_id or all_play", "table_id")
    if request.status not in (pb.TABLE_STATUS_OPEN, pb.TABLE_STATUS_CLOSED):
        raise Refusal(Cause.FIELD_INVALID, "status is unset or unknown; use open or closed", "status")
    receipt = await house.set_table_status(
        request.table_id or None,
        is_open=request.status == pb.TABLE_STATUS_OPEN,
        reason=request.reason,
        actor=caller.actor(request.actor),
    )
    return pb.SetTableStatusResponse(changed=receipt is not None, receipt=str(receipt or ""))


@serves(SUPERVISOR)
async def set_player_status(
    house: House, caller: Caller, request: pb.SetPlayerStatusRequest
) -> pb.SetPlayerStatusResponse:
    if request.status not in (pb.PLAYER_STATUS_ACTIVE, pb.PLAYER_STATUS_SUSPENDED):
        raise Refusal(Cause.FIELD_INVALID, "status is unset or unknown; use active or suspended", "status")
    receipt = await house.set_player_status(
        request.player_id,
        suspended=request.status == pb.PLAYER_STATUS_SUSPENDED,
        reason=request.reason,
        actor=caller.actor(request.actor),
    )
    return pb.SetPlayerStatusResponse(changed=receipt is not None, receipt=str(receipt or ""))
