"""Reading the evidence that people hand in: checkpoints, receipts, evidence files and exports."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from baccarat.base.files import errors_naming, read_limited
from baccarat.base.text import decode_saved, describe_undecodable, name_stray
from baccarat.cli.options import setting
from baccarat.evidence.canonical import BadEvidence, Unreadable, naming, parse_json
from baccarat.evidence.files.documents import MAX_DOCUMENT_BYTES, Document, read_checkpoint, read_document
from baccarat.evidence.files.exports import Export, is_export
from baccarat.evidence.files.mirrors import Mirror
from baccarat.evidence.findings import Finding, name_receipt
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import tiles
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.records import LaterType

Checkpoints = Annotated[
    list[Path] | None, setting("--checkpoint", "A checkpoint kept outside, or a folder of them. Repeats.")
]
Receipts = Annotated[
    list[Path] | None, typer.Option(help="An export, a mirror, or receipts or evidence files, one a line. Repeats.")
]


def load_checkpoints(paths: Iterable[Path] | None, keys: TrustedKeys | None) -> list[Checkpoint]:
    """Those of files and folders. A folder, such as a mounted ConfigMap, may still be empty."""
    files = []
    for path in paths or ():
        files += sorted(each for each in path.glob("[!.]*") if each.is_file()) if path.is_dir() else [path]
    return [load_checkpoint(file, keys) for file in files]


def load_checkpoint(path: Path, keys: TrustedKeys | None) -> Checkpoint:
    with naming(path):
        data = read_limited(path, MAX_DOCUMENT_BYTES)
    return parse_checkpoint(data, path, keys)


def parse_checkpoint(data: bytes, source: Path | str, keys: TrustedKeys | None) -> Checkpoint:
    """A checkpoint that a trusted key signed. Without `keys`, that is for the caller to check."""
    with naming(source):
        text = decode_saved(data)
        try:
            checkpoint = read_checkpoint(text)
        except Unreadable as error:
            strays = ((number, name_stray(line.strip())) for number, line in enumerate(text.splitlines(), 1))
            raise Unreadable(
                next((f"{error}; line {at} has {each}" for at, each in strays if each), str(error))
            ) from None
        return checkpoint if keys is None else checkpoint.checked(keys)


@contextmanager
def open_evidence(path: Path, has_lines: Callable[[str], bool] = is_export) -> Iterator[str | Iterator[str]]:
    """The lines of a file whose first line says so, or else its whole text. It reads once, so a pipe will do."""
    with path.open("rb") as raw, io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4])) as file:
        lines = _read_limited_lines(file, path)
        first = _join(lines, until=lambda line: not line.isspace())
        yield chain(io.StringIO(first), lines) if has_lines(first) else first + _join(lines)


def _read_limited_lines(file: io.TextIOBase, path: Path) -> Iterator[str]:
    lines_read = 0
    try:
        with errors_naming(path):
            while line := file.readline(MAX_DOCUMENT_BYTES + 1):
                lines_read += 1
                yield line
    except UnicodeDecodeError as error:
        raise Unreadable(describe_undecodable(error, lines_read)) from None


def _join(lines: Iterator[str], until: Callable[[str], bool] = lambda _: False) -> str:
    """It also stops once the text is too long for a document."""
    text = io.StringIO()
    for line in lines:
        text.write(line)
        if until(line) or text.tell() > MAX_DOCUMENT_BYTES:
            break
    return text.getvalue()


def load_documents(path: Path) -> Iterator[Document]:
    """The one document of a receipt or an evidence file, or each of an export, a mirror or a file with one a line."""
    if (path / tiles.CHECKPOINT).is_file():
        yield from map(Document, Mirror(path).read_receipts())
        return
    with naming(path), open_evidence(path, lambda first: is_export(first) or _is_whole_json(first)) as content:
        if isinstance(content, str):
            yield read_document(content)
            return
        first = next(line for line in content if line.strip())
        lines = chain([first], content)
        for entry in Export(lines) if is_export(first) else _read_lines(lines):
            if isinstance(entry, Finding):
                raise BadEvidence(str(entry))
            yield entry


def signed_documents(paths: list[Path], keys: TrustedKeys, unread: set[str] | None = None) -> Iterator[Document]:
    """Only what a trusted key signed can be held against the database.

    A true record of a later type cannot. It raises `Unreadable`, or, given `unread`, is noted there and passed over.
    """
    for path in paths:
        for document in load_documents(path):
            with naming(f"{path}: {name_receipt(document.receipt)}"):
                document.receipt.check_signature(keys)
                if proof := document.proof:
                    document = replace(document, proof=replace(proof, checkpoint=proof.checkpoint.checked(keys)))
            if not document.receipt.is_later:
                yield document
                continue
            why = f"{path}: {LaterType(document.receipt.record['type'])}"
            if unread is None:
                raise Unreadable(why)
            unread.add(why)


def _is_whole_json(line: str) -> bool:
    try:
        return isinstance(parse_json(line), dict)
    except ValueError:
        return False


def _read_lines(lines: Iterable[str]) -> Iterator[Document]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            with naming(f"line {number}"):
                document = read_document(line)
            yield document
