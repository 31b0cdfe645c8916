import json
import re
from datetime import UTC, timedelta, timezone

import pytest

from baccarat.cli.commands.rounds import read_cards
from baccarat.cli.read.selection import PAGE_SIZE
from baccarat.client.connection import Connection
from baccarat.v1 import round_pb2
from tests.support.calls import BANKER, PLAYER, TIE, play_request
from tests.support.server import run

MARKUP = "<img src=x onerror=alert(1)>[red]\u202e"
KATHMANDU = timezone(timedelta(hours=5, minutes=45))


@pytest.fixture(scope="module")
def played(server):
    """Alice's rounds, newest first. Before them come more than a page of Bob's."""
    with Connection(server.address) as connection:
        play = connection.game.PlayRound
        for _ in range(PAGE_SIZE // 50 + 1):
            for call in [play.future(play_request(player_id="bob"), timeout=60) for _ in range(50)]:
                call.result()
        play(play_request([(PLAYER, 1000), (TIE, 20)], player_id=MARKUP, table_id="punto-banco"), timeout=60)
        slips = (play_request([(BANKER, 20 * n)], request_id=f"slip-{n}") for n in range(1, 13))
        return [play(each, timeout=60).round for each in slips][::-1]


@pytest.fixture
def rounds(server, played):
    return lambda *args, **options: run("rounds", "--server", server.address, *args, **options)


def found(done):
    return [each["round_id"] for each in json.loads(done.stdout)["rounds"]]


def cards_of(played):
    return [*played.player_hand.cards, *played.banker_hand.cards]


def test_a_screenshot_finds_its_round(rounds, played):
    wanted = played[4]
    local = wanted.played_at.ToDatetime(UTC).astimezone(KATHMANDU)
    suits = str.maketrans({"C": "♣", "D": "♦", "H": "♥", "S": "♠", "T": "10"})
    typed = ", ".join(reversed(cards_of(wanted))).translate(suits).lower()
    search = ["--cards", typed, "--at", f"{local:%Y-%m-%d %H:%M}", "--zone", "Asia/Kathmandu"]
    heading, row, _, summary = rounds(*search).stdout.splitlines()
    assert "Time (Asia/Kathmandu)" in heading
    assert re.split("  +", row) == [
        wanted.round_id,
        f"{local:%Y-%m-%d %H:%M:%S} +05:45",
        "alice",
        "8",
        "three-card",
        " ".join(wanted.player_hand.cards),
        " ".join(wanted.banker_hand.cards),
        *{
            round_pb2.WINNER_PLAYER: ("player", "160", "−160"),
            round_pb2.WINNER_BANKER: ("banker", "160", "+152"),
            round_pb2.WINNER_TIE: ("tie", "160", "0"),
        }[wanted.winner],
    ]
    assert summary.startswith(f"Found 1 round from {local - timedelta(minutes=5):%Y-%m-%d %H:%M}:00 +05:45 until ")


def test_each_filter_narrows_the_search(rounds, played):
    def exactly(each):
        return each.played_at.ToDatetime(UTC).isoformat()

    winner = round_pb2.Winner.Name(played[0].winner).removeprefix("WINNER_")
    for search, expected in [
        (["--number", 12], played[:1]),
        (["--request-id", "slip-2"], played[10:11]),
        (["--stake", 60], played[9:10]),
        (["--winner", winner], [each for each in played if each.winner == played[0].winner]),
        (["--from", exactly(played[5]), "--to", exactly(played[2])], played[3:6]),
    ]:
        assert found(rounds("--player", "alice", *search, "--json")) == [each.round_id for each in expected], search


def test_the_limit_says_when_there_are_more(rounds):
    assert "The newest 11 rounds. There are more" in rounds("--player", "alice", "--limit", 11).stdout
    assert rounds("--player", "alice", "--limit", 12).stdout.endswith("\nFound 12 rounds.\n")
    listed = json.loads(rounds("--player", "bob", "--limit", PAGE_SIZE + 10, "--json").stdout)
    assert [int(each["number"]) for each in listed["rounds"]] == list(range(PAGE_SIZE + 50, 40, -1))
    assert listed["more"] is True
    assert rounds("--player", "nobody").stdout == "Found no round.\n"


def test_an_id_stays_text(rounds):
    _, row, _, _ = rounds("--table", "punto-banco").stdout.splitlines()
    assert "  <img src=x onerror=alert(1)>[red]\\u202e  " in row
    assert "  1,020  " in row


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        (["--player", ""], "--player is empty"),
        (["--at", "2026-08-14 21:30"], "with --zone"),
        (["--at", "2026-08-14", "--to", "2026-08-15", "--zone", "UTC"], "either --at, or --from and --to"),
        (["--within", "5m"], "give --at too"),
    ],
)
def test_an_unclear_search_is_refused(rounds, search, cause):
    assert cause in json.loads(rounds(*search, "--json", expect=2).stdout)["error"]["message"]


@pytest.mark.parametrize("typed", ["TH KS AD", "10h,ks, ad", "10♥\ufe0f K♠\ufe0f A♢", "10hKsAd", " 10 ♥, K ♠,A ♦,"])
def test_cards_as_people_type_them(typed):
    assert read_cards(typed) == ["TH", "KS", "AD"]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("KS 1H", '"1H" is not a card'), ("12H", "is not a card"), ("K", '"K" is not'), ("", "not"), ("AS" * 7, "most 6")],
)
def test_what_is_not_a_card_is_refused(typed, cause):
    with pytest.raises(ValueError, match=cause):
        read_cards(typed)


def test_repeated_filters_find_the_rounds_of_each_newest_first(rounds, server, tmp_path):
    newest = found(rounds("--json", "--limit", 13))
    either = ["--player", MARKUP, "--player", "alice", "--table", "punto-banco", "--table", "three-card"]
    assert found(rounds("--json", *either, "--player", "alice", "--from", "1 hour ago")) == newest
    run("export", "--server", server.address, *either, "--output", tmp_path / "rounds.csv")
    rows = (tmp_path / "rounds.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert [row.partition(",")[0] for row in rows] == newest
    assert "the limit is 200" in rounds(*(f"--player={number}" for number in range(201)), expect=2).stderr
