"""Tables that write version 2 records, beside the two default ones."""

from baccarat.game.tables_file import parse_tables

TABLES_FILE = """
[tables.three-card]
game = "three-card"

[tables.punto-banco]
game = "punto-banco"

[tables.side-bets]
game = "punto-banco"
decks = 8
wallet = "credits"
paytable = { player_pair = { max_stake = 200 }, player_bonus = {}, banker_six = {} }

[tables.eur]
game = "punto-banco"
decks = 8
currency = "EUR"
paytable = { banker = { commission = 0, lines = { six = "1:2" } }, player_pair = {} }
"""
TABLES = parse_tables(TABLES_FILE.encode())
TETHER_FILE = '[tables.usdt]\ngame = "punto-banco"\ncurrency = "USDT"\ndecimals = 2\n'
SIX_SPOTS = {"player": 40, "banker": 100, "tie": 20, "player_pair": 60, "player_bonus": 80, "banker_six": 120}


def write_tables(folder, text=TABLES_FILE):
    (folder / "tables.toml").write_text(text, encoding="utf-8")
    return folder / "tables.toml"
