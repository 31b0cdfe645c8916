"""Files that must be whole or absent, and reads with a limit."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DEFAULT_DATA_DIR = Path("baccarat-data")


def read_limited(path: Path, max_bytes: int) -> bytes:
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise ValueError(f"the file is larger than the limit of {max_bytes // 1024:,} KiB")
    return data


def write_whole(path: Path, data: bytes, *, overwrite: bool = True, mode: int = 0o644) -> None:
    with writing_whole(path, overwrite=overwrite, mode=mode) as file:
        file.write(data)


@contextmanager
def writing_whole(path: Path, *, overwrite: bool = True, mode: int = 0o644) -> Iterator[BinaryIO]:
    """Write so that a crash leaves the old content or the new. Raises `FileExistsError` unless `overwrite`."""
    # Replacing a link, a device or a pipe with a plain file is never what was meant.
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a plain file")
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        (os.replace if overwrite else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
