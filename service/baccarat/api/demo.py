"""The demo: play money for anyone who asks."""

import hashlib

from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.canonical import parse_json
from baccarat.house.house import House

WELCOME_CREDITS = 10_000
MIN_SECRET_CHARACTERS = 32
MAX_SECRET_CHARACTERS = 128


def admit_guest(house: House, body: bytes) -> dict[str, str]:
    """A token for the guest that a secret stands for. The id shows on screen, and does not give the secret away."""
    try:
        secret = parse_json(body.decode())["secret"]
    except (ValueError, KeyError, TypeError):
        secret = None
    if not isinstance(secret, str) or not MIN_SECRET_CHARACTERS <= len(secret) <= MAX_SECRET_CHARACTERS:
        message = f'send {{"secret": "…"}}, with {MIN_SECRET_CHARACTERS} to {MAX_SECRET_CHARACTERS} random characters'
        raise Refusal(Cause.FIELD_INVALID, message, "secret")
    player_id = "guest-" + hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:16]
    issued = house.issue_player_token(player_id)
    return {"playerId": player_id, "token": issued.token, "expiresAt": f"{issued.expires_at:%Y-%m-%dT%H:%M:%SZ}"}
