"""The log as C2SP tlog-tiles: their names, their contents, and the tree that they hold."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import orjson

from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.log import merkle
from baccarat.evidence.receipts import Receipt

HEIGHT = 8
WIDTH = 1 << HEIGHT
MAX_LEVEL = 63
MAX_ENTRY_BYTES = 65_535
CHECKPOINT = "checkpoint"

_LENGTH_BYTES = 2
_PATH = re.compile(r"tile/(entries|signatures|[0-9]{1,2})/((?:x[0-9]{3}/){0,6}[0-9]{3})(?:\.p/([0-9]{1,3}))?")


class DamagedFile(BadEvidence):
    """A file of a mirror that is missing or cut off. Unlike a wrong hash, it is no sign of a fork."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"{path}: {fault}")
        self.path, self.fault = path, fault


class Bundle(StrEnum):
    """The two files beside each tile of leaves. A leaf holds no signature, so the second is our addition."""

    ENTRIES = "entries"
    SIGNATURES = "signatures"


class Tile(NamedTuple):
    """The `number`th run of 256 hashes at a level, or its first `width`."""

    level: int
    number: int
    width: int = WIDTH

    @classmethod
    def at(cls, level: int, number: int, size: int) -> "Tile":
        """As wide as it is in a log of that size."""
        return cls(level, number, min(WIDTH, (size >> HEIGHT * level) - number * WIDTH))

    @property
    def span(self) -> merkle.Span:
        first, shift = self.number * WIDTH, HEIGHT * self.level
        return first << shift, (first + self.width) << shift

    @property
    def nodes(self) -> list[merkle.Node]:
        (start, end), step = self.span, WIDTH**self.level
        return [merkle.Node(last, HEIGHT * self.level) for last in range(start + step - 1, end, step)]

    def path(self, bundle: Bundle | None = None) -> str:
        *leading, last = (each.zfill(3) for each in f"{self.number:,}".split(","))
        whole = "/".join(["tile", str(bundle or self.level), *(f"x{each}" for each in leading), last])
        return whole if self.width == WIDTH else f"{whole}.p/{self.width}"


def parse_path(path: str) -> tuple[Tile, Bundle | None] | None:
    """None for all but the one spelling that a tile or a bundle has."""
    if not (match := _PATH.fullmatch(path)):
        return None
    level, bundle = (int(match[1]), None) if match[1].isdigit() else (0, Bundle(match[1]))
    tile = Tile(level, int(re.sub("[x/]", "", match[2])), int(match[3] or WIDTH))
    return (tile, bundle) if level <= MAX_LEVEL and 0 < tile.width <= WIDTH and tile.path(bundle) == path else None


def leaf_tiles(start: int, size: int) -> Iterator[Tile]:
    """Those that hold the records from `start` on."""
    return (Tile.at(0, number, size) for number in range(start // WIDTH, -(-size // WIDTH)))


def partial_tiles(size: int) -> list[Tile]:
    """The right edge of a log, lowest first."""
    counts = enumerate(size >> shift for shift in range(0, size.bit_length(), HEIGHT))
    return [Tile(level, *divmod(count, WIDTH)) for level, count in counts if count % WIDTH]


def split_hashes(data: bytes) -> list[bytes]:
    return [data[at : at + merkle.HASH_BYTES] for at in range(0, len(data), merkle.HASH_BYTES)]


def span_hash(span: merkle.Span, size: int, read: Callable[[Tile], bytes]) -> bytes:
    """A hash of a proof, or the root, from the tiles of a log of that size."""
    peaks = []
    for last_leaf, height in merkle.peaks_of(span):
        level, above = divmod(height, HEIGHT)
        number, last = divmod(last_leaf >> HEIGHT * level, WIDTH)
        peaks.append(_root(split_hashes(read(Tile.at(level, number, size)))[last + 1 - (1 << above) : last + 1]))
    return merkle.Frontier(peaks=peaks).root


class Edge:
    """The partial tiles of a log that grows a tile of leaves at a time, from the tile that holds record `start`.

    `read` gives the tiles of the log at `size`.
    """

    def __init__(self, start: int, size: int, read: Callable[[Tile], bytes]) -> None:
        self.size = start - start % WIDTH
        self._partial = {
            level: read(Tile.at(level, number, size))[: width * merkle.HASH_BYTES]
            for level, number, width in partial_tiles(self.size)
        }

    def add(self, leaves: bytes) -> list[tuple[Tile, bytes]]:
        """Take the next tile of leaves, and give the tiles that are now full. Only the last may be partial."""
        self.size += len(leaves) // merkle.HASH_BYTES
        self._partial[0], level, full = leaves, 0, []
        while len(self._partial[level]) == WIDTH * merkle.HASH_BYTES:
            hashes = self._partial.pop(level)
            full.append((Tile(level, (self.size >> HEIGHT * (level + 1)) - 1), hashes))
            level += 1
            self._partial[level] = self._partial.get(level, b"") + _root(split_hashes(hashes))
        return full

    @property
    def tiles(self) -> list[tuple[Tile, bytes]]:
        return [(tile, self._partial[tile.level]) for tile in partial_tiles(self.size)]

    @property
    def root(self) -> bytes:
        return span_hash((0, self.size), self.size, lambda tile: self._partial[tile.level])


def write_bundles(receipts: Sequence[Receipt]) -> dict[Bundle, bytes]:
    """If a record is too long for an entry, there is no bundle of entries, and the signatures come with the records."""
    if any(len(each.body) > MAX_ENTRY_BYTES for each in receipts):
        return {Bundle.SIGNATURES: "".join(f"{each}\n" for each in receipts).encode()}
    signatures = (orjson.dumps({"key_id": each.key_id, "signature": each.signature}) for each in receipts)
    return {
        Bundle.ENTRIES: b"".join(len(each.body).to_bytes(_LENGTH_BYTES) + each.body for each in receipts),
        Bundle.SIGNATURES: b"\n".join(signatures) + b"\n",
    }


def split_entries(data: bytes) -> list[bytes]:
    entries: list[bytes] = []
    end = 0
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start])
        if end > len(data) or len(entries) == WIDTH:
            raise BadEvidence(f"is cut off or garbled after {len(entries)} entries")
        entries.append(data[start:end])
    return entries


def _root(hashes: Sequence[bytes]) -> bytes:
    """Of a complete subtree."""
    while len(hashes) > 1:
        hashes = list(map(merkle.node_hash, hashes[::2], hashes[1::2]))
    return hashes[0]
