"""AuditService."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

from baccarat.api import messages
from baccarat.api.access import Caller
from baccarat.api.calls import AUDIT, PLAY, PUBLIC, SUPPORT, serves
from baccarat.api.handlers.game import find_round
from baccarat.api.messages import read_time
from baccarat.api.reports import report_message
from baccarat.api.wagers import wager_message
from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.canonical import Unreadable, to_base64
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.narration import narrate
from baccarat.house.archive import Archive
from baccarat.store.queries.offers import Witnessed
from baccarat.store.queries.search import RoundFilter
from baccarat.v1 import audit_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["AuditService"]


@serves(PLAY | AUDIT | SUPPORT)
async def replay_round(house: Archive, caller: Caller, request: pb.ReplayRoundRequest) -> pb.ReplayRoundResponse:
    if caller.player_id:
        await find_round(house, caller, request.round_id)
    replay = await house.replay(request.round_id)
    return pb.ReplayRoundResponse(
        round=messages.round_message(replay.round),
        matches=replay.matches,
        differences=[
            pb.Difference(field=each.field, recorded=each.recorded, replayed=each.replayed)
            for each in replay.differences
        ],
        account=narrate(replay.round).lines(),
    )


@serves(PUBLIC)
async def list_keys(house: Archive, caller: Caller, request: pb.ListKeysRequest) -> pb.ListKeysResponse:
    keys = [
        pb.PublicKey(key_id=key.key_id, verifier_key=str(key), active=key == house.active_key)
        for key in house.verifier_keys
    ]
    return pb.ListKeysResponse(origin=house.origin, keys=keys)


@serves(PUBLIC)
async def get_checkpoint(house: Archive, caller: Caller, request: pb.GetCheckpointRequest) -> pb.GetCheckpointResponse:
    # The cosigned checkpoint is read first, so that the head is never older than it.
    cosigned = await house.log.witnessed_checkpoint(wanted.policy) if (wanted := _witnessed(request)) else None
    head, recoveries = await house.log.checkpoint_and_recoveries()
    return pb.GetCheckpointResponse(
        checkpoint=head.text, recoveries=map(str, recoveries), witnessed_checkpoint=str(cosigned or "")
    )


def _witnessed(request: pb.GetCheckpointRequest | pb.GetProofRequest) -> Witnessed | None:
    if not request.HasField("witnessed"):
        return None
    try:
        policy = WitnessPolicy.parse(request.witnessed.policy) if request.witnessed.policy else None
    except Unreadable as error:
        raise Refusal(Cause.FIELD_INVALID, f"witnessed.policy: {error}", "witnessed.policy") from None
    return Witnessed(policy, request.witnessed.earliest)


@serves(PLAY | AUDIT | SUPPORT)
async def get_proof(house: Archive, caller: Caller, request: pb.GetProofRequest) -> pb.GetProofResponse:
    evidence = await house.log.prove(await find_round(house, caller, request.round_id), _witnessed(request))
    return pb.GetProofResponse(
        proof=str(evidence.proof),
        receipt=str(evidence.receipt),
        announcement=str(evidence.announcement or ""),
        announcement_proof=str(evidence.announcement_proof or ""),
    )


@serves(PUBLIC)
async def get_consistency_proof(
    house: Archive, caller: Caller, request: pb.GetConsistencyProofRequest
) -> pb.GetConsistencyProofResponse:
    hashes = await house.log.prove_consistency(request.old_size, request.new_size)
    return pb.GetConsistencyProofResponse(hashes=map(to_base64, hashes))


@serves(AUDIT)
async def stream_records(
    house: Archive, caller: Caller, request: pb.StreamRecordsRequest
) -> AsyncIterator[pb.StreamRecordsResponse]:
    async with aclosing(house.log.feed(request.start_index, request.previous_leaf_hash, follow=request.follow)) as feed:
        async for page in feed:
            records = (pb.LogRecord(index=r.index, receipt=str(r.receipt), leaf_hash=r.leaf_hash) for r in page.records)
            yield pb.StreamRecordsResponse(records=records, checkpoint=page.checkpoint.text)


@serves(AUDIT | SUPPORT)
async def get_report(house: Archive, caller: Caller, request: pb.GetReportRequest) -> pb.GetReportResponse:
    if not request.player_id and caller.role not in AUDIT:
        raise caller.refusal(AUDIT, "GetReport without a player_id")
    start_time, end_time = read_time(request, "start_time"), read_time(request, "end_time")
    wanted = RoundFilter(
        player_id=request.player_id or None, table_id=request.table_id or None, start_time=start_time, end_time=end_time
    )
    page = await house.reports.page(
        wanted, time_zone=request.time_zone or "UTC", page_token=request.page_token, only_refunds=request.only_refunds
    )
    # Hundreds of rows would keep the event loop from play for tens of milliseconds.
    return await asyncio.to_thread(report_message, page.report, page.next_page_token)


@serves(AUDIT | SUPPORT)
async def get_wager(house: Archive, caller: Caller, request: pb.GetWagerRequest) -> pb.GetWagerResponse:
    if (wager := await house.get_wager(request.player_id, request.request_id)) is None:
        return pb.GetWagerResponse()
    shown = wager_message(wager, caller)
    return pb.GetWagerResponse(
        transactions=shown.transactions, currency=shown.currency, decimals=shown.decimals, refusal=shown.refusal
    )
