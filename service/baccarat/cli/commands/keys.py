"""Make, show and rotate keys."""

import fcntl
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Annotated

import typer

from baccarat.api.access import Role, new_api_key
from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.cli.options import DataDir, Json, KeysFile, keys_path, setting
from baccarat.cli.output import say, say_json, say_table
from baccarat.evidence.keys import VerifierKey, check_origin
from baccarat.house.keys.keyring import Keyring, Purpose


def init(
    origin: Annotated[
        str, setting("--origin", "The log's name for good, such as casino.example/baccarat.", metavar="NAME")
    ],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    as_json: Json = False,
) -> None:
    """Write the secret keys file. Never overwrites one."""
    path = keys_path(data_dir, keys_file)
    keyring = Keyring.generate(origin)
    keyring.save(path)
    verifier_key = str(keyring.signing_key.verifier)
    if as_json:
        say_json({"keys_file": str(path), "verifier_key": verifier_key})
    else:
        say(
            f"Wrote {path}. Keep it secret, and back it up apart from the database.",
            f"Public key: {verifier_key}",
        )


def public(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    origin_line: Annotated[
        str | None, typer.Option(metavar="NAME", help="As they are for witnesses that know the log by this name.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the verifier keys, one a line. Publish them."""
    keyring = Keyring.load(keys_path(data_dir, keys_file))
    check_origin(line := keyring.origin if origin_line is None else origin_line)
    verifier_keys = [str(VerifierKey(line, key.public_key)) for key in keyring.verifier_keys]
    if as_json:
        say_json({"verifier_keys": verifier_keys})
    else:
        say(*verifier_keys)


def list_(data_dir: DataDir = DEFAULT_DATA_DIR, keys_file: KeysFile = None, as_json: Json = False) -> None:
    """Show each key's id and purpose, oldest first. No secret is shown."""
    _show(Keyring.load(keys_path(data_dir, keys_file)), as_json)


def add(
    purpose: Annotated[list[Purpose] | None, typer.Option(help="Repeats. One of each by default.")] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    as_json: Json = False,
) -> None:
    """Start a rotation: add new keys, not yet active."""
    keyring = _change(keys_path(data_dir, keys_file), lambda old: old.with_new_keys(dict.fromkeys(purpose or Purpose)))
    _show(keyring, as_json)
    if not as_json:
        say("", "Give every replica this file, and publish `keys public`. Then run `keys activate`.")


def activate(
    key_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY_ID]...", help="The newest of each purpose by default.")
    ] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    as_json: Json = False,
) -> None:
    """Finish a rotation, once every replica has the added keys. Old keys stay, for what they made."""

    def change(keyring: Keyring) -> Keyring:
        newest = [list(keyring.of_purpose(purpose))[-1] for purpose in Purpose]
        return reduce(Keyring.with_active, key_ids or newest, keyring)

    _show(_change(keys_path(data_dir, keys_file), change), as_json)


def remove(
    key_id: Annotated[str, typer.Argument(metavar="KEY_ID", help="A token key that is no longer active.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    as_json: Json = False,
) -> None:
    """Remove an old token key, which ends every player token that it signed."""
    _show(_change(keys_path(data_dir, keys_file), lambda keyring: keyring.without(key_id)), as_json)


def api(
    role: Annotated[Role, typer.Option(help="What the key may call.")],
    name: Annotated[str | None, typer.Option(help="Who holds it, for logs and records.")] = None,
    as_json: Json = False,
) -> None:
    """Print a new API key, and the hash to configure. Nothing is stored."""
    key, key_hash = new_api_key(role, name)
    if as_json:
        say_json({"key": key, "hash": key_hash})
    else:
        say(
            f"Key, for the caller (shown only now): {key}",
            f"Hash, for serve --api-key-hash:       {key_hash}",
        )


def _change(path: Path, change: Callable[[Keyring], Keyring]) -> Keyring:
    Keyring.load(path)
    # Of two changes at once, one would lose its keys.
    with path.with_name(f".{path.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        keyring = change(Keyring.load(path))
        keyring.save(path, overwrite=True)
    return keyring


def _show(keyring: Keyring, as_json: bool) -> None:
    keys = [{"key_id": key_id, "purpose": key.purpose, "active": key.active} for key_id, key in keyring.keys.items()]
    if as_json:
        say_json({"keys": keys})
    else:
        say_table(
            ["Key", "Purpose", "Active"], [(k["key_id"], k["purpose"], "yes" if k["active"] else "") for k in keys]
        )


SUBCOMMANDS = (init, public, list_, add, activate, remove, api)
