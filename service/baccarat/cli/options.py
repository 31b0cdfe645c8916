"""Options that commands share. Every setting is a flag and a BACCARAT_* variable."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from baccarat.base.files import DEFAULT_DATA_DIR, KEYS_FILE_NAME
from baccarat.base.process import local_actor
from baccarat.base.text import check_author

if TYPE_CHECKING:
    from baccarat.store.location import Location


def setting(flag: str, help_text: str, **more: Any) -> Any:
    variable = "BACCARAT_" + flag.removeprefix("--").upper().replace("-", "_")
    return typer.Option(flag, envvar=variable, help=help_text, **more)


def was_typed(context: typer.Context, *names: str) -> bool:
    """Whether any of these came as a flag. A variable may have been exported for another command."""
    return any((source := context.get_parameter_source(name)) and source.name == "COMMANDLINE" for name in names)


def split_list(values: Iterable[str] | None) -> list[str]:
    """A repeated setting, whose values may also be separated by commas or spaces."""
    return [part for value in values or () for part in value.replace(",", " ").split()]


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
AcceptedRecoveries = Annotated[
    list[str] | None,
    setting("--accept-recovery", "Accept the break that this recovery record admits. Repeats.", metavar="RECORD_ID"),
]
MirrorFolder = Annotated[
    Path | None, setting("--mirror", "Read this folder from `export --format tiles` instead.", metavar="FOLDER")
]
PlayerId = Annotated[str, typer.Option("--player", metavar="ID", help="The player's id.")]
Reason = Annotated[str, typer.Option("--reason", help="Why. It stays in the log for good.")]
RequestId = Annotated[str | None, typer.Option(metavar="ID", help="Give it again to retry. Random by default.")]
WalletToken = Annotated[
    str, setting("--wallet-token", "The player's session with the operator's wallet. Prefer the variable.")
]
LateBetSeconds = Annotated[
    float, setting("--wallet-late-bet-seconds", "How late an unanswered bet could reach the wallet.", min=0, max=86_400)
]
Jobs = Annotated[int | None, setting("--jobs", "Processes to use. One for each core by default.", min=1, max=256)]


def locate_database(
    database_url: DatabaseUrl = None, schema: Schema = None, data_dir: DataDir = DEFAULT_DATA_DIR
) -> "Location":
    # Slow to import, and most commands never need it.
    from baccarat.store.location import locate

    return locate(database_url, data_dir, schema)


def _keys_path(data_dir: DataDir = DEFAULT_DATA_DIR, keys_file: KeysFile = None) -> Path:
    return keys_file or data_dir / KEYS_FILE_NAME


def _actor(
    actor: Annotated[str | None, setting("--actor", "Your name, for the log. Your account's by default.")] = None,
) -> str:
    check_author(actor := actor or local_actor(), "", needs_reason=False)
    return actor


Database = Annotated["Location", locate_database]
KeysPath = Annotated[Path, _keys_path]
Actor = Annotated[str, _actor]
