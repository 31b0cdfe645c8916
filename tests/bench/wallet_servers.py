"""Wallets that take 50 ms a call: python -m tests.bench.wallet_servers http PUBLIC_KEY_FILE | serve FLAGS

`http` answers signed calls on a free loopback port, and prints that address. `serve` is `baccarat serve` with a wallet
in its own process, so that it is measured through the same port as the others.
"""

import asyncio
import sys
import threading
from functools import partial
from pathlib import Path

from baccarat.cli.commands import serve
from baccarat.cli.main import main
from tests.faults.wallet.server import Wallet
from tests.support.http_wallets import serving

CALL_SECONDS = 0.05
OPENING_CENTS = 10**9


class InProcess:
    async def _take_time(self, told):
        await asyncio.sleep(CALL_SECONDS)

    bet = win = rollback = _take_time


async def take_time(call):
    await asyncio.sleep(CALL_SECONDS)
    return call.carry_out()


def open_with_wallet(open_house, *arguments, **options):
    return open_house(*arguments, **options | {"wallet": InProcess()})


if __name__ == "__main__":
    if sys.argv[1] == "http":
        wallet = Wallet(Path(sys.argv[2]).read_bytes(), OPENING_CENTS)
        wallet.mood = take_time
        with serving(wallet, interface="asgi3", access_log=False) as port:
            print(f"127.0.0.1:{port}", flush=True)
            threading.Event().wait()
    else:
        serve.open_house = partial(open_with_wallet, serve.open_house)
        main()
