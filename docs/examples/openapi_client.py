"""Plays one pinned round at $BACCARAT_URL with the key in $BACCARAT_API_KEY, and prints its receipt."""

import os
import secrets
import sys

from baccarat_client import Client
from baccarat_client.api.game_service import play_round, seat_player
from baccarat_client.models import Bet, Error, PlayRoundRequest, SeatPlayerRequest

key = os.environ.get("BACCARAT_API_KEY")
with Client(os.environ["BACCARAT_URL"], headers={"authorization": f"Bearer {key}"} if key else {}) as client:
    seat = seat_player.sync(client=client, body=SeatPlayerRequest(player_id="alice"))
    if isinstance(seat, Error):
        sys.exit(f"{seat.code}: {seat.message}")
    slip = PlayRoundRequest(
        request_id=secrets.token_hex(16),
        player_id="alice",
        table_id="punto-banco",
        bets=[Bet(spot_id="banker", stake="100")],
        commitment=seat.commitment,
        client_seed=secrets.token_hex(16),
    )
    played = play_round.sync(client=client, body=slip)
    if isinstance(played, Error):
        sys.exit(f"{played.code}: {played.message}")
    print(played.round_.receipt)
