"""PlayerService."""

from datetime import UTC, datetime
from typing import Any

from dateutil.relativedelta import relativedelta

from baccarat.api.access import Caller
from baccarat.api.calls import AUDIT, PLAY, SUPPORT, serves
from baccarat.api.messages import members_of, numbers_of, read_time
from baccarat.base.refusals import Cause, Refusal
from baccarat.game.protection import Period
from baccarat.house.archive import Archive
from baccarat.house.house import House
from baccarat.house.limits import LossLimit, PlayerState
from baccarat.machine.accounts import NotLower
from baccarat.v1 import player_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["PlayerService"]
MAX_OWN_YEARS = 5
# "Five years from now" by a browser's clock, which may be ahead.
_CLOCK_SLACK = relativedelta(hours=1)
_PERIODS = numbers_of(Period, pb.Period)
_PERIOD_OF: dict[int, Any] = members_of(_PERIODS)


@serves(PLAY | AUDIT | SUPPORT)
async def get_player(house: Archive, caller: Caller, request: pb.GetPlayerRequest) -> pb.GetPlayerResponse:
    state = await house.get_player(caller.player(request.player_id))
    response = pb.GetPlayerResponse(player=_show(caller, state))
    response.server_time.FromDatetime(state.read_at)
    if request.find_similar and not state.has_played and caller.player_id is None:
        response.similar_player_ids.extend(await house.find_similar_players(state.player_id))
    return response


@serves(PLAY | SUPPORT)
async def exclude_player(house: House, caller: Caller, request: pb.ExcludePlayerRequest) -> pb.ExcludePlayerResponse:
    player_id, until = caller.player(request.player_id), read_time(request, "until")
    _check_no_text(caller, reason=request.reason, actor=request.actor)
    if until is None:
        raise Refusal(Cause.FIELD_INVALID, "until is unset; give the time at which play may resume", "until")
    if caller.player_id and until > datetime.now(UTC) + relativedelta(years=MAX_OWN_YEARS) + _CLOCK_SLACK:
        message = f"a player token excludes for {MAX_OWN_YEARS} years at most; ask the operator for longer"
        raise Refusal(Cause.FIELD_INVALID, message, "until")
    reason = "self-exclusion" if caller.player_id else request.reason
    receipt = await house.exclude_player(player_id, until, reason=reason, actor=caller.actor(request.actor))
    player = _show(caller, await house.get_player(player_id))
    return pb.ExcludePlayerResponse(player=player, changed=receipt is not None, receipt=str(receipt or ""))


@serves(PLAY | SUPPORT)
async def set_loss_limit(house: House, caller: Caller, request: pb.SetLossLimitRequest) -> pb.SetLossLimitResponse:
    player_id = caller.player(request.player_id)
    _check_no_text(caller, actor=request.actor)
    # An unknown period goes through as it is, for the house to refuse.
    period = _PERIOD_OF.get(request.period, request.period)
    amount = request.amount if request.HasField("amount") else None
    try:
        receipt = await house.set_loss_limit(
            player_id,
            period,
            amount,
            request.currency,
            actor=caller.actor(request.actor),
            only_lower=caller.role not in PLAY,
        )
    except NotLower:
        raise caller.refusal(PLAY, "raising or lifting a limit") from None
    player = _show(caller, await house.get_player(player_id))
    return pb.SetLossLimitResponse(player=player, changed=receipt is not None, receipt=str(receipt or ""))


def _check_no_text(caller: Caller, **fields: str) -> None:
    for field, text in fields.items():
        if text and caller.player_id:
            raise Refusal(Cause.NOT_ALLOWED, f"a player token writes no text into the log; leave {field} empty", field)


def _show(caller: Caller, state: PlayerState) -> pb.Player:
    message = pb.Player(player_id=state.player_id, suspended=state.suspended, limits=map(_limit_message, state.limits))
    message.has_played = state.has_played
    if state.excluded_until:
        message.excluded_until.FromDatetime(state.excluded_until)
    # The operator's reason may be an inquiry that the player must not learn of.
    if caller.player_id is None:
        message.suspension_reason, message.exclusion_reason = state.suspension_reason, state.exclusion_reason
    return message


def _limit_message(limit: LossLimit) -> pb.LossLimit:
    message = pb.LossLimit(
        period=_PERIODS[limit.period],
        amount=limit.amount,
        lost=str(limit.lost),
        left=str(limit.left),
        next_amount=limit.next_amount,
    )
    if limit.currency:
        message.currency, message.decimals = limit.currency.code, limit.currency.decimals
    if limit.next_at:
        message.next_at.FromDatetime(limit.next_at)
    return message
