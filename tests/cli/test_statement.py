"""The operator's statement, as finance saves it."""

import csv
import io
import json
import tracemalloc
from types import SimpleNamespace

import pytest
from babel.numbers import format_currency, get_territory_currencies

from baccarat import Currency, PracticeWallet
from baccarat.cli.read import statement
from baccarat.cli.read.statement import DecimalMark, Statement, Units
from baccarat.house.wallet.reconcile import reconcile
from baccarat.machine.wagers import bet_id_of, id_of_step
from baccarat.store import schema
from tests.support.server import run
from tests.support.site import ORIGIN
from tests.support.wallets import TABLES, drained, euro_slip

EUROS = Currency("EUR", 2)
BET = bet_id_of(ORIGIN, "Zoë", "1")
WIN = id_of_step(BET, "win")
CLEAN = f"transaction_id,player_id,amount,currency\n{BET},Zoë,10.00,EUR\n{WIN},Zoë,1234.50,EUR\n"


def read_statement(path, currencies, units=None, mark=None):
    read = Statement(path, ORIGIN, currencies, units, mark)
    ours = list(read.lines(with_others=False))
    others = [each for each in read.lines(with_others=True) if each not in ours]
    assert read.others == len(others)
    return SimpleNamespace(ours=ours, others=others)


@pytest.fixture
def read(tmp_path):
    def read(text, units=None, mark=None):
        (tmp_path / "statement.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_statement(tmp_path / "statement.csv", {"EUR": EUROS}, units, mark)

    return read


def with_amounts(bet, win):
    return CLEAN.replace(",", ";").replace("10.00", bet).replace("1234.50", win)


@pytest.mark.parametrize(
    ("saved", "units"),
    [
        (CLEAN, None),
        (CLEAN.replace("ë", "e\N{COMBINING DIAERESIS}"), None),
        (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), None),
        (CLEAN.replace("\n", "\r").encode("utf-16-be"), None),
        (with_amounts("10,00 €", "1\xa0234,50 €").replace("\n", ";Ü\n").encode("cp1252"), None),
        (CLEAN.replace(",", "\t").encode("utf-16"), None),
        ("sep=;\n" + with_amounts("-10,00", "+1.234,50"), None),
        (with_amounts("(€10.00)", "EUR 1,234.5"), None),
        (with_amounts("−10 €", "1\N{NO-BREAK SPACE}234,5 €"), None),
        (with_amounts("1000", "123450"), Units.MINOR),
        (f"Wallet, May\n\n{CLEAN},,,\nTotal,,1244.50,\nExported by finance\n", None),
        (f"Tx ID,User ID,Debit (EUR),Credit (EUR)\n{BET.upper()}, Zoë,10.00,\n{WIN.upper()},Zoë,0.00,1234.50", None),
        (
            "user,reference_transaction_uuid,transaction_uuid,amount,currency,status\n"
            f"Zoë,,{BET},1000000,eur,TS_SUCCESS\nZoë,{BET},{WIN},5,EUR,TS_DECLINED\nZoë,{BET},{WIN},123450000,EUR,RS_OK",
            Units.HUB88,
        ),
    ],
    ids=lambda _: "",
)
def test_it_reads_like_a_clean_one(read, saved, units):
    found = read(saved, units)
    assert [each[1:5] for each in found.ours] == [("Zoë", BET, 1000, EUROS), ("Zoë", WIN, 123450, EUROS)]
    assert found.others == []


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "it needs a header"),
        (CLEAN.replace("player_id", "who"), "a column for the player"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (CLEAN.replace("ë", "ж").encode("cp1251"), "line 2: the player .* save the file as UTF-8"),
        (CLEAN.replace("Zoë", "、").encode("cp932"), "not text in Unicode or Windows-1252"),
        (with_amounts("10.00", "1.5M"), "line 3: .* is not a number"),
        (with_amounts("10.00", "€15k"), "line 3: .* is not a number"),
        (with_amounts("10.00", "EUR.50"), "line 3: .* is not a number"),
        (with_amounts("10.00", "12 34"), "line 3: .* is not a number"),
        (with_amounts("10.00", "1,23,4.00"), "line 3: .* is not a number"),
        (with_amounts("10.00", "USD 12.00"), "line 3: .* is in USD, not EUR"),
        (with_amounts("₦10", "₦240,000"), "line 3: .* two ways"),
        (f"id,user,amount,token\n{BET},Zoë,1.00,se\x01cret", r"line 2: wallet_token holds a control [^s]*$"),
        (with_amounts("1000", "123450"), "give --units"),
        (with_amounts("10", "1,234"), "line 3: .* two ways; give --decimal-mark"),
        (with_amounts("10,00", "1234.50"), "another decimal mark"),
        (with_amounts("10.00", "1.23E+08"), "line 3: .* is not a number"),
        (with_amounts("10.00", ""), "line 3: .* is not a number"),
        (with_amounts("10.00", "0.0001"), "line 3: .* no whole number"),
        (with_amounts("10.00", "9" * 20), "line 3: .* too large"),
        (CLEAN.replace("10.00", "10,00"), "line 2 has 5 cells"),
        (CLEAN[:-9], "line 3 has 3 cells"),
        (CLEAN.replace("EUR", "GEMS"), 'line 2: the currency "GEMS"'),
        (CLEAN.replace("currency", "status").replace("EUR", "pending"), 'line 2: the status "pending"'),
    ],
    ids=lambda _: "",
)
def test_what_is_in_doubt_is_named(read, saved, message):
    with pytest.raises(ValueError, match=message):
        read(saved)


