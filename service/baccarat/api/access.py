"""Who is calling. API keys are configured, and held, only as hashes."""

import hashlib
import re
import secrets
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_text, name_stray
from baccarat.evidence.rounds import Round
from baccarat.game.tables import is_offered
from baccarat.game.terms import Terms
from baccarat.house.keys.tokens import Bearer

MAX_CREDENTIAL_CHARACTERS = 4096

_DOTS_IN_A_TOKEN = 2


class Role(StrEnum):
    PLAY = "play"
    AUDIT = "audit"
    ADMIN = "admin"
    SUPPORT = "support"
    SUPERVISOR = "supervisor"
    LOGIN = "login"


# A player token's role, which no API key can have.
TOKEN_ROLE = "token"

_KEY_HASH = re.compile(rf"({'|'.join(Role)}):([0-9a-f]{{64}})(?::([\w.@-]{{1,64}}))?")


@dataclass(frozen=True, slots=True)
class Caller:
    """`role` is None on a public call. `name` is safe to log. A token acts for `player_id` alone."""

    role: str | None
    name: str
    player_id: str | None = None
    wallet_token: str = field(default="", repr=False)
    table_ids: Collection[str] = ()

    def refusal(self, roles: Collection[str], action: str) -> Refusal:
        """For a caller who has none of the roles that would do."""
        *others, last = sorted(role for role in roles if role != TOKEN_ROLE)
        needed = f"{', '.join(others)} or {last}" if others else last
        needed += ", or a player token" if TOKEN_ROLE in roles else ""
        held = "is a player token" if self.player_id else f"has {self.role}"
        return Refusal(Cause.NOT_ALLOWED, f"{action} needs the role {needed}; this credential {held}")

    def player(self, named: str) -> str:
        """The player that a request is about. A token may name only its own, or none."""
        if self.player_id is None:
            return named
        if named not in ("", self.player_id):
            raise Refusal(Cause.NOT_ALLOWED, "a player token acts only for its own player", "player_id")
        return self.player_id

    def session(self, given: str) -> str:
        """The session for the operator's wallet. A player who could choose it could spend another's money."""
        if self.player_id and given:
            raise Refusal(Cause.NOT_ALLOWED, "a player token brings its own wallet_token; send none", "wallet_token")
        return given or self.wallet_token

    def may_use(self, rules: Terms) -> bool:
        return self.player_id is None or rules.takes_stakes

    def is_offered(self, table_id: str) -> bool:
        return is_offered(table_id, self.table_ids)

    def may_see(self, played: Round) -> bool:
        return self.player_id is None or (self.player_id == played.player_id and self.may_use(played.rules))

    def actor(self, person: str) -> str:
        """Who to log, as "person (credential)". The caller names the person, so only the credential is proven."""
        check_text(person, "actor", Cause.FIELD_INVALID)
        return f"{person} ({self.name})" if person else self.name


ANONYMOUS = Caller(None, "anonymous")
_LOCAL = Caller(Role.ADMIN, "local")


class Access:
    """The API keys that a server accepts, each as `baccarat keys api` prints its hash."""

    def __init__(self, key_hashes: Iterable[str]) -> None:
        self.replace(key_hashes)

    def replace(self, key_hashes: Iterable[str]) -> None:
        """Accept only these from now on. Given a bad one, it raises `ValueError` and changes nothing."""
        callers: dict[bytes, Caller] = {}
        for position, entry in enumerate(key_hashes, 1):
            try:
                digest, caller = parse_key_hash(entry)
            except ValueError as error:
                raise ValueError(f"API key hash {position} {error}") from None
            if callers.setdefault(digest, caller).role != caller.role:
                raise ValueError(f"API key hash {position} is given with two roles")
        self._callers, self.is_open = callers, False

    @classmethod
    def open(cls) -> "Access":
        """Everyone may do everything. For loopback, or for a host that checks callers itself."""
        access = cls(())
        access.is_open = True
        return access

    def is_api_key(self, authorization: str) -> bool:
        return _hash(authorization[:MAX_CREDENTIAL_CHARACTERS].partition(" ")[2]) in self._callers

    def identify(self, authorization: str | None, read_token: Callable[[str], Bearer]) -> Caller:
        scheme, _, credential = (authorization or "")[:MAX_CREDENTIAL_CHARACTERS].partition(" ")
        is_bearer, credential = scheme.lower() == "bearer", credential.strip()
        # A token keeps to its player on an open server too, so that development behaves as production does.
        if is_bearer and credential.count(".") == _DOTS_IN_A_TOKEN:
            return Caller(TOKEN_ROLE, "player-token", *read_token(credential))
        if self.is_open:
            return _LOCAL
        if not authorization:
            raise Refusal(Cause.CREDENTIAL_MISSING, 'this call needs the header "authorization: Bearer <key or token>"')
        if not is_bearer:
            raise Refusal(Cause.CREDENTIAL_INVALID, 'the authorization header must start with "Bearer "')
        if caller := self._callers.get(_hash(credential)):
            return caller
        raise Refusal(Cause.CREDENTIAL_INVALID, "the API key is not one that this server knows")


def parse_key_hash(entry: str) -> tuple[bytes, Caller]:
    """An error's message lacks its subject. It never shows the entry, which may be the key itself."""
    if not (match := _KEY_HASH.fullmatch(entry.strip())):
        if "baccarat_" in entry:
            advice = "give the hash, never the key"
        elif stray := name_stray(entry):
            advice = f"it has {stray}"
        else:
            advice = f"ROLE is one of {', '.join(Role)}; HASH is 64 hex digits; NAME has only letters, digits and ._@-"
        raise ValueError(f"is not ROLE:HASH or ROLE:HASH:NAME, as `baccarat keys api` prints; {advice}")
    role, digest, name = match.groups()
    return bytes.fromhex(digest), Caller(Role(role), name or f"{role}-{digest[:8]}")


def new_api_key(role: Role, name: str | None = None) -> tuple[str, str]:
    """A new key, and the hash to configure. The key is 256 random bits, so a fast hash is enough."""
    key = f"baccarat_{role}_{secrets.token_hex(32)}"
    entry = ":".join([role, _hash(key).hex(), *([name] if name else [])])
    if not _KEY_HASH.fullmatch(entry):
        raise ValueError("a key's name is up to 64 letters, digits and . _ @ -")
    return key, entry


def _hash(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()
