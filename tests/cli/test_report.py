import json
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from baccarat import Spot
from baccarat.api.access import Role, new_api_key
from baccarat.cli.read.selection import Selection
from baccarat.cli.read.times import Period
from baccarat.cli.render.conclusion import conclude
from baccarat.cli.render.report import ReportResult, report_json
from baccarat.client.connection import Connection
from baccarat.game.cards import Winner
from baccarat.game.money import Currency
from baccarat.game.odds.returns import Figures, Report, TableDay
from baccarat.house.reports import PAGE_ROWS
from baccarat.store.migrate import migrate
from baccarat.v1 import audit_pb2
from tests.cli.test_odds_and_simulate import WITHOUT_THE_EXTRA, run_after
from tests.game.test_returns import BANKER, RULES, TIE, assessment_of, figures
from tests.house.made_up_rounds import MadeUpRounds
from tests.support.calls import refused
from tests.support.files import read_csv
from tests.support.server import Server, run

KEYS = {role: new_api_key(role) for role in (Role.AUDIT, Role.PLAY)}
START = datetime(2025, 1, 1, 23, 30, tzinfo=UTC)
RISKY = "=1+1<script>\u202e"
TABLES = [f"table-{number}" for number in range(PAGE_ROWS // 20)]


@pytest.fixture(scope="module")
def fair(home):
    """More rows than a page holds; and, a year on, a table at which Banker never wins."""
    made, total = MadeUpRounds(), Figures()
    for days in range(22):
        for table_id in TABLES:
            at = START + timedelta(days)
            total += made.play(RULES, {Spot.BANKER: 100, Spot.TIE: 20}, at, 4, table_id=table_id, player_id="bob")
    made.play(RULES, BANKER, START + timedelta(365), 60, table_id=RISKY, player_id=RISKY, winner=Winner.PLAYER)
    migrate(home.location)
    made.save(home)
    return total


@pytest.fixture(scope="module")
def server(home, fair):
    with Server(*home.flags, "--api-key-hash", ",".join(hashed for _, hashed in KEYS.values())) as started:
        yield started


@pytest.fixture
def command(server):
    return ["report", "--server", server.address, "--api-key", KEYS[Role.AUDIT][0]]


def test_every_format_has_the_same_totals_over_several_pages(command, fair, tmp_path):
    files = [tmp_path / f"report.{suffix}" for suffix in ("csv", "html", "json")]
    period = ["--to", "2025-12-31", "--zone", "europe/berlin"]
    printed = run_after(WITHOUT_THE_EXTRA, *command, *period, *(f"--output={file}" for file in files)).stdout
    sums = [fair.rounds, fair.staked, fair.returned, fair.commission]
    names = ("rounds", "staked", "returned", "commission")

    assert re.search(r"^Total +" + " +".join(f"{amount:,}" for amount in sums), printed, re.MULTILINE)
    assert "No sign of drift." in printed
    rows = read_csv(files[0])
    assert [sum(int(row[name]) for row in rows) for name in names] == sums
    assert (len(rows), rows[0]["day"], rows[0]["zone"]) == (22 * len(TABLES), "2025-01-02", "Europe/Berlin")
    page = files[1].read_text(encoding="utf-8")
    assert "".join(f'<td class="number">{amount:,}</td>' for amount in sums) in page
    assert page.count("<circle") == 24 * 2 * 22
    total = json.loads(files[2].read_text())["total"]["figures"]
    assert [int(total[name]) for name in names] == sums
    assert (total["low_return"], total["high_return"]) == pytest.approx(fair.usual_shares, rel=1e-9)


def test_a_rigged_table_is_exit_1_and_its_id_stays_text(command, tmp_path):
    outputs = ["-o", tmp_path / "a.csv", "-o", tmp_path / "a.html"]
    printed = run(*command, "--table", RISKY, "--player", RISKY, *outputs, expect=1).stdout
    assert "Investigate" in printed
    assert "Banker came up 0 times, against 29 expected" in printed
    [row] = read_csv(tmp_path / "a.csv")
    assert (row["table_id"], row["player_id"], row["verdict"]) == (f"'{RISKY}", f"'{RISKY}", "investigate")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "\u202e" not in page + printed


def test_a_report_without_rounds_says_so(command, tmp_path):
    result = json.loads(run(*command, "--player", "nobody", "-o", tmp_path / "a.html", "--json").stdout)
    assert (result["rows"], result["total"]["figures"]["staked"], result["conclusion"][0]) == ([], "0", "No rounds.")
    assert "No rounds." in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.xlsx"], "end it in .csv, .html or .json"),
        (["--revenue", "a.xls"], "end it in .csv or .xlsx"),
        (["-o", "a.csv", "--revenue", "a.csv"], "the same file"),
        (["--player", ""], "--player is empty"),
        (["-o", "a.csv", "--api-key", KEYS[Role.PLAY][0]], "NOT_ALLOWED"),
    ],
    ids=["format", "revenue format", "one file", "player", "role"],
)
def test_what_cannot_be_done_is_exit_2_and_leaves_no_file(command, arguments, cause, tmp_path):
    assert cause in run(*command, *arguments, cwd=tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())


