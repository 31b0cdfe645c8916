"""Three witnesses, of which the replicas' policy needs two, and what can go wrong with them."""

import time
from contextlib import contextmanager
from functools import partial

from baccarat import Checkpoint
from baccarat.evidence.keys import VerifierKey
from baccarat.v1 import audit_pb2
from tests.support.waiting import wait_until
from tests.support.witnesses import policy_text, running_witnesses, witnessed_size

QUORUM = 2


class Witnesses:
    """`log_key` is how they know the log now. `file` has the policy."""

    def __init__(self, members, file):
        self.members, self.file = members, file

    def enrol(self, log_key):
        """They forget nothing, so a log that has lost records needs a new origin line."""
        self.log_key = VerifierKey.parse(log_key)
        for each in self.members:
            each.log_keys.append(self.log_key)
        self.file.write_text(policy_text(self.members, QUORUM, [self.log_key]))

    def trees(self):
        """The size and root that each has cosigned last."""
        return [tree for each in self.members if (tree := each.trees.get(self.log_key.origin))]

    def have_seen(self, size):
        return sum(seen >= size for seen, _ in self.trees()) >= QUORUM


@contextmanager
def witnessing(log_key, folder):
    with running_witnesses([]) as members:
        witnesses = Witnesses(members, folder / "policy.txt")
        witnesses.enrol(log_key)
        yield witnesses


def witnesses_down(harness):
    """One goes, and the other two still cosign. Then a second goes, which holds up no round."""
    first, second, _ = harness.random.sample(harness.witnesses.members, 3)
    with first.down():
        started = time.monotonic()
        size = _size_after_a_round(harness)
        wait_until(lambda: _witnessed_size(harness) >= size, 60)
        harness.figures["witness"].append(seconds := time.monotonic() - started)
        with second.down():
            harness.seconds_to_serve()
            size = _size_after_a_round(harness)
            assert _witnessed_size(harness) < size
    wait_until(lambda: _witnessed_size(harness) >= size, 60)
    return f"two cosigned a round in {seconds:.1f} s; with one left play went on, and was cosigned later"


def _size_after_a_round(harness):
    harness.insist("GetProof", audit_pb2.GetProofRequest(round_id=harness.play(None).round_id))
    return Checkpoint.parse(harness.insist("GetCheckpoint", audit_pb2.GetCheckpointRequest()).checkpoint).size


def _witnessed_size(harness):
    return witnessed_size(partial(harness.insist, "GetCheckpoint"))
