"""`baccarat verify`, and the reading of files that other commands share with it."""

import json
import subprocess

import pytest
from typer.testing import CliRunner

from baccarat import BadEvidence, Unreadable
from baccarat.cli.main import build_app
from baccarat.cli.read.evidence_files import load_checkpoint, load_documents
from baccarat.evidence.files.documents import MAX_DOCUMENT_BYTES
from baccarat.evidence.keys import TrustedKeys
from tests.evidence.samples import DOCUMENTS, EVIDENCE, EXPORT, KEYS, LOG, RECEIPT, SELECTION, STRANGER, TRUSTED
from tests.support.server import BACCARAT, environment

FILES = {
    "receipt": json.dumps(DOCUMENTS["receipt"], indent=2, ensure_ascii=False),
    "evidence": json.dumps(DOCUMENTS["evidence"], indent=2, ensure_ascii=False),
    "reply": json.dumps(DOCUMENTS["PlayRound"], ensure_ascii=False),
    "export": "".join(EXPORT),
    "selection": "".join(SELECTION),
}
KEPT = ["--commitment", RECEIPT.record["commitment"], "--client-seed", "lucky"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sent"


@pytest.fixture
def verify(path):
    """Run the command in this process, which is many times quicker."""

    def run(content, *flags, keys=KEYS, expect=0):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["verify", str(path), *flags, *(f"--key={key}" for key in keys)]
        unset = {"BACCARAT_KEY": None, "BACCARAT_JSON": None}
        result = CliRunner().invoke(build_app("verify"), arguments, env=unset, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result

    return run


def test_it_tells_the_round_and_says_what_held(verify):
    lines = verify(FILES["evidence"], *KEPT).stdout.splitlines()
    assert lines[:2] == [f"Round {RECEIPT.record['round_id']}", "zoë's round 2 at punto-banco, 2026-08-14 11:20:00 UTC"]
    names = ["signature", "commitment", "cards", "payouts", "inclusion", "announced", "fairness"]
    assert [line.split()[:2] for line in lines[-9:-2]] == [[name, "held"] for name in names]
    assert lines[-1] == "Verified."


def test_a_failure_is_exit_1_and_tells_no_story(verify):
    told = verify(FILES["evidence"], *KEPT[:3], "another", expect=1).stdout
    assert [line.split()[0] for line in told.splitlines() if "FAILED" in line] == ["fairness"]
    assert told.splitlines()[-1].startswith("The record holds, but differs from what was kept.")
    assert "is dealt" not in told
    twice = verify(FILES["receipt"].replace("{", '{"key_id": "",', 1), "--json", expect=1)
    assert [check["name"] for check in json.loads(twice.stdout)["checks"]] == ["format"]


@pytest.mark.parametrize("name", FILES)
def test_without_a_key_nothing_is_verified(verify, name):
    assert "give the operator's public key" in verify(FILES[name], keys=[], expect=2).stdout


@pytest.mark.parametrize("name", FILES)
def test_a_copy_verifies_however_it_was_saved(verify, name):
    text = FILES[name]
    for copy in (
        text.rstrip(),
        "\n \n\n" + text.replace("\n", "\n\n"),
        text.replace("\n", "\r"),
        *(text.replace("\n", "\r\n").encode(each) for each in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
    ):
        assert verify(copy).stdout.endswith("Verified.\n")


UNREADABLE = {
    "empty": ("", "empty or cut off"),
    "a cut-off receipt": (FILES["receipt"][:-30], "cut off"),
    "an export cut in a line": (FILES["export"][:-300], "cut off"),
    "an export cut after a line": ("".join(EXPORT[:-1]), "cut off"),
    "cut in a character": (FILES["export"].encode().partition(b"\xab")[0], "cut off"),
    "cut in a UTF-16 character": (FILES["export"].encode("utf-16")[:-301], "cut off"),
    "oversized": (FILES["receipt"] + " " * MAX_DOCUMENT_BYTES, "at most 1,024 KiB"),
    "only blank lines": ("\n" * (MAX_DOCUMENT_BYTES + 9), "at most 1,024 KiB"),
    "an oversized line": (EXPORT[0] + "x" * 3 * MAX_DOCUMENT_BYTES, "at most 1,024 KiB"),
    "nested": ("[" * 17 + "]" * 17, "nested"),
    "deeply nested": ('{"record":' * 100_000, "nested"),
    "a long number": ("9" * 100_000, "too many digits"),
    "a picture": (b"\x89PNG\r\n\x1a\n", "not UTF-8 text"),
    "an export as one list": (json.dumps([json.loads(line) for line in EXPORT], indent=2), "is a list"),
    "other JSON": ('{"hello": 1}', "not a receipt"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_is_exit_2_with_one_line(verify, name):
    content, message = UNREADABLE[name]
    result = verify(content, expect=2)
    assert message in result.stderr.partition("/sent: ")[2]
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_an_exports_faults_are_named_in_text_and_in_json(verify):
    edited = "\n" + FILES["export"].replace("slip-2", "slip-9")
    subject = f"round {RECEIPT.record['round_id']} on line 7"
    assert verify(edited, expect=1).stdout.startswith(f"{subject}: the signature does not match")
    findings = json.loads(verify(edited, "--json", expect=1).stdout)["findings"]
    assert [each["subject"] for each in findings] == [subject, "the checkpoint"]
    assert "this file is an export" in verify(FILES["export"], *KEPT, expect=2).stderr


def test_only_the_first_faults_are_listed_and_all_are_counted(verify):
    ruined = EXPORT[0] + "{}\n" * 500 + '{"end": 500}\n'
    lines = verify(ruined, expect=1).stdout.splitlines()
    assert lines[99].startswith("line 101: ")
    assert lines[100] == "401 more faults not listed; raise --max-findings."
    assert lines[101].split() == ["format", "FAILED", "500", "faults"]
    for most, left_out in ((0, 501), (3, 498), (501, 0)):
        told = json.loads(verify(ruined, "--json", f"--max-findings={most}", expect=1).stdout)
        assert (len(told["findings"]), told["findings_left_out"]) == (most, left_out)


def test_the_real_command_reads_a_pipe():
    command = [*BACCARAT, "verify", "/dev/stdin", "--json", "--key", KEYS[0]]
    sent = FILES["export"].encode("utf-16")
    done = subprocess.run(command, input=sent, capture_output=True, env=environment(), timeout=60)
    assert (done.returncode, json.loads(done.stdout)["verified"]) == (0, True)


def test_documents_are_loaded_from_any_kind_of_file(path):
    path.write_text(FILES["evidence"], encoding="utf-16")
    assert list(load_documents(path)) == [EVIDENCE]
    path.write_text(FILES["export"], encoding="utf-8")
    assert [document.receipt for document in load_documents(path)] == LOG.receipts
    path.write_text(FILES["export"].replace('"number":2', '"number":0'), encoding="utf-8")
    with pytest.raises(BadEvidence, match="sent: line 6"):
        list(load_documents(path))


def test_a_checkpoint_is_loaded_only_if_a_trusted_key_signed_it(path):
    path.write_text(LOG.checkpoint.text, encoding="utf-16", newline="\r\n")
    assert load_checkpoint(path, TRUSTED) == LOG.checkpoint
    with pytest.raises(BadEvidence, match=r"sent: .* not signed"):
        load_checkpoint(path, TrustedKeys([STRANGER.verifier]))
    path.write_text(LOG.checkpoint.text[:30], encoding="utf-8")
    with pytest.raises(Unreadable, match="sent: not a checkpoint"):
        load_checkpoint(path, TRUSTED)
