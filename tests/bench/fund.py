"""Gives players credits, with any release's house: python fund.py DATA_DIR DATABASE_URL

DATA_DIR has `tables.toml`, and `players.txt` with an id a line. It gets `tokens.txt`, with a token for each.
"""

import asyncio
import sys
from pathlib import Path

from baccarat import PracticeWallet, Transfer, TransferKind, load_tables, open_house

CREDITS = 10**9


async def fund(folder, url):
    players = (folder / "players.txt").read_text().split()
    options = {"tables": load_tables(folder / "tables.toml"), "wallet": PracticeWallet(folder / "unused.db")}
    async with open_house(folder, database_url=url, max_queued=len(players) + 1, **options) as house:
        buy_in = {"request_id": "opening", "kind": TransferKind.BUY_IN, "amount": CREDITS}
        await asyncio.gather(*(house.transfer(Transfer(player_id=each, **buy_in)) for each in players))
        tokens = [house.issue_player_token(each, 4 * 3600).token for each in players]
        (folder / "tokens.txt").write_text("\n".join(tokens))


if __name__ == "__main__":
    asyncio.run(fund(Path(sys.argv[1]), sys.argv[2]))
