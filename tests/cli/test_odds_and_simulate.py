import csv
import hashlib
import json
import re
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import pytest

from baccarat.game.cards import DECK
from baccarat.game.games import punto_banco
from tests.support.server import environment, run

EIGHT_DECKS = '\ufeff[tables."<b>shoe"]\r\ngame = "Punto-Banco"\r\ndecks = 8\r\n'
VARIANTS = """
[tables.a]
game = "punto-banco"
decks = 8
paytable.banker = { commission = 0, lines = { three_card_seven = "push" } }
[tables.b]
game = "punto-banco"
paytable.banker = { commission = 0, lines = { three_card_seven = "push" } }
[tables.c]
game = "punto-banco"
paytable.banker = { commission = 0, lines = { six = "1:2" } }
[tables.d]
game = "three-card"
paytable = { player_three_faces = {}, banker_three_faces = {} }
"""
WITHOUT_THE_EXTRA = "import sys; sys.modules.update(numpy=None, scipy=None, matplotlib=None)"
PLANTED = """
from baccarat.game import terms
from baccarat.simulation import dealing
from tests.game.test_simulation import never_in_place
terms.shuffle = dealing.shuffle = never_in_place
"""


@pytest.fixture
def eight_decks(tmp_path):
    (tmp_path / "tables.toml").write_bytes(EIGHT_DECKS.encode())
    return tmp_path / "tables.toml"


def run_after(setup, *args, expect=0):
    """The command, in a Python that has first run `setup`."""
    command = [sys.executable, "-c", f"{setup}\nfrom baccarat.cli.main import main; main()", *map(str, args)]
    env = environment({"PYTHONPATH": ":".join(sys.path)})
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (expect, False), done.stderr
    return done


def test_odds_prints_the_published_counts_and_edges(eight_decks):
    printed = run_after(WITHOUT_THE_EXTRA, "odds").stdout + run("odds", "--tables", eight_decks).stdout
    assert re.findall(r"counted over (.+)", printed) == [
        "407,170,400 pairs of hands",
        "14,658,134,400 six-card sequences",
        "4,998,398,275,503,360 six-card sequences",
    ]
    rows = re.findall(r"^\w+ +([\d,]+) .* (\S+)% +[\d.]+$", printed, re.MULTILINE)
    assert [(deals, f"{float(edge):.2f}%") for deals, edge in rows] == [
        *(("195,898,240", "2.41%"), ("195,898,240", "2.41%"), ("15,373,920", "1.83%")),
        *(("6,548,674,432", "1.29%"), ("6,737,232,640", "1.01%"), ("1,372,227,328", "15.75%")),
        *(("2,230,518,282,592,256", "1.24%"), ("2,292,252,566,437,888", "1.06%"), ("475,627,426,473,216", "14.36%")),
    ]
    assert f" {1 - 26 * Fraction(15_373_920, 407_170_400)}\n" in printed


def test_odds_prints_the_edge_of_every_side_bet_and_variant(tmp_path):
    def edges(*flags):
        return " ".join(re.findall(r"(\S+)% +[\d.]+$", run("odds", *flags).stdout, re.MULTILINE))

    assert edges("--demo", "--table", "side-bets", "--table", "no-commission") == (
        "1.2351 1.0579 14.3596 10.3614 10.3614 13.7099 13.0294 2.6517 9.3731 16.6836 7.6113 10.1876 "
        "1.2351 1.4581 14.3596"
    )
    (tmp_path / "tables.toml").write_text(VARIANTS)
    found = edges("--tables", tmp_path / "tables.toml").split()
    assert (found[1:9:3], found[-2:]) == (["1.0183", "0.9678", "1.3852"], ["4.4344"] * 2)


def test_odds_as_json_count_each_line():
    [table] = json.loads(run("odds", "--demo", "--table", "side-bets", "--json").stdout)["tables"]
    for spot in table["spots"][3:]:
        paid = sum(int(line["deals"]) * (1 + line["price"]["value"]) for line in spot["lines"])
        assert paid / int(table["deals"]) == pytest.approx(spot["expected_return"]["value"])
    assert [line["line"] for line in table["spots"][9]["lines"]] == ["two_cards", "three_cards"]


def test_odds_as_json_are_exact():
    [table] = json.loads(run("odds", "--table", "three-card", "--json").stdout)["tables"]
    tie, chance = table["spots"][2], Fraction(15_373_920, 407_170_400)
    exact = {name: Fraction("{numerator}/{denominator}".format(**v)) for name, v in tie.items() if isinstance(v, dict)}
    assert exact == {
        "win_chance": chance,
        "push_chance": 0,
        "expected_return": 26 * chance,
        "house_edge": 1 - 26 * chance,
        "variance": 26**2 * chance * (1 - chance),
    }
    assert tie["standard_deviation"] == pytest.approx(float(exact["variance"]) ** 0.5)


def test_a_seeded_run_passes_and_writes_its_report_and_cards(eight_decks, tmp_path):
    options = ["--rounds", 50_000, "--seed", "<i>lab", "--jobs", 2, "--cards", "cards.csv", "--json"]
    result = json.loads(run("simulate", "--tables", eight_decks, *options, cwd=tmp_path).stdout)
    [table] = result["tables"]
    assert (result["passed"], result["tests"], result["least_p_value"]) == (True, 39, pytest.approx(0.01 / 39))
    _, *rows = csv.reader((tmp_path / "cards.csv").read_text().splitlines())
    assert Counter(row[-1] for row in rows) == {spot["spot"]: spot["wins"] for spot in table["spots"]}
    assert hashlib.sha256(bytes(DECK.index(c) for row in rows for c in row[:6])).hexdigest() == table["cards_sha256"]
    for *cards, dealt, winner in rows[:500]:
        outcome = punto_banco.deal(cards)
        assert (len(outcome.player_hand.cards + outcome.banker_hand.cards), outcome.winner) == (int(dealt), winner)
    page = (tmp_path / result["report"]).read_text(encoding="utf-8")
    assert (page.count("<svg"), page.count("<strong>Passed."), page.count("<image")) == (5, 1, 0)
    assert "&lt;b&gt;shoe" in page
    assert "&lt;i&gt;lab" in page


def test_a_failed_run_is_exit_1_and_still_has_its_report(tmp_path):
    options = ["--table", "three-card", "--rounds", 50_000, "--seed", "lab", "--jobs", 1, "-o", tmp_path / "run.html"]
    assert re.search("Card by position .* FAILED", run_after(PLANTED, "simulate", *options, expect=1).stdout)
    assert "<strong>FAILED." in (tmp_path / "run.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["odds", "--table", "nine"], 'there is no table "nine"; the tables are "three-card", "punto-banco"'),
        (["odds", "--tables", "none.toml"], "none.toml: No such file"),
        (["simulate", "--rounds", "49999"], "50000"),
        (["simulate", "--seed", ""], "--seed is empty"),
        (["simulate", "--cards", "cards.csv"], "name it with --table"),
        (["simulate", "--output", "none/run.html"], "No such file"),
    ],
)
def test_what_cannot_be_done_is_exit_2_and_leaves_no_file(arguments, cause, tmp_path):
    assert cause in run(*arguments, cwd=tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())


def test_without_its_extra_simulate_is_listed_and_says_how_to_install_it():
    assert "simulate" in run_after(WITHOUT_THE_EXTRA, "--help").stdout
    assert "pip install '.[simulate]'" in run_after(WITHOUT_THE_EXTRA, "simulate", expect=2).stderr
