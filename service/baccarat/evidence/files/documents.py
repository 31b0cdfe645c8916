"""Receipts, evidence files and checkpoints, read from files as people send them."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from baccarat.base.text import decode_saved, quote
from baccarat.evidence.canonical import BadEvidence, Unreadable, parse_json
from baccarat.evidence.files.replies import in_snake_case
from baccarat.evidence.log.checkpoints import PROOF_HEADER, Checkpoint, Proof
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import ROUNDS

EVIDENCE_FORMAT = "baccarat.evidence.v1"
MAX_DOCUMENT_BYTES = 1024 * 1024

_EVIDENCE_KEYS = {"format", "receipt", "proof", "announcement", "announcement_proof"}
_CODE_FENCE = re.compile(r"```(?:\w++[ \t\r]*+\n)?+(.*)```", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Document:
    """A receipt, and what came with it.

    `announcement` is the record that made a round's commitment public. `reply` is the API's unsigned
    object that the receipt came in.
    """

    receipt: Receipt
    proof: Proof | None = None
    announcement: Receipt | None = None
    announcement_proof: Proof | None = None
    reply: dict[str, Any] | None = None

    @classmethod
    def from_json(cls, value: object) -> "Document":
        if isinstance(value, list):
            raise Unreadable("the JSON is a list; give one receipt, or an export as it was written, a record a line")
        if not isinstance(value, dict):
            return cls(_read_receipt(value))
        played = value.get("round")
        if wrapped := isinstance(played, dict) and "receipt" in played:
            if beside := in_snake_case(value).keys() & (_EVIDENCE_KEYS | {"record"}):
                raise BadEvidence(f"the reply has the key {quote(min(beside))} beside its round, as no reply does")
        elif "receipt" not in value:
            return cls(_read_receipt(value))
        fields = in_snake_case(value["round"] if wrapped else value)
        if fields.get("format", EVIDENCE_FORMAT) != EVIDENCE_FORMAT:
            raise Unreadable(f"the format {quote(fields['format'])} is not {EVIDENCE_FORMAT}; try a newer release")
        unsigned = fields.keys() - _EVIDENCE_KEYS
        # A later release may add fields to a reply, but to an evidence file only under a new format.
        if stray := unsigned if "format" in fields else unsigned & {"record"}:
            raise BadEvidence(f"the file has the key {quote(min(stray))}, which no signature covers")
        announcement = fields.get("announcement")
        document = cls(
            _read_receipt(fields["receipt"]),
            _read_proof(fields.get("proof")),
            None if announcement in (None, "") else _read_receipt(announcement),
            _read_proof(fields.get("announcement_proof")),
            reply=value if wrapped or unsigned else None,
        )
        if document.announcement_proof and not document.announcement:
            raise BadEvidence("there is a proof of an announcement, but no announcement")
        if document.announcement and document.receipt.record["type"] not in ROUNDS and not document.receipt.is_later:
            raise BadEvidence("there is an announcement, but the receipt is not a round's")
        return document

    @property
    def later_type(self) -> str | None:
        """The type of a record here that this release does not know, if there is one."""
        return next((each.record["type"] for each in (self.receipt, self.announcement) if each and each.is_later), None)

    def to_json(self) -> dict[str, object]:
        """An evidence file."""
        parts = {
            "format": EVIDENCE_FORMAT,
            "receipt": self.receipt.to_json(),
            "proof": self.proof and str(self.proof),
            "announcement": self.announcement and self.announcement.to_json(),
            "announcement_proof": self.announcement_proof and str(self.announcement_proof),
        }
        return {name: part for name, part in parts.items() if part}


def read_document(data: bytes | str) -> Document:
    return Document.from_json(parse_json(_decode(data)))


def read_checkpoint(data: bytes | str) -> Checkpoint:
    """The checkpoint in a note, a proof, an evidence file or the API's JSON reply."""
    text = _decode(data).strip()
    if text.startswith("{"):
        value = parse_json(text)
        text = value.get("checkpoint") or value.get("proof")
        if not isinstance(text, str):
            raise Unreadable("the JSON holds no checkpoint")
    # Editors and mail programs add and drop white space at the ends of lines.
    text = "".join(line.strip() + "\n" for line in text.strip().splitlines())
    return Proof.parse(text).checkpoint if text.startswith(PROOF_HEADER) else Checkpoint.parse(text)


def _decode(data: bytes | str) -> str:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise Unreadable(f"a receipt, evidence file or checkpoint is at most {MAX_DOCUMENT_BYTES // 1024:,} KiB")
    try:
        text = data.lstrip("\ufeff") if isinstance(data, str) else decode_saved(data)
    except ValueError as error:
        raise Unreadable(str(error)) from None
    # Text from a chat or a ticket often comes in its Markdown fence.
    return fenced[1] if (fenced := _CODE_FENCE.fullmatch(text.strip())) else text


def _read_receipt(value: object) -> Receipt:
    # The API gives a receipt as JSON text inside its own JSON.
    value = parse_json(value) if isinstance(value, str) else value
    try:
        receipt = Receipt.from_json(value)
    except BadEvidence:
        receipt = Receipt.from_json(_with_integers(value))
    if receipt.is_later:
        return Receipt.from_json(_with_integers(value))
    if receipt.record["type"] in ROUNDS:
        try:
            datetime.fromisoformat(receipt.record["played_at"])
        except ValueError:
            raise BadEvidence("the record's field played_at is malformed: there is no such time") from None
    return receipt


def _with_integers(value: object) -> object:
    """Programs that hold every number as a double write 100.0, whose RFC 8785 form is the 100 that was signed."""
    if isinstance(value, dict):
        return {key: _with_integers(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_with_integers(child) for child in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _read_proof(value: object) -> Proof | None:
    try:
        return None if value is None or value == "" else Proof.parse(str(value))
    except Unreadable as garbled:
        # The JSON around it is whole, so the proof was changed rather than cut off.
        raise BadEvidence(str(garbled)) from None
