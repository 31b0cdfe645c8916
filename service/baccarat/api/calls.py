"""Every call, its handler, and who may make it. Each transport serves this one table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from baccarat.api.access import Caller, Role
from baccarat.api.handlers import admin, audit, game, player, rehearsal, report, wallet
from baccarat.house.archive import Archive
from baccarat.house.house import House
from baccarat.v1 import admin_pb2, audit_pb2, game_pb2, player_pb2, rehearsal_pb2

MAX_REQUEST_BYTES = 1024 * 1024

SERVICES = (
    game_pb2.DESCRIPTOR.services_by_name["GameService"],
    audit_pb2.DESCRIPTOR.services_by_name["AuditService"],
    admin_pb2.DESCRIPTOR.services_by_name["AdminService"],
    player_pb2.DESCRIPTOR.services_by_name["PlayerService"],
)

# Its first argument is the house, which for one of `_READS` may be any archive.
Handler = Callable[[Any, Caller, Any], Any]

_PUBLIC = None
_PLAY = frozenset({Role.PLAY, Role.ADMIN})
_AUDIT = frozenset({Role.AUDIT, Role.ADMIN})
_ADMIN = frozenset({Role.ADMIN})

_READS: dict[str, tuple[Handler, frozenset[Role] | None]] = {
    "GetCommitment": (game.get_commitment, _PLAY | _AUDIT),
    "GetRound": (game.get_round, _PLAY | _AUDIT),
    "ListRounds": (game.list_rounds, _PLAY | _AUDIT),
    "ReplayRound": (audit.replay_round, _PLAY | _AUDIT),
    "ListKeys": (audit.list_keys, _PUBLIC),
    "GetCheckpoint": (audit.get_checkpoint, _PUBLIC),
    "GetProof": (audit.get_proof, _PLAY | _AUDIT),
    "GetConsistencyProof": (audit.get_consistency_proof, _PUBLIC),
    "StreamRecords": (audit.stream_records, _AUDIT),
    "GetReport": (report.get_report, _AUDIT),
    "GetWager": (wallet.get_wager, _AUDIT),
    "GetPlayer": (player.get_player, _PLAY | _AUDIT),
}
_HANDLERS = _READS | {
    "ListTables": (game.list_tables, _PLAY | _AUDIT),
    "SeatPlayer": (game.seat_player, _PLAY),
    "PlayRound": (game.play_round, _PLAY),
    "PlayRounds": (game.play_rounds, _PLAY),
    "CancelRequest": (game.cancel_request, _PLAY),
    "GetBalance": (wallet.get_balance, _PLAY),
    "ExcludePlayer": (player.exclude_player, _PLAY),
    "SetLossLimit": (player.set_loss_limit, _PLAY),
    "TransferCredits": (admin.transfer_credits, _ADMIN),
    "IssuePlayerToken": (admin.issue_player_token, _ADMIN),
    "SetTableStatus": (admin.set_table_status, _ADMIN),
    "SetPlayerStatus": (admin.set_player_status, _ADMIN),
    "FindClientSeed": (rehearsal.find_client_seed, _PLAY),
}


@dataclass(frozen=True, slots=True)
class Call:
    """`roles` is None for a call that needs no credential."""

    service: str
    name: str
    request_type: type[Message]
    response_type: type[Message]
    streams: bool
    handler: Handler
    roles: frozenset[Role] | None

    @classmethod
    def of(cls, method: MethodDescriptor) -> "Call":
        types = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
        service = method.containing_service.full_name
        return cls(service, method.name, *types, method.server_streaming, *_HANDLERS[method.name])


CALLS = tuple(Call.of(method) for service in SERVICES for method in service.methods)
REHEARSAL_CALLS = tuple(map(Call.of, rehearsal_pb2.DESCRIPTOR.services_by_name["RehearsalService"].methods))


def calls_of(house: Archive) -> dict[str, Call]:
    """The calls that this house serves, by path."""
    if isinstance(house, House):
        served = CALLS + (REHEARSAL_CALLS if house.rehearsal else ())
    else:
        served = tuple(call for call in CALLS if call.name in _READS)
    return {f"/{call.service}/{call.name}": call for call in served}
