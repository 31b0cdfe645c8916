"""RFC 6962 Merkle trees. The tree does no I/O: a proof names the stored nodes that it needs.

Each leaf is stored with the hashes of the complete subtrees that end at it, its own hash first.
"""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, TypeAlias

from baccarat.evidence.canonical import BadEvidence

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

# The leaves from a first index up to, but without, a second.
Span: TypeAlias = tuple[int, int]


class Node(NamedTuple):
    """The complete subtree of 2^level leaves whose last leaf is `last_leaf`."""

    last_leaf: int
    level: int


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\x00" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def hash_at(stored: bytes, level: int) -> bytes:
    """One hash out of those stored with a leaf."""
    return stored[level * HASH_BYTES : (level + 1) * HASH_BYTES]


class Frontier:
    """A tree's right edge: all that is needed to add a leaf, or to give the root."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def append(self, leaf: bytes) -> bytes:
        """Add a leaf's hash, and return the hashes to store with it."""
        stored = top = leaf
        position = self.size
        while position & 1:
            top = node_hash(self.peaks.pop(), top)
            stored += top
            position >>= 1
        self.peaks.append(top)
        self.size += 1
        return stored

    @property
    def root(self) -> bytes:
        return _join(self.peaks)


def peaks_of(span: Span) -> list[Node]:
    """The complete subtrees that make up a whole tree or one of its nodes, largest first."""
    start, end = span
    peaks = []
    while start < end:
        level = (end - start).bit_length() - 1
        start += 1 << level
        peaks.append(Node(start - 1, level))
    return peaks


def span_hash(span: Span, stored: Mapping[int, bytes]) -> bytes:
    """`stored` has the hashes of the last leaf of each of the span's peaks."""
    return _join([hash_at(stored[node.last_leaf], node.level) for node in peaks_of(span)])


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The nodes whose hashes prove a leaf, lowest first (RFC 6962, section 2.1.1)."""
    start, end, spans = 0, size, []
    while end - start > 1:
        middle = _split(start, end)
        spans.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return spans[::-1]


def consistency_spans(old_size: int, new_size: int) -> list[Span]:
    """The nodes whose hashes prove that a tree extends an older one, lowest first (section 2.1.2)."""
    if not 0 <= old_size <= new_size:
        raise ValueError(f"a log of {new_size} records cannot extend one of {old_size}")
    if old_size == 0:
        return []
    start, end, spans = 0, new_size, []
    while end != old_size:
        middle = _split(start, end)
        spans.append((middle, end) if old_size <= middle else (start, middle))
        start, end = (start, middle) if old_size <= middle else (middle, end)
    # When the old tree is itself a node, the checker already has its hash.
    return ([(start, end)] if start else []) + spans[::-1]


def check_inclusion(leaf: bytes, index: int, size: int, root: bytes, proof: Sequence[bytes]) -> None:
    spans = inclusion_spans(index, size)
    if not 0 <= index < size or len(proof) != len(spans):
        raise BadEvidence(f"the proof does not fit record {index} of a log of {size}")
    top = leaf
    for (start, _), sibling in zip(spans, proof, strict=True):
        top = node_hash(top, sibling) if start > index else node_hash(sibling, top)
    if top != root:
        raise BadEvidence("the proof does not lead from this record to the checkpoint")


def check_consistency(old_size: int, old_root: bytes, new_size: int, new_root: bytes, proof: Sequence[bytes]) -> None:
    if not 0 <= old_size <= new_size or len(proof) != len(spans := consistency_spans(old_size, new_size)):
        raise BadEvidence(f"the proof does not fit logs of {old_size} and {new_size} records")
    old = new = old_root if old_size else EMPTY_ROOT
    for (start, end), sibling in zip(spans, proof, strict=True):
        if end == old_size:
            old = new = sibling
        elif start >= old_size:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    # Every tree extends the empty one.
    if old != old_root or (new != new_root and (old_size > 0 or new_size == 0)):
        raise BadEvidence(f"the log of {new_size} records does not extend the one of {old_size}")


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _join(peaks: Sequence[bytes]) -> bytes:
    if not peaks:
        return EMPTY_ROOT
    top = peaks[-1]
    for peak in reversed(peaks[:-1]):
        top = node_hash(peak, top)
    return top
