"""Every call, with every kind of credential, on both ports."""

import itertools
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jwt
import pytest

from baccarat.api.access import Role, new_api_key
from baccarat.api.calls import Call
from baccarat.api.dispatch import CALLS, REHEARSAL_CALLS
from baccarat.api.transport import tiles
from baccarat.house.keys.keyring import Keyring, Purpose
from baccarat.house.keys.tokens import issue_token
from tests.support.ports import PROTOCOLS, ask, fetch
from tests.support.server import Server, run
from tests.support.site import ORIGIN, Site
from tests.support.waiting import wait_until

TABLES = """
tables.credits = { game = "three-card", wallet = "credits" }
tables.other = { game = "punto-banco", wallet = "credits" }
tables.host = { game = "punto-banco" }
"""
ANYONE = "anyone"
READERS = "play token audit support supervisor admin"
ALLOWED = {
    "ListTables": READERS,
    "SeatPlayer": "play token admin",
    "PlayRound": "play token admin",
    "PlayRounds": "play token admin",
    "CancelRequest": "play token support supervisor admin",
    "GetCommitment": READERS,
    "GetRound": READERS,
    "ListRounds": READERS,
    "ReplayRound": READERS,
    "GetProof": READERS,
    "ListKeys": ANYONE,
    "GetCheckpoint": ANYONE,
    "GetConsistencyProof": ANYONE,
    "StreamRecords": "audit admin",
    "GetReport": "audit support supervisor admin",
    "GetReport of everyone": "audit admin",
    "GetWager": "audit support supervisor admin",
    "GetBalance": "play token admin",
    "GetPlayer": READERS,
    "ExcludePlayer": "play token support supervisor admin",
    "SetLossLimit": "play token support supervisor admin",
    "SetLossLimit to lift it": "play token admin",
    "TransferCredits": "admin",
    "IssuePlayerToken": "login admin",
    "SetTableStatus": "supervisor admin",
    "SetPlayerStatus": "supervisor admin",
    **dict.fromkeys(("GetCaller", "Find", "ListWagers", "GetRefund"), "audit support supervisor admin"),
    "ListEvents": "token audit support supervisor admin",
    "RetryWager": "support supervisor admin",
    "RefundRound": "supervisor admin",
    "FindClientSeed": "play token admin",
    "ReadCheckpoint": ANYONE,
    "ReadTile": ANYONE,
    "ReadBundle of entries": "audit admin",
    "ReadBundle of signatures": "audit admin",
}
LOG_PATHS = {
    "ReadCheckpoint": "/log/checkpoint",
    "ReadTile": "/log/tile/0/000.p/1",
    "ReadBundle of entries": "/log/tile/entries/000.p/1",
    "ReadBundle of signatures": "/log/tile/signatures/000.p/1",
}
# These get as far as their handlers: there is no wallet here, alice must go on playing, and a refund needs a reason.
REFUSED_LATER = dict.fromkeys(("GetBalance", "ExcludePlayer"), ("INVALID_ARGUMENT", "FIELD_INVALID"))
UNAUTHENTICATED = {
    "none": "CREDENTIAL_MISSING",
    "unknown key": "CREDENTIAL_INVALID",
    "expired token": "TOKEN_EXPIRED",
    "token of another service": "CREDENTIAL_INVALID",
    "token under the seed key": "CREDENTIAL_INVALID",
    "unsigned token": "CREDENTIAL_INVALID",
    "token without an end": "CREDENTIAL_INVALID",
    "garbled token": "CREDENTIAL_INVALID",
}

_numbers = itertools.count()


def bet(player_id="alice", table_id="credits", **more):
    fields = {"request_id": f"slip-{next(_numbers)}", "player_id": player_id, "table_id": table_id}
    return {**fields, "bets": [{"spot": "SPOT_BANKER", "stake": 20}], **more}


def buy_in(player_id):
    return {"request_id": "first", "player_id": player_id, "kind": "TRANSFER_KIND_BUY_IN", "amount": 100_000}


