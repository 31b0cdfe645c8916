"""Every ISO 4217 currency through every command that shows money. They run in this process, to be quick."""

import html
import re
from functools import cache

import iso4217
import openpyxl
import pytest
from babel.numbers import get_currency_symbol
from typer.main import get_command

from baccarat import CallError, Client, Connection, Period
from baccarat.cli.main import build_app
from tests.support.server import Server

DECIMALS = {each.code: each.exponent or 0 for each in iso4217.Currency}
CODES = sorted(DECIMALS)
STAKES = {0: "2,000", 2: "20.00", 3: "2.000", 4: "0.2000"}


def stake_in(code):
    symbol = get_currency_symbol(code, "en").replace("\N{NARROW NO-BREAK SPACE}", " ")
    return f"{symbol}{' ' if symbol[-1].isalpha() else ''}{STAKES[DECIMALS[code]]}"


def test_the_expected_forms():
    assert [stake_in(code) for code in ("CHF", "EUR", "XOF")] == ["CHF 20.00", "€20.00", "F CFA 2,000"]


def test_an_amount_reads_the_same_everywhere(sqlite_site, tmp_path, capsys):
    table = 'game = "three-card", max_stake = 2000'
    lines = (f'{code} = {{ {table}, currency = "{code}", decimals = {DECIMALS[code]} }}' for code in CODES)
    (tmp_path / "tables.toml").write_text("\n".join(["[tables]", *lines]))

    def check(text, *wanted):
        assert not re.findall(r".{9}\\[xu].{9}", text)
        assert [code for code in wanted if stake_in(code) not in text] == []

    command = cache(lambda name: get_command(build_app(name)))

    def printed(name, *args):
        at = [] if name == "verify" else ["--server", server.address]
        assert not command(name).main([name, *map(str, args), *at], standalone_mode=False)
        return capsys.readouterr().out

    def page(name):
        return html.unescape((tmp_path / name).read_text(encoding="utf-8"))

    with (
        Server(*sqlite_site.flags, "--tables", tmp_path / "tables.toml") as server,
        Connection(server.address) as connection,
    ):
        client, key, round_ids = Client(connection), f"--key={sqlite_site.key}", {}
        for code in CODES:
            told = printed("play", "--player=alice", "--bet=banker=2000", "--table", code, key)
            check(told, code)
            round_ids[code] = told.split()[1]
            client.set_loss_limit("bob", Period.DAY, 2000, code)
        for code, round_id in round_ids.items():
            check(printed("replay", round_id), code)
            check(printed("dispute", round_id, key, "-o", tmp_path), code)
            check(page(f"round-{round_id}.html"), code)
            check(printed("verify", tmp_path / f"round-{round_id}.json", key), code)
            with pytest.raises(CallError) as refused:
                client.play("bob", code, {"banker": 2000, "tie": 20})
            check(str(refused.value), code)
        check(printed("tables"), *CODES)
        check(printed("player", "--player=bob"), *CODES)
        check(printed("rounds", "--limit", len(CODES)), *CODES)
        check(printed("report", "-o", tmp_path / "report.html", "--revenue", tmp_path / "revenue.xlsx"), *CODES)
    check(page("report.html"), *CODES)
    formats = [row[-1].number_format for row in list(openpyxl.load_workbook(tmp_path / "revenue.xlsx")["Totals"])[1:]]
    assert {each.split('"')[1] for each in formats} == {
        stake_in(code).removesuffix(STAKES[DECIMALS[code]]) for code in CODES
    }
