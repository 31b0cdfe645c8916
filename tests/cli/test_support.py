"""The support desk's commands and the client's calls, on one house whose players have had every kind of trouble."""

import asyncio
import json
import re
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import pytest
from openpyxl import load_workbook

from baccarat import BadEvidence, CallError, Client, Connection, Period
from baccarat.api.access import Role, new_api_key
from baccarat.game.tables import DEFAULT_TABLES, with_credits
from baccarat.machine.wagers import Step, id_of_step
from baccarat.v1 import support_pb2
from tests.cli.test_dispute import MARKUP, SHOWN, Page
from tests.support.files import read_csv, read_json_lines
from tests.support.server import Server, run
from tests.support.site import buy_in, cause_of, slip
from tests.support.waiting import until
from tests.support.wallets import EUROS, IMPATIENT, MemoryWallet, drained, euro_slip, fail, only_for

KEYS = {role: new_api_key(role) for role in (Role.SUPPORT, Role.SUPERVISOR, Role.PLAY, Role.AUDIT)}
TABLES = (*with_credits(DEFAULT_TABLES[:1]), DEFAULT_TABLES[1], EUROS)
SECRET = f"under inquiry {MARKUP}"


async def play_until(house, make_slip, *, wins):
    while True:
        played = (await house.play(make_slip())).round
        if played.net > 0 if wins else played.net < 0:
            return played


async def make_trouble(site):
    wallet, story = MemoryWallet(), SimpleNamespace()
    async with site.open(tables=TABLES, wallet=wallet, wallet_timing=IMPATIENT, wallet_refunds=True) as house:
        story.won = await play_until(house, euro_slip, wins=True)
        story.lost = await play_until(house, euro_slip, wins=False)
        wallet.after["bet"] = fail
        await cause_of(house.play(euro_slip(request_id="no-round")))
        wallet.after.clear()
        await house.transfer(buy_in(amount=100_000))
        story.in_credits = await play_until(house, slip, wins=False)
        await house.refund_round(story.lost.round_id, reason=SECRET, actor="sam")
        await house.refund_round(story.in_credits.round_id, reason=SECRET, actor="sam")
        await house.cancel_request("alice", "never")
        await house.set_loss_limit("alice", Period.WEEK, 5000, "EUR")
        for suspended in (True, False):
            await house.set_player_status("alice", suspended=suspended, reason=SECRET, actor="sam")
        await house.exclude_player("alice", timedelta(days=30), reason=SECRET, actor="sam")
        story.at_host = [await play_until(house, lambda: slip("bob", table_id="punto-banco"), wins=False) for _ in "12"]
        await drained(site)
        wallet.before["win"] = only_for(fail, "carol")
        await house.play(euro_slip("carol", request_id="unpaid"))
        await until(lambda: house.health.wallet_backlog.stuck)
        story.won_bet, story.failed_bet = [
            (await house.get_wager("alice", each)).bet_id for each in (story.won.request_id, "no-round")
        ]
    [(story.rounds,)] = site.sql("SELECT count(*) FROM rounds WHERE player_id = 'alice'")
    [(story.wagers,)] = site.sql("SELECT count(*) FROM wagers WHERE player_id = 'alice'")
    return story


@pytest.fixture(scope="module")
def story(home):
    return asyncio.run(make_trouble(home))


@pytest.fixture(scope="module")
def server(home, story):
    with Server(*home.flags, "--api-key-hash", ",".join(hashed for _, hashed in KEYS.values())) as started:
        yield started


@pytest.fixture
def ask(server, tmp_path):
    def command(*args, role=Role.SUPPORT, expect=0):
        env = {"BACCARAT_SERVER": server.address, "BACCARAT_API_KEY": KEYS[role][0]}
        done = run(*args, env=env, cwd=tmp_path, expect=expect)
        return json.loads(done.stdout) if "--json" in args else done.stdout + done.stderr

    return command


