"""RehearsalService."""

from baccarat.api.access import Caller
from baccarat.house.house import House
from baccarat.v1 import rehearsal_pb2 as pb


async def find_client_seed(
    house: House, caller: Caller, request: pb.FindClientSeedRequest
) -> pb.FindClientSeedResponse:
    found = await house.find_client_seed(caller.player(request.player_id), request.table_id, request.outcome)
    return pb.FindClientSeedResponse(client_seed=found.client_seed, commitment=found.commitment)
