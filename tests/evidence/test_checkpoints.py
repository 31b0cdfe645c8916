import json
from dataclasses import replace

import pytest

from baccarat import BadEvidence, Unreadable
from baccarat.evidence.canonical import to_base64
from baccarat.evidence.files.documents import read_checkpoint
from baccarat.evidence.keys import SigningKey, TrustedKeys
from baccarat.evidence.log.checkpoints import MAX_NOTE_CHARACTERS, MAX_SIGNATURES, Checkpoint, Proof
from tests.evidence.samples import DOCUMENTS, EVIDENCE, LOG, ORIGIN, RECEIPT, SIGNER, STRANGER, TRUSTED

CHECKPOINT, NOTE, PROOF = LOG.checkpoint, LOG.checkpoint.text, str(EVIDENCE.proof)
SIGNATURE_LINE = NOTE.partition("\n\n")[2]


def signed_by(*keys, size=CHECKPOINT.size):
    return Checkpoint.sign(size, CHECKPOINT.root, keys).text


def test_a_checkpoint_and_a_proof_read_back():
    assert NOTE.startswith(f"{ORIGIN}\n7\n{to_base64(CHECKPOINT.root)}\n\n— {ORIGIN} ")
    assert Checkpoint.parse(NOTE) == CHECKPOINT
    assert PROOF.startswith("c2sp.org/tlog-proof@v1\nindex 4\n")
    assert Proof.parse(PROOF) == Proof.parse(PROOF.replace("index", "extra AAAA\nindex", 1)) == EVIDENCE.proof


def test_any_one_trusted_signature_is_enough():
    note = signed_by(STRANGER, SIGNER) + f"— witness.example {to_base64(bytes(76))}\n"
    for key in (SIGNER, STRANGER):
        Checkpoint.parse(note).check_signature(TrustedKeys([key.verifier]))
    with pytest.raises(BadEvidence, match="not signed by any"):
        Checkpoint.parse(note).check_signature(TrustedKeys([]))


@pytest.mark.parametrize(
    ("note", "fault"),
    [
        (signed_by(STRANGER), "not signed by any"),
        (NOTE.replace("\n7\n", "\n8\n"), "does not match"),
        (NOTE.replace("\n\n", "\nan extension\n\n"), "does not match"),
        (NOTE + signed_by(SIGNER, size=8).partition("\n\n")[2], "does not match"),
        (NOTE.replace(ORIGIN, "other.example", 1), "not signed by any"),
        (NOTE[:-3] + "\n", "cut off"),
    ],
)
def test_a_checkpoint_that_no_trusted_key_signed(note, fault):
    with pytest.raises(BadEvidence, match=fault):
        Checkpoint.parse(note).check_signature(TRUSTED)


@pytest.mark.parametrize(
    "note",
    [
        "",
        NOTE[:-1],
        NOTE.removesuffix(SIGNATURE_LINE),
        NOTE.replace("—", "-"),
        *(NOTE.replace("\n7\n", f"\n{size}\n") for size in ("07", "-7", "\u0667", "7" * 19)),
        NOTE + SIGNATURE_LINE * MAX_SIGNATURES,
        pytest.param(NOTE.replace("\n\n", f"\n{'x' * MAX_NOTE_CHARACTERS}\n\n"), id="oversized"),
        pytest.param(NOTE.replace("\n\n", "\n\ud800\n\n"), id="not Unicode"),
    ],
    ids=len,
)
def test_what_is_not_a_checkpoint(note):
    with pytest.raises(Unreadable, match="checkpoint"):
        Checkpoint.parse(note)


def test_a_proof_holds_only_for_its_own_record_and_log():
    EVIDENCE.proof.check(ORIGIN, RECEIPT.body)
    with pytest.raises(BadEvidence, match="does not lead"):
        EVIDENCE.proof.check(ORIGIN, LOG.receipts[5].body)
    foreign = Checkpoint.sign(CHECKPOINT.size, CHECKPOINT.root, [SigningKey("other.example", b"s" * 32)])
    with pytest.raises(BadEvidence, match="another log"):
        replace(EVIDENCE.proof, checkpoint=foreign).check(ORIGIN, RECEIPT.body)


SAVED = {
    "as it is": NOTE,
    "no last newline": NOTE.rstrip(),
    "blank lines around": f"\n\n{NOTE}\n\n",
    "indented, with trailing spaces": "".join(f"    {line} \n" for line in NOTE.splitlines()),
    "CRLF": NOTE.replace("\n", "\r\n"),
    "CR": NOTE.replace("\n", "\r"),
    "in a Markdown fence": f"```\n{NOTE}```\n",
    "a proof": PROOF,
    "GetCheckpoint": json.dumps({"checkpoint": NOTE}),
    "GetProof": json.dumps(DOCUMENTS["GetProof"]),
    "an evidence file": json.dumps(DOCUMENTS["evidence"], indent=2),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_checkpoint_as_people_keep_it(form):
    assert read_checkpoint(SAVED[form]) == CHECKPOINT
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        assert read_checkpoint(SAVED[form].encode(encoding)) == CHECKPOINT


def test_a_receipt_holds_no_checkpoint():
    with pytest.raises(Unreadable, match="holds no checkpoint"):
        read_checkpoint(str(RECEIPT))