def test_the_cashiers_id_for_a_bet_that_won_leads_to_its_round(ask, story, home):
    round_id, bet_id, win_id = story.won.round_id, story.won_bet, id_of_step(story.won_bet, Step.WIN)
    assert ask("replay", bet_id) == ask("replay", round_id)
    for how in ([f" {win_id.upper()}"], ["--player=alice", "--request-id", bet_id]):
        assert ask("dispute", *how, "--json")["round_id"] == round_id
        assert [each["round_id"] for each in ask("rounds", *how, "--json")["rounds"]] == [round_id]
    assert ask("rounds", bet_id, "--player=bob", "--json")["rounds"] == []
    assert "the players differ" in ask("dispute", "--player=bob", "--request-id", bet_id, expect=2)

    cancellations = home.count("cancellations")
    for role, player, mistaken in (
        (Role.SUPPORT, "alice", bet_id),
        (Role.SUPPORT, "bob", bet_id),
        (Role.PLAY, "alice", round_id),
        (Role.PLAY, "alice", win_id.replace("-", "").upper()),
    ):
        told = ask("cancel", "--player", player, "--request-id", mistaken, role=role, expect=2)
        assert "nothing was cancelled" in told and round_id in told and "refund" not in told
    assert home.count("cancellations") == cancellations


def test_an_id_of_a_bet_that_made_no_round_is_told_as_that(ask, story):
    rollback_id, fate = id_of_step(story.failed_bet, Step.ROLLBACK), '"no-round" was not dealt (WALLET_FAILED'
    error = ask("replay", rollback_id, "--json", expect=2)["error"]
    assert fate in error["message"] and error["reason"] == "ROUND_NOT_FOUND"
    assert re.search(f"{re.escape(fate)}.*Found no round", ask("rounds", story.failed_bet), re.DOTALL)
    told = ask("dispute", rollback_id)
    assert "This bet was not dealt" in told and re.search(f"rollback +{rollback_id} +€1.00 .* accepted", told)
    told = ask("cancel", "--player=alice", "--request-id", story.failed_bet, role=Role.PLAY, expect=2)
    assert '"no-round"' in told and "refund" not in told
    assert "ROUND_NOT_FOUND" in ask("replay", "00000000-0000-4000-8000-000000000000", expect=2)


async def test_a_slip_whose_request_id_is_a_transaction_id_is_still_settled(sqlite_site):
    async with sqlite_site.open(tables=TABLES, wallet=MemoryWallet()) as house:
        await house.play(euro_slip(request_id="first"))
        bet_id = (await house.get_wager("alice", "first")).bet_id
        second = (await house.play(slip(request_id=bet_id, table_id="punto-banco"))).round
        assert (await house.cancel_request("alice", bet_id)).round == second


def test_replay_and_dispute_show_a_refund_and_the_player_is_not_told_why(ask, story, tmp_path):
    paid = "A refund of €1.00 has been paid into the operator's wallet."
    for command in ("replay", "dispute"):
        told = ask(command, story.lost.round_id)
        assert paid in told and f"Given by sam: under inquiry {SHOWN}" in told
    text = Page(next(tmp_path.glob("*.html"))).text
    assert paid in text and "inquiry" not in text
    payment_id = ask("replay", story.in_credits.round_id, "--json")["refund"]["payment_id"]
    assert ask("dispute", payment_id, "--json")["refund"]["round_id"] == story.in_credits.round_id
    assert "refund" not in ask("replay", story.won.round_id, "--json")
    assert "The replay matches" in ask("replay", story.lost.round_id, role=Role.PLAY)


def test_a_refund_says_who_pays_and_is_given_once(ask, story):
    refund = ["refund", story.at_host[0].round_id, "--reason", "goodwill"]
    assert "NOT_ALLOWED" in ask(*refund, expect=2)
    first, again = (ask(*refund, role=Role.SUPERVISOR) for _ in range(2))
    assert '"bob" is refunded' in first and "the operator must pay it" in first and "Pay it yourself" in first
    assert "already been refunded" in again and first.splitlines()[1:] == again.splitlines()[1:]
    assert "Pay nothing by hand" in ask("refund", story.in_credits.round_id, "--reason=again", role=Role.SUPERVISOR)
    assert "NOT_REFUNDABLE" in ask("refund", story.won_bet, "--reason=goodwill", role=Role.SUPERVISOR, expect=2)


