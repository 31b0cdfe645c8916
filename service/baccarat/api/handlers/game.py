"""GameService, and RehearsalService's one call."""

from baccarat.api import messages
from baccarat.api.access import Caller
from baccarat.api.calls import AUDIT, PLAY, SUPPORT, serves
from baccarat.api.errors import CODES
from baccarat.api.messages import table_message
from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.records import ROUNDS
from baccarat.evidence.rounds import Round
from baccarat.game.slip import Slip
from baccarat.game.tables import outside_tables
from baccarat.game.terms import Wallet
from baccarat.house.archive import Archive, round_not_found
from baccarat.house.house import House
from baccarat.house.paging import DEFAULT_PAGE_SIZE
from baccarat.machine.decide import MAX_BATCH_ORDERS, read_round
from baccarat.machine.play import Played
from baccarat.store.queries.search import RoundFilter
from baccarat.v1 import game_pb2 as pb
from baccarat.v1 import rehearsal_pb2, round_pb2

SERVICE = pb.DESCRIPTOR.services_by_name["GameService"]


@serves(PLAY | AUDIT | SUPPORT)
async def list_tables(house: House, caller: Caller, request: pb.ListTablesRequest) -> pb.ListTablesResponse:
    open_ids = await house.open_tables()
    return pb.ListTablesResponse(
        tables=[
            table_message(table, house.rules_id(table_id), is_open=table_id in open_ids)
            for table_id, table in house.tables.items()
            if caller.may_use(table.rules) and caller.is_offered(table_id)
        ]
    )


@serves(PLAY)
async def seat_player(house: House, caller: Caller, request: pb.SeatPlayerRequest) -> pb.SeatPlayerResponse:
    seat = await house.seat_player(caller.player(request.player_id))
    return pb.SeatPlayerResponse(
        commitment=seat.commitment, next_number=seat.next_number, balance=seat.balance, receipt=str(seat.receipt)
    )


@serves(PLAY)
async def play_round(house: House, caller: Caller, request: pb.PlayRoundRequest) -> pb.PlayRoundResponse:
    played = await house.play(_admit_slip(house, caller, request), table_ids=caller.table_ids)
    _fill_played(response := pb.PlayRoundResponse(), caller, played)
    return response


@serves(PLAY)
async def play_rounds(house: House, caller: Caller, request: pb.PlayRoundsRequest) -> pb.PlayRoundsResponse:
    if not 1 <= len(request.slips) <= MAX_BATCH_ORDERS:
        raise Refusal(
            Cause.FIELD_INVALID, f"there are {len(request.slips)} slips; give 1 to {MAX_BATCH_ORDERS}", "slips"
        )
    admitted: list[Slip | Refusal] = []
    for each in request.slips:
        try:
            admitted.append(_admit_slip(house, caller, each))
        except Refusal as refusal:
            admitted.append(refusal.with_traceback(None))
    slips = [each for each in admitted if isinstance(each, Slip)]
    played = iter(await house.play_many(slips, table_ids=caller.table_ids))
    response = pb.PlayRoundsResponse()
    for slip in admitted:
        _fill_result(response.results.add(), caller, next(played) if isinstance(slip, Slip) else slip)
    return response


@serves(PLAY | SUPPORT)
async def cancel_request(house: House, caller: Caller, request: pb.CancelRequestRequest) -> pb.CancelRequestResponse:
    done = await house.cancel_request(caller.player(request.player_id), request.request_id, actor=caller.name)
    if done.round:
        return pb.CancelRequestResponse(cancelled=False, round=_show(caller, done.round))
    return pb.CancelRequestResponse(cancelled=True, receipt=str(done.receipt))


@serves(PLAY | AUDIT | SUPPORT)
async def get_commitment(house: Archive, caller: Caller, request: pb.GetCommitmentRequest) -> pb.GetCommitmentResponse:
    ending = await house.find_commitment_ending(caller.player(request.player_id), request.number, request.commitment)
    if ending and ending.record["type"] in ROUNDS and not caller.may_see(read_round(ending)):
        raise Refusal(Cause.NOT_ALLOWED, "that commitment was played at a table that a player token cannot use")
    return pb.GetCommitmentResponse(receipt=str(ending or ""))


