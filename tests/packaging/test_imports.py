"""A host that plays in-process pays for nothing else."""

import subprocess
import sys

PLAY = """
import asyncio, sys
from baccarat import Bet, Slip, Spot, open_house, verify

async def main():
    async with open_house(sys.argv[1]) as house:
        played = await house.play(Slip(request_id="1", player_id="a", table_id="three-card", bets=[Bet(Spot.TIE, 20)]))
        assert verify(str(played.round.receipt), house.verifier_keys).verified

asyncio.run(main())
print(*sys.modules)
"""


def test_playing_in_process_imports_no_grpc_plotting_or_telemetry(tmp_path):
    output = subprocess.run([sys.executable, "-c", PLAY, tmp_path], capture_output=True, text=True, check=True).stdout
    imported = {name.partition(".")[0] for name in output.split()}
    assert "sqlalchemy" in imported
    unwanted = {"grpc", "connectrpc", "uvicorn", "matplotlib", "numpy", "scipy", "opentelemetry", "prometheus_client"}
    assert imported & unwanted == set()
