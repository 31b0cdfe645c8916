"""Play's few statements, straight through libpq, and several to a round trip.

A cursor and SQLAlchemy's bookkeeping cost more than these statements do, and a round trip costs more still.
Seeds must go as parameters: PostgreSQL shows a statement's own text in its log and in pg_stat_activity.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import psycopg
from psycopg import pq
from sqlalchemy import Connection
from sqlalchemy.util import await_only

# The text, then the parameters.
Statement: TypeAlias = tuple[bytes, *tuple[bytes | None, ...]]

_DONE = (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK)


class Pipeline:
    """One of the service's transactions. `unsent` goes ahead of its next statement, whoever runs that."""

    def __init__(self, libpq: pq.abc.PGconn, unsent: Sequence[Statement]) -> None:
        self._libpq = libpq
        self.unsent = list(unsent)
        self.has_answered = False

    def run(self, *statements: Statement) -> bytes | None:
        """The first value of the last statement, as text."""
        libpq, sending, self.unsent = self._libpq, [*self.unsent, *statements], []
        libpq.enter_pipeline_mode()
        for text, *parameters in sending:
            libpq.send_query_params(text, parameters)
        libpq.pipeline_sync()
        results = await_only(self._results())
        libpq.exit_pipeline_mode()
        return _last_value(results)

    async def _results(self) -> list[pq.abc.PGresult]:
        loop, libpq = asyncio.get_running_loop(), self._libpq
        while libpq.flush():
            await _until(libpq.socket, loop.add_writer, loop.remove_writer)
        results: list[pq.abc.PGresult] = []
        while True:
            while libpq.is_busy():
                await _until(libpq.socket, loop.add_reader, loop.remove_reader)
                libpq.consume_input()
            result = libpq.get_result()
            if libpq.status != pq.ConnStatus.OK:
                raise psycopg.OperationalError(libpq.get_error_message())
            if result is None:
                continue
            if result.status == pq.ExecStatus.PIPELINE_SYNC:
                return results
            self.has_answered |= result.status in _DONE
            results.append(result)


def run_now(connection: Connection, text: bytes, *parameters: bytes | None) -> bytes | None:
    """The statement's first value, as text."""
    pipeline: Pipeline | None = connection.info.get(Pipeline)
    if pipeline:
        return pipeline.run((text, *parameters))
    driver: Any = connection.connection.driver_connection
    return _last_value([driver.pgconn.exec_params(text, list(parameters))])


def run_soon(connection: Connection, text: bytes, *parameters: bytes) -> None:
    """For a statement whose result nobody needs. If it fails, so does the one that it is sent with."""
    if pipeline := connection.info.get(Pipeline):
        pipeline.unsent.append((text, *parameters))
    else:
        run_now(connection, text, *parameters)


def send_unsent(connection: Connection, *_: object) -> None:
    """To be called before each of SQLAlchemy's own statements."""
    if (pipeline := connection.info.get(Pipeline)) and pipeline.unsent:
        pipeline.run()


async def _until(socket: int, watch: Callable[..., None], unwatch: Callable[[int], bool]) -> None:
    ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    watch(socket, lambda: None if ready.done() else ready.set_result(None))
    try:
        await ready
    finally:
        unwatch(socket)


def _last_value(results: list[pq.abc.PGresult]) -> bytes | None:
    for result in results:
        if result.status not in _DONE:
            state = result.error_field(pq.DiagnosticField.SQLSTATE)
            headline = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            raise _error((state or b"").decode(), headline.decode(errors="replace"))
    return results[-1].get_value(0, 0) if results[-1].ntuples else None


def _error(state: str, headline: str) -> psycopg.Error:
    try:
        return psycopg.errors.lookup(state)(headline)
    except KeyError:
        return psycopg.OperationalError(headline)
