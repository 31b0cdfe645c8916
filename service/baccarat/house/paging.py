"""Pages. A token names the last round, event or wager shown, so new ones never shift a later page."""

import base64
import hashlib
import uuid
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from baccarat.base.clock import to_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id
from baccarat.evidence.rounds import Round
from baccarat.game.cards import DECK
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.shuffle import MAX_CARDS_DEALT
from baccarat.store.queries.events import Position
from baccarat.store.queries.search import RoundFilter

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 500
_ID_BYTES = 16
_CHECKSUM_BYTES = 8
# Enough for any time that an id can hold.
_TIME_BYTES = 7


@dataclass(frozen=True, slots=True)
class Page:
    """Rounds, newest first. `next_page_token` is None on the last page."""

    rounds: tuple[Round, ...]
    next_page_token: str | None


def check_filter(wanted: RoundFilter) -> None:
    for name in ("player_id", "table_id", "request_id"):
        if (value := getattr(wanted, name)) is not None:
            check_id(value, name)
    for name in ("number", "stake"):
        if (value := getattr(wanted, name)) is not None and not 0 < value < MONEY_LIMIT:
            raise Refusal(Cause.FIELD_INVALID, f"{name} is {value}; give a positive number below 2^53", name)
    if wanted.cards and (len(wanted.cards) > MAX_CARDS_DEALT or not set(wanted.cards) <= set(DECK)):
        message = f'give up to {MAX_CARDS_DEALT} cards, each as rank then suit, such as "TD"'
        raise Refusal(Cause.FIELD_INVALID, message, "cards")
    for name in ("start_time", "end_time"):
        if (moment := getattr(wanted, name)) and moment.utcoffset() is None:
            raise Refusal(Cause.FIELD_INVALID, f"{name} has no time zone", name)
    if wanted.start_time and wanted.end_time and wanted.end_time < wanted.start_time:
        raise Refusal(Cause.FIELD_INVALID, "end_time is before start_time", "end_time")


def check_page_size(page_size: int) -> None:
    if not 1 <= page_size <= MAX_PAGE_SIZE:
        raise Refusal(Cause.FIELD_INVALID, f"page_size is {page_size}; give 1 to {MAX_PAGE_SIZE}", "page_size")


def write_token(last_round_id: str, wanted: RoundFilter) -> str:
    return _seal(uuid.UUID(last_round_id).bytes, wanted)


def read_token(token: str, wanted: RoundFilter) -> str:
    """The id of the last round that the page before showed."""
    return str(uuid.UUID(bytes=_open(token, wanted, _ID_BYTES)))


def write_position(last: Position, wanted: Any) -> str:
    """`wanted` is a dataclass of the filters."""
    return _seal(last.time_us.to_bytes(_TIME_BYTES) + uuid.UUID(last.id).bytes, wanted)


def read_position(token: str, wanted: Any) -> Position:
    position = _open(token, wanted, _TIME_BYTES + _ID_BYTES)
    return Position(int.from_bytes(position[:_TIME_BYTES]), str(uuid.UUID(bytes=position[_TIME_BYTES:])))


def _seal(position: bytes, wanted: Any) -> str:
    conditions = [
        f"{field.name}={to_microseconds(value) if isinstance(value, datetime) else value}"
        for field in fields(wanted)
        if (value := getattr(wanted, field.name)) is not None
    ]
    checksum = hashlib.sha256(position + "\n".join(conditions).encode()).digest()[:_CHECKSUM_BYTES]
    return base64.urlsafe_b64encode(position + checksum).decode().rstrip("=")


def _open(token: str, wanted: Any, size: int) -> bytes:
    try:
        position = base64.urlsafe_b64decode(token[: 2 * size] + "==")[:size]
    except ValueError:
        position = b""
    if len(position) != size or _seal(position, wanted) != token:
        message = "page_token is garbled, or belongs to a search with other filters"
        raise Refusal(Cause.PAGE_TOKEN_INVALID, message, "page_token")
    return position
