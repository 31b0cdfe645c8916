"""A client generated with buf and protobuf-es, and the code in docs/front-end/browser.md, against a real server."""

import json
import re
import subprocess

import pytest

from baccarat.api.access import Role, new_api_key
from baccarat.evidence.verify import verify
from tests.docs.pages import blocks
from tests.support.programs import CHECKOUT, find_program
from tests.support.server import Server
from tests.support.tables import write_tables

NODE = CHECKOUT / "tests/interop/node"
PAGE = "docs/front-end/browser.md"
ADMIN_KEY, KEY_HASH = new_api_key(Role.ADMIN)
BUY_IN = 2**52 + 1
TABLES = "".join(f'[tables.{game}]\ngame = "{game}"\nwallet = "credits"\n' for game in ("three-card", "punto-banco"))
CONTENT_TYPES = {
    "connect-json": ["application/connect+json", "application/json"],
    "connect-binary": ["application/connect+proto", "application/proto"],
    "grpc-web": ["application/grpc-web+proto"],
}


def run(program, *args, cwd=NODE):
    command = [find_program(program), *args]
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with Server("--data-dir", folder, "--tables", write_tables(folder, TABLES), "--api-key-hash", KEY_HASH) as started:
        yield started


@pytest.fixture(scope="module", params=CONTENT_TYPES)
def seen(request, server):
    assert (NODE / "dist/main.js").exists(), "the client is not built: `make test-interop` builds it"
    return {"protocol": request.param, **json.loads(run("node", "dist/main.js", request.param, server.http, ADMIN_KEY))}


def test_the_client_speaks_the_protocol(seen):
    assert seen["contentTypes"] == CONTENT_TYPES[seen["protocol"]]


def test_a_token_plays_both_games_and_the_rounds_verify(seen, server):
    balance = BUY_IN
    for table_id, played in zip(("three-card", "punto-banco"), seen["played"], strict=True):
        kept = {"commitment": played["commitment"], "client_seed": played["clientSeed"]}
        verdict = verify(json.dumps(played["reply"]), [server.verifier_key], **kept)
        assert (verdict.verified, verdict["reply"].status, verdict["fairness"].status) == (True, "held", "held")
        round_ = played["reply"]["round"]
        balance += int(round_["net"])
        assert (round_["tableId"], round_["playerId"]) == (table_id, f"zoë-{seen['protocol']}")
        assert int(round_["balance"]) == balance
    assert seen["moneyType"] == "bigint"
    assert seen["repeat"] == {**seen["played"][0]["reply"], "repeated": True}


def test_the_client_reads_an_errors_details(seen):
    refusals = seen["refusals"]
    assert {name: (each["code"], each["reason"]) for name, each in refusals.items()} == {
        "offStep": ("InvalidArgument", "STAKE_OFF_STEP"),
        "stale": ("FailedPrecondition", "COMMITMENT_STALE"),
        "otherPlayer": ("PermissionDenied", "NOT_ALLOWED"),
        "stream": ("InvalidArgument", "FIELD_INVALID"),
    }
    assert refusals["offStep"]["field"] == "bets[0].stake"
    open_commitment = seen["played"][1]["reply"]["round"]["fairness"]["nextCommitment"]
    assert refusals["stale"]["metadata"] == {"commitment": open_commitment}


def test_the_client_reads_the_feed(seen):
    assert seen["feed"][-2:] == [played["reply"]["round"]["receipt"] for played in seen["played"]]


def test_the_pages_curl_block_lists_the_demos_tables(tmp_path):
    [script] = [block for block in blocks("docs/front-end/api.md", "sh") if block.startswith("curl")]
    assert script.count("http://127.0.0.1:8080") == script.count("curl ")
    with Server("--data-dir", tmp_path, "--demo") as demo:
        tables = json.loads(run("sh", "-ec", script.replace("http://127.0.0.1:8080", demo.http)))["tables"]
    assert [table["wallet"] for table in tables] == ["WALLET_CREDITS"] * 4


def test_the_pages_typescript_is_the_tested_clients():
    client = (NODE / "client.ts").read_text(encoding="utf-8")
    assert [block for block in blocks(PAGE, "ts") if block not in client] == []


def test_the_lock_names_no_host():
    assert re.findall(r".*(?:://|\"resolved\").*", (NODE / "package-lock.json").read_text(encoding="utf-8")) == []