def bad_tokens(keyring):
    def signed(purpose, algorithm="HS256", **claims):
        key_id = keyring.active_ids[purpose]
        secret = None if algorithm == "none" else keyring.keys[key_id].secret
        return jwt.encode({"aud": "baccarat.player", "sub": "alice", **claims}, secret, algorithm, {"kid": key_id})

    soon = int(time.time()) + 3600
    return {
        "expired token": signed(Purpose.TOKEN, exp=soon - 3601),
        "token of another service": issue_token(Keyring.generate(ORIGIN), "alice", 3600).token,
        "token under the seed key": signed(Purpose.SEED, exp=soon),
        "unsigned token": signed(Purpose.TOKEN, "none", exp=soon),
        "token without an end": signed(Purpose.TOKEN),
        "garbled token": "a.b.c",
    }


@pytest.fixture(scope="module")
def casino(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("data"))
    (tables := site.data_dir / "tables.toml").write_text(TABLES)
    keys = {role.value: new_api_key(role, f"the-{role}") for role in Role}
    key_flags = "--api-key-hash", ",".join(key_hash for _, key_hash in keys.values())
    with Server(*site.flags, "--tables", tables, *key_flags) as server:

        def admin(name, fields):
            answer = ask(server, "grpc", name, fields, keys["admin"][0])
            assert answer.code == "OK", answer
            return answer.body

        for player_id in ("alice", "bob"):
            admin("TransferCredits", buy_in(player_id))
        slips = {"own": bet(), "at the host's": bet(table_id="host"), "bob's": bet("bob")}
        credentials = {name: key for name, (key, _) in keys.items()} | bad_tokens(site.keyring)
        credentials |= {"none": None, "unknown key": new_api_key(Role.ADMIN)[0]}
        credentials["token"] = admin("IssuePlayerToken", {"player_id": "alice"})["token"]
        rounds = {name: admin("PlayRound", each)["round"]["roundId"] for name, each in slips.items()}
        # Whichever hand wins, its prize does not make up for the other two stakes. A tie is tried again.
        spread = [{"spot": spot, "stake": 20} for spot in ("SPOT_PLAYER", "SPOT_BANKER", "SPOT_TIE")]
        played = (admin("PlayRound", bet("bob", bets=spread))["round"] for _ in range(20))
        lost = (each["roundId"] for each in played if each["winner"] != "WINNER_TIE")
        rounds |= {"lost": next(lost), "also lost": next(lost)}
        # Its proof waits until the log has tiles.
        admin("GetProof", {"round_id": rounds["own"]})
        yield SimpleNamespace(
            server=server,
            site=site,
            key_flags=key_flags,
            admin=admin,
            credentials=credentials,
            slips=slips,
            rounds=rounds,
        )


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory, casino):
    """The only kind of server with FindClientSeed. It has a token of its own."""
    with Server("--rehearsal", "--data-dir", tmp_path_factory.mktemp("rehearsal"), *casino.key_flags) as server:
        issued = ask(server, "grpc", "IssuePlayerToken", {"player_id": "alice"}, casino.credentials["login"])
        known = {kind: casino.credentials[kind] for kind in (*Role, "none", "unknown key")}
        yield server, known | {"token": issued.body["token"]}