def test_the_client_finds_pages_and_checks_a_refunds_receipt(server, story, home):
    with Connection(server.address, api_key=KEYS[Role.SUPERVISOR][0]) as connection:
        client, round_id = Client(connection, [home.key]), story.at_host[1].round_id
        assert [each.round_id for each in client.find(story.won_bet)] == [story.won.round_id]
        assert [each.cancelled for each in client.find("never", "alice")] == [True]
        events = list(client.events("alice"))
        assert list(client.events("alice", page_size=2)) == events
        assert [each.round_id for each in client.events("alice", story.won.played_at, story.lost.played_at)][-1] == (
            story.won.round_id
        )
        with pytest.raises(CallError, match="reason"):
            client.refund(round_id, "")
        true = client.refund(round_id, "goodwill")
        assert (true.refund.amount, true.refund.payer) == (100, support_pb2.REFUND_PAYER_OPERATOR)
        another = client.refund(story.lost.round_id, "again")
        for lie in ({"amount": 900}, {"payer": support_pb2.REFUND_PAYER_WALLET}, {"payment_id": round_id}, None):
            false = support_pb2.RefundRoundResponse(receipt=true.receipt, refund=true.refund) if lie else another
            false.refund.MergeFrom(support_pb2.Refund(**lie or {}))
            connection.support.RefundRound = lambda *_, false=false, **__: false
            with pytest.raises(BadEvidence, match=next(iter(lie or ["refunded_round_id"]))):
                client.refund(round_id, "goodwill")


def test_the_timeline_and_the_statement_tell_every_kind_of_event(ask, story, tmp_path):
    told = ask("events", "--player=alice", "--limit=1000")
    ask("export", "--player=alice", "-o", "alice.html")
    page = Page(tmp_path / "alice.html")
    newest_first = [
        *("Excluded until", "Reinstated.", "Suspended.", "Loss limit for a week in EUR set to €50.00"),
        *("barred from playing", "100 has been added to the player's credits", "€1.00 has been paid"),
        *("Staked 100, returned 0.", "Buy-in of +100,000 credits", "was not dealt (WALLET_FAILED)"),
        *("rollback of €1.00, accepted", "Banker hand won. Staked €1.00, returned €1.95."),
    ]
    for text in (told, page.text):
        assert re.search(".*".join(map(re.escape, newest_first)), text, re.DOTALL), text
    assert f"sam: under inquiry {SHOWN}" in told
    assert not re.search("inquiry|sam|no route", page.text)
    assert "There are more" in ask("events", "--player=alice", "--limit=2")
    assert "one --player" in ask("export", "-o", "all.html", expect=2)


def test_a_players_export_has_every_event_and_verify_says_what_is_unsigned(ask, story, home, tmp_path):
    ask("export", "--player=alice", "-o", file := tmp_path / "alice.jsonl")
    header, *lines, end = read_json_lines(file)
    signed = [each.get("receipt", each) for each in lines if "unsigned" not in each]
    events = ask("events", "--player=alice", "--limit=1000", "--json")["events"]
    assert signed == [json.loads(each["receipt"]) for each in events if "receipt" in each]
    once, twice = ("transfer", "loss-limit", "exclusion"), ("refund", "cancellation", "player-status")
    kinds = Counter(each["record"]["type"].split(".")[1] for each in signed)
    assert kinds == Counter(["round"] * story.rounds + [*once, *twice, *twice])
    notes = [each["unsigned"] for each in lines if "unsigned" in each]
    assert len({each["wager"]["request_id"] for each in notes if "wager" in each}) == story.wagers

    def verify(changed, expect, first=header):
        file.write_text("".join(f"{json.dumps(each)}\n" for each in (first, *changed, {"end": len(changed)})))
        return ask("verify", file, "--key", home.key, expect=expect)

    told = verify(lines, 0)
    assert end == {"end": len(lines)} and told.endswith("Verified, apart from the unsigned notes.\n")
    assert f"{len(signed)} records, each well formed" in told and f"not checked  {len(notes)} notes" in told
    exclusion, played = lines[0], next(each for each in lines if "proof" in each)
    shortened = {**exclusion, "record": {**exclusion["record"], "until": exclusion["record"]["recorded_at"]}}
    assert re.search("signature +FAILED", verify([shortened, *lines[1:]], 1))
    assert "is given twice" in verify([exclusion, *lines], 1)
    assert "has no proof" in verify([played["receipt"]], 1)
    assert re.search("inclusion +not checked +there is no round", verify([exclusion], 0))
    assert "holds only 1 unsigned note" in verify([{"unsigned": notes[0]}], 2)
    assert "FAILED" in verify([played, {"unsigned": notes[0]}], 1, {**header, "format": "baccarat.export.v1"})


