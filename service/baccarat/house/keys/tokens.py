"""Player tokens: short-lived JWTs, signed with a key of the keys file. Nothing about one is stored."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

import jwt

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id
from baccarat.game.slip import check_wallet_token
from baccarat.house.keys.keyring import Keyring, Purpose
from baccarat.house.keys.sessions import open_session, seal_session

DEFAULT_TTL_SECONDS = 900
MAX_TTL_SECONDS = 4 * 3600

_ALGORITHM = "HS256"
_AUDIENCE = "baccarat.player"


@dataclass(frozen=True, slots=True)
class PlayerToken:
    token: str = field(repr=False)
    expires_at: datetime


def issue_token(keyring: Keyring, player_id: str, ttl_seconds: int, wallet_token: str = "") -> PlayerToken:
    check_id(player_id, "player_id")
    check_wallet_token(wallet_token)
    if not 1 <= ttl_seconds <= MAX_TTL_SECONDS:
        raise Refusal(Cause.FIELD_INVALID, f"ttl_seconds is {ttl_seconds}; give 1 to {MAX_TTL_SECONDS}", "ttl_seconds")
    key_id, expires = keyring.active_ids[Purpose.TOKEN], round(time.time()) + ttl_seconds
    claims = {"aud": _AUDIENCE, "sub": player_id, "exp": expires}
    if wallet_token:
        claims["ses"] = seal_session(keyring, Purpose.TOKEN, player_id, wallet_token)
    token = jwt.encode(claims, keyring.keys[key_id].secret, _ALGORITHM, headers={"kid": key_id})
    return PlayerToken(token, datetime.fromtimestamp(expires, UTC))


def read_token(keyring: Keyring, token: str) -> tuple[str, str]:
    """The id of the player that a token stands for, and their session with the wallet, or ""."""
    try:
        key = keyring.keys.get(jwt.get_unverified_header(token).get("kid", ""))
        if key and key.purpose is Purpose.TOKEN:
            claims = jwt.decode(token, key.secret, [_ALGORITHM], {"require": ["sub", "exp"]}, audience=_AUDIENCE)
            player_id, sealed = str(claims["sub"]), claims.get("ses")
            return player_id, open_session(keyring, player_id, sealed) if sealed else ""
    except jwt.ExpiredSignatureError:
        raise Refusal(Cause.TOKEN_EXPIRED, "the player token has expired; get a new one") from None
    except (jwt.InvalidTokenError, ValueError, RecursionError):
        pass
    raise Refusal(Cause.CREDENTIAL_INVALID, "the player token was not issued by this service")
