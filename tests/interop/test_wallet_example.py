"""The wallet example against a real server, killed at each step."""

import json
import os
import signal
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from baccarat.api.access import Role, new_api_key
from baccarat.evidence.verify import verify
from tests.browser.services import refusal
from tests.docs.pages import blocks
from tests.interop.node.backend import Backend
from tests.interop.node.proxy import Proxy, post
from tests.support.ports import ask
from tests.support.programs import CHECKOUT, find_program, free_port
from tests.support.server import Server
from tests.support.tables import write_tables
from tests.support.waiting import wait_until

OPENING, STAKED = 1000, 220
KEY, KEY_HASH = new_api_key(Role.PLAY)
STAFF_KEY, STAFF_KEY_HASH = new_api_key(Role.SUPERVISOR)
TABLES = '[tables]\nthree-card = { game = "three-card" }\ncredits = { game = "three-card", wallet = "credits" }\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    keys = "--api-key-hash", f"{KEY_HASH},{STAFF_KEY_HASH}"
    with Server("--data-dir", folder, "--tables", write_tables(folder, TABLES), *keys) as started:
        yield started


@pytest.fixture
def proxy(server):
    with Proxy(server.http) as started:
        yield started


@pytest.fixture
def backend(proxy, tmp_path):
    backend = Backend(proxy.url, KEY, tmp_path / "ledger.jsonl")
    try:
        backend.start()
        yield backend
    finally:
        backend.kill()


@pytest.fixture
def browser():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.fixture
def rounds(server, backend):
    """The player's rounds, by the service's account."""
    path, headers = "/baccarat.v1.GameService/ListRounds", {"authorization": f"Bearer {KEY}"}
    return lambda: post(server.http, path, {"playerId": backend.player_id}, headers)[1].get("rounds", [])


@pytest.fixture
def on_its_way(backend, proxy, browser):
    """A slip, the browser's wait for it, and its PlayRound call, which the service has not seen."""
    slip = backend.slip()
    proxy.hold = {"PlayRound"}
    waiting = browser.submit(backend.post, "/play", slip)
    [call] = wait_until(lambda: proxy.held)
    proxy.hold = set()
    assert backend.balance() == OPENING - STAKED
    return slip, waiting, call


def lines(backend):
    return [json.loads(line) for line in backend.ledger.read_bytes().split(b"\n")[:-1]]


def books(backend):
    return [line["outcome"]["status"] if "outcome" in line else "debit" for line in lines(backend)]


def assert_paid_once(backend, slip, rounds):
    [played] = rounds()
    assert books(backend) == ["debit", "played"]
    status, reply = backend.post("/play", slip)
    assert (status, reply["round"], int(reply["balance"])) == (200, played, OPENING + int(played["net"]))
    assert books(backend) == ["debit", "played"]


def assert_refunded_once(backend, slip, rounds):
    assert books(backend) == ["debit", "refunded"]
    status, reply = backend.post("/play", slip)
    assert (status, reply["status"], int(reply["balance"])) == (200, "refunded", OPENING)
    assert (books(backend), rounds()) == (["debit", "refunded"], [])


def test_a_round_is_the_browsers_own_and_survives_a_kill(backend, server, rounds):
    slip = backend.slip()
    _, reply = backend.post("/play", slip)
    kept = {"commitment": slip["commitment"], "client_seed": slip["clientSeed"]}
    verdict = verify(reply["round"]["receipt"], [server.verifier_key], **kept)
    assert (verdict.verified, verdict["fairness"].status) == (True, "held")
    assert reply["round"]["fairness"]["pinned"]
    assert uuid.UUID(reply["round"]["playerId"]).version == 4
    assert backend.name not in json.dumps(reply) + backend.ledger.read_text(encoding="utf-8")
    backend.restart()
    assert_paid_once(backend, slip, rounds)


