"""Files that must be whole or absent, and reads with a limit."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from typing_extensions import Buffer

DEFAULT_DATA_DIR = Path("baccarat-data")
KEYS_FILE_NAME = "keys.json"
# The most that a file allows. The umask, and the mode of a file that it replaces, can only take from it.
PRIVATE, PUBLIC = 0o600, 0o644


def shipped(name: str) -> Path:
    """A file or folder at the top of the repository, which a wheel carries inside the package."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).exists() else package.parents[1] / name


def read_limited(path: Path, max_bytes: int) -> bytes:
    with errors_naming(path), path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise ValueError(f"the file is larger than the limit of {max_bytes // 1024:,} KiB")
    return data


def write_whole(path: Path, data: bytes, *, overwrite: bool = True, mode: int = PRIVATE) -> None:
    with writing_together([path], overwrite=overwrite, mode=mode) as (file,):
        file.write(data)


@contextmanager
def writing_together(paths: Iterable[Path], *, overwrite: bool = True, mode: int = PRIVATE) -> Iterator[list[BinaryIO]]:
    """A crash leaves each file's old content or its new, and none appears until all are on the disk.

    Raises `FileExistsError` unless `overwrite`.
    """
    with ExitStack() as stack:
        drafts = [stack.enter_context(_Draft(path, mode)) for path in paths]
        files: list[BinaryIO] = [io.BufferedWriter(draft) for draft in drafts]
        yield files
        for draft, file in zip(drafts, files, strict=True):
            with errors_naming(draft.path):
                file.flush()
                os.fsync(draft.fileno())
        with ExitStack() as undo:
            for draft in drafts:
                is_new = not draft.path.exists()
                with errors_naming(draft.path):
                    (os.replace if overwrite else os.link)(draft.hidden, draft.path)
                if is_new:
                    undo.callback(draft.path.unlink)
            undo.pop_all()
    for folder in {draft.path.parent for draft in drafts}:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            with errors_naming(folder):
                os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def making_folder(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and take them away again if the work in them fails."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for each in missing:
            with suppress(OSError):
                each.rmdir()
        raise


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """The system names no file when a read or a write fails, as on a full disk."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


class _Draft(io.FileIO):
    """A hidden file beside `path`. Its errors name `path`, and its own name goes when it closes."""

    def __init__(self, path: Path, mode: int) -> None:
        # Replacing a link, a device or a pipe with a plain file is never what was meant.
        self.path = path.resolve()
        if self.path.exists() and not self.path.is_file():
            raise ValueError(f"{self.path} is not a plain file")
        with suppress(FileNotFoundError):
            mode &= self.path.stat().st_mode
        self.hidden = self.path.with_name(f".{self.path.name}.{secrets.token_hex(4)}")
        with errors_naming(self.path):
            super().__init__(os.open(self.hidden, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w")

    def write(self, data: Buffer, /) -> int:
        with errors_naming(self.path):
            return super().write(data)

    def close(self) -> None:
        if not self.closed:
            self.hidden.unlink(missing_ok=True)
        super().close()