def test_a_csv_of_rounds_shows_refunds_given_after_its_period(ask, story, tmp_path):
    def refunded(*flags, **options):
        ask("export", "-o", "rounds.csv", *flags, **options)
        rows = [row for row in read_csv(tmp_path / "rounds.csv") if row["player_id"] == "alice"]
        return {row["round_id"]: row.get("refunded") for row in rows if row.get("refunded") != ""}

    both = {story.lost.round_id: "100", story.in_credits.round_id: "100"}
    assert refunded(role=Role.AUDIT) == refunded("--player=alice") == both
    before_both = (story.lost.played_at + timedelta(microseconds=1)).isoformat()
    assert refunded("--to", before_both, role=Role.AUDIT) == {story.lost.round_id: "100"}
    assert set(refunded("--player=alice", role=Role.PLAY).values()) == {None}


def test_a_report_has_refunds_beside_revenue_in_every_format(ask, story, home, tmp_path):
    files = ["-o", "a.html", "-o", "a.json", "--revenue", "a.csv", "--revenue", "a.xlsx"]
    told = ask("report", "--player=alice", *files)
    [(gross,)] = home.sql(
        "SELECT CAST(sum(stake - returned) AS integer) FROM bets WHERE player_id = 'alice' AND currency = 'EUR'"
    )
    shown = json.loads((tmp_path / "a.json").read_text())
    [euros] = [each for each in shown["revenue"] if each["currency"] == "EUR"]
    assert [int(euros[name]) for name in ("gross_revenue", "refunded", "net_revenue")] == [gross, 100, gross - 100]
    assert [each["rounds"] for each in shown["refunds"]] == [
        {each.round_id: "100"} for each in (story.lost, story.in_credits)
    ]
    for text in (told, Page(tmp_path / "a.html").text):
        assert re.search("euros +operator +1 +€1.00", text) and re.search("three-card +credits +1 +100", text)
    rows = [row for row in read_csv(tmp_path / "a.csv") if row["currency"] == "EUR"]
    sums = [round(sum(float(row[name]) for row in rows) * 100) for name in ("gross_revenue", "refunded", "net_revenue")]
    assert sums == [gross, 100, gross - 100]
    [total] = [row for row in load_workbook(tmp_path / "a.xlsx")["Totals"].values if row[1] == "EUR"]
    assert total[-4:] == (gross / 100, 1, 1, (gross - 100) / 100)

    after_play = (story.in_credits.played_at + timedelta(microseconds=1)).isoformat()
    told = ask("report", "--player=alice", "--table=euros", "--from", after_play, *files)
    assert "No rounds." in told and re.search("operator +EUR +€0.00 +€1.00 +−€1.00", told)
    assert [(row["spot"], row["bets"], row["net_revenue"]) for row in read_csv(tmp_path / "a.csv")] == [
        ("", "0", "-1.00")
    ]
    assert "efund" not in ask("report", "--player=carol", *files) + (tmp_path / "a.csv").read_text()


def test_the_wallets_queue_is_the_same_through_a_server(ask, server, home):
    listed = ask("wallet", "list", "--stuck", "--json", "--server", server.address)
    assert listed == ask("wallet", "list", "--stuck", "--json", *home.flags) == ask("wallet", "list", "--json")
    [stuck] = listed["listed"]
    assert (stuck["player_id"], stuck["request_id"], stuck["step"], stuck["stuck"]) == ("carol", "unpaid", "win", True)
    assert ask("wallet", "list", "--player=alice") == "0 unfinished, 0 stuck.\n"
    assert "give either --server" in ask("wallet", "list", "--server", server.address, *home.flags, expect=2)

    home.sql("UPDATE wagers SET due_us = due_us + 3600000000")
    [(waiting,)] = home.sql("SELECT max(due_us) FROM wagers")
    assert "NOT_ALLOWED" in ask("wallet", "retry", role=Role.AUDIT, expect=2)
    assert ask("wallet", "retry", "--server", server.address, "--json") == {"due": [stuck["transaction_id"]]}
    assert home.sql("SELECT max(due_us) FROM wagers")[0][0] < waiting - 3_000_000_000
