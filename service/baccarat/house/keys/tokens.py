"""Player tokens: short-lived JWTs, signed with a key of the keys file. Nothing about one is stored.

A player's session with the operator's wallet is a secret, so it is encrypted in their token and in a wager.
"""

import base64
import hmac
import re
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import jwt
from nacl.secret import Aead

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id, check_text, quote
from baccarat.game.slip import check_wallet_token
from baccarat.house.keys.keyring import Keyring, Purpose

DEFAULT_TTL_SECONDS = 900
MAX_TTL_SECONDS = 4 * 3600
# With "Bearer ", it must fit the header that a server reads.
MAX_TOKEN_CHARACTERS = 4000
MAX_LOBBY_URL_BYTES = 1024
MAX_REMEMBERED_TOKENS = 16_384

_ALGORITHM = "HS256"
_AUDIENCE = "baccarat.player"
_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8}){0,3}")
_LOBBY_URL = re.compile(r"https?://[^\s/\\?#]\S*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class PlayerToken:
    token: str = field(repr=False)
    expires_at: datetime


class Bearer(NamedTuple):
    """Whom a token stands for, their session with the wallet, and the tables that it is kept to, if any."""

    player_id: str
    wallet_token: str
    table_ids: Collection[str]


def issue_token(
    keyring: Keyring,
    player_id: str,
    ttl_seconds: int,
    wallet_token: str = "",
    table_ids: Collection[str] = (),
    language: str = "",
    lobby_url: str = "",
) -> PlayerToken:
    check_id(player_id, "player_id")
    check_wallet_token(wallet_token)
    if not 1 <= ttl_seconds <= MAX_TTL_SECONDS:
        raise Refusal(Cause.FIELD_INVALID, f"ttl_seconds is {ttl_seconds}; give 1 to {MAX_TTL_SECONDS}", "ttl_seconds")
    if language and not _LANGUAGE.fullmatch(language):
        message = f'language is {quote(language)}; give a BCP 47 tag, such as "pt" or "zh-Hant"'
        raise Refusal(Cause.FIELD_INVALID, message, "language")
    check_text(lobby_url, "lobby_url", Cause.FIELD_INVALID, MAX_LOBBY_URL_BYTES)
    if lobby_url and not _LOBBY_URL.fullmatch(lobby_url):
        message = f"lobby_url is {quote(lobby_url)}; give a whole http or https URL, with no spaces"
        raise Refusal(Cause.FIELD_INVALID, message, "lobby_url")
    key_id, expires = keyring.active_ids[Purpose.TOKEN], round(time.time()) + ttl_seconds
    claims: dict[str, Any] = {"aud": _AUDIENCE, "sub": player_id, "exp": expires}
    given = {"tables": list(dict.fromkeys(table_ids)), "lang": language, "lobby": lobby_url}
    claims |= {name: value for name, value in given.items() if value}
    if wallet_token:
        claims["ses"] = seal_session(keyring, player_id, wallet_token, Purpose.TOKEN)
    token = jwt.encode(claims, keyring.keys[key_id].secret, _ALGORITHM, headers={"kid": key_id})
    if len(token) > MAX_TOKEN_CHARACTERS:
        message = f"the token would have {len(token):,} characters, and the limit is {MAX_TOKEN_CHARACTERS:,}"
        raise Refusal(Cause.FIELD_INVALID, f"{message}; give fewer table_ids, or a shorter lobby_url", "table_ids")
    return PlayerToken(token, datetime.fromtimestamp(expires, UTC))


def read_token(keyring: Keyring, token: str) -> Bearer:
    bearer, expires = _open_token(keyring, token)
    if time.time() >= expires:
        raise Refusal(Cause.TOKEN_EXPIRED, "the player token has expired; get a new one")
    return bearer


@lru_cache(maxsize=MAX_REMEMBERED_TOKENS)
def _open_token(keyring: Keyring, token: str) -> tuple[Bearer, int]:
    """Checking takes as long as dealing a round. A change to the keys file makes a new keyring, so none is stale."""
    with suppress(jwt.InvalidTokenError, ValueError, RecursionError):
        key = keyring.keys.get(jwt.get_unverified_header(token).get("kid", ""))
        if key and key.purpose is Purpose.TOKEN:
            claims = jwt.decode(
                token, key.secret, [_ALGORITHM], {"require": ["sub", "exp"], "verify_exp": False}, audience=_AUDIENCE
            )
            player_id, sealed = str(claims["sub"]), claims.get("ses")
            session = open_session(keyring, player_id, sealed) if sealed else ""
            return Bearer(player_id, session, claims.get("tables", ())), int(claims["exp"])
    raise Refusal(Cause.CREDENTIAL_INVALID, "the player token was not issued by this service")


def seal_session(keyring: Keyring, player_id: str, wallet_token: str, purpose: Purpose = Purpose.SEED) -> str:
    """For that player alone. Seed keys are never removed, so the outbox can always read one that it has stored."""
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
