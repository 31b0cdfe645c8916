"""What a tables file may say of spots, prices and currencies."""

from fractions import Fraction

import pytest

from baccarat import Bet, Cause, Currency, Refusal, show_amount
from baccarat.evidence.rounds import round_type, rules_from_json, rules_to_json
from baccarat.game.tables import with_credits
from baccarat.game.tables_file import parse_tables


def table_with(*lines, game="punto-banco", decks=8):
    [table] = parse_tables("\n".join(["[tables.vip]", f'game = "{game}"', f"decks = {decks}", *lines]).encode())
    return table


def prices_of(table, spot):
    return {line.name: line.price for line in table.terms.by_spot[spot].lines}


@pytest.mark.parametrize(
    ("price", "spellings"),
    [
        (11, ["11", '"11"', '"11:1"', '"11 to 1"', '" 11 TO 1 "', '"11/1"', '"11 : 1"', '"22:2"', '"11\xa0to\xa01"']),
        (Fraction(19, 20), ["0.95", '"0.95"', '"0,95"', '"19:20"', '"0.95 to 1"']),
        (Fraction(1, 2), ["0.5", '"1:2"', '"1 to 2"', '"1/2"']),
    ],
)
def test_every_way_to_write_a_price(price, spellings):
    for written in spellings:
        for key in ("pays", "lines.win"):
            assert prices_of(table_with(f"paytable.player_pair.{key} = {written}"), "player_pair") == {"win": price}


def test_a_line_without_a_price_pays_as_win_or_else_as_usual():
    table = table_with(
        'paytable.banker = { pays = 0.95, commission = 0, lines = { Three-Card-Seven = "Push" } }',
        "paytable.banker_six.lines.three_cards = 18",
    )
    assert prices_of(table, "banker") == {
        **dict.fromkeys(("win", "six"), Fraction(19, 20)),
        **dict.fromkeys(("three_card_seven", "push"), 0),
    }
    assert prices_of(table, "banker_six") == {"two_cards": 12, "three_cards": 18}


@pytest.mark.parametrize(
    ("line", "is_plain"),
    [
        ('paytable.tie.pays = "9 to 1"', True),
        ("paytable.banker.lines.six = 1", True),
        ("paytable.tie.max_stake = 1000", True),
        ("paytable.tie.max_stake = 200", False),
        ("paytable.tie.pays = 8.5", False),
        ("paytable.either_pair = {}", False),
        ('currency = "EUR"', False),
    ],
)
def test_only_a_table_that_uses_something_new_leaves_version_1(line, is_plain):
    table = table_with(line)
    for rules in (table.rules, with_credits([table])[0].rules):
        assert round_type(rules) == ("baccarat.round.v1" if is_plain else "baccarat.round.v2")
        assert hasattr(rules, "paytable") == is_plain
        assert rules_from_json(rules_to_json(rules)) == rules


def test_spots_come_in_the_games_order_whatever_the_files():
    table = table_with("paytable = { banker_six = {}, player_pair = {} }")
    assert list(table.terms.by_spot) == ["player", "banker", "tie", "player_pair", "banker_six"]


def test_each_spot_has_its_own_limits():
    terms = table_with("paytable.player_pair = { min_stake = 10, max_stake = 200, stake_step = 5 }").terms
    terms.check_stakes([Bet("player_pair", 15), Bet("banker", 1000)])
    for bet, cause in (
        (Bet("player_pair", 5), Cause.STAKE_BELOW_MINIMUM),
        (Bet("player_pair", 205), Cause.STAKE_ABOVE_MAXIMUM),
        (Bet("player_pair", 12), Cause.STAKE_OFF_STEP),
        (Bet("banker", 15), Cause.STAKE_BELOW_MINIMUM),
        (Bet("banker", 25), Cause.STAKE_OFF_STEP),
        (Bet("banker_pair", 20), Cause.SPOT_UNKNOWN),
    ):
        with pytest.raises(Refusal, match=bet.spot) as caught:
            terms.check_stakes([bet])
        assert caught.value.cause is cause


@pytest.mark.parametrize(
    ("lines", "currency", "shown"),
    [
        (['currency = "EUR"'], Currency("EUR", 2), "€1,234.56"),
        (['Currency = " eur "'], Currency("EUR", 2), "€1,234.56"),
        (['currency = "JPY"'], Currency("JPY", 0), "¥123,456"),
        (['currency = "KWD"'], Currency("KWD", 3), "KWD 123.456"),
        (['currency = "EUR"', "decimals = 4"], Currency("EUR", 4), "€12.3456"),
        (['currency = "EUR"', "decimals = 0"], Currency("EUR", 0), "€123,456"),
        (['currency = "BTC"', "decimals = 8"], Currency("BTC", 8), "BTC 0.00123456"),
    ],
)
def test_a_currency_and_its_decimals(lines, currency, shown):
    assert table_with(*lines).terms.currency == currency
    assert show_amount(123_456, currency) == shown


