"""One transaction's work on the log: reading its head with care, and sealing what is queued."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.house.keys.keyring import Keyring
from baccarat.store.errors import StoreError
from baccarat.store.queries import log

MAX_LEAVES_A_SEAL = 5000


class LogBroken(StoreError):
    """To sign on top of the database's log would be to sign a fork."""


class Sealed(NamedTuple):
    """`leaves` is None if another replica was sealing."""

    head: Checkpoint
    leaves: int | None


def seal(connection: Connection, keyring: Keyring, known: Checkpoint | None, *, wait: bool = False) -> Sealed:
    """Give the queue's records their places. The checkpoint must not be shown before this commits."""
    is_ours = log.lock_head(connection, wait=wait)
    if is_ours and known is None and log.read_head(connection) is None and not log.read_hashes(connection, [0]):
        log.append(connection, [], Checkpoint.sign(0, merkle.EMPTY_ROOT, keyring.checkpoint_keys).text)
    head = read_head(connection, keyring.trusted, known)
    if not is_ours or not (queued := log.take_queue(connection, MAX_LEAVES_A_SEAL)):
        return Sealed(head, 0 if is_ours else None)
    return Sealed(extend(connection, keyring, head, queued), len(queued))


def extend(connection: Connection, keyring: Keyring, head: Checkpoint, queued: Sequence[log.Leaf]) -> Checkpoint:
    """The caller has locked the head."""
    peaks = merkle.peaks_of((0, head.size))
    stored = log.read_hashes(connection, [head.size, *(node.last_leaf for node in peaks)])
    tree = merkle.Frontier(head.size, (merkle.hash_at(stored.get(last, b""), level) for last, level in peaks))
    if head.size in stored or tree.root != head.root:
        raise LogBroken(f"the stored leaves are not those that the checkpoint of {head.size} records signs")
    leaves = [log.Leaf(tree.size, each.record_id, each.record_type, tree.append(each.hashes)) for each in queued]
    head = Checkpoint.sign(tree.size, tree.root, keyring.checkpoint_keys)
    log.append(connection, leaves, head.text)
    return head


def read_head(connection: Connection, keys: TrustedKeys, known: Checkpoint | None) -> Checkpoint:
    """The database's checkpoint, if we signed it and it extends `known`, which was seen before this transaction."""
    text = log.read_head(connection)
    if known and text == known.text:
        return known
    try:
        head = Checkpoint.parse(text or "")
        head.check_signature(keys)
    except (BadEvidence, Unreadable) as bad:
        raise LogBroken(f"the database's checkpoint is not one of ours: {bad}") from None
    if known and (fault := find_break(connection, known, head)):
        raise LogBroken(fault)
    return head


def find_break(connection: Connection, old: Checkpoint, head: Checkpoint) -> str | None:
    """How the database's log fails to extend an older checkpoint, if it does."""
    if head.size < old.size:
        return f"the log has been rolled back: it has {head.size:,} records, but once had {old.size:,}"
    proof = span_hashes(connection, merkle.consistency_spans(old.size, head.size))
    try:
        merkle.check_consistency(old.size, old.root, head.size, head.root, proof)
    except BadEvidence:
        return f"the log has forked: its first {old.size:,} records are not those that were once signed"
    return None


def span_hashes(connection: Connection, spans: Sequence[merkle.Span]) -> list[bytes]:
    """The hashes of a proof, from O(log n) rows. A missing leaf gives a hash that fails its check."""
    wanted = [node.last_leaf for span in spans for node in merkle.peaks_of(span)]
    stored = dict.fromkeys(wanted, b"") | (log.read_hashes(connection, wanted) if wanted else {})
    return [merkle.span_hash(span, stored) for span in spans]
