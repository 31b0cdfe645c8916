"""Reading a mirror, and adding to it. docs/support/witnesses.md has its layout. What is read is not yet checked."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import orjson

from baccarat.base.files import PRIVATE, PUBLIC, making_folder, read_limited, write_whole
from baccarat.base.text import decode_saved
from baccarat.evidence.canonical import BadEvidence, Unreadable, canonical, naming, parse_json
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
        with naming(path):
            return read_checkpoint(read_limited(path, MAX_DOCUMENT_BYTES))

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

    def skim(self, size: int) -> Iterator[Receipt]:
        """The first `size` records, quickly: without their signatures, and with their shapes unchecked."""
        for entry in self._undamaged_entries(size):
            with suppress(orjson.JSONDecodeError):
                if isinstance(record := orjson.loads(entry.body), dict):
                    yield Receipt(record, entry.body, "", "")

    def find_all(self, record_type: str) -> Iterator[Receipt]:
        mark = canonical({"type": record_type})[1:-1]
        for entry in (each for each in self._undamaged_entries(self.checkpoint.size) if mark in each.body):
            with suppress(BadEvidence, Unreadable):
                if (receipt := entry.receipt).record["type"] == record_type:
                    yield receipt

    def _undamaged_entries(self, size: int) -> Iterator[Entry]:
        """It passes over damaged files, which an audit names."""
        for tile in tiles.leaf_tiles(0, size):
            with suppress(DamagedFile):
                yield from self.read_entries(Tile.at(0, tile.number, self.checkpoint.size))[: tile.width]

    def read_newest(self) -> tuple[Checkpoint, Iterable[Receipt]]:
        """With the recovery records, which are read only if they are asked for."""
        return self.checkpoint, self.find_all(RECOVERY)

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


def _check_count(found: Sequence[object], width: int) -> None:
    if len(found) != width:
        raise BadEvidence(f"should have {width} entries, but has {len(found)}")


def _record_in(line: str) -> bytes:
    try:
        return canonical(parse_json(line)["record"])
    except (LookupError, TypeError, orjson.JSONEncodeError):
        raise BadEvidence("has a line that is not a receipt") from None


class MirrorWriter:
    """It writes the checkpoint last, so a reader or a crash finds the old log or the new.

    `kept` is the checkpoint that the folder has, and `start` the first record that `extend` needs.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._mirror = folder, Mirror(folder)
        self.kept = self._mirror.checkpoint if (folder / tiles.CHECKPOINT).exists() else None
        if self.kept:
            self._mirror.with_checked_root()
        # These are no sign of another use: the tiles and hidden drafts of an export cut short, and a disk's lost+found.
        elif others := {each.name for each in folder.glob("[!.]*")} - {"tile", "lost+found"}:
            raise ValueError(f"{folder} holds {min(others)} and is not a mirror; give a new or empty folder")
        size = self.kept.size if self.kept else 0
        self._edge = tiles.Edge(size, size, self._mirror.read_tile)
        self.start = self._edge.size

    @property
    def previous_leaf_hash(self) -> str:
        before = self._mirror.read_tile(Tile(0, self.start // tiles.WIDTH - 1)) if self.start else b""
        return before[-merkle.HASH_BYTES :].hex()

    def extend(self, checkpoint: Checkpoint, receipts: Iterable[Receipt]) -> None:
        """The caller has proved that the checkpoint extends `kept`, so no file that `kept` needs will change."""
        remaining, filled = iter(receipts), []
        for tile in tiles.leaf_tiles(self.start, checkpoint.size):
            run = list(islice(remaining, tile.width))
            leaves = b"".join(merkle.leaf_hash(each.body) for each in run)
            self._check_unchanged(tile, leaves)
            bundles = tiles.write_bundles(run)
            for bundle, data in bundles.items():
                # Bundles hold players' ids and bets, so a web server under another account may read only tiles.
                self._write(tile.path(bundle), data, PRIVATE)
            for full, hashes in self._edge.add(leaves):
                self._write(full.path(), hashes)
                filled.append(full.path())
            if tile.width == tiles.WIDTH:
                filled += map(tile.path, bundles)
        if self._edge.root != checkpoint.root:
            raise BadEvidence("the records that were sent are not those that the checkpoint signs")
        for partial, hashes in self._edge.tiles:
            self._write(partial.path(), hashes)
        self._write(tiles.CHECKPOINT, checkpoint.text.encode())
        for path in filled:
            shutil.rmtree(self._folder / f"{path}.p", ignore_errors=True)

    def _check_unchanged(self, tile: Tile, leaves: bytes) -> None:
        """A true proof may come with false records, which must not replace those that the mirror has."""
        kept = Tile.at(0, tile.number, self.kept.size if self.kept else 0)
        if kept.width > 0 and not leaves.startswith(self._mirror.read_tile(kept)):
            raise BadEvidence("the records that were sent are not those that the mirror already has")

    def _write(self, name: str, data: bytes, mode: int = PUBLIC) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data, mode=mode)


@contextmanager
def writing_mirror(folder: Path) -> Iterator[MirrorWriter]:
    """One export at a time: the slower of two could put an older checkpoint back."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but a mirror is a folder")
    with making_folder(folder):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError(f"another export is writing to {folder}") from None
            yield MirrorWriter(folder)
        finally:
            os.close(descriptor)
