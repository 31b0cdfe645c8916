"""Make, show and rotate keys."""

import fcntl
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Annotated

import typer

from baccarat.api.access import Role, new_api_key
from baccarat.cli.options import KeysPath, setting
from baccarat.cli.output import answer, columns
from baccarat.evidence.keys import VerifierKey, check_origin
from baccarat.house.keys.keyring import Keyring, Purpose


def init(
    path: KeysPath,
    origin: Annotated[str, setting("--origin", "The log's name for good, such as casino.example/baccarat.")],
) -> None:
    """Write the secret keys file. Never overwrites one."""
    keyring = Keyring.generate(origin)
    keyring.save(path)
    verifier_key = str(keyring.signing_key.verifier)
    wrote = f"Wrote {path}. Keep it secret, and back it up apart from the database."
    answer({"keys_file": str(path), "verifier_key": verifier_key}, [wrote, f"Public key: {verifier_key}"])


def public(
    path: KeysPath,
    origin_line: Annotated[
        str | None, typer.Option(metavar="NAME", help="As they are for witnesses that know the log by this name.")
    ] = None,
) -> None:
    """Print the verifier keys, one a line. Publish them."""
    keyring = Keyring.load(path)
    check_origin(name := keyring.origin if origin_line is None else origin_line)
    verifier_keys = [str(VerifierKey(name, key.public_key)) for key in keyring.verifier_keys]
    answer({"verifier_keys": verifier_keys}, verifier_keys)


def list_(path: KeysPath) -> None:
    """Show each key's id and purpose, oldest first. No secret is shown."""
    _show(Keyring.load(path))


def add(
    path: KeysPath,
    purpose: Annotated[list[Purpose] | None, typer.Option(help="Repeats. One of each by default.")] = None,
) -> None:
    """Start a rotation: add new keys, not yet active."""
    keyring = _change(path, lambda old: old.with_new_keys(dict.fromkeys(purpose or Purpose)))
    _show(keyring, "", "Give every replica this file, and publish `keys public`. Then run `keys activate`.")


def activate(
    path: KeysPath,
    key_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY_ID]...", help="The newest of each purpose by default.")
    ] = None,
) -> None:
    """Finish a rotation, once every replica has the added keys. Old keys stay, for what they made."""

    def change(keyring: Keyring) -> Keyring:
        newest = [list(keyring.of_purpose(purpose))[-1] for purpose in Purpose]
        return reduce(Keyring.with_active, key_ids or newest, keyring)

    _show(_change(path, change))


def remove(
    path: KeysPath,
    key_id: Annotated[str, typer.Argument(metavar="KEY_ID", help="A token key that is no longer active.")],
) -> None:
    """Remove an old token key, which ends every player token that it signed."""
    _show(_change(path, lambda keyring: keyring.without(key_id)))


def api(
    role: Annotated[
        Role,
        typer.Option(
            help="play for a backend, audit to read, support for an agent, supervisor also to refund, suspend and "
            "close, login only to issue players' tokens, and admin for everything."
        ),
    ],
    name: Annotated[str | None, typer.Option(help="Who holds it, for logs and records.")] = None,
) -> None:
    """Print a new API key, and the hash to configure. Nothing is stored."""
    key, key_hash = new_api_key(role, name)
    text = [f"Key, for the caller (shown only now): {key}", f"Hash, for serve --api-key-hash:       {key_hash}"]
    answer({"key": key, "hash": key_hash}, text)


def _change(path: Path, change: Callable[[Keyring], Keyring]) -> Keyring:
    # Read first, so that a wrong path is named as such and gets no lock file.
    Keyring.load(path)
    # Without the lock, one of two changes at once would lose its keys.
    with path.with_name(f".{path.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        keyring = change(Keyring.load(path))
        keyring.save(path, overwrite=True)
    return keyring


def _show(keyring: Keyring, *advice: str) -> None:
    keys = [{"key_id": key_id, "purpose": key.purpose, "active": key.active} for key_id, key in keyring.keys.items()]
    rows = [(each["key_id"], each["purpose"], "yes" if each["active"] else "") for each in keys]
    answer({"keys": keys}, [*columns(["Key", "Purpose", "Active"], rows), *advice])


SUBCOMMANDS = (init, public, list_, add, activate, remove, api)
