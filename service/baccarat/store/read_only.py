"""A look at a database that another process serves. It needs only the right to read, and takes no lock."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from sqlalchemy import Connection

from baccarat.store.database import Database, Lane, T
from baccarat.store.driver import translated_errors
from baccarat.store.location import Location, connect, transaction


class ReadOnlyDatabase(Database):
    def __init__(self, location: Location) -> None:
        super().__init__()
        self._open = ExitStack()
        self._connection = self._open.enter_context(connect(location))
        self._thread = self._open.enter_context(ThreadPoolExecutor(1, "baccarat-reader"))

    async def _transact(self, lane: Lane, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with translated_errors(), transaction(self._connection, snapshot=True):
                return work(self._connection)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def _disconnect(self) -> None:
        self._open.close()
