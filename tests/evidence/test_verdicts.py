"""Each check holds or fails by itself."""

import json
from dataclasses import replace

import pytest

from baccarat import Receipt, Unreadable, verify
from baccarat.evidence.files.documents import Document
from baccarat.evidence.log.checkpoints import Checkpoint
from tests.evidence.samples import EVIDENCE, KEYS, LOG, RECEIPT, SIGNER, STRANGER, Log, having, played

KEPT = {"commitment": RECEIPT.record["commitment"], "client_seed": "lucky"}
REPLAYED = ["commitment", "cards", "payouts"]


def check(document, keys=KEYS, **kept):
    return verify(json.dumps(document.to_json()), keys, **kept)


def logged(receipt, announcement=EVIDENCE.announcement):
    return Log([announcement, receipt]).evidence(1, 0)


def resigned(receipt, key=SIGNER, **change):
    return Receipt.sign({**receipt.record, **change}, key)


def test_everything_holds_for_an_evidence_file():
    assert having(check(EVIDENCE, **KEPT), "held") == ["signature", *REPLAYED, "inclusion", "announced", "fairness"]
    assert check(LOG.evidence(2, 1))["announced"].detail.startswith("commitment 01a0")


def test_a_receipt_alone_says_what_it_cannot_show():
    verdict = verify(str(RECEIPT), KEYS)
    assert verdict.verified
    assert having(verdict, "not checked") == ["inclusion", "announced", "fairness"]


def test_without_a_key_only_the_replay_holds():
    verdict = check(EVIDENCE, [])
    assert (having(verdict, "held"), verdict.verified, verdict.failed) == (REPLAYED, False, False)


UNTRUSTED = Checkpoint.sign(LOG.checkpoint.size, LOG.checkpoint.root, [STRANGER])
FORK = Log([*LOG.receipts[:-1], played("bob", 2)])
CHEATS = {
    "an unknown signer": (logged(resigned(RECEIPT, STRANGER)), ["signature"]),
    "other cards": (logged(resigned(RECEIPT, player_cards=["AS", "AS"])), ["cards", "fairness"]),
    "another payout": (logged(resigned(RECEIPT, payouts=RECEIPT.record["payouts"][:1] * 2)), ["payouts"]),
    "another round's proof": (replace(EVIDENCE, proof=LOG.proof(5)), ["inclusion"]),
    "an untrusted checkpoint": (replace(EVIDENCE, proof=replace(EVIDENCE.proof, checkpoint=UNTRUSTED)), ["inclusion"]),
    "another player's announcement": (logged(RECEIPT, resigned(EVIDENCE.announcement, player_id="bob")), ["announced"]),
    "an older announcement": (LOG.evidence(4, 1), ["announced"]),
    "a key as announcement": (LOG.evidence(4, 0), ["announced"]),
    "another commitment": (logged(RECEIPT, resigned(EVIDENCE.announcement, next_commitment="0" * 64)), ["announced"]),
    "a forged announcement": (logged(RECEIPT, resigned(EVIDENCE.announcement, STRANGER)), ["announced"]),
    "announced afterwards": (Log([RECEIPT, EVIDENCE.announcement]).evidence(0, 1), ["announced"]),
    "announced in a fork": (replace(EVIDENCE, announcement_proof=FORK.proof(2)), ["announced"]),
    "dealt with another client seed": (logged(played("zoë", 2, client_seed="the house's")), ["fairness"]),
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails_its_own_check(name):
    document, fails = CHEATS[name]
    assert having(check(document, **KEPT), "failed") == fails


def test_a_seed_that_is_not_the_committed_one_is_unfair():
    other = played("bob", 1)
    verdict = check(Document(resigned(other, commitment=KEPT["commitment"])), **KEPT)
    assert having(verdict, "failed") == ["commitment", "fairness"]


@pytest.mark.parametrize(
    "change", [{"proof": None}, {"announcement_proof": None}, {"announcement_proof": Log(LOG.receipts[:3]).proof(2)}]
)
def test_only_one_tree_shows_that_the_announcement_came_first(change):
    assert check(replace(EVIDENCE, **change))["announced"].status == "not checked"


@pytest.mark.parametrize(
    ("kept", "status"),
    [
        ({**KEPT, "commitment": f" {KEPT['commitment'].upper()}\n"}, "held"),
        ({"commitment": KEPT["commitment"]}, "not checked"),
        ({"client_seed": "lucky"}, "not checked"),
        ({"commitment": "0" * 64}, "failed"),
        ({"client_seed": ""}, "failed"),
        ({**KEPT, "client_seed": "lucky "}, "failed"),
    ],
)
def test_fairness_needs_both_things_that_the_player_kept(kept, status):
    assert check(EVIDENCE, **kept)["fairness"].status == status


def test_an_empty_client_seed_shows_no_fairness():
    verdict = check(Document(played("zoë", 2, client_seed="")), commitment=KEPT["commitment"], client_seed="")
    assert verdict["fairness"].status == "not checked"


def test_what_was_kept_is_never_passed_over_or_held_against_the_operator():
    with pytest.raises(Unreadable, match="64 hex digits"):
        check(EVIDENCE, commitment=KEPT["commitment"][:-1])
    with pytest.raises(Unreadable, match="not a commitment record"):
        check(Document(LOG.receipts[1]), **KEPT)
