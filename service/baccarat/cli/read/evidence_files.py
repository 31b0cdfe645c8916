"""Reading the evidence that people hand in: checkpoints, receipts, evidence files and exports."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from baccarat.base.files import read_limited
from baccarat.base.text import saved_encoding
from baccarat.evidence.canonical import BadEvidence, Unreadable, parse_json
from baccarat.evidence.files.documents import MAX_DOCUMENT_BYTES, Document, read_checkpoint, read_document
from baccarat.evidence.files.exports import Export, is_export
from baccarat.evidence.findings import Finding, name_receipt
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.checkpoints import Checkpoint


def load_checkpoints(paths: Iterable[Path] | None, keys: TrustedKeys | None) -> list[Checkpoint]:
    """Those of files and folders. A folder, such as a mounted ConfigMap, may still be empty."""
    files = []
    for path in paths or ():
        files += sorted(each for each in path.glob("[!.]*") if each.is_file()) if path.is_dir() else [path]
    return [load_checkpoint(file, keys) for file in files]


def load_checkpoint(path: Path, keys: TrustedKeys | None) -> Checkpoint:
    """A checkpoint that a trusted key signed. Without `keys`, that is for the caller to check."""
    with naming(path):
        checkpoint = read_checkpoint(read_limited(path, MAX_DOCUMENT_BYTES))
        if keys is not None:
            checkpoint.check_signature(keys)
    return checkpoint


@contextmanager
def open_evidence(path: Path, has_lines: Callable[[str], bool] = is_export) -> Iterator[str | Iterator[str]]:
    """The lines of a file whose first line says so, or else its whole text. It reads once, so a pipe will do."""
    with path.open("rb") as raw:
        encoding = saved_encoding(raw.peek(4)[:4])
        file = io.TextIOWrapper(raw, "utf-8-sig" if encoding == "utf-8" else encoding)
        try:
            lines = iter(lambda: file.readline(MAX_DOCUMENT_BYTES + 1), "")
            start = io.StringIO()
            for line in lines:
                start.write(line)
                if not line.isspace() or start.tell() > MAX_DOCUMENT_BYTES:
                    break
            first = start.getvalue()
            yield chain(io.StringIO(first), lines) if has_lines(first) else first + file.read(MAX_DOCUMENT_BYTES + 1)
        except UnicodeDecodeError as error:
            if error.reason in ("unexpected end of data", "truncated data"):
                raise Unreadable("the file is cut off in the middle of a character") from None
            raise Unreadable(f"the file is not {encoding.upper()} text; save it as UTF-8") from None
        finally:
            file.detach()


def load_documents(path: Path) -> Iterator[Document]:
    """The one document of a receipt or an evidence file, or each of an export or of a file with one a line."""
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


def signed_documents(paths: list[Path], keys: TrustedKeys) -> Iterator[Document]:
    """Only what a trusted key signed can be held against the database."""
    for path in paths:
        for document in load_documents(path):
            with naming(path):
                try:
                    document.receipt.check_signature(keys)
                    if document.proof:
                        document.proof.checkpoint.check_signature(keys)
                except BadEvidence as bad:
                    raise BadEvidence(f"{name_receipt(document.receipt)}: {bad}") from None
            yield document


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Say which file or line an error is about."""
    try:
        yield
    except ValueError as error:
        raise (BadEvidence if isinstance(error, BadEvidence) else Unreadable)(f"{path}: {error}") from None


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
