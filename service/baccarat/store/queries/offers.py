"""The checkpoints that were offered to witnesses, each with the cosignatures that it got."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, delete, select, update

from baccarat.base.clock import MICROSECONDS
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.log.checkpoints import Checkpoint, Signature
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.store.schema import log_offers
from baccarat.store.statements import insert_if_new

RECENT_OFFERS = 64
# Offers older than the recent ones are thinned to one in each such span. They date the rounds that they cover.
KEPT_EVERY_SECONDS = 60

_offers = log_offers.c


class Offer(NamedTuple):
    """`number` counts within an origin line. `witnessed` says that the service's own quorum has cosigned `note`."""

    origin_line: str
    number: int
    size: int
    offered_us: int
    note: str
    witnessed: bool


def add(connection: Connection, offer: Offer) -> bool:
    """False if another replica took that number first. The offer that is now no longer recent may be removed."""
    if not insert_if_new(connection, log_offers, offer._asdict()):
        return False
    key = _key(offer.origin_line, offer.number - RECENT_OFFERS)
    if (old := _first(connection, select(log_offers).where(key))) and not _is_worth_keeping(connection, old):
        connection.execute(delete(log_offers).where(key))
    return True


def _is_worth_keeping(connection: Connection, old: Offer) -> bool:
    if not old.witnessed:
        return False
    kept = newest(connection, old.origin_line, witnessed=True, before=old.number)
    if kept is None or old == newest(connection, old.origin_line, witnessed=True):
        return True
    return old.size > kept.size and old.offered_us - kept.offered_us >= KEPT_EVERY_SECONDS * MICROSECONDS


def add_cosignature(connection: Connection, policy: WitnessPolicy, offer: Offer, signature: Signature) -> None:
    """The caller has checked it against `offer`."""
    key = _key(offer.origin_line, offer.number)
    stored = _first(connection, select(log_offers).where(key).with_for_update())
    if stored is None or not (note := read_note(stored)) or note.body != Checkpoint.parse(offer.note).body:
        return
    if all((each.name, each.key_id) != (signature.name, signature.key_id) for each in note.signatures()):
        note = note.with_signatures([*note.signatures(), signature])
        witnessed = stored.witnessed or policy.is_met_by(policy.named_in(note))
        connection.execute(update(log_offers).where(key).values(note=note.text, witnessed=witnessed))


def newest(connection: Connection, line: str, *, witnessed: bool = False, before: int | None = None) -> Offer | None:
    query = select(log_offers).where(_offers.origin_line == line).order_by(_offers.number.desc())
    query = query.where(_offers.witnessed) if witnessed else query
    return _first(connection, query if before is None else query.where(_offers.number < before))


def remove_beyond(connection: Connection, size: int) -> None:
    connection.execute(delete(log_offers).where(_offers.size > size))


def list_lines(connection: Connection) -> list[str]:
    return list(connection.execute(select(_offers.origin_line).distinct().order_by(_offers.origin_line)).scalars())


def _key(line: str, number: int) -> ColumnElement[bool]:
    return (_offers.origin_line == line) & (_offers.number == number)


def _first(connection: Connection, query: Select[Any]) -> Offer | None:
    row = connection.execute(query.limit(1)).first()
    return Offer._make(row) if row else None


def read_note(offer: Offer) -> Checkpoint | None:
    """None if the row is damaged."""
    try:
        note = Checkpoint.parse(str(offer.note))
        note.signatures()
    except (BadEvidence, Unreadable):
        return None
    return note if (note.origin, note.size) == (offer.origin_line, offer.size) else None


@dataclass(frozen=True, slots=True)
class Witnessed:
    """Asks for the newest cosigned checkpoint, or the `earliest` that will do. `policy` is the caller's own, if any."""

    policy: WitnessPolicy | None = None
    earliest: bool = False


def find_witnessed(connection: Connection, origin: str, sizes: range, wanted: Witnessed) -> Checkpoint | None:
    """One that meets the caller's policy or, failing that, the service's. The caller checks its signatures."""
    order = (each if wanted.earliest else each.desc() for each in (_offers.size, _offers.offered_us))
    query = select(log_offers).where(_offers.size >= sizes.start, _offers.size < sizes.stop).order_by(*order)
    if policy := wanted.policy:
        under_its_lines = query.where(_offers.origin_line.in_(sorted(policy.origin_lines(origin))))
        near = list(map(Offer._make, connection.execute(under_its_lines.limit(RECENT_OFFERS))))
        for note in filter(None, map(read_note, near)):
            if policy.is_met_by(policy.named_in(note)):
                return note
        # The caller's witnesses may have joined later.
        if wanted.earliest:
            return find_witnessed(connection, origin, sizes, Witnessed(policy))
        # Before the first cosignature under a new line, one under the old would only look like a fault.
        if policy.logs and near:
            query = under_its_lines
    found = _first(connection, query.where(_offers.witnessed))
    return read_note(found) if found else None
