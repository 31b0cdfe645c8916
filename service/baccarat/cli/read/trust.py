"""Whom a command trusts: the keys that --key gives, typed or in a file, and the witnesses of --witness-policy."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from baccarat.base.files import read_limited
from baccarat.base.text import decode_saved, name_stray
from baccarat.cli.options import setting
from baccarat.evidence.canonical import Unreadable, naming
from baccarat.evidence.keys import TrustedKeys, VerifierKey
from baccarat.evidence.log.policy import DEFAULT_DEADLINE_SECONDS, MAX_POLICY_BYTES, WitnessPolicy

MAX_KEY_FILE_BYTES = 64 * 1024

_LABEL = "public key:"
_KEY_HELP = "A verifier key to trust, or a file of them, or of what `serve` printed. Repeats."


def load_policy(
    witness_policy: Annotated[
        Path | None, setting("--witness-policy", "Require the cosignatures that this C2SP policy asks for.")
    ] = None,
    witness_deadline: Annotated[
        int, setting("--witness-deadline", "Seconds after which unwitnessed is a failure.", min=1, max=10**10)
    ] = DEFAULT_DEADLINE_SECONDS,
) -> WitnessPolicy | None:
    if witness_policy is None:
        return None
    with naming(witness_policy):
        return WitnessPolicy.parse(read_limited(witness_policy, MAX_POLICY_BYTES), deadline_seconds=witness_deadline)


def trusted_keys(key: Annotated[list[str] | None, setting("--key", _KEY_HELP)] = None) -> TrustedKeys:
    keys: list[VerifierKey] = []
    for value in key or ():
        is_file = os.path.exists(value) or (value.count("+") < 2 and Path(value).suffix)
        with naming(source := value if is_file else "--key"):
            keys += _read_keys(decode_saved(read_limited(Path(value), MAX_KEY_FILE_BYTES)) if is_file else value)
    if key and not keys:
        raise Unreadable(f"{source}: it holds no key; `baccarat keys public` prints them")
    return TrustedKeys(keys)


Policy = Annotated[WitnessPolicy | None, load_policy]
Keys = Annotated[TrustedKeys, trusted_keys]


def _required(keys: Keys) -> TrustedKeys:
    if not keys:
        raise ValueError("give the operator's public keys with --key; `baccarat keys public` prints them")
    return keys


RequiredKeys = Annotated[TrustedKeys, _required]


def _read_keys(text: str) -> list[VerifierKey]:
    """Keys one a line, or whatever `serve` or `keys` printed."""
    lines = [text] if _keys_in_json(text) else text.split("\n")
    has_banner, keys = any(map(_printed_keys, lines)), list[VerifierKey]()
    for number, line in enumerate(lines, 1):
        # The rest of a banner is passed over, and so are the log's lines among it. A bare key beside it counts.
        is_bare = not has_banner or (line.count("+") >= 2 and not line.startswith("{"))
        try:
            keys += map(VerifierKey.parse, _printed_keys(line) or (line.split() if is_bare else []))
        except Unreadable as error:
            stray = name_stray(line)
            raise Unreadable(f"line {number}: {error}" + (f"; it has {stray}" if stray else "")) from None
    return keys


def _printed_keys(line: str) -> list[str]:
    """Only where the commands print a key. Anywhere else, such as in a receipt, anyone may have put one."""
    plain = " ".join(line.split())
    return plain[len(_LABEL) :].split() if plain.lower().startswith(_LABEL) else _keys_in_json(line)


def _keys_in_json(text: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"verifier_key": str(key)}:
                return [key]
            case {"verifier_keys": list(keys)}:
                return list(map(str, keys))
    return []