@serves(PLAY | AUDIT | SUPPORT)
async def get_round(house: Archive, caller: Caller, request: pb.GetRoundRequest) -> pb.GetRoundResponse:
    player_id = caller.player(request.player_id)
    if bool(request.round_id) == bool(request.player_id or request.request_id):
        raise Refusal(Cause.FIELD_INVALID, "give either round_id, or player_id and request_id", "round_id")
    if request.round_id:
        found = await find_round(house, caller, request.round_id)
    else:
        found = await house.get_round_by_request(player_id, request.request_id)
    return pb.GetRoundResponse(round=_show(caller, found))


@serves(PLAY | AUDIT | SUPPORT)
async def list_rounds(house: Archive, caller: Caller, request: pb.ListRoundsRequest) -> pb.ListRoundsResponse:
    wanted = RoundFilter(
        player_id=caller.player(request.player_id) or None,
        table_id=request.table_id or None,
        start_time=messages.read_time(request, "start_time"),
        end_time=messages.read_time(request, "end_time"),
        winner=messages.read_winner(request.winner),
        number=request.number or None,
        request_id=request.request_id or None,
        cards=tuple(request.cards) or None,
        stake=request.stake or None,
        except_wallet=Wallet.HOST if caller.player_id else None,
    )
    page = await house.list_rounds(
        wanted, page_size=request.page_size or DEFAULT_PAGE_SIZE, page_token=request.page_token
    )
    return pb.ListRoundsResponse(
        rounds=map(messages.round_message, page.rounds), next_page_token=page.next_page_token or ""
    )


@serves(PLAY)
async def get_balance(house: House, caller: Caller, request: pb.GetBalanceRequest) -> pb.GetBalanceResponse:
    player_id, session = caller.player(request.player_id), caller.session(request.wallet_token)
    if not caller.is_offered(request.table_id):
        raise outside_tables(request.table_id)
    return pb.GetBalanceResponse(balance=await house.get_balance(player_id, request.table_id, wallet_token=session))


@serves(PLAY)
async def find_client_seed(
    house: House, caller: Caller, request: rehearsal_pb2.FindClientSeedRequest
) -> rehearsal_pb2.FindClientSeedResponse:
    found = await house.find_client_seed(caller.player(request.player_id), request.table_id, request.outcome)
    return rehearsal_pb2.FindClientSeedResponse(client_seed=found.client_seed, commitment=found.commitment)


async def find_round(house: Archive, caller: Caller, round_id: str) -> Round:
    """A round that the caller may not see is answered as one that does not exist."""
    try:
        found = await house.get_round(round_id)
    except Refusal as refusal:
        if caller.player_id is None or refusal.cause is not Cause.RECORD_DAMAGED:
            raise
        raise round_not_found(round_id) from None
    if not caller.may_see(found):
        raise round_not_found(round_id)
    return found


def _admit_slip(house: House, caller: Caller, request: pb.PlayRoundRequest) -> Slip:
    if caller.player_id:
        request.player_id = caller.player(request.player_id)
        if (table := house.tables.get(request.table_id)) and not caller.may_use(table.rules):
            raise Refusal(Cause.NOT_ALLOWED, "a player token cannot play where the host keeps the money", "table_id")
    return messages.read_slip(request, caller.session(request.wallet_token))


def _fill_result(message: pb.SlipResult, caller: Caller, result: Played | Refusal) -> None:
    if isinstance(result, Played):
        try:
            _fill_played(message, caller, result)
        except Refusal as hidden:
            _fill_result(message, caller, hidden)
        return
    refusal = message.refusal
    refusal.code, refusal.reason = CODES[result.cause].value[0], result.cause.name
    refusal.message, refusal.field = str(result), result.field or ""
    refusal.metadata.update(result.details)


def _fill_played(message: pb.PlayRoundResponse | pb.SlipResult, caller: Caller, played: Played) -> None:
    _check_visible(caller, played.round)
    messages.fill_round(message.round, played.round)
    message.repeated = played.repeated


def _show(caller: Caller, played: Round) -> round_pb2.Round:
    _check_visible(caller, played)
    return messages.round_message(played)


def _check_visible(caller: Caller, played: Round) -> None:
    if not caller.may_see(played):
        raise Refusal(Cause.NOT_ALLOWED, "that request id played at a table that a player token cannot use")
