"""Exports: JSON Lines that can be checked offline. docs/support/fairness.md gives the format.

A header line comes first, and an end line last. Between them, an export of the whole log has a receipt a
line, in the log's order. A selection has no checkpoint in its header, and an evidence file on each line.
A player's export is a selection in which only rounds have proofs, and which also holds the service's unsigned notes.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from baccarat.base.text import quote
from baccarat.evidence.canonical import BadEvidence, Unreadable, parse_json
from baccarat.evidence.files.documents import MAX_DOCUMENT_BYTES, Document
from baccarat.evidence.findings import Finding
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import ROUNDS

EXPORT_FORMAT = "baccarat.export.v1"
PLAYER_FORMAT = "baccarat.export.player.v1"


def header_line(checkpoint: Checkpoint | None, export_format: str = EXPORT_FORMAT) -> str:
    return json.dumps({"format": export_format, "checkpoint": checkpoint and checkpoint.text}, ensure_ascii=False)


def note_line(note: object) -> str:
    return json.dumps({"unsigned": note}, separators=(",", ":"))


def end_line(records: int) -> str:
    return json.dumps({"end": records})


def is_export(first_line: str) -> bool:
    # With the key, since a player can put the value alone in a receipt, as a client seed.
    return re.search(r'"format"\s*:\s*"baccarat\.export\.', first_line) is not None


class Export:
    """An export, read a line at a time. `checkpoint` is None for a selection; `line` is the last one read.

    Unsigned notes are only counted, in `notes`.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
        self.records = self.rounds = self.notes = self.line = 0
        self.last: Receipt | None = None
        self.later_types: Counter[str] = Counter()
        header = _parse_line(*next(self._lines, (1, "")))
        if not isinstance(header, dict) or header.get("format") not in (EXPORT_FORMAT, PLAYER_FORMAT):
            raise Unreadable(f"the first line is not the header of a {EXPORT_FORMAT} file; try a newer release")
        self.checkpoint = Checkpoint.parse(str(header["checkpoint"])) if header.get("checkpoint") else None
        self.is_of_player = header["format"] == PLAYER_FORMAT and not self.checkpoint

    def __iter__(self) -> Iterator[Document | Finding]:
        """Each record's line as a document, or as what is wrong with it. Raises `Unreadable` if cut off."""
        for number, line in self._lines:
            self.line = number
            entry: Document | Finding
            try:
                value = _parse_line(number, line)
                if isinstance(value, dict) and value.keys() == {"end"}:
                    yield from self._check_end(number, value["end"])
                    return
                if self.is_of_player and isinstance(value, dict) and value.keys() == {"unsigned"}:
                    self.notes += 1
                    continue
                entry = Document.from_json(value)
                self.last = entry.receipt
                self.rounds += entry.receipt.record["type"] in ROUNDS
                if entry.later_type is not None:
                    self.later_types[entry.later_type] += 1
            except (BadEvidence, Unreadable) as bad:
                if len(line) > MAX_DOCUMENT_BYTES:
                    raise
                # The last line of a file that was cut off is no evidence against anyone.
                if not line.endswith("\n"):
                    break
                entry = Finding("format", f"line {number}", str(bad).removeprefix(f"line {number}: "))
            self.records += 1
            yield entry
        raise Unreadable("the export is cut off: it has no end line")

    def _check_end(self, number: int, counted: object) -> Iterator[Finding]:
        if counted != (found := self.records + self.notes) or isinstance(counted, bool):
            yield Finding("format", f"line {number}", f"counts {quote(counted)} records, but there are {found}")
        if extra := next(self._lines, None):
            yield Finding("format", f"line {extra[0]}", "comes after the end line")


def _parse_line(number: int, line: str) -> object:
    try:
        if len(line) > MAX_DOCUMENT_BYTES:
            raise Unreadable(f"a line is at most {MAX_DOCUMENT_BYTES // 1024:,} KiB")
        return parse_json(line)
    except Unreadable as error:
        raise Unreadable(f"line {number}: {error}") from None
