"""A player's session with the operator's wallet is a secret, so it is encrypted in their token and at rest."""

import base64
import hmac
from functools import lru_cache

from nacl.secret import Aead

from baccarat.house.keys.keyring import Keyring, Purpose


def seal_session(keyring: Keyring, purpose: Purpose, player_id: str, wallet_token: str) -> str:
    """Under the active key of that purpose, and for that player alone."""
    key_id = keyring.active_ids[purpose]
    sealed = _cipher(keyring.keys[key_id].secret).encrypt(wallet_token.encode(), player_id.encode())
    return f"{key_id}:{base64.urlsafe_b64encode(sealed).decode()}"


def open_session(keyring: Keyring, player_id: str, sealed: str) -> str:
    key_id, _, text = sealed.partition(":")
    if key_id not in keyring.keys:
        raise LookupError(f"this replica does not have the key {key_id} yet")
    return _cipher(keyring.keys[key_id].secret).decrypt(base64.urlsafe_b64decode(text), player_id.encode()).decode()


@lru_cache(maxsize=8)
def _cipher(secret: bytes) -> Aead:
    return Aead(hmac.digest(secret, b"baccarat-session-v1", "sha256"))
