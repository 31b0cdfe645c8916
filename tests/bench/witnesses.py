"""Play and witnessing with one of three witnesses down or hung, against a server that has no policy."""

import time
from unittest import mock

from baccarat import Checkpoint, Connection
from baccarat.evidence.keys import VerifierKey
from baccarat.v1 import audit_pb2
from tests.bench.figures import show, spread, table, verdict
from tests.bench.load import Work, make_slip, measure
from tests.bench.stage import PLAYERS, product
from tests.support.site import Site
from tests.support.waiting import wait_until
from tests.support.witnesses import policy_text, running_witnesses, witnessed_size

ROUNDS = 4000
HUNG_SECONDS = 600


def run(postgres, postmaster, folder, options, note):
    policy, figures, verdicts = folder / "policy.txt", {}, []
    with running_witnesses([VerifierKey.parse(Site(folder / "witnessed").key)]) as witnesses:
        policy.write_text(policy_text(witnesses))
        with (
            product(postgres, folder / "unwitnessed") as plain,
            product(postgres, folder / "witnessed", more_flags=("--witness-policy", policy)) as witnessed,
        ):
            for target in (plain, witnessed):
                measure(target, Work(), ROUNDS, postmaster)
            troubles = {"down": witnesses[0].down(), "hung": mock.patch.object(witnesses[0], "delay", HUNG_SECONDS)}
            for name, trouble in troubles.items():
                note(f"witnesses: one {name}")
                with trouble:
                    ratios, seconds = _compare(plain, witnessed, postmaster, options.passes)
                figures[name] = {"rate": spread(ratios), "seconds": spread(seconds)}
                verdicts.append(verdict(f"One witness {name}: seconds to a quorum", [max(seconds)], at_most=10))
    rows = [[name, *map(show, each.values())] for name, each in figures.items()]
    return figures, table(["One of three is", "Rate ÷ that with no policy", "Seconds to a quorum"], rows), verdicts


def _compare(plain, witnessed, postmaster, passes):
    ratios, seconds = [], []
    for number in range(passes):
        rates = {}
        for target in (plain, witnessed)[:: -1 if number % 2 else 1]:
            rates[target.address] = measure(target, Work(), ROUNDS, postmaster)["rounds_per_second"]
            if target is witnessed:
                seconds.append(_seconds_to_quorum(witnessed))
        ratios.append(rates[witnessed.address] / rates[plain.address])
    return ratios, seconds


def _seconds_to_quorum(target):
    with Connection(target.address) as connection:
        started = time.monotonic()
        played = connection.game.PlayRound(make_slip(target, PLAYERS), metadata=target.metadata).round
        connection.audit.GetProof(audit_pb2.GetProofRequest(round_id=played.round_id), metadata=target.metadata)
        size = Checkpoint.parse(connection.audit.GetCheckpoint(audit_pb2.GetCheckpointRequest()).checkpoint).size
        wait_until(lambda: witnessed_size(connection.audit.GetCheckpoint) >= size, 120)
        return time.monotonic() - started