@pytest.mark.parametrize(
    "written",
    [
        "₦240,000.00",
        "240 000,00 zł",
        "₹2,40,000.00",
        "Rs.2,40,000.00",
        "S/.240000",
        "R 240 000,00",
        "240.000,00 kr.",
        "Fr. 240'000.-",
        "240 000,00 лв.",
        "(US$240,000.00)",
        "240,000.00 CR",
    ],
)
def test_an_amount_is_read_as_its_country_writes_it(read, written):
    assert read(with_amounts("10", written), Units.MAJOR).ours[1].amount == 24_000_000


def test_amounts_are_read_as_cldr_writes_them(read):
    written = {
        format_currency(240_000, code, locale=f"und_{country}", currency_digits=False): code
        for country in ("BR", "CH", "CZ", "GH", "HU", "ID", "JP", "KE", "KZ", "MX", "PH", "SE", "TH", "TR", "UA", "VN")
        for code in get_territory_currencies(country)
    }
    for text, code in written.items():
        [line] = read(f"id;user;amount;currency\n{BET};Zoë;{text};{code}\n", Units.MAJOR).ours
        assert line.currency.major_units(line.amount) == 240_000


TAKEN_PAID_REFUNDED = [False, True, True]


@pytest.mark.parametrize(
    ("headings", "bet", "win", "rollback", "credits"),
    [
        ("amount", "1.00", "2.00", "1.00", [None] * 3),
        ("amount", "1.00", "2.00", "-1.00", [None, None, True]),
        ("amount", "-1.00", "2.00", "1.00", TAKEN_PAID_REFUNDED),
        ("amount", "1.00", "(2.00)", "1.00-", TAKEN_PAID_REFUNDED),
        ("amount", "1.00", "+2.00", "+1.00", TAKEN_PAID_REFUNDED),
        ("amount", "1.00 DR", "2.00 CR", "1.00 DR", [False, True, False]),
        ("amount", "-1.00", "-0.00", "-1.00", [False, None, False]),
        ("debit,credit", "1.00,", ",2.00", ",1.00", TAKEN_PAID_REFUNDED),
        ("debit,credit", ",1.00", "2.00,0.00", "1.00,", TAKEN_PAID_REFUNDED),
        ("debit,credit", "-1.00,", ",2.00", ",1.00", TAKEN_PAID_REFUNDED),
        ("debit,credit", "1.00,", ",2.00", "-1.00,", TAKEN_PAID_REFUNDED),
        ("debit,credit", ",1.00", ",2.00", "1.00,", [False, False, True]),
        ("debit,credit", "-1.00,", "2.00,", "-1.00,", [False, False, False]),
        ("amount,type", "1.00,Debit", "2.00,DEBIT", "1.00,credit", [False, False, True]),
        ("amount,type,Dr/Cr", "1.00,bet,C", "2.00,win,D", "1.00,refund,D", TAKEN_PAID_REFUNDED),
    ],
)
def test_the_bets_show_which_way_money_moves(read, headings, bet, win, rollback, credits):
    rows = zip((BET, WIN, id_of_step(BET, "rollback")), (bet, win, rollback), strict=True)
    found = read(f"id,user,{headings}\n" + "".join(f"{each},Zoë,{cells}\n" for each, cells in rows))
    assert [each.credits for each in found.ours] == credits


