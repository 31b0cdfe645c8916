"""Ed25519 keys, named and written as in C2SP signed-note."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from nacl import bindings
from nacl.exceptions import BadSignatureError

from baccarat.evidence.canonical import BadEvidence, Unreadable, from_base64, to_base64

SIGNATURE_BYTES = 64
MAX_ORIGIN_BYTES = 128
_ED25519 = b"\x01"


def check_origin(origin: str) -> None:
    """An origin names one log, and is also its keys' name."""
    if not origin.isprintable() or not 1 <= len(origin.encode()) <= MAX_ORIGIN_BYTES or set(origin) & set("+ "):
        raise ValueError(
            f"an origin is 1 to {MAX_ORIGIN_BYTES} bytes without spaces or '+', such as casino.example/baccarat"
        )


@dataclass(frozen=True)
class VerifierKey:
    """A public key. As text it is `<origin>+<key id>+<base64>`."""

    origin: str
    public_key: bytes

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        # The message never repeats the text: people paste secrets in the wrong place.
        try:
            origin, key_id, encoded = text.strip().split("+", 2)
            check_origin(origin)
            data = from_base64(encoded, 33, "the key")
        except ValueError:
            raise Unreadable(
                "not a verifier key; expected <origin>+<key id>+<base64>, as `baccarat keys public` prints"
            ) from None
        key = cls(origin, data[1:])
        if data[:1] != _ED25519 or key.key_id != key_id:
            raise Unreadable("the verifier key does not match its own key id; copy it again")
        return key

    @cached_property
    def key_id(self) -> str:
        return hashlib.sha256(self.origin.encode() + b"\n" + _ED25519 + self.public_key).hexdigest()[:8]

    def verifies(self, message: bytes, signature: bytes) -> bool:
        try:
            bindings.crypto_sign_open(signature + message, self.public_key)
        except BadSignatureError:
            return False
        return len(signature) == SIGNATURE_BYTES

    def __str__(self) -> str:
        return f"{self.origin}+{self.key_id}+{to_base64(_ED25519 + self.public_key)}"


class SigningKey:
    def __init__(self, origin: str, secret: bytes) -> None:
        public_key, self._expanded = bindings.crypto_sign_seed_keypair(secret)
        self.verifier = VerifierKey(origin, public_key)

    def sign(self, message: bytes) -> bytes:
        return bindings.crypto_sign(message, self._expanded)[:SIGNATURE_BYTES]


class TrustedKeys:
    """The keys that a caller chose to trust. Nothing that is being checked can add to them."""

    def __init__(self, keys: Iterable[VerifierKey | str]) -> None:
        parsed = (VerifierKey.parse(key) if isinstance(key, str) else key for key in keys)
        self._keys = {(key.origin, key.key_id): key for key in parsed}

    def __bool__(self) -> bool:
        return bool(self._keys)

    @property
    def origins(self) -> set[str]:
        return {origin for origin, _ in self._keys}

    def find(self, origin: str, key_id: str) -> VerifierKey | None:
        return self._keys.get((origin, key_id))

    def renamed(self, origin: str, line: str) -> "TrustedKeys":
        """The keys of `origin`, as they are called when they sign its tree under another origin line."""
        return TrustedKeys(VerifierKey(line, key.public_key) for key in self._keys.values() if key.origin == origin)

    def check(self, origin: str, key_id: str, message: bytes, signature: bytes) -> None:
        key = self.find(origin, key_id)
        if key is None:
            raise BadEvidence(f"signed by key {key_id} of {origin}, which is not among the trusted keys")
        if not key.verifies(message, signature):
            raise BadEvidence(f"the signature does not match the content under key {key_id}")