def test_a_refunded_round_is_paid_once(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BACCARAT_AUDIT_KEY", STAFF_KEY)
    backend = Backend(server.http, KEY, tmp_path / "ledger.jsonl")
    try:
        backend.start()
        # With the same stake on both sides, only Banker's commission is ever lost.
        both = [{"spot": spot, "stake": "20"} for spot in ("SPOT_PLAYER", "SPOT_BANKER")]
        while int((played := backend.post("/play", backend.slip() | {"bets": both})[1]["round"])["net"]) >= 0:
            pass
        asked, before = {"roundId": played["roundId"]}, backend.balance()
        assert backend.post("/refund", asked)[1]["refusal"]["reason"] == "NO_REFUND"
        assert ask(server, "grpc", "RefundRound", asked | {"reason": "goodwill"}, STAFF_KEY).code == "OK"
        for _ in range(2):
            assert backend.post("/refund", asked) == (200, {"balance": str(before - int(played["net"]))})
            backend.restart()
    finally:
        backend.kill()


def test_killed_before_the_call_it_refunds_and_the_late_slip_cannot_play(backend, on_its_way, rounds):
    slip, _, call = on_its_way
    backend.restart()
    assert_refunded_once(backend, slip, rounds)
    _, late = call.forward()
    assert late["details"][0]["debug"]["reason"] == "REQUEST_CANCELLED"
    assert_refunded_once(backend, slip, rounds)


def test_killed_after_the_round_it_credits_once(backend, on_its_way, rounds):
    slip, _, call = on_its_way
    assert call.forward()[0] == 200
    backend.kill()
    assert books(backend) == ["debit"]
    backend.start()
    assert_paid_once(backend, slip, rounds)
    backend.restart()
    assert_paid_once(backend, slip, rounds)


def test_killed_again_between_the_cancel_and_the_refund(backend, proxy, on_its_way, rounds):
    backend.kill()
    proxy.hold = {"CancelRequest"}
    backend.launch()
    [cancel] = wait_until(lambda: proxy.held[1:])
    proxy.hold = set()
    assert cancel.forward()[1]["cancelled"]
    backend.restart()
    assert_refunded_once(backend, on_its_way[0], rounds)


def test_a_credit_that_was_half_written_is_made_again(backend, rounds):
    slip = backend.slip()
    backend.post("/play", slip)
    backend.kill()
    backend.ledger.write_bytes(backend.ledger.read_bytes()[:-40])
    backend.start()
    assert_paid_once(backend, slip, rounds)


def test_a_lost_reply_is_credited_not_refunded(backend, on_its_way, rounds):
    slip, waiting, call = on_its_way
    call.forward()
    call.drop()
    assert waiting.result()[1]["status"] == "played"
    assert_paid_once(backend, slip, rounds)


def test_nothing_is_refunded_while_the_cancel_goes_unanswered(backend, proxy, on_its_way, rounds):
    slip, waiting, call = on_its_way
    proxy.drop = {"CancelRequest"}
    call.drop()
    assert waiting.result() == (503, {"status": "pending"})
    backend.restart()
    assert backend.balance() == OPENING - STAKED
    assert call.forward()[0] == 200
    proxy.drop = set()
    wait_until(lambda: books(backend) != ["debit"])
    assert_paid_once(backend, slip, rounds)


def test_a_round_lost_in_a_restore_is_held_for_a_person(backend, proxy, on_its_way):
    slip, waiting, call = on_its_way
    proxy.hold = {"CancelRequest"}
    call.drop()
    [cancel] = wait_until(lambda: proxy.held[1:])
    cancel.answer(400, refusal("failed_precondition", "ROUND_LOST", round_id="r" * 200)["json"])
    assert waiting.result()[1]["status"] == "held"
    backend.restart()
    assert backend.post("/play", slip)[1]["status"] == "held"
    assert (books(backend), backend.balance()) == (["debit", "held"], OPENING - STAKED)


def test_repeats_at_once_play_one_round(backend, proxy, browser, rounds):
    slip = backend.slip()
    replies = list(browser.map(backend.post, ["/play"] * 8, [slip] * 8))
    assert replies == [replies[0]] * 8
    assert (proxy.seen.count("PlayRound"), proxy.seen.count("CancelRequest")) == (1, 0)
    assert backend.post("/play", {**slip, "clientSeed": "other"})[1]["refusal"]["reason"] == "SLIP_ID_REUSED"
    assert_paid_once(backend, slip, rounds)


def test_slips_at_once_never_overdraw(backend, proxy, browser):
    slips = [backend.slip() for _ in range(8)]
    proxy.hold = {"PlayRound"}
    waiting = [browser.submit(backend.post, "/play", slip) for slip in slips]
    wait_until(lambda: len(proxy.held) + sum(each.done() for each in waiting) == 8)
    assert [each.result()[1]["refusal"]["reason"] for each in waiting if each.done()] == ["FUNDS_TOO_FEW"] * 4
    assert backend.balance() == OPENING - 4 * STAKED
    for call in proxy.held:
        call.drop()
    wait_until(lambda: backend.balance() == OPENING)


@pytest.mark.parametrize(("field", "reason"), [("commitment", "COMMITMENT_STALE"), ("rulesId", "RULES_STALE")])
def test_a_refusal_is_refunded_and_relayed(backend, rounds, field, reason):
    fresh = backend.slip()
    slip = {**fresh, field: "0" * len(fresh[field])}
    refusal = backend.post("/play", slip)[1]["refusal"]
    assert (refusal["reason"], list(refusal["metadata"].values())) == (reason, [fresh[field]])
    assert_refunded_once(backend, slip, rounds)


def test_a_bad_slip_is_never_debited(backend):
    stakes = ["-100", "0", "1e2", 100, None]
    malformed = [{"bets": [{"spot": "SPOT_TIE", "stake": stake}]} for stake in stakes]
    malformed += [{"bets": "all"}, {"commitment": ""}, {"clientSeed": None}, {"padding": "x" * 5000}]
    cases = [(changes, "MALFORMED") for changes in malformed] + [({"tableId": "credits"}, "TABLE_NOT_FOUND")]
    for changes, reason in cases:
        status, reply = backend.post("/play", backend.slip(**changes))
        assert (status, reply["refusal"]["reason"]) == (400, reason), changes
    assert books(backend) == []


def test_the_pages_code_runs(server, tmp_path):
    *_, start, seat = blocks("docs/front-end/python.md", "sh")
    [play] = blocks("docs/front-end/python.md", "js")
    port, node = str(free_port()), find_program("node")
    env = os.environ | {"BACCARAT_URL": server.http, "BACCARAT_API_KEY": KEY, "PORT": port}
    env |= {"LEDGER": str(tmp_path / "ledger.jsonl"), "PATH": f"{node.parent}{os.pathsep}{os.environ['PATH']}"}
    options = {"env": env, "cwd": CHECKOUT, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["sh", "-ec", start], start_new_session=True, **options) as process:
        try:
            assert process.stdout.readline() == f"Listening on http://127.0.0.1:{port}\n"
            seated = subprocess.run(["sh", "-ec", seat.replace("3000", port)], timeout=30, **options)
            script = play.replace("3000", port)
            played = subprocess.run([node, "--input-type=module", "-e", script], timeout=30, **options)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert json.loads(seated.stdout)["balance"] == str(OPENING)
    assert played.stdout in {f"played {balance}\n" for balance in (900, 1000, 1095)}
