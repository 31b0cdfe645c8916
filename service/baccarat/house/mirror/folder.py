"""Reading a mirror. docs/support/mirrors.md gives its layout. Nothing here is trusted until it is checked."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import orjson

from baccarat.base.files import read_limited
from baccarat.base.text import decode_saved
from baccarat.evidence.canonical import BadEvidence, Unreadable, canonical, parse_json
from baccarat.evidence.files.documents import MAX_DOCUMENT_BYTES, read_checkpoint
from baccarat.evidence.log import merkle, tiles
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.tiles import Bundle, DamagedFile, Tile
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import RECOVERY

MAX_BUNDLE_BYTES = 64 * 1024 * 1024


class Entry(NamedTuple):
    """A leaf's bytes, and the line that has their signature. That line has the record too, if it is `whole`."""

    body: bytes
    line: str
    whole: bool = False

    @property
    def receipt(self) -> Receipt:
        try:
            record = {} if self.whole else {"record": parse_json(self.body.decode())}
        except UnicodeDecodeError:
            raise Unreadable("the record is not UTF-8 text") from None
        signed = parse_json(self.line)
        receipt = Receipt.from_json(record | signed if isinstance(signed, dict) else None)
        if receipt.body != self.body:
            raise BadEvidence("the record is not in its signed form")
        return receipt


@dataclass(frozen=True)
class Mirror:
    """A mirror as it was at one checkpoint. An export may add to it meanwhile."""

    folder: Path

    @cached_property
    def checkpoint(self) -> Checkpoint:
        path = self.folder / tiles.CHECKPOINT
        if not path.is_file():
            raise Unreadable(f"{self.folder} is not a mirror: it has no checkpoint; `export --format tiles` makes one")
        try:
            return read_checkpoint(read_limited(path, MAX_DOCUMENT_BYTES))
        except ValueError as error:
            raise (BadEvidence if isinstance(error, BadEvidence) else Unreadable)(f"{path}: {error}") from None

    def read_tile(self, tile: Tile) -> bytes:
        path, data, width = self._read(tile, None, tiles.WIDTH * merkle.HASH_BYTES)
        if len(data) != width * merkle.HASH_BYTES:
            raise DamagedFile(path, f"has {len(data):,} bytes, not {width * merkle.HASH_BYTES:,}")
        return data[: tile.width * merkle.HASH_BYTES]

    def prove_consistency(self, old_size: int, new_size: int) -> list[bytes]:
        spans = merkle.consistency_spans(old_size, new_size)
        return [tiles.span_hash(span, self.checkpoint.size, self.read_tile) for span in spans]

    def with_checked_root(self) -> Self:
        """Raises unless the tiles at the right edge are those that the checkpoint signs."""
        size = self.checkpoint.size
        if tiles.span_hash((0, size), size, self.read_tile) != self.checkpoint.root:
            raise DamagedFile(self.folder / tiles.CHECKPOINT, "signs another tree than the one in the tiles")
        return self

    def read_entries(self, tile: Tile) -> list[Entry]:
        path, data, width = self._read(tile, Bundle.SIGNATURES, MAX_BUNDLE_BYTES)
        try:
            lines = [line for line in decode_saved(data).split("\n", 4 * tiles.WIDTH) if line.strip()]
            _check_count(lines, width)
            if '"record"' in lines[0]:
                return [Entry(_record_in(line), line, whole=True) for line in lines[: tile.width]]
        except ValueError as error:
            raise DamagedFile(path, str(error)) from None
        path, data, width = self._read(tile, Bundle.ENTRIES, MAX_BUNDLE_BYTES)
        try:
            _check_count(bodies := tiles.split_entries(data), width)
        except ValueError as error:
            raise DamagedFile(path, str(error)) from None
        return list(map(Entry, bodies[: tile.width], lines))

    def read_receipts(self) -> Iterator[Receipt]:
        for tile in tiles.leaf_tiles(0, self.checkpoint.size):
            yield from (entry.receipt for entry in self.read_entries(tile))

    def skim(self, wanted: Callable[[bytes], object], end: int | None = None) -> Iterator[Receipt]:
        """Quickly, the records before `end` whose bytes are wanted. It passes over damage, which an audit names."""
        for tile in tiles.leaf_tiles(0, self.checkpoint.size if end is None else end):
            with suppress(DamagedFile):
                for entry in self.read_entries(Tile.at(0, tile.number, self.checkpoint.size))[: tile.width]:
                    if wanted(entry.body):
                        with suppress(BadEvidence, Unreadable):
                            yield entry.receipt

    def skim_types(self, *types: str) -> Iterator[Receipt]:
        marks = re.compile(b"|".join(re.escape(mark_of("type", each)) for each in types))
        return (each for each in self.skim(marks.search) if each.record["type"] in types)

    def read_newest(self) -> tuple[Checkpoint, Iterable[Receipt]]:
        """With the recovery records, which are read only if they are asked for."""
        return self.checkpoint, self.skim_types(RECOVERY)

    def _read(self, tile: Tile, bundle: Bundle | None, max_bytes: int) -> tuple[Path, bytes, int]:
        """A file, and its width. A partial one is deleted once the full one is there."""
        for width in dict.fromkeys([tile.width, tiles.WIDTH]):
            path = self.folder / tile._replace(width=width).path(bundle)
            try:
                return path, read_limited(path, max_bytes), width
            except FileNotFoundError:
                continue
            except ValueError as error:
                raise DamagedFile(path, str(error)) from None
        raise DamagedFile(self.folder / tile.path(bundle), "is missing")


def mark_of(field: str, value: str) -> bytes:
    """How a field looks in a record's signed form."""
    return canonical({field: value})[1:-1]


def _check_count(found: Sequence[object], width: int) -> None:
    if len(found) != width:
        raise BadEvidence(f"should have {width} entries, but has {len(found)}")


def _record_in(line: str) -> bytes:
    try:
        return canonical(parse_json(line)["record"])
    except (LookupError, TypeError, orjson.JSONEncodeError):
        raise BadEvidence("has a line that is not a receipt") from None
