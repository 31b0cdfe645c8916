"""The secret keys and their file. Nothing here ever shows a secret."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from baccarat.base.files import read_limited, write_whole
from baccarat.base.text import blame_stray, decode_saved, quote
from baccarat.evidence.keys import SigningKey, TrustedKeys, VerifierKey, check_origin
from baccarat.evidence.receipts import Receipt
from baccarat.machine.decide import sign_event

KEYS_FORMAT = "baccarat.keys.v1"
MAX_KEYS_FILE_BYTES = 64 * 1024
SECRET_BYTES = 32
MAX_KEYS = 300
MAX_COSIGNERS = 3


class KeysError(ValueError):
    """The keys file is missing, malformed, or not the one that the database was used with."""


class Purpose(StrEnum):
    SIGNING = "signing"
    SEED = "seed"
    TOKEN = "token"


@dataclass(frozen=True, slots=True)
class SecretKey:
    """Of each purpose, the one active key makes new things; the others still serve old ones."""

    purpose: Purpose
    active: bool
    secret: bytes = field(repr=False)


class Keyring:
    def __init__(self, origin: str, keys: tuple[SecretKey, ...]) -> None:
        check_origin(origin)
        self.origin = origin
        self.keys = {self._id_of(key): key for key in keys}
        self.active_ids: dict[Purpose, str] = {}
        for purpose in Purpose:
            active = [key_id for key_id, key in self.of_purpose(purpose).items() if key.active]
            if len(active) != 1:
                raise KeysError(f"exactly one {purpose} key must be active, not {len(active)}")
            self.active_ids[purpose] = active[0]
        self.seed_key_id = self.active_ids[Purpose.SEED]
        self.signing_key = SigningKey(origin, self.keys[self.active_ids[Purpose.SIGNING]].secret)
        signers = [SigningKey(origin, key.secret) for key in self.of_purpose(Purpose.SIGNING).values()]
        self.verifier_keys: tuple[VerifierKey, ...] = tuple(signer.verifier for signer in signers)
        # Several sign each checkpoint, so that replicas and monitors on either side of a rotation accept it.
        others = [signer for signer in signers if signer.verifier != self.signing_key.verifier]
        self.checkpoint_keys = (self.signing_key, *others[-MAX_COSIGNERS:])
        self.trusted = TrustedKeys(self.verifier_keys)
        # Keying costs twice what the rest does, and a round derives two seeds.
        self._seed_macs = {key_id: HMAC(key.secret, SHA256()) for key_id, key in self.of_purpose(Purpose.SEED).items()}

    @classmethod
    def generate(cls, origin: str) -> "Keyring":
        return cls(origin, tuple(SecretKey(purpose, True, secrets.token_bytes(SECRET_BYTES)) for purpose in Purpose))

    @classmethod
    def load(cls, path: Path) -> "Keyring":
        try:
            return cls._parse(decode_saved(read_limited(path, MAX_KEYS_FILE_BYTES)))
        except FileNotFoundError:
            raise KeysError(
                f"there is no keys file at {path}; give --keys-file, or for a new database "
                "run `baccarat keys init --origin NAME`"
            ) from None
        except ValueError as error:
            raise KeysError(f"keys file {path}: {error}") from None

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        keys = [
            {"key_id": key_id, "purpose": key.purpose, "active": key.active, "secret": key.secret.hex()}
            for key_id, key in self.keys.items()
        ]
        text = json.dumps({"format": KEYS_FORMAT, "origin": self.origin, "keys": keys}, indent=2) + "\n"
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            write_whole(path, text.encode(), overwrite=overwrite)
        except FileExistsError:
            raise KeysError(f"{path} already exists, and keys are never overwritten") from None

    def with_new_keys(self, purposes: Iterable[Purpose]) -> "Keyring":
        """The same, with a new key for each purpose that is not yet active."""
        added = (SecretKey(purpose, False, secrets.token_bytes(SECRET_BYTES)) for purpose in purposes)
        if len(keys := (*self.keys.values(), *added)) > MAX_KEYS:
            raise KeysError(f"a keys file holds at most {MAX_KEYS} keys")
        return Keyring(self.origin, keys)

    def with_active(self, key_id: str) -> "Keyring":
        if key_id not in self.keys:
            raise KeysError(f"there is no key {quote(key_id)}; `baccarat keys list` gives the ids")
        purpose = self.keys[key_id].purpose
        keys = (
            replace(key, active=each == key_id) if key.purpose is purpose else key for each, key in self.keys.items()
        )
        return Keyring(self.origin, tuple(keys))

    def without(self, key_id: str) -> "Keyring":
        """Only a token key can go: nothing that is stored needs one."""
        if (key := self.keys.get(key_id)) is None or key.purpose is not Purpose.TOKEN or key.active:
            raise KeysError(f"{quote(key_id)} is not a token key that is out of use; `baccarat keys list` shows them")
        return Keyring(self.origin, tuple(each for each in self.keys.values() if each is not key))

    def of_purpose(self, purpose: Purpose) -> dict[str, SecretKey]:
        return {key_id: key for key_id, key in self.keys.items() if key.purpose is purpose}

    def server_seed(self, seed_key_id: str, salt: str, incarnation: str, number: int, player_id: str) -> bytes | None:
        if seed_key_id not in self._seed_macs:
            return None
        # Ids hold no control characters, so newlines keep the parts apart.
        message = f"baccarat-seed-v1\n{salt}\n{incarnation}\n{number}\n{player_id}"
        mac = self._seed_macs[seed_key_id].copy()
        mac.update(message.encode())
        return mac.finalize()

    def sign_event(self, record_type: str, time_us: int, **fields: object) -> Receipt:
        return sign_event(self.signing_key, record_type, time_us, os.urandom, **fields)

    def _id_of(self, key: SecretKey) -> str:
        if key.purpose is Purpose.SIGNING:
            return SigningKey(self.origin, key.secret).verifier.key_id
        return hashlib.sha256(f"baccarat-{key.purpose}-key-id\n".encode() + key.secret).hexdigest()[:8]

    @classmethod
    def _parse(cls, text: str) -> "Keyring":
        try:
            document = json.loads(text)
            known, origin, ids = document["format"] == KEYS_FORMAT, str(document["origin"]), []
            keys = []
            for key in document["keys"]:
                keys.append(SecretKey(Purpose(key["purpose"]), key["active"] is True, bytes.fromhex(key["secret"])))
                ids.append(key["key_id"])
        except json.JSONDecodeError as error:
            stray = blame_stray(text, error.lineno, error.colno)
            raise KeysError(f"it is damaged: not JSON at line {error.lineno}, column {error.colno}{stray}") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise KeysError("it is damaged, or was not written by `baccarat keys init`") from None
        if not known:
            raise KeysError(f"its format is not {KEYS_FORMAT}; it may need a newer release")
        if any(len(key.secret) != SECRET_BYTES for key in keys):
            raise KeysError(f"every secret must be {SECRET_BYTES} bytes in hex")
        keyring = cls(origin, tuple(keys))
        if ids != list(keyring.keys):
            raise KeysError("a key does not match its key_id: a secret or the origin has been edited")
        return keyring