@pytest.mark.parametrize(("code", "amount"), [("mBTC", "10.00"), ("MBTC", "10.00 mBTC"), ("mbtc", "mBTC 10.00")])
def test_a_wide_code_is_read_in_any_case_and_beside_its_amount(tmp_path, code, amount):
    ours = {name: Currency(name, 2) for name in ("mBTC", "USDT")}

    def read(amount):
        (tmp_path / "statement.csv").write_text(
            f"transaction_id,player_id,amount,currency\n{BET},Zoë,{amount},{code}\n"
        )
        return read_statement(tmp_path / "statement.csv", ours)

    assert [(each.amount, each.currency) for each in read(amount).ours] == [(1000, ours["mBTC"])]
    for other in ("USDT", "uBTC"):
        with pytest.raises(ValueError, match=f"is in {other}, not mBTC"):
            read(f"10.00 {other}")


def test_the_type_session_and_game_are_read(read):
    found = read(f"id,user,amount,kind,Session,Game\n{BET},Zoë,1.00,TK_BET,s-1 ,bac\n{WIN},Zoë,0.00,result,,\n")
    assert [each[6:] for each in found.ours] == [("bet", "s-1", "bac"), (None, "", "")]


async def test_a_win_that_is_shown_as_a_bet_is_a_difference(sqlite_site, tmp_path):
    books, path = PracticeWallet(tmp_path / "books.db"), tmp_path / "statement.csv"
    async with sqlite_site.open(tables=TABLES, wallet=books) as house:
        while not (await house.play(euro_slip())).round.total_returned:
            pass
        await drained(sqlite_site)
    books.write_statement(text := io.StringIO())
    *rows, win = csv.DictReader(text.getvalue().splitlines())

    def differences(headings, as_bet, as_win, last):
        shapes = [*((row, as_bet if row["type"] == "bet" else as_win) for row in rows), (win, last)]
        lines = (f"{{transaction_id}},{{player_id}},{shape}".format(**row) for row, shape in shapes)
        path.write_text("\n".join([f"id,user,{headings}", *lines]))
        done = run("wallet", "reconcile", path, "--units=minor", "--json", *sqlite_site.flags, expect=(0, 1))
        return [each["transaction_id"] for each in json.loads(done.stdout)["differences"]]

    for headings, as_bet, as_win in (
        ("debit,credit", "{amount},", ",{amount}"),
        ("amount", "-{amount}", "{amount}"),
        ("amount,type", "{amount},bet", "{amount},win"),
    ):
        assert differences(headings, as_bet, as_win, as_win) == []
        assert differences(headings, as_bet, as_win, as_bet) == [win["transaction_id"]]


def test_a_flag_settles_the_decimal_mark(read):
    assert read(with_amounts("10", "1,234"), Units.MAJOR, DecimalMark.POINT).ours[1].amount == 123400


def test_lines_of_other_games_are_set_apart_unread(read):
    found = read(f"{CLEAN}slot-7,Zoë,0.00000001,BTC\n{BET},Zoe,10.00,EUR\n")
    assert (len(found.ours), [each.line for each in found.others]) == (2, [4, 5])


async def test_reconciling_holds_a_small_multiple_of_the_statement(sqlite_site, tmp_path, monkeypatch):
    site = sqlite_site
    books, path = PracticeWallet(tmp_path / "books.db"), tmp_path / "statement.csv"
    async with site.open(tables=TABLES, wallet=books) as house:
        await house.play(euro_slip())
        await drained(site)
    books.write_statement(text := io.StringIO())
    header, *lines = text.getvalue().splitlines(keepends=True)
    bet_id, names = lines[0][:36], ", ".join(each.name for each in schema.wagers.c if each.name != "bet_id")
    copies = [bet_id_of(ORIGIN, "alice", str(number)) for number in range(2000)]
    ids = ", ".join(f"('{each}')" for each in copies)
    site.sql(f"INSERT INTO wagers (bet_id, {names}) SELECT column1, {names} FROM wagers, (VALUES {ids})")
    path.write_text(
        header + "".join(line.replace(bet_id[:-1], each[:-1]) for each in (bet_id, *copies) for line in lines)
    )

    def agreed():
        read = Statement(path, ORIGIN, {"EUR": EUROS}, Units.MINOR, None)
        return reconcile(site.location, ORIGIN, read.lines(with_others=True)).agreed

    # Reading reserves the whole limit, though it touches only what it fills.
    monkeypatch.setattr(statement, "MAX_STATEMENT_BYTES", path.stat().st_size)
    tracemalloc.start()
    try:
        assert agreed() == 2001
        assert tracemalloc.get_traced_memory()[1] < 15 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_it_has_a_size_limit(read, monkeypatch):
    monkeypatch.setattr(statement, "MAX_STATEMENT_BYTES", 2048)
    with pytest.raises(ValueError, match="limit of 2 KiB"):
        read(CLEAN * 20)
