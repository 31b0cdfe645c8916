"""Go's sumdb/note and sumdb/tlog check what a real server gives."""

import json
import secrets
import subprocess
from dataclasses import dataclass
from itertools import combinations_with_replacement

import pytest
import rfc8785

from baccarat.client.connection import Connection
from baccarat.evidence.keys import SigningKey
from baccarat.house.keys.keyring import Keyring, Purpose, SecretKey
from baccarat.v1 import audit_pb2
from tests.support.calls import play_request
from tests.support.programs import build_go
from tests.support.server import Server
from tests.support.site import ORIGIN, Site

ROUNDS = 6
BAD_SIGNATURE, BAD_PROOF = "invalid signature", "invalid transparency proof"


@dataclass
class Served:
    """The server's answers, as questions for the Go program."""

    keys: list
    checkpoints: list
    inclusions: list
    consistencies: list


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_go("main.go", tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module", params=[1, 2], ids=["one key", "two keys"])
def served(request, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("data"))
    added = [SecretKey(Purpose.SIGNING, False, secrets.token_bytes(32)) for _ in range(request.param - 1)]
    Keyring(ORIGIN, (*site.keyring.keys.values(), *added)).save(site.keys_file, overwrite=True)
    with Server(*site.flags) as server, Connection(server.address) as connection:
        call, audit = connection.call, connection.audit
        round_ids, checkpoints, replies = [], [], []
        for number in range(ROUNDS):
            round_ids.append(
                call(connection.game.PlayRound, play_request(player_id=f"zoë-{number % 2}")).round.round_id
            )
            # The proof waits for the round to be sealed, so each checkpoint is larger than the last.
            replies.append(call(audit.GetProof, audit_pb2.GetProofRequest(round_id=round_ids[-1])))
            checkpoints.append(call(audit.GetCheckpoint, audit_pb2.GetCheckpointRequest()).checkpoint)
        replies += [call(audit.GetProof, audit_pb2.GetProofRequest(round_id=each)) for each in round_ids]
        consistencies = []
        for older, newer in combinations_with_replacement(checkpoints, 2):
            sizes = audit_pb2.GetConsistencyProofRequest(old_size=size_of(older), new_size=size_of(newer))
            hashes = list(call(audit.GetConsistencyProof, sizes).hashes)
            consistencies.append({"older": older, "checkpoint": newer, "hashes": hashes})
        keys = [key.verifier_key for key in call(audit.ListKeys, audit_pb2.ListKeysRequest()).keys]
    assert (len(keys), len(set(map(size_of, checkpoints)))) == (request.param, ROUNDS)
    inclusions = [
        {"proof": proof, "record": rfc8785.dumps(json.loads(receipt)["record"]).decode()}
        for reply in replies
        for proof, receipt in ((reply.proof, reply.receipt), (reply.announcement_proof, reply.announcement))
    ]
    return Served(keys, [{"checkpoint": each} for each in checkpoints], inclusions, consistencies)


@pytest.fixture
def ask(program, served):
    """The different answers to some questions, each without the key that it names."""

    def run(questions):
        lines = [json.dumps({"keys": served.keys, **question}) for question in questions]
        done = subprocess.run(
            [program], input="\n".join(lines), stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=60
        )
        answers = done.stdout.splitlines()
        assert len(answers) == len(lines)
        return {answer.partition(" for key")[0] for answer in answers}

    return run


def size_of(checkpoint):
    return int(checkpoint.split("\n")[1])


def edited(line):
    """Another digit, or another character of base64 that is past a signature's key id."""
    at = -1 if line[-1].isdigit() else -10
    return line[:at] + ("2" if line[at] == "1" else "1") + line[at:][1:]


def each_edited(lines, positions):
    return [[*lines[:at], edited(lines[at]), *lines[at + 1 :]] for at in positions]


def test_go_accepts_the_checkpoints_and_both_kinds_of_proof(ask, served):
    assert ask([*served.checkpoints, *served.inclusions, *served.consistencies]) == {"ok"}


def test_a_checkpoint_opens_under_each_key_alone_and_no_other(ask, served):
    assert ask({**served.checkpoints[-1], "keys": [key]} for key in served.keys) == {"ok"}
    stranger = str(SigningKey(ORIGIN, b"x" * 32).verifier)
    assert ask([{**served.checkpoints[-1], "keys": [stranger]}]) == {"note has no verifiable signatures"}


def test_go_rejects_a_checkpoint_with_any_line_edited(ask, served):
    lines = served.checkpoints[-1]["checkpoint"].split("\n")
    edits = each_edited(lines, [at for at, line in enumerate(lines) if line])
    assert len(edits) == 3 + len(served.keys)
    assert ask({"checkpoint": "\n".join(edit)} for edit in edits) == {BAD_SIGNATURE}


def test_go_rejects_an_edited_inclusion_proof_or_record(ask, served):
    questions = []
    for question in served.inclusions:
        lines = question["proof"].split("\n")
        edits = each_edited(lines, range(2, lines.index("")))
        edits.append([lines[0], f"index {int(lines[1].split()[1]) - 1}", *lines[2:]])
        questions += [{**question, "proof": "\n".join(edit)} for edit in edits]
        questions.append({**question, "record": question["record"].replace("zoë", "zoe")})
    assert ask(questions) == {BAD_PROOF}


def test_go_rejects_an_edited_consistency_proof(ask, served):
    questions = [
        {**question, "hashes": hashes}
        for question in served.consistencies
        if (proof := question["hashes"])
        for hashes in (*each_edited(proof, range(len(proof))), proof[1:])
    ]
    assert ask(questions) == {BAD_PROOF}
