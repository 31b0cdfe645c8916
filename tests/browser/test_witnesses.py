"""Witness policies in the package and on the replay page."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from baccarat import Proof, WitnessPolicy, verify
from baccarat.evidence import verify as verifying
from baccarat.evidence.log.checkpoints import Signature
from tests.browser.screens import ReplayScreen, sent
from tests.browser.services import Service
from tests.support.server import Server
from tests.support.site import vector
from tests.support.waiting import wait_until
from tests.support.witnesses import policy_text, running_witnesses

VECTORS = vector("witnesses")
CASES = {case["name"]: case for case in VECTORS["cases"]}
VERIFY = """async (cases) => {
    const { verify } = await import("./assets/client/index.js");
    const verdicts = [];
    for (const { file, now, ...options } of cases) {
        Date.now = () => now * 1000;
        verdicts.push(await verify(file, options).catch((error) => `${error.name}: ${error.message}`));
    }
    return verdicts;
}"""
NO_ML_DSA = """() => {
    const importKey = SubtleCrypto.prototype.importKey;
    SubtleCrypto.prototype.importKey = async function (format, ...rest) {
      if (format === "raw-public") throw new TypeError("not a valid KeyFormat");
      return importKey.call(this, format, ...rest);
    };
}"""
HAS_ML_DSA = "() => Boolean(SubtleCrypto.supports?.('verify', 'ML-DSA-44'))"


def given(case, **changes):
    file = json.dumps({"receipt": VECTORS["receipt"], "proof": changes.pop("proof", case["proof"])})
    policy = VECTORS["policies"][case["policy"]]
    return {"file": file, "now": case["now"], "keys": VECTORS["keys"], "witnessPolicy": policy, **changes}


def witnessed_in(verdict):
    return next(check for check in verdict["checks"] if check["name"] == "witnessed")


def test_each_vector_gets_pythons_verdict_and_words(shared_page, monkeypatch):
    # Which of the two a browser does is the next test's business.
    cases = [case for case in CASES.values() if "ML-DSA" not in case["name"] or shared_page.evaluate(HAS_ML_DSA)]
    for case, verdict in zip(cases, shared_page.evaluate(VERIFY, list(map(given, cases))), strict=True):
        monkeypatch.setattr(verifying, "now_us", lambda case=case: case["now"] * 10**6)
        asked, check = given(case), witnessed_in(verdict)
        python = verify(asked["file"], asked["keys"], witness_policy=WitnessPolicy.parse(asked["witnessPolicy"]))
        statuses = {each["name"]: each["status"] for each in verdict["checks"]}
        assert statuses == {each.name: each.status for each in python.checks}, case["name"]
        assert (check["status"], verdict["verified"]) == (case["witnessed"], python.verified), case["name"]
        assert check["detail"].endswith(python["witnessed"].detail), case["name"]
        assert check.get("witnesses", []) == case["vouched"]


@pytest.mark.parametrize(
    ("name", "seconds_slow", "status"),
    [
        ("a quorum", 7 * 3600, "not checked"),
        ("a quorum", 1800, "not checked"),
        ("one is too few", 7 * 3600, "not checked"),
        ("a quorum that came after the deadline", 1800, "not checked"),
        ("a forgery beside a quorum", 7 * 3600, "failed"),
        ("the old line after the policy has moved on", 7 * 3600, "failed"),
    ],
)
def test_a_slow_clock_accuses_nobody_and_excuses_nothing(shared_page, monkeypatch, name, seconds_slow, status):
    asked = given(CASES[name], now=CASES[name]["now"] - seconds_slow)
    monkeypatch.setattr(verifying, "now_us", lambda: asked["now"] * 10**6)
    python = verify(asked["file"], asked["keys"], witness_policy=WitnessPolicy.parse(asked["witnessPolicy"]))
    [verdict] = shared_page.evaluate(VERIFY, [asked])
    assert (verdict["status"], python["witnessed"].status) == (status, status)
    assert witnessed_in(verdict)["detail"] == python["witnessed"].detail
    assert ("clock seems slow" in python["witnessed"].detail) == (status == "not checked")


def test_a_browser_without_ml_dsa_neither_passes_nor_accuses(page, replay):
    page.evaluate(NO_ML_DSA)
    for verdict in page.evaluate(VERIFY, [given(case) for name, case in CASES.items() if "ML-DSA" in name]):
        assert (verdict["verified"], verdict["status"]) == (False, "not checked")
        assert "cannot check ML-DSA-44" in witnessed_in(verdict)["detail"]


def test_a_bad_policy_is_refused_with_its_line_and_cause(shared_page):
    large = {"policy": "#" * 2**17 + "\nquorum none", "line": None, "says": "at most 128 KiB"}
    policies = [*VECTORS["bad_policies"], large]
    refusals = shared_page.evaluate(
        VERIFY, [given(CASES["a quorum"], witnessPolicy=each["policy"]) for each in policies]
    )
    for bad, refusal in zip(policies, refusals, strict=True):
        assert refusal.startswith(f"Unreadable: line {bad['line']} of" if bad["line"] else "Unreadable: ")
        assert bad["says"] in refusal


def test_the_deadline_can_be_set(shared_page):
    cases = [given(CASES["one is too few"], witnessDeadlineSeconds=each) for each in (59, 61, "60")]
    late, early, refusal = shared_page.evaluate(VERIFY, cases)
    assert (late["status"], early["status"], refusal[:9]) == ("failed", "not yet", "TypeError")


def test_a_note_may_have_sixteen_signatures_of_five_kilobytes(shared_page):
    case, proof = CASES["a quorum"], Proof.parse(CASES["a quorum"]["proof"])
    large = [Signature(f"witness-{number}.example/{'w' * 200}", "00" * 4, bytes(5120)) for number in range(20)]
    notes = [proof.checkpoint.with_signatures([*large[:count], *proof.checkpoint.signatures()]) for count in (16, 20)]
    read, refused = shared_page.evaluate(
        VERIFY, [given(case, proof=str(replace(proof, checkpoint=each))) for each in notes]
    )
    assert (read["verified"], witnessed_in(read)["existedBy"]) == (True, "2026-08-14T11:20:02.000Z")
    assert refused["checks"][0]["detail"] == "a checkpoint is at most 128 KiB"


def test_the_page_fails_a_forgery_and_keeps_the_file_past_a_mistyped_policy(replay):
    forged = given(CASES["a forgery beside a quorum"])
    replay["keys"].fill(VECTORS["keys"][0])
    replay["witness-policy"].fill("quorum ann")
    replay.paste(forged["file"])
    expect(replay["problem"]).to_contain_text("Line 1 of the witness policy: no line above defines")
    replay["witness-policy"].fill(forged["witnessPolicy"])
    replay.press("Check again")
    replay.expect_verdict("Failed verification")
    expect(replay["checks"].locator("[data-check=witnessed]")).to_contain_text("is forged")
    replay.paste(json.dumps(VECTORS["receipt"]))
    replay.expect_verdict("Not checked")
    expect(replay["verdict-text"]).to_contain_text("The signature holds, but")


def test_a_round_is_not_yet_witnessed_and_then_is(page, sqlite_site, tmp_path):
    with running_witnesses([sqlite_site.key], ("ann", "bob")) as (ann, bob):
        (tmp_path / "policy").write_text(policy := policy_text([ann, bob]))
        bob.answer = 503, "away"
        with Server(*sqlite_site.flags, "--witness-policy", tmp_path / "policy") as server:
            service, asked = Service(server), sent(page, "GetProof")
            round_id = service.play("alice", "three-card")["roundId"]
            replay = ReplayScreen.open(page, service, round=round_id)
            replay.expect_verdict("Verified")
            with page.expect_download() as saved:
                replay.press("Save the evidence")
            replay["witness-policy"].fill(policy)
            replay.press("Check again")
            replay.expect_verdict("Not yet witnessed")
            expect(replay["verdict-witnesses"]).to_be_hidden()
            # Past the deadline, the service's own copy has no excuse.
            page.clock.set_fixed_time(datetime.now(UTC) + timedelta(hours=2))
            replay.press("Check again")
            replay.expect_verdict("Failed verification")
            expect(replay["fetch-again"]).to_be_hidden()

            bob.answer = None
            fetch = """async ([roundId, witnessPolicy]) => {
                const { connect } = await import("./assets/client/index.js");
                return connect({ url: "./" }).evidence({ roundId }, { witnessPolicy });
            }"""
            wait_until(lambda: page.evaluate(fetch, [round_id, policy])["verified"])
            file = page.evaluate(fetch, [round_id, policy])["file"]
            assert verify(file, [sqlite_site.key], witness_policy=WitnessPolicy.parse(policy)).verified
            replay["file"].set_input_files(saved.value.path())
            replay.expect_verdict("Not witnessed in this copy")
            expect(replay["verdict-text"]).to_contain_text("Fetch it again")
            expect(replay["money-doubt"]).to_be_hidden()
            page.get_by_role("link", name="Fetch it again").click()
            replay.expect_verdict("Verified")
            said = r"The witnesses ann and bob vouch that the record existed by \d+ \w+ \d{4}, [\d:]{8} UTC\."
            expect(replay["verdict-witnesses"]).to_have_text(re.compile(said))
    assert "witnessed" not in asked[0]
    assert "witness ann" in asked[-1]["witnessed"]["policy"] and "127.0.0.1" not in json.dumps(asked)
