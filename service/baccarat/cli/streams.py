"""Standard output and error that a reader may walk away from.

`baccarat verify FILE | head -1` must finish its work and exit with its verdict. Python would raise in the middle of
that work, and Typer would then exit 1, which here means that the evidence fails.
"""

import io
import os
import sys
from typing import TextIO

from typing_extensions import Buffer


class _Stream(io.FileIO):
    """After its first failure, it drops whatever is written. `raises` says whether to report that failure."""

    def __init__(self, descriptor: int, *, raises: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._raises, self._failed = raises, False

    def write(self, data: Buffer, /) -> int:
        if not self._failed:
            try:
                return super().write(data)
            except OSError as error:
                self._failed = True
                # Output that meets a full disk was wanted, and is lost.
                if self._raises and not isinstance(error, ConnectionError):
                    raise OSError(error.errno, error.strerror, "standard output") from None
        return memoryview(data).nbytes


def outlast_readers() -> None:
    sys.stdout, sys.stderr = _reopen(sys.stdout, raises=True), _reopen(sys.stderr, raises=False)


def _reopen(stream: TextIO | None, *, raises: bool) -> TextIO:
    # Python gives None for a stream that the shell closed.
    raw = _Stream(stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY), raises=raises)
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