def read_log(server, path, credential):
    status, _, said = fetch(server.http + path, headers={"authorization": f"Bearer {credential}"} if credential else {})
    code = {200: "OK", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED"}[status]
    reason, message = (None, "") if code == "OK" else said.decode().split(": ", 1)
    return code, reason, {"message": message}


def test_the_table_lists_every_call():
    in_log = [each for each in vars(tiles).values() if isinstance(each, Call)]
    assert {case.split()[0] for case in ALLOWED} == {call.name for call in (*CALLS, *REHEARSAL_CALLS, *in_log)}
    assert all(tiles.call_at(path).name == case.split()[0] for case, path in LOG_PATHS.items())


@pytest.mark.parametrize(
    ("case", "protocol"), [(case, each) for case in ALLOWED for each in (["GET"] if case in LOG_PATHS else PROTOCOLS)]
)
def test_who_may_make_a_call(casino, rehearsal, case, protocol):
    alice, own_round = {"player_id": "alice"}, {"round_id": casino.rounds["own"]}
    one_day = {"start_time": "2026-01-01T00:00:00Z", "end_time": "2026-01-02T00:00:00Z"}
    fields = {
        **dict.fromkeys(("GetRound", "ReplayRound", "GetProof", "GetRefund"), own_round),
        "RefundRound": {"round_id": casino.rounds["lost"], "reason": "test"},
        **dict.fromkeys(("ListEvents", "RetryWager"), alice),
        "Find": {"text": "alice"},
        **dict.fromkeys(("SeatPlayer", "IssuePlayerToken", "GetPlayer", "ExcludePlayer"), alice),
        **dict.fromkeys(("GetWager", "CancelRequest"), alice | {"request_id": "never sent"}),
        "GetBalance": alice | {"table_id": "credits"},
        "SetLossLimit": alice | {"period": "PERIOD_WEEK", "amount": 100_000},
        "SetLossLimit to lift it": alice | {"period": "PERIOD_DAY"},
        "GetCommitment": alice | {"number": 1, "commitment": "0" * 64},
        "PlayRound": bet(),
        "PlayRounds": {"slips": [bet()]},
        "TransferCredits": buy_in("alice"),
        "SetTableStatus": {"table_id": "host", "status": "TABLE_STATUS_OPEN", "reason": "test"},
        "SetPlayerStatus": alice | {"status": "PLAYER_STATUS_ACTIVE", "reason": "test"},
        "GetReport": alice | one_day,
        "GetReport of everyone": one_day,
        "FindClientSeed": alice | {"table_id": "three-card", "outcome": "banker"},
    }.get(case)
    server, credentials = rehearsal if case == "FindClientSeed" else (casino.server, casino.credentials)
    allowed = ALLOWED[case].split()
    for kind, credential in credentials.items():
        if case in LOG_PATHS:
            code, reason, body = read_log(server, LOG_PATHS[case], credential)
        else:
            code, reason, body = ask(server, protocol, case.split()[0], fields, credential)
        if allowed == [ANYONE] or kind in allowed:
            assert (code, reason) == REFUSED_LATER.get(case, ("OK", None)), kind
        elif kind in UNAUTHENTICATED:
            assert (code, reason) == ("UNAUTHENTICATED", UNAUTHENTICATED[kind]), kind
        else:
            assert (code, reason) == ("PERMISSION_DENIED", "NOT_ALLOWED"), kind
            # One who may never make the call is told who may make it at all.
            widest = ALLOWED.get(case.split()[0], ALLOWED[case]).split()
            named = set(re.findall(r"\w+", body["message"].partition(";")[0])) & {*Role, "token"}
            assert named == set(allowed if kind in widest else widest), kind


def set_limit(casino, role, player_id, amount):
    fields = {"player_id": player_id, "period": "PERIOD_DAY", "amount": amount}
    return ask(casino.server, "grpc", "SetLossLimit", fields, casino.credentials[role])


def limit_of(casino, player_id):
    """The amount that holds, and any that waits."""
    [limit] = casino.admin("GetPlayer", {"player_id": player_id})["player"]["limits"]
    return int(limit["amount"]), limit.get("nextAmount", "lifted") if "nextAt" in limit else None


@pytest.mark.parametrize("staff", ["support", "supervisor"])
def test_staff_never_let_a_player_lose_more(casino, staff):
    for role, amount, code, then in [
        (staff, 500, "OK", (500, None)),
        (staff, 500, "OK", (500, None)),
        (staff, 501, "PERMISSION_DENIED", (500, None)),
        (staff, None, "PERMISSION_DENIED", (500, None)),
        ("play", 800, "OK", (500, "800")),
        (staff, 801, "PERMISSION_DENIED", (500, "800")),
        (staff, None, "PERMISSION_DENIED", (500, "800")),
        (staff, 700, "OK", (500, "700")),
        (staff, 500, "OK", (500, None)),
        ("play", None, "OK", (500, "lifted")),
        (staff, 0, "OK", (0, None)),
        (staff, 1, "PERMISSION_DENIED", (0, None)),
    ]:
        assert (set_limit(casino, role, staff, amount).code, limit_of(casino, staff)) == (code, then), (role, amount)


def test_racing_agents_leave_the_lowest_limit_and_no_raise(casino):
    amounts = range(100, 120)
    with ThreadPoolExecutor(len(amounts)) as agents:
        codes = set(agents.map(lambda amount: set_limit(casino, "support", "raced", amount).code, amounts))
    assert codes <= {"OK", "PERMISSION_DENIED"}
    assert limit_of(casino, "raced") == (100, None)


def test_a_record_has_the_name_of_the_key_that_made_it(casino):
    def actor(role, name, **fields):
        answer = ask(casino.server, "grpc", name, fields, casino.credentials[role])
        return json.loads(answer.body["receipt"])["record"]["actor"]

    erin, why = {"player_id": "erin"}, {"reason": "test"}
    assert [
        actor("support", "CancelRequest", **erin, request_id="1"),
        actor("support", "SetLossLimit", **erin, period="PERIOD_DAY", amount=1),
        actor("support", "ExcludePlayer", **erin, **why, until="2999-01-01T00:00:00Z", actor="the-admin"),
        actor("supervisor", "RefundRound", **why, round_id=casino.rounds["also lost"]),
        actor("supervisor", "SetPlayerStatus", **erin, **why, status="PLAYER_STATUS_SUSPENDED"),
        actor("supervisor", "SetTableStatus", **why, table_id="host", status="TABLE_STATUS_CLOSED"),
        actor("supervisor", "SetTableStatus", **why, table_id="host", status="TABLE_STATUS_OPEN"),
    ] == ["the-support", "the-support", "the-admin (the-support)", *["the-supervisor"] * 4]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_token_is_its_own_player_at_credits_tables_and_nothing_else(casino, protocol):
    def as_alice(name, fields):
        return ask(casino.server, protocol, name, fields, casino.credentials["token"])

    bobs, hosted = casino.slips["bob's"], casino.slips["at the host's"]
    before = casino.site.count("rounds"), casino.site.count("cancellations")
    for name, fields in [
        ("SeatPlayer", {"player_id": "bob"}),
        ("SeatPlayer", {"player_id": "alice "}),
        ("PlayRound", bet("bob")),
        ("PlayRound", bobs),
        ("PlayRound", bet(table_id="host")),
        ("PlayRound", hosted),
        ("ListRounds", {"player_id": "bob"}),
        *(
            (name, {"player_id": slip["player_id"], "request_id": slip["request_id"]})
            for name in ("GetRound", "CancelRequest")
            for slip in (bobs, hosted)
        ),
    ]:
        assert as_alice(name, fields).reason == "NOT_ALLOWED", (name, fields)
    results = as_alice("PlayRounds", {"slips": [bet("bob"), bobs, hosted, bet(table_id="host")]}).body["results"]
    assert [each["refusal"]["reason"] for each in results] == ["NOT_ALLOWED"] * 4
    for name, hidden in itertools.product(("GetRound", "ReplayRound", "GetProof"), ("bob's", "at the host's")):
        assert as_alice(name, {"round_id": casino.rounds[hidden]}).reason == "ROUND_NOT_FOUND"
    assert as_alice("GetRound", {"request_id": bobs["request_id"]}).reason == "ROUND_NOT_FOUND"
    for narrowed in ({"table_id": "host"}, {"request_id": bobs["request_id"]}, {"request_id": hosted["request_id"]}):
        assert as_alice("ListRounds", narrowed).body == {}
    for broad in ({}, {"stake": 20}, {"number": 1}, {"table_id": "credits"}):
        assert {(r["playerId"], r["tableId"]) for r in as_alice("ListRounds", broad).body["rounds"]} == {
            ("alice", "credits")
        }
    anothers_page = casino.admin("ListRounds", {"page_size": 1})["nextPageToken"]
    assert as_alice("ListRounds", {"page_token": anothers_page}).reason == "PAGE_TOKEN_INVALID"
    assert [table["tableId"] for table in as_alice("ListTables", {}).body["tables"]] == ["credits", "other"]
    assert (casino.site.count("rounds"), casino.site.count("cancellations")) == before
    wait_until(lambda: '"NOT_ALLOWED"' in casino.server.log())
    lines = map(json.loads, casino.server.log().splitlines()[:-1])
    assert {line["player_id"] for line in lines if line.get("caller") == "player-token"} == {"alice"}
    assert as_alice("PlayRound", bet("")).body["round"]["playerId"] == "alice"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_token_finds_seeds_for_its_own_player_only(rehearsal, protocol):
    server, credentials = rehearsal
    token, a_tie = credentials["token"], {"table_id": "three-card", "outcome": "tie"}
    assert ask(server, protocol, "FindClientSeed", a_tie | {"player_id": "bob"}, token).reason == "NOT_ALLOWED"
    found = ask(server, protocol, "FindClientSeed", a_tie, token).body
    played = ask(server, protocol, "PlayRound", bet("", "three-card") | found, token).body["round"]
    assert (played["playerId"], played["winner"], played["fairness"]["pinned"]) == ("alice", "WINNER_TIE", True)


@pytest.mark.parametrize(
    ("given", "reason", "words"),
    [
        ({"ttl_seconds": -1}, "FIELD_INVALID", "give 1 to 14400"),
        ({"ttl_seconds": 14_401}, "FIELD_INVALID", "give 1 to 14400"),
        ({"table_ids": ["credits", "credit"]}, "TABLE_NOT_FOUND", 'no table "credit"'),
        ({"table_ids": ["host"]}, "FIELD_INVALID", "a token cannot play there"),
        ({"language": "zh_TW"}, "FIELD_INVALID", "BCP 47"),
        ({"lobby_url": "javascript:alert(1)"}, "FIELD_INVALID", "http or https"),
        ({"lobby_url": "/lobby"}, "FIELD_INVALID", "http or https"),
        ({"lobby_url": "https://a.example/" + "x" * 1024}, "FIELD_INVALID", "the limit is 1024"),
        ({"lobby_url": "https://a.example/" + "é" * 500, "wallet_token": "s" * 1024}, "FIELD_INVALID", "4,000"),
    ],
)
def test_a_token_is_issued_only_within_its_bounds(casino, given, reason, words):
    answer = ask(
        casino.server, "grpc", "IssuePlayerToken", {"player_id": "alice", **given}, casino.credentials["login"]
    )
    assert (answer.reason, words in answer.body["message"]) == (reason, True), answer


def test_a_plain_token_holds_only_its_player_and_its_end(casino):
    claims = jwt.decode(casino.credentials["token"], options={"verify_signature": False})
    assert (sorted(claims), claims["sub"], claims["exp"] - time.time() <= 901) == (["aud", "exp", "sub"], "alice", True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_token_keeps_to_its_tables_and_still_answers_for_earlier_slips(casino, protocol):
    session = {"table_ids": ["other"], "language": "zh-Hant", "lobby_url": "https://casino.example/lobby?from=1"}
    issued = ask(
        casino.server, protocol, "IssuePlayerToken", {"player_id": "alice", **session}, casino.credentials["login"]
    )
    claims = jwt.decode(token := issued.body["token"], options={"verify_signature": False})
    assert [claims["tables"], claims["lang"], claims["lobby"]] == list(session.values())

    def call(name, fields, credential=token):
        return ask(casino.server, protocol, name, fields, credential)

    assert [each["tableId"] for each in call("ListTables", {}).body["tables"]] == ["other"]
    first = call("PlayRound", earlier := bet(), casino.credentials["token"]).body["round"]
    assert call("PlayRound", earlier).body == {"round": first, "repeated": True}
    assert call("CancelRequest", {"request_id": earlier["request_id"]}).body["round"] == first
    assert call("PlayRound", refused := bet()).reason == "NOT_ALLOWED"
    assert call("CancelRequest", {"request_id": refused["request_id"]}).body["cancelled"]
    assert call("GetBalance", {"table_id": "credits"}).reason == "NOT_ALLOWED"
    outside, inside = call("PlayRounds", {"slips": [bet(), bet(table_id="other")]}).body["results"]
    assert (outside["refusal"]["reason"], inside["round"]["tableId"]) == ("NOT_ALLOWED", "other")


def test_a_token_outlives_a_rotation_until_its_key_is_removed(sqlite_site):
    keys_file = ["--keys-file", sqlite_site.keys_file]
    old_id = sqlite_site.keyring.active_ids[Purpose.TOKEN]
    with Server(*sqlite_site.flags) as server:

        def issue():
            return ask(server, "grpc", "IssuePlayerToken", {"player_id": "alice"}).body["token"]

        old = issue()
        assert "out of use" in run("keys", "remove", old_id, *keys_file, expect=2).stderr
        run("keys", "add", "--purpose", "token", *keys_file)
        run("keys", "activate", *keys_file)
        wait_until(lambda: jwt.get_unverified_header(issue())["kid"] != old_id)
        # This server has no API keys, and still holds a token to its player.
        assert [ask(server, "grpc", "SeatPlayer", {"player_id": p}, old).code for p in ("alice", "bob")] == [
            "OK",
            "PERMISSION_DENIED",
        ]
        assert old_id not in json.dumps(run("keys", "remove", old_id, *keys_file).stdout)
        wait_until(lambda: ask(server, "grpc", "SeatPlayer", {}, old).reason == "CREDENTIAL_INVALID")
