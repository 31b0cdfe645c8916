"""Reading a house that another process serves, with none of its secret keys."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from sqlalchemy import Connection

from baccarat.evidence.keys import TrustedKeys, VerifierKey
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.records import KEY
from baccarat.house.archive import Archive
from baccarat.house.failures import run_or_refuse
from baccarat.house.log.sealer import SEAL_SECONDS, halted_refusal
from baccarat.house.log.sealing import LogBroken, read_head
from baccarat.store.database import Database, Lane
from baccarat.store.errors import StoreError
from baccarat.store.location import Location
from baccarat.store.migrate import check_schema
from baccarat.store.queries import records, state
from baccarat.store.read_only import ReadOnlyDatabase

T = TypeVar("T")


@asynccontextmanager
async def visit_house(location: Location) -> AsyncIterator[Archive]:
    database = ReadOnlyDatabase(location)
    try:
        yield _Visited(database, *await database.run(Lane.READ, _read_public_keys))
    finally:
        await database.close()


class _Visited(Archive):
    """Its keys are those that the database lists, so they are the database's own word."""

    def __init__(self, database: Database, origin: str, keys: tuple[VerifierKey, ...]) -> None:
        super().__init__(database, origin, _PolledHead(database, TrustedKeys(keys)))
        self._keys = keys

    @property
    def verifier_keys(self) -> tuple[VerifierKey, ...]:
        return self._keys

    @property
    def active_key(self) -> VerifierKey:
        """Only the keys file knows; the newest is the best guess."""
        return self._keys[-1]


class _PolledHead:
    def __init__(self, database: Database, keys: TrustedKeys) -> None:
        self._database, self._keys = database, keys

    async def read(self, lane: Lane, work: Callable[[Connection, Checkpoint], T]) -> T:
        def with_head(connection: Connection) -> T:
            return work(connection, read_head(connection, self._keys, None))

        try:
            return await run_or_refuse(self._database, lane, with_head)
        except LogBroken as broken:
            raise halted_refusal(str(broken)) from None

    async def wait_past(self, size: int, seconds: float) -> None:
        await asyncio.sleep(min(seconds, SEAL_SECONDS))

    def wake_waiters(self) -> None:
        """Each wakes soon by itself."""


def _read_public_keys(connection: Connection) -> tuple[str, tuple[VerifierKey, ...]]:
    check_schema(connection)
    origin = state.read_origin(connection) or ""
    listed = [receipt.record["verifier_key"] for receipt in records.all_receipts(connection, origin, KEY)]
    if not any(listed):
        raise StoreError("no house has been opened on this database yet")
    return origin, tuple(VerifierKey.parse(key) for key in listed if key)
