"""`baccarat play`, a process a round, against houses that cheat."""

import json
import os

import pytest
from typer.testing import CliRunner

from baccarat.cli.main import build_app
from tests.support import dishonest as houses
from tests.support.server import run, start

BETS = ("--bet", "player=120", "--bet", "tie=40")
MAX_CALLS = 200


@pytest.fixture
def flags(dishonest, player, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return ["play", "--server", dishonest.address, "--key", dishonest.verifier_key, "--player", player, *BETS]


@pytest.fixture
def play(flags):
    """Runs the command in this process, for speed. Only its file carries anything from one run to the next."""
    return lambda table_id, *more: CliRunner().invoke(build_app("play"), [*flags, "--table", table_id, *more])


def test_an_honest_house_leaves_no_file_and_no_warning(play, tmp_path):
    done = play(houses.HONEST, "--json")
    told = json.loads(done.stdout)
    assert (done.exit_code, done.stderr, told["fair"], told["unplayed"], told["warning"]) == (0, "", True, 0, None)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("table_id", [*houses.REFUSE_WITHOUT_PROOF, *houses.LISTED, *houses.SHOWN, houses.LATER_FORGED])
def test_a_house_that_lies_exits_1(play, table_id):
    runs = (play(table_id) for _ in range(MAX_CALLS if table_id in houses.REFUSE_WITHOUT_PROOF else 1))
    caught = next(done for done in runs if done.exit_code == 1)
    assert "baccarat: " in caught.stderr
    assert "dealt from the commitment" not in caught.stdout


def test_a_later_type_exits_2(play):
    done = play(houses.LATER)
    assert (done.exit_code, "upgrade" in done.stderr) == (2, True)


@pytest.mark.parametrize("table_id", houses.REFUSE_WITH_EXCUSES)
def test_it_warns_within_20_rounds(play, flags, table_id):
    rounds = 0
    while rounds < 20 and "WARNING" not in (done := play(table_id)).stderr:
        rounds += done.exit_code == 0
    assert "WARNING: Too many slips" in done.stderr
    if table_id == "stale-retired":
        again = run(*flags, "--table", houses.HONEST).stderr
        assert (again.count("Too many slips"), again.count("did not play")) == (1, 1)


def test_a_damaged_count_is_told_of_and_stops_no_play(play, tmp_path):
    next(done for done in (play("closed") for _ in range(MAX_CALLS)) if done.exit_code == 2)
    [file] = tmp_path.rglob("*.json")
    file.write_text('{"slips": 7}')
    done = play(houses.HONEST)
    assert (done.exit_code, f"{file} cannot be read" in done.stderr) == (0, True)
    assert play(houses.HONEST).stderr == ""


def test_the_receipt_is_written_though_nobody_reads_the_output(flags, dishonest, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed, open(os.devnull, "wb") as nowhere:
        start([*flags, "--table", houses.HONEST, "--receipt", tmp_path / "p.json"], closed, nowhere).wait(60)
    assert "Verified." in run("verify", tmp_path / "p.json", "--key", dishonest.verifier_key).stdout
