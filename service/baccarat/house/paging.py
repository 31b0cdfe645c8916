"""Pages of rounds. A token names the last round shown, so new rounds never shift a later page."""

import base64
import hashlib
import uuid
from dataclasses import dataclass, fields
from datetime import datetime

from baccarat.base.clock import to_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id
from baccarat.evidence.rounds import Round
from baccarat.game.cards import DECK
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.shuffle import MAX_CARDS_DEALT
from baccarat.store.queries.search import RoundFilter

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 500
_TOKEN_CHARACTERS = 32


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
    position = uuid.UUID(last_round_id).bytes
    conditions = [
        f"{field.name}={to_microseconds(value) if isinstance(value, datetime) else value}"
        for field in fields(wanted)
        if (value := getattr(wanted, field.name)) is not None
    ]
    checksum = hashlib.sha256(position + "\n".join(conditions).encode()).digest()[:8]
    return base64.urlsafe_b64encode(position + checksum).decode()


def read_token(token: str, wanted: RoundFilter) -> str:
    """The id of the last round that the page before showed."""
    try:
        round_id = str(uuid.UUID(bytes=base64.urlsafe_b64decode(token[:_TOKEN_CHARACTERS])[:16]))
    except ValueError:
        round_id = None
    if round_id is None or write_token(round_id, wanted) != token:
        message = "page_token is garbled, or belongs to a search with other filters"
        raise Refusal(Cause.PAGE_TOKEN_INVALID, message, "page_token")
    return round_id