def test_the_call_gives_pages_with_their_own_totals(server, fair):
    with Connection(server.address, api_key=KEYS[Role.AUDIT][0]) as connection:
        call = connection.audit.GetReport
        page = connection.call(call, audit_pb2.GetReportRequest(player_id="bob"))
        error = refused(call, audit_pb2.GetReportRequest(time_zone="CET"), metadata=connection.metadata)
    assert (error.reason, error.field) == ("FIELD_INVALID", "time_zone")
    assert page.next_page_token
    assert page.total.rounds == sum(row.figures.rounds for row in page.rows) < fair.rounds
    assert (page.rows[0].day, page.rows[0].figures.few_rounds) == ("2025-01-01", True)
    assert json.loads(page.rules[page.rows[0].rules_id])["paytable"]["tie"]["pays"] == 25


@pytest.mark.parametrize(
    ("stakes", "days", "of_player", "headline", "detail"),
    [
        (BANKER, [(96, 96, 8)], True, "Close to what the odds expect.", "staked 4,000 and lost 96"),
        (BANKER, [(108, 84, 8)], True, "Unlucky, within the usual range.", "badly or worse about 1 time in 23."),
        (BANKER, [(116, 76, 8)], True, "Unusually unlucky, but not beyond chance.", "some must be this far out"),
        (BANKER, [(76, 116, 8)], True, "Unusually lucky, but not beyond chance.", "well or better"),
        (TIE, [(15, 15, 0)], True, "Nothing that chance cannot explain", "On average these bets lose 11."),
        (TIE, [(15, 15, 0)], False, "No sign of drift, but too few rounds", "cannot be seen"),
        (BANKER, [(116, 76, 8)], False, "No clear drift", "Luck alone gives"),
        (BANKER, [(116, 76, 8)] + [(96, 96, 8)] * 99, False, "No sign of drift.", "1 of 100 daily rows"),
        (BANKER, [(140, 52, 8)] + [(96, 96, 8)] * 99, False, "Investigate", '"t" on 2026-01-01: returned 2,188'),
    ],
)
def test_the_words_claim_no_more_than_the_figures(stakes, days, of_player, headline, detail):
    conclusion = conclude(assessment_of([figures(stakes, wins) for wins in days]), of_player=of_player)
    assert conclusion.headline.startswith(headline)
    assert detail in " ".join(conclusion.lines)


def test_an_alarm_in_one_currency_is_the_reports_verdict_and_leaves_the_others_alone():
    wins = {"CHF": (96, 96, 8), "EUR": (140, 52, 8), "USD": (116, 76, 8)}
    rules = {code: replace(RULES, currency=Currency(code, 2)) for code in wins}
    rows = {TableDay(START.date(), code, code): figures(BANKER, wins[code]) for code in wins}
    result = report_json(ReportResult(Selection([], [], Period(), UTC), Report(rows, rules)))
    assert [each["verdict"] for each in result["currencies"]] == ["within range", "investigate", "outside range"]
    assert result["verdict"] == "investigate"
    assert "returned €21.88, against €39.04 expected" in " ".join(result["conclusion"])


def test_repeated_filters_add_up(command):
    def report(*flags):
        done = run(*command, "--json", *flags)
        assert not done.stderr
        return json.loads(done.stdout)

    first, second = (report("--table", each) for each in TABLES[:2])
    both = report("--table", TABLES[1], "--table", TABLES[0], "--table", TABLES[1], "--player=bob", "--player=nobody")
    assert (first["table_id"], both["table_id"], both["table_ids"]) == (TABLES[0], None, [TABLES[1], TABLES[0]])
    assert [(row["day"], row["table_id"], row["figures"]) for row in both["rows"]] == [
        (row["day"], row["table_id"], row["figures"])
        for day in zip(first["rows"], second["rows"], strict=True)
        for row in day
    ]
    assert int(both["total"]["figures"]["rounds"]) == 2 * 22 * 4
