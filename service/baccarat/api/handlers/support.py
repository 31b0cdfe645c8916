"""SupportService, but for the calls in `refunds.py`."""

from typing import Any

from baccarat.api import messages
from baccarat.api.access import Caller
from baccarat.api.calls import AUDIT, SUPPORT, TOKEN, serves
from baccarat.api.handlers.refunds import refund_message
from baccarat.api.messages import numbers_of, read_time
from baccarat.api.wagers import wager_message
from baccarat.base.clock import parse_time
from baccarat.evidence.records import Record
from baccarat.game.protection import Period
from baccarat.game.transfer import TransferKind
from baccarat.house.archive import Archive
from baccarat.house.house import House
from baccarat.house.paging import DEFAULT_PAGE_SIZE
from baccarat.house.support.finding import MatchKind
from baccarat.house.support.timeline import Event, EventKind
from baccarat.v1 import admin_pb2, player_pb2
from baccarat.v1 import support_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["SupportService"]
_MATCH_KINDS = numbers_of(MatchKind, pb.MatchKind)
_EVENT_KINDS = numbers_of(EventKind, pb.EventKind)
_TRANSFER_KINDS: dict[Any, Any] = numbers_of(TransferKind, admin_pb2.TransferKind)
_PERIODS: dict[Any, Any] = numbers_of(Period, player_pb2.Period)
_ROUND_IDS = ("round_id", "corrected_round_id", "refunded_round_id", "lost_record_id")


@serves(SUPPORT | AUDIT)
async def get_caller(house: Archive, caller: Caller, request: pb.GetCallerRequest) -> pb.GetCallerResponse:
    return pb.GetCallerResponse(name=caller.name, role=caller.role or "")


@serves(SUPPORT | AUDIT)
async def find(house: Archive, caller: Caller, request: pb.FindRequest) -> pb.FindResponse:
    matches = (
        pb.Match(
            kind=_MATCH_KINDS[each.kind],
            player_id=each.player_id,
            request_id=each.request_id or "",
            round_id=each.round_id or "",
            wager=wager_message(each.wager, caller) if each.wager else None,
            lost=each.lost,
            cancelled=each.cancelled,
        )
        for each in await house.find(request.text, request.player_id or None)
    )
    return pb.FindResponse(matches=matches)


@serves(SUPPORT | AUDIT | TOKEN)
async def list_events(house: Archive, caller: Caller, request: pb.ListEventsRequest) -> pb.ListEventsResponse:
    page = await house.list_events(
        caller.player(request.player_id),
        start_time=read_time(request, "start_time"),
        end_time=read_time(request, "end_time"),
        host_tables=caller.player_id is None,
        exclusions_only=request.exclusions_only,
        page_size=request.page_size or DEFAULT_PAGE_SIZE,
        page_token=request.page_token,
    )
    events = (_event_message(each, caller) for each in page.events)
    return pb.ListEventsResponse(events=events, next_page_token=page.next_page_token or "")


@serves(SUPPORT | AUDIT)
async def list_wagers(house: Archive, caller: Caller, request: pb.ListWagersRequest) -> pb.ListWagersResponse:
    page = await house.list_wagers(
        request.player_id or None,
        stuck=request.stuck,
        page_size=request.page_size or DEFAULT_PAGE_SIZE,
        page_token=request.page_token,
    )
    return pb.ListWagersResponse(
        wagers=(wager_message(each, caller) for each in page.wagers),
        next_page_token=page.next_page_token or "",
        unfinished=page.unfinished,
        stuck=page.stuck,
        frozen=page.frozen,
    )


@serves(SUPPORT)
async def retry_wager(house: House, caller: Caller, request: pb.RetryWagerRequest) -> pb.RetryWagerResponse:
    due = await house.retry_wager(request.transaction_id or None, player_id=request.player_id or None)
    return pb.RetryWagerResponse(transaction_ids=due)


def _event_message(event: Event, caller: Caller) -> pb.Event:
    message = pb.Event(kind=_EVENT_KINDS[event.kind])
    message.time.FromDatetime(event.time)
    if event.wager:
        message.wager.CopyFrom(wager_message(event.wager, caller))
        message.request_id, message.round_id = message.wager.request_id, message.wager.round_id
    if event.receipt is None:
        return message
    record = event.receipt.record
    _fill_facts(message, record)
    if event.round:
        messages.fill_round(message.round, event.round)
    if event.refund:
        message.refund.CopyFrom(refund_message(event.refund, caller))
    if event.currency:
        message.decimals = event.currency.decimals
    # A receipt would show the reason too, which may be an inquiry that the player must not learn of.
    if event.round or caller.player_id is None:
        message.receipt = str(event.receipt)
        message.actor, message.reason = record.get("actor", ""), record.get("reason", "")
    return message


def _fill_facts(message: pb.Event, record: Record) -> None:
    message.request_id = record.get("request_id", "")
    message.round_id = next(filter(None, map(record.get, _ROUND_IDS)), "")
    if message.kind == pb.EVENT_KIND_TRANSFER:
        message.transfer_kind = _TRANSFER_KINDS[record["kind"]]
        message.amount, message.balance = record["change"], record["balance"]
    elif message.kind == pb.EVENT_KIND_EXCLUSION:
        message.until.FromMicroseconds(parse_time(record["until"]))
    elif message.kind == pb.EVENT_KIND_LIMIT:
        message.MergeFrom(
            pb.Event(period=_PERIODS[record["period"]], currency=record["currency"], amount=record["amount"])
        )
        message.effective_at.FromMicroseconds(parse_time(record["effective_at"]))
