"""The npm package, installed from its tarball into a project outside the checkout."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from baccarat.evidence.verify import verify
from tests.browser.services import ADMIN_KEY, Service, keyed_service
from tests.docs.pages import blocks
from tests.evidence.samples import KEYS
from tests.support import dishonest as houses
from tests.support.sdk import SOURCE, run_node, tarball
from tests.support.server import Server

MAX_GZIPPED_BYTES, MAX_WITHOUT_THE_STATE = 30_000, 25_000


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("front-end")
    shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True)
    (folder / "package.json").write_text('{"type": "module"}', encoding="utf-8")
    run_node("npm", "install", "--offline", "--no-audit", tarball(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def casino(tmp_path_factory):
    with keyed_service(tmp_path_factory.mktemp("casino")) as service:
        yield service


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory):
    with Server("--rehearsal", "--data-dir", tmp_path_factory.mktemp("rehearsal")) as server:
        yield server


@pytest.fixture
def node_tests(project, monkeypatch):
    def run(script, server=None, **given):
        where = {"url": server.http, "keys": server.verifier_key} if server else {}
        monkeypatch.setenv("GIVEN", json.dumps(where | given))
        printed = run_node("node", "--test-reporter=tap", script, cwd=project)
        assert re.search(r"^# pass [1-9]\d*\n# fail 0\n# cancelled 0\n# skipped 0$", printed, re.MULTILINE), printed

    return run


def test_it_plays_and_saves_evidence_that_python_verifies(node_tests, project, casino):
    node_tests("play.js", casino, adminKey=ADMIN_KEY, otherKey=str(KEYS[0]))
    verdict = verify((project / "evidence.json").read_text(encoding="utf-8"), [casino.verifier_key])
    assert (verdict.verified, verdict["inclusion"].status, verdict["announced"].status) == (True, "held", "held")


def test_it_outlives_lost_calls_and_reloads(node_tests, casino):
    node_tests("retries.js", casino, adminKey=ADMIN_KEY)


def test_a_seat_says_only_what_is_true_after_any_history(node_tests):
    node_tests("histories.js")


def test_it_builds_slips_and_lays_out_roads(node_tests, casino):
    node_tests("table.js", casino, adminKey=ADMIN_KEY)


def test_it_plays_side_bets_and_shows_currencies(node_tests, casino):
    node_tests("terms.js", casino, adminKey=ADMIN_KEY)


def test_it_pages_through_a_statement_and_verifies_its_rounds(node_tests, casino):
    node_tests("statement.js", casino, adminKey=ADMIN_KEY)


def test_it_asks_a_rehearsal_for_outcomes(node_tests, rehearsal):
    node_tests("rehearsal.js", rehearsal)


def test_it_plays_from_the_operators_wallet(node_tests, rehearsal):
    node_tests("wallet.js", rehearsal)


def test_it_sets_limits_and_exclusions_and_checks_their_receipts(node_tests, rehearsal):
    node_tests("protection.js", rehearsal)


def test_it_catches_every_dishonest_house(node_tests, tmp_path):
    failed = dict.fromkeys(houses.LISTED, "slip") | dict.fromkeys(houses.SHOWN, "reply")
    failed[houses.LATER_FORGED] = "signature"
    refusing = {"withoutProof": houses.REFUSE_WITHOUT_PROOF, "withExcuses": houses.REFUSE_WITH_EXCUSES}
    named = {"honest": houses.HONEST, "later": houses.LATER, "sameTerms": next(iter(houses.LISTED))}
    assert {*failed, *sum(refusing.values(), ()), *named.values()} == set(houses.TABLE_IDS)
    with houses.dishonest_server(tmp_path) as server:
        node_tests("honesty.js", server, houses={"failedChecks": failed, **refusing, **named})


def run_examples(project, service, examples):
    """What they print, and the rounds that they played, oldest first."""
    player_id = service.new_player()
    given = {"url": service.http, "token": service.token(player_id), "keys": service.verifier_key}
    preamble = f"const {{ url, token, keys, playerId }} = {json.dumps(given | {'playerId': player_id})};"
    printed = run_node("node", "--input-type=module", "-e", "\n".join([preamble, *examples]), cwd=project)
    return printed.splitlines(), service.rounds(player_id)[::-1]


def test_the_readmes_example_plays(project, casino):
    printed, [played] = run_examples(project, casino, blocks(SOURCE / "README.md", "js")[:1])
    assert printed == [f"{played['winner']} true"]


def test_the_manuals_examples_keep_a_state_play_rehearse_and_verify(project, rehearsal):
    examples = ["const draw = () => {};", *blocks("docs/front-end/browser.md", "js")]
    printed, [dealt, played, _] = run_examples(project, Service(rehearsal), examples)
    assert printed == [
        f"true {int(dealt['balance']):,} place_bets",
        f"{played['winner']} true",
        "by_nine 620 true",
        "true []",
    ]


def test_its_types_hold_under_strict_tsc(project):
    run_node("tsc", "--noEmit", "--strict", "--target", "es2022", "--module", "nodenext", "types.ts", cwd=project)


def test_it_is_small_and_brings_no_other_package(project):
    assert [each.name for each in (project / "node_modules").glob("[!.]*")] == ["baccarat-client"]
    bundle = run_node("esbuild", "baccarat-client", "--bundle", "--minify", "--format=esm", cwd=project)
    assert "GameService/PlayRound" in bundle and "Ed25519" in bundle
    assert len(gzip.compress(bundle.encode())) < MAX_GZIPPED_BYTES
    (project / "calls.js").write_text('export { connect, verify } from "baccarat-client";', encoding="utf-8")
    bundle = run_node("esbuild", "calls.js", "--bundle", "--minify", "--format=esm", cwd=project)
    assert len(gzip.compress(bundle.encode())) < MAX_WITHOUT_THE_STATE
