"""Choosing the cosigned checkpoint to give a caller."""

from dataclasses import dataclass

from sqlalchemy import Connection

from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.house.witnesses.offering import RECENT_OFFERS, read_note
from baccarat.store.queries import offers


@dataclass(frozen=True, slots=True)
class Witnessed:
    """Asks for the newest cosigned checkpoint, or the `earliest` that will do. `policy` is the caller's own, if any."""

    policy: WitnessPolicy | None = None
    earliest: bool = False


def find_witnessed(connection: Connection, origin: str, sizes: range, wanted: Witnessed) -> Checkpoint | None:
    """One that meets the caller's policy or, failing that, the service's. The caller checks its signatures."""
    if policy := wanted.policy:
        lines = policy.origin_lines(origin)
        near = offers.within(connection, sizes, lines, witnessed=False, earliest=wanted.earliest, limit=RECENT_OFFERS)
        for note in filter(None, map(read_note, near)):
            if policy.is_met_by(policy.named_in(note)):
                return note
        # The caller's witnesses may have joined later.
        if wanted.earliest:
            return find_witnessed(connection, origin, sizes, Witnessed(policy))
        # Before the first cosignature under a new line, one under the old would only look like a fault.
        if policy.logs and near:
            return _find_by_our_quorum(connection, sizes, lines, earliest=False)
    return _find_by_our_quorum(connection, sizes, None, earliest=wanted.earliest)


def _find_by_our_quorum(
    connection: Connection, sizes: range, lines: set[str] | None, *, earliest: bool
) -> Checkpoint | None:
    found = offers.within(connection, sizes, lines, witnessed=True, earliest=earliest, limit=1)
    return read_note(found[0]) if found else None
