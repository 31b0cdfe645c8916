"""Times as records write them, and ids that sort by time."""

import math
import os
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

MICROSECONDS = 1_000_000


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UUID = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}")


def now_us() -> int:
    return time.time_ns() // 1000


def to_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def from_microseconds(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_us)


def parse_time(text: str) -> int:
    """The inverse of `format_time`."""
    return to_microseconds(datetime.fromisoformat(text))


def format_time(time_us: int) -> str:
    """UTC with six decimals: "2026-08-14T11:20:00.120000Z"."""
    seconds, fraction = divmod(time_us, MICROSECONDS)
    return f"{_format_seconds(seconds)}.{fraction:06d}Z"


def new_id(time_us: int, random_bytes: Callable[[int], bytes] = os.urandom) -> str:
    """A UUIDv7 that sorts by its time to the microsecond (RFC 9562, section 6.2, method 3)."""
    random = random_bytes(8).hex()
    return f"{_id_prefix(time_us)}-{'89ab'[int(random[0], 16) & 3]}{random[1:4]}-{random[4:]}"


def first_id_at(time_us: int) -> str:
    """The bound between the ids of records made before that time and the ids of all others."""
    return f"{_id_prefix(max(time_us, 0))}-0000-000000000000"


def time_of_id(record_id: str) -> int:
    """The start of the millisecond in which it was made."""
    return int(record_id[:8] + record_id[9:13], 16) * 1000


def exact_time_of_id(record_id: str) -> int:
    """The time that `new_id` was given."""
    return time_of_id(record_id) + math.ceil(int(record_id[15:18], 16) * 1000 / 4096)


def is_id(text: str) -> bool:
    return _UUID.fullmatch(text) is not None


def is_record_id(text: str) -> bool:
    """Whether it has the form that `new_id` gives. A wallet's transaction id never has."""
    return is_id(text) and text[14] == "7"


def _id_prefix(time_us: int) -> str:
    milliseconds, fraction = divmod(time_us, 1000)
    return f"{milliseconds >> 16:08x}-{milliseconds & 0xFFFF:04x}-7{fraction * 4096 // 1000:03x}"


@lru_cache(maxsize=64)
def _format_seconds(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]
