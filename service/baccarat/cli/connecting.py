"""A command's connection: to a server, or to a database that answers the same calls."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.cli.options import Schema, locate_database, setting, was_typed
from baccarat.cli.output import fail
from baccarat.client.connection import DEFAULT_SERVER, CallError, Connection

if TYPE_CHECKING:
    from baccarat.store.location import Location


@contextmanager
def _connect(
    server: Annotated[str, setting("--server", "The service's gRPC address.", metavar="HOST:PORT")] = DEFAULT_SERVER,
    api_key: Annotated[str | None, setting("--api-key", "Prefer the variable: others can see flags.")] = None,
    tls: Annotated[bool, setting("--tls", "Use TLS, trusting the usual public authorities.")] = False,
    tls_ca: Annotated[Path | None, setting("--tls-ca", "Use TLS, trusting this PEM certificate.")] = None,
    tls_cert: Annotated[Path | None, setting("--tls-client-cert", "A certificate, for mutual TLS.")] = None,
    tls_key: Annotated[Path | None, setting("--tls-client-key", "That certificate's key.")] = None,
    timeout: Annotated[float, setting("--timeout", "Seconds to keep retrying a call.", min=0.1, max=3600)] = 5.0,
) -> Iterator[Connection]:
    try:
        with Connection(
            server, api_key=api_key, tls=tls, tls_ca=tls_ca, tls_cert=tls_cert, tls_key=tls_key, timeout=timeout
        ) as connection:
            yield connection
    except CallError as error:
        message = "; ".join([f"{error} ({error.reason or error.code.name})", *getattr(error, "__notes__", [])])
        if error.reason is None and error.is_retryable:
            message = f"no answer from {server}; check --server and the TLS flags: {message}"
        elif error.reason == "CREDENTIAL_MISSING":
            message = "this server needs an API key; set BACCARAT_API_KEY, or give --api-key (CREDENTIAL_MISSING)"
        fail(message, code=error.code.name, reason=error.reason, field=error.field)


Server = Annotated[Connection, _connect]


@contextmanager
def reading(context: typer.Context, server: Connection, location: "Location | None") -> Iterator[Connection]:
    """The server, or else a connection whose calls that only read are answered straight from a database."""
    if was_typed(context, "server") and was_typed(context, "data_dir", "database_url"):
        raise ValueError("give either --server, or the database with --data-dir or --database-url")
    if location is None:
        yield server
        return
    from baccarat.api.transport.grpc_services import serve_privately

    with serve_privately(location) as target, Connection(target, timeout=server.timeout) as connection:
        yield connection


@contextmanager
def _connect_or_read(
    context: typer.Context,
    server: Server,
    # These two have no variables: where they are exported for `serve`, commands still go to the server.
    data_dir: Annotated[Path | None, typer.Option(help="Read this folder's SQLite, in place of --server.")] = None,
    database_url: Annotated[str | None, typer.Option(help="Read this PostgreSQL, in place of --server.")] = None,
    schema: Schema = None,
) -> Iterator[Connection]:
    location = locate_database(database_url, schema, data_dir or DEFAULT_DATA_DIR) if data_dir or database_url else None
    with reading(context, server, location) as connection:
        yield connection


# For a command that only reads.
ServerOrDatabase = Annotated[Connection, _connect_or_read]


@contextmanager
def if_unanswered(advice: str, request_id: str | None = None) -> Iterator[None]:
    """For a call that changes something, and so may have done that although it failed."""
    try:
        yield
    except CallError as error:
        if error.outcome_unknown:
            again = request_id or error.request_id
            error.add_note(f"{advice}, so retry with --request-id {shlex.quote(again)}" if again else advice)
        raise