@pytest.mark.parametrize(
    ("line", "key", "fault", "remedy"),
    [
        ("paytable.player_pair.pays = 13", "paytable.player_pair", "returns 104.58%", "at most 12 for win would work"),
        ("paytable.banker.commission = 0", "paytable.banker", "returns 101.24%", "at most 0.97 for win would work"),
        ("paytable.player_bonus.lines.by_nine = 40", "paytable.player_bonus", "returns 101.03%", "37 for by_nine"),
        ('paytable.player_pair.pays = "push"', "paytable.player_pair", "cannot win", "give one of them a price"),
        ("paytable.player_three_faces = {}", "paytable.player_three_faces", "spot of three-card", "punto-banco has"),
        ('paytable.tie.pays = "25:3"', "paytable.tie.pays", "stake of 20 is 166.66", "multiples of 3 would work"),
        ('paytable.banker.lines.six = "1:2"', "paytable.banker", "stake of 20 is 0.5", "multiples of 40 would work"),
        ("paytable.player_pairs = {}", "paytable.player_pairs", "unknown key", "did you mean player_pair?"),
        ("paytable.banker.lines.seven = 1", "paytable.banker.lines.seven", "unknown key", "three_card_seven"),
        ("paytable.banker.lines.push = 1", "paytable.banker.lines.push", "unknown key", "the keys are win, six"),
        ("paytable.player_pair = 11", "paytable.player_pair", "expected the keys", "pays"),
        ('paytable.tie.pays = "9 for 1"', "paytable.tie.pays", "is not a price", '"11 to 1"'),
        ('paytable.tie.pays = "8:0"', "paytable.tie.pays", "is not a price", '"11:1"'),
        ("paytable.tie.pays = -8", "paytable.tie.pays", "is not a price", "0.95"),
        ("paytable.tie.pays = 0", "paytable.tie.pays", "pays nothing", 'write "push"'),
        ('paytable.tie.pays = "1,000"', "paytable.tie.pays", "is ambiguous", "digits alone"),
        ("paytable.player_pair.pays = 1001", "paytable.player_pair.pays", "out of range", "at most 1,000 to 1"),
        ("paytable.tie.pays = 7.00001", "paytable.tie.pays", "out of range", "four decimal places"),
        ("paytable.tie = { pays = 8, lines.win = 8 }", "paytable.tie.pays", "not both", "pays or lines.win"),
        ("paytable.tie.max_stake = 210", "paytable.tie.max_stake", "210 is not a multiple", "stake_step (20)"),
        ("paytable.tie.stake_step = 0", "paytable.tie.stake_step", "0 is outside", "1 to"),
        ('currency = "EURO"', "currency", 'gives "EURO" no decimals', 'such as "EUR"'),
        ('currency = "€"\ndecimals = 2', "currency", "is not three capitals", 'such as "EUR"'),
        ('currency = "SATOSHIS1"\ndecimals = 0', "currency", "up to 8 letters and digits", 'such as "USDT"'),
        ('currency = "EUR"\nwallet = "credits"', "currency", "credits have no currency", "change the wallet"),
        ('currency = "EUR"\ndecimals = 9', "decimals", "9 is outside", "0 to 8"),
        ("decimals = 2", "decimals", "needs a currency", 'currency = "EUR"'),
    ],
)
def test_a_refusal_names_the_table_the_key_the_line_and_what_would_work(line, key, fault, remedy):
    with pytest.raises(ValueError) as caught:
        table_with(line)
    message = str(caught.value)
    assert message.startswith(f'table "vip", key {key}: ')
    assert fault in message and remedy in message
    assert message.endswith(("(line 4)", "(line 5)"))


@pytest.mark.parametrize(
    "lines",
    [
        ["paytable.player_pair.pays = 12"],
        ["paytable.player_bonus.lines.by_nine = 37"],
        ['paytable.tie = { pays = "25:3", min_stake = 3, max_stake = 300, stake_step = 3 }'],
        ['paytable.banker = { lines.six = "1:2", min_stake = 40, stake_step = 40 }'],
    ],
)
def test_what_a_refusal_advises_does_work(lines):
    assert table_with(*lines).table_id == "vip"


def test_a_perfect_pair_needs_a_second_deck():
    with pytest.raises(ValueError, match=r"key paytable\.perfect_pair: cannot win with 1 deck; add decks, or remove"):
        table_with("paytable.perfect_pair = {}", decks=1)
    assert "perfect_pair" in table_with("paytable.perfect_pair = {}", decks=2).terms.by_spot


def test_three_card_has_no_pairs():
    with pytest.raises(ValueError, match=r"is a spot of punto-banco; three-card has .*player_three_faces"):
        table_with("paytable.player_pair = {}", game="three-card")


def test_a_file_gives_a_currency_one_number_of_decimals():
    other = '[tables.fine]\ngame = "three-card"\ncurrency = "EUR"\ndecimals = 4'
    with pytest.raises(ValueError, match=r'table "fine", key decimals: EUR has 2 at table "vip".*set decimals = 2'):
        table_with('currency = "EUR"', other)
