"""The operator's statement, as finance saves it."""

import pytest

from baccarat import Currency
from baccarat.cli.read import statement
from baccarat.cli.read.amount_column import DecimalMark
from baccarat.cli.read.statement import Units, read_statement
from baccarat.house.wallet.ids import bet_id_of, id_of_step
from tests.support.site import ORIGIN

EUROS = Currency("EUR", 2)
BET = bet_id_of(ORIGIN, "Zoë", "1")
WIN = id_of_step(BET, "win")
CLEAN = f"transaction_id,player_id,amount,currency\n{BET},Zoë,10.00,EUR\n{WIN},Zoë,1234.50,EUR\n"


@pytest.fixture
def read(tmp_path):
    def read(text, units=None, mark=None):
        (tmp_path / "statement.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_statement(tmp_path / "statement.csv", ORIGIN, {"EUR": EUROS}, units, mark)

    return read


def with_amounts(bet, win):
    return CLEAN.replace(",", ";").replace("10.00", bet).replace("1234.50", win)


@pytest.mark.parametrize(
    ("saved", "units"),
    [
        (CLEAN, None),
        (CLEAN.replace("ë", "e\N{COMBINING DIAERESIS}"), None),
        (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), None),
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
    assert [each[1:] for each in found.ours] == [("Zoë", BET, 1000, EUROS), ("Zoë", WIN, 123450, EUROS)]
    assert found.others == []


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "it needs a header"),
        (CLEAN.replace("player_id", "who"), "a column for the player"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (CLEAN.encode("cp1252"), "line 2 is not UTF-8"),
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


def test_a_flag_settles_the_decimal_mark(read):
    assert read(with_amounts("10", "1,234"), Units.MAJOR, DecimalMark.POINT).ours[1].amount == 123400


def test_lines_of_other_games_are_set_apart_unread(read):
    found = read(f"{CLEAN}slot-7,Zoë,0.00000001,BTC\n{BET},Zoe,10.00,EUR\n")
    assert (len(found.ours), [each.line for each in found.others]) == (2, [4, 5])


def test_it_has_a_size_limit(read, monkeypatch):
    monkeypatch.setattr(statement, "MAX_STATEMENT_BYTES", 2048)
    with pytest.raises(ValueError, match="limit of 2 KiB"):
        read(CLEAN * 20)
