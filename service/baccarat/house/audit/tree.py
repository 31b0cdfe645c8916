"""The audit's check of the stored tree."""

from collections.abc import Iterator, Sequence

from baccarat.evidence.findings import Finding, name_record
from baccarat.evidence.log import merkle
from baccarat.store.queries.log import Leaf


class TreeCheck:
    """Holds each stored node against its stored children, so that a fault is named once, where it lies.

    If they all agree, and the root is the checkpoint's, the leaves are those that it signs.
    """

    def __init__(self, size: int, peaks: Sequence[bytes]) -> None:
        self._size = size
        # None stands for a node that is already reported as missing.
        self._peaks: list[bytes | None] = list(peaks)
        self._previous: Leaf | None = None

    def add(self, leaf: Leaf) -> Iterator[Finding]:
        index = leaf.leaf_index or 0
        if index > self._size:
            yield from self.skip_to(index)
        levels = (~index & (index + 1)).bit_length()
        fits = len(leaf.hashes) == levels * merkle.HASH_BYTES
        if not fits:
            yield Finding("tree", name_record(*leaf.key), f"was not sealed at index {index}, where it now is")
        top = leaf.hashes[: merkle.HASH_BYTES]
        for level in range(1, levels):
            left, right, top = self._peaks.pop(), top, merkle.hash_at(leaf.hashes, level)
            if fits and left and merkle.node_hash(left, right) != top:
                yield from self._name_node(leaf, index, level)
        self._peaks.append(top if fits else None)
        self._size, self._previous = index + 1, leaf

    def skip_to(self, index: int) -> Iterator[Finding]:
        """Report the leaves from here up to `index` as missing, if there are any."""
        if index > self._size:
            gap = f"leaf {self._size}" if index == self._size + 1 else f"leaves {self._size} to {index - 1}"
            yield Finding("tree", gap, "missing from the log")
            self._size, self._peaks, self._previous = index, [None] * index.bit_count(), None

    def _name_node(self, leaf: Leaf, index: int, level: int) -> Iterator[Finding]:
        span = f"leaves {index + 1 - (1 << level)} to {index}"
        if level == 1 and self._previous:
            for each in (self._previous, leaf):
                yield Finding("tree", name_record(*each.key), f"is one of {span}, which were not sealed like this")
        else:
            yield Finding("tree", span, "do not give the hash that is stored for them")
