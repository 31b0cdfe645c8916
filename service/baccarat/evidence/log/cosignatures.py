"""A witness's key, and its timestamped signature on a checkpoint (C2SP tlog-cosignature)."""

import base64
import hashlib
import re
import struct
from dataclasses import dataclass
from functools import cached_property

from baccarat.base.text import quote
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.keys import VerifierKey
from baccarat.evidence.log.checkpoints import Checkpoint, Signature

ED25519, ML_DSA_44 = 0x04, 0x06
MAX_NAME_BYTES = 255

_KEY_BYTES = {ED25519: 32, ML_DSA_44: 1312}
_TIME_BYTES = 8
_VKEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)")


@dataclass(frozen=True)
class WitnessKey:
    """As text it is `<name>+<key id>+<base64>`."""

    name: str
    algorithm: int
    public_key: bytes

    @classmethod
    def parse(cls, text: str) -> "WitnessKey":
        if not (match := _VKEY.fullmatch(text)) or len(match[1].encode()) > MAX_NAME_BYTES:
            raise Unreadable("not a witness's key; expected <name>+<key id>+<base64>, as the witness prints it")
        data = base64.b64decode(match[3])
        key = cls(match[1], data[0], data[1:])
        if key.key_id != match[2]:
            raise Unreadable("the witness's key does not match its own key id; copy it again")
        if _KEY_BYTES.get(key.algorithm) != len(key.public_key):
            raise Unreadable("that key does not cosign: a witness's is of type 4 (Ed25519) or 6 (ML-DSA-44)")
        return key

    @cached_property
    def key_id(self) -> str:
        return hashlib.sha256(f"{self.name}\n".encode() + bytes([self.algorithm]) + self.public_key).hexdigest()[:8]

    def is_named_by(self, signature: Signature) -> bool:
        return (signature.name, signature.key_id) == (self.name, self.key_id)

    def check(self, checkpoint: Checkpoint, signature: Signature) -> int:
        """The time at which this witness cosigned, in seconds since 1970."""
        seconds, signed = int.from_bytes(signature.data[:_TIME_BYTES]), signature.data[_TIME_BYTES:]
        if seconds >= 2**63 or not self._verifies(self.message(checkpoint, seconds), signed):
            raise BadEvidence(f"the cosignature of {quote(self.name)} is forged: it does not match the checkpoint")
        return seconds

    def message(self, checkpoint: Checkpoint, seconds: int) -> bytes:
        """What the witness signs."""
        if self.algorithm == ED25519:
            return f"cosignature/v1\ntime {seconds}\n{checkpoint.body}".encode()
        name, origin = self.name.encode(), checkpoint.origin.encode()
        if len(origin) > MAX_NAME_BYTES:
            raise BadEvidence(f"an origin line of over {MAX_NAME_BYTES} bytes cannot be cosigned")
        layout = f">12sB{len(name)}sQB{len(origin)}sQQ32s"
        tree = (0, checkpoint.size, checkpoint.root)
        return struct.pack(layout, b"subtree/v1\n\0", len(name), name, seconds, len(origin), origin, *tree)

    def _verifies(self, message: bytes, signed: bytes) -> bool:
        if self.algorithm == ED25519:
            return VerifierKey(self.name, self.public_key).verifies(message, signed)
        # Slow to import, and few policies need it.
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

        try:
            MLDSA44PublicKey.from_public_bytes(self.public_key).verify(signed, message)
        except InvalidSignature:
            return False
        return True

    def __str__(self) -> str:
        return f"{self.name}+{self.key_id}+{base64.b64encode(bytes([self.algorithm]) + self.public_key).decode()}"
