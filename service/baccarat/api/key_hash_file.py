"""The file of `--api-key-hash-file`, which admits and revokes keys while a replica serves.

A key works only while the file plainly lists it. Falling back on an earlier version after a bad edit would keep
the very key that the edit was meant to revoke.
"""

import asyncio
import io
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from baccarat.api.access import Access, parse_key_hash
from baccarat.base.files import read_limited

MAX_FILE_BYTES = 256 * 1024
MAX_LOGGED_FAULTS = 10
RELOAD_SECONDS = 0.5

logger = logging.getLogger(__name__)


class _Listing(NamedTuple):
    key_hashes: set[str]
    faults: list[str]


class KeyHashFile:
    """`access` admits the file's keys, and the `fixed` ones of `--api-key-hash`. A fault stops only the start."""

    def __init__(self, path: Path, fixed: Sequence[str]) -> None:
        self.access = Access(fixed)
        self._path, self._fixed = path, fixed
        self._fixed_digests = {parse_key_hash(each)[0] for each in fixed}
        self._in_force = self._last_read = found = self._read()
        if found.faults:
            raise ValueError(f"{path}: {found.faults[0]}")
        if not (fixed or found.key_hashes):
            raise ValueError(f"{path}: the file holds no hash, so nobody could call; `baccarat keys api` prints one")
        self.access.replace([*fixed, *found.key_hashes])

    async def reload(self) -> float:
        found = await asyncio.to_thread(self._read)
        # A change counts once two reads agree, so that a file which is being saved locks nobody out.
        if found == self._last_read and found != self._in_force:
            self.access.replace([*self._fixed, *found.key_hashes])
            before, now = self._in_force.key_hashes, found.key_hashes
            logger.info("API keys reloaded; added: %s; revoked: %s", _names(now - before), _names(before - now))
            for fault in found.faults[:MAX_LOGGED_FAULTS]:
                logger.error("%s: %s", self._path, fault)
            if not now:
                logger.warning("%s now admits no key", self._path)
            self._in_force = found
        self._last_read = found
        return RELOAD_SECONDS

    def _read(self) -> _Listing:
        try:
            if self._path.exists() and not self._path.is_file():
                raise ValueError("it is not a plain file, so it could not be read again")
            data = read_limited(self._path, MAX_FILE_BYTES)
        except (OSError, ValueError) as error:
            return _Listing(set(), [getattr(error, "strerror", None) or str(error)])
        # A byte that does not decode spoils only its own line, and in a comment nothing.
        lines = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace")
        entries: dict[bytes, set[str]] = {}
        faults = []
        for number, line in enumerate(lines, 1):
            if entry := line.lstrip("\ufeff").partition("#")[0].strip():
                try:
                    digest, _ = parse_key_hash(entry)
                    if digest in self._fixed_digests:
                        raise ValueError("is also in --api-key-hash, so removing it here would not revoke it")
                    entries.setdefault(digest, set()).add(entry)
                    if len(entries[digest]) > 1:
                        raise ValueError("gives an earlier line's hash another role or name; keep one of them")
                except ValueError as error:
                    faults.append(f"line {number} {error}")
        return _Listing({entry for each in entries.values() if len(each) == 1 for entry in each}, faults)


def _names(key_hashes: set[str]) -> str:
    return ", ".join(sorted(parse_key_hash(each)[1].name for each in key_hashes)) or "none"
