"""Options that commands share, and how their values are read. Every setting is a flag and a BACCARAT_* variable."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import update_wrapper
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.text import quote
from baccarat.client.connection import DEFAULT_SERVER, Connection
from baccarat.game.money import MONEY_LIMIT, Currency, show_amount
from baccarat.house.keys.keyring import KEYS_FILE_NAME

if TYPE_CHECKING:
    from baccarat.store.location import Location

Command: TypeAlias = Callable[..., None]

_AMOUNT = re.compile(r"([0-9]{1,20}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,6})(?:\.([0-9]{1,20}))?")


def setting(flag: str, help_text: str, **more: Any) -> Any:
    variable = "BACCARAT_" + flag.removeprefix("--").upper().replace("-", "_")
    return typer.Option(flag, envvar=variable, help=help_text, **more)


Json = Annotated[bool, setting("--json", "Print JSON instead of text.")]
DataDir = Annotated[Path, setting("--data-dir", "Folder for the SQLite database and the keys file.")]
DatabaseUrl = Annotated[
    str | None,
    setting("--database-url", "postgresql://USER@HOST/NAME. Without it, SQLite in --data-dir.", metavar="URL"),
]
Schema = Annotated[
    str | None, setting("--schema", "The PostgreSQL schema to live in, if the database is shared.", metavar="NAME")
]
KeysFile = Annotated[Path | None, setting("--keys-file", "The secret keys file, if not keys.json in --data-dir.")]
TablesFile = Annotated[Path | None, setting("--tables", "A TOML file of tables, instead of the default two.")]
Keys = Annotated[
    list[str] | None,
    setting("--key", "A verifier key to trust, or a file of them, or of what `serve` printed. Repeats.", metavar="KEY"),
]
Checkpoints = Annotated[
    list[Path] | None,
    setting("--checkpoint", "A checkpoint kept outside, or a folder of them. Repeats.", metavar="FILE"),
]
Receipts = Annotated[
    list[Path] | None,
    typer.Option(
        "--receipt", metavar="FILE", help="An export, a mirror, or receipts or evidence files, one a line. Repeats."
    ),
]
AcceptedRecoveries = Annotated[
    list[str] | None,
    setting("--accept-recovery", "Accept the break that this recovery record admits. Repeats.", metavar="ID"),
]
MirrorFolder = Annotated[
    Path | None, setting("--mirror", "Read this folder from `export --format tiles` instead.", metavar="FOLDER")
]
WitnessPolicyFile = Annotated[
    Path | None, setting("--witness-policy", "Require the cosignatures that this C2SP policy asks for.", metavar="FILE")
]
WitnessDeadline = Annotated[
    int, setting("--witness-deadline", "Seconds after which unwitnessed is a failure.", min=1, max=10**10, metavar="N")
]
Actor = Annotated[str | None, setting("--actor", "Your name, for the log. Your account's by default.", metavar="NAME")]
PlayerId = Annotated[str, typer.Option("--player", metavar="ID", help="The player's id.")]
_ROUND_ID = "The round's id, or the wallet's id for any step of its bet."
RoundId = Annotated[str, typer.Argument(metavar="ROUND_ID", help=_ROUND_ID)]
AnyRoundId = Annotated[str | None, typer.Argument(metavar="[ROUND_ID]", help=_ROUND_ID)]
KeptCommitment = Annotated[
    str | None, typer.Option("--commitment", metavar="HEX", help="The commitment that the player kept before the bet.")
]
KeptClientSeed = Annotated[str | None, typer.Option("--client-seed", help="The client seed that the player kept.")]
WalletToken = Annotated[
    str,
    setting(
        "--wallet-token",
        "The player's session with the operator's wallet. Prefer the variable.",
        metavar="TEXT",
        show_default=False,
    ),
]
LateBetSeconds = Annotated[
    float, setting("--wallet-late-bet-seconds", "How late an unanswered bet could reach the wallet.", min=0, max=86_400)
]
Jobs = Annotated[int | None, setting("--jobs", "Processes to use. One for each core by default.", min=1, max=256)]


def keys_path(data_dir: DataDir = DEFAULT_DATA_DIR, keys_file: KeysFile = None) -> Path:
    return keys_file or data_dir / KEYS_FILE_NAME


def split_list(values: Iterable[str] | None) -> list[str]:
    """A repeated setting, whose values may also be separated by commas or spaces."""
    return [part for value in values or () for part in value.replace(",", " ").split()]


def read_amount(text: str, currency: Currency | None, flag: str) -> int:
    """Typed money, in minor units. Without its point, "50" could be euros or cents, and so is refused."""
    decimals = currency.decimals if currency else 0
    match = _AMOUNT.fullmatch(text.strip())
    if not match or len(match[2] or "") > decimals:
        form = f"with a point and at most {decimals} decimals, such as 1,250.{'0' * decimals}"
        raise ValueError(f"{flag} {quote(text)}: write a number {form if decimals else 'that is whole, such as 1,250'}")
    whole = int(match[1].replace(",", ""))
    amount: int = whole * 10**decimals + int((match[2] or "0").ljust(decimals, "0"))
    if currency and amount and decimals and not match[2]:
        major, minor = (f"{currency.major_units(each):f}" for each in (amount, whole))
        raise ValueError(f"{flag} {quote(text)} could be {major} or {minor} {currency.code}; write it with its point")
    if amount >= MONEY_LIMIT:
        raise ValueError(f"{flag} {quote(text)} is too large; the most is {show_amount(MONEY_LIMIT - 1, currency)}")
    return amount


def connect(
    server: Annotated[str, setting("--server", "The service's gRPC address.", metavar="HOST:PORT")] = DEFAULT_SERVER,
    api_key: Annotated[
        str | None, setting("--api-key", "Prefer the variable: others can see flags.", metavar="KEY")
    ] = None,
    tls: Annotated[bool, setting("--tls", "Use TLS, trusting the usual public authorities.")] = False,
    tls_ca: Annotated[Path | None, setting("--tls-ca", "Use TLS, trusting this PEM certificate.")] = None,
    tls_client_cert: Annotated[Path | None, setting("--tls-client-cert", "A certificate, for mutual TLS.")] = None,
    tls_client_key: Annotated[Path | None, setting("--tls-client-key", "That certificate's key.")] = None,
    timeout: Annotated[float, setting("--timeout", "Seconds to keep retrying a call.", min=0.1, max=3600)] = 5.0,
) -> Connection:
    return Connection(
        server,
        api_key=api_key,
        tls=tls,
        tls_ca=tls_ca,
        tls_cert=tls_client_cert,
        tls_key=tls_client_key,
        timeout=timeout,
    )


@contextmanager
def _connect_or_read(
    # These two have no variables: where they are exported for `serve`, commands still go to the server.
    data_dir: Annotated[
        Path | None, typer.Option(help="Read the SQLite house in this folder, in place of --server.")
    ] = None,
    database_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Read the house in this PostgreSQL, in place of --server.")
    ] = None,
    schema: Schema = None,
    **to_server: Any,
) -> Iterator[Connection]:
    if not (data_dir or database_url):
        with connect(**to_server) as connection:
            yield connection
        return
    if to_server["server"] not in (DEFAULT_SERVER, os.environ.get("BACCARAT_SERVER")):
        raise ValueError("give either --server, or the database with --data-dir or --database-url")
    # Slow to import, and most commands never need it.
    from baccarat.store.location import locate

    with read_database(locate(database_url, data_dir or DEFAULT_DATA_DIR, schema), to_server["timeout"]) as connection:
        yield connection


@contextmanager
def read_database(location: "Location", timeout: float) -> Iterator[Connection]:
    """A connection whose calls that only read are answered straight from a database."""
    from baccarat.api.transport.grpc_services import serve_privately

    with serve_privately(location) as target, Connection(target, timeout=timeout) as connection:
        yield connection


def given(source: Callable[..., object], *more: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the options of `source`, and pass it what `source` makes of them as its first argument.

    A context manager is held open while the command runs. `more` has options that `source` takes as `**keywords`.
    """
    shared = {name: each for function in (*more, source) for name, each in options_of(function).items()}

    def decorate(command: Command) -> Command:
        def run(**options: Any) -> None:
            made = source(**{name: options.pop(name) for name in shared})
            # Before Python 3.13, a Path passes for a context manager.
            held = (
                made if isinstance(made, AbstractContextManager) and not isinstance(made, Path) else nullcontext(made)
            )
            with held as first:
                command(first, **options)

        return with_options(run, command, dict(list(options_of(command).items())[1:]) | shared)

    return decorate


def options_of(function: Callable[..., object]) -> dict[str, Parameter]:
    parameters = signature(function).parameters.values()
    return {each.name: each.replace(kind=each.KEYWORD_ONLY) for each in parameters if each.kind is not each.VAR_KEYWORD}


def with_options(run: Command, command: Command, options: dict[str, Parameter]) -> Command:
    """`run`, which Typer then takes for `command` with these options."""
    update_wrapper(run, command)
    vars(run)["__signature__"] = Signature(list(options.values()))
    run.__annotations__ = {name: each.annotation for name, each in options.items()}
    return run


calls_server = given(connect)
# For a command that only reads, and so can also be pointed at a house's database.
reads_house = given(_connect_or_read, connect)
