"""One time, as people type and read it. Whatever could mean two moments is refused, never guessed.

`dateutil` reads dates and clocks, and `dateparser` words such as "yesterday". `dateparser` gets nothing more, since it
mends what it cannot read: to it, 2026-13-01 is in January. Each is imported only when a time needs it.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo

from baccarat.base.text import quote

MAX_TYPED_CHARACTERS = 64
FIRST_YEAR, LAST_YEAR = 1970, 2999
MAX_OFFSET = timedelta(hours=14)

_NOT_A_TIME = (
    'not a date or a time; write it as 2026-08-14, "2026-08-14 21:30", "14 Aug 2026 9:30 pm", yesterday or '
    '"2 hours ago", with the English name of a month'
)
_YEAR_FIRST_OR_MONTH_NAMED = re.compile(r"^\d{4}|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_OFFSET_ADVICE = 'write an offset from UTC straight after the time, as in "2026-08-14 21:30 +02:00"'
# What `dateutil` would guess at, or refuse without saying why.
_UNCLEAR = {
    r"(?<![\d:+/.-])\d\d?([-/.]\d\d?[-/.]| \d\d? )\d": (
        "the day and the month could be either way round; write 2026-08-14 or 14 Aug 2026"
    ),
    # "UTC+2" is east of Greenwich to most people, and west of it to POSIX.
    r"(utc|gmt|z) ?[+-]": _OFFSET_ADVICE,
    r"^[^:]*( [+-]\d|[+-]\d\d:)": _OFFSET_ADVICE,
    r":.*[+-]\d\d:?[6-9]\d": "an offset's minutes are at most 59",
    r":.* \d\d?:": "give one time of day",
    r"(?<![\d:.])(1[3-9]|2\d|00?)(:[\d:.]+)? ?[ap]m": "with am or pm, the hour must be from 1 to 12",
}
_RELATIVE = re.compile(r"(now|today|yesterday|tomorrow|[a-z0-9 ]+ ago)([ ,].*)?")
_ELAPSED = re.compile(r"now|.*(?<![a-z])(h|hr|hour|m|min|minute|s|sec|second)s?\b.*")


@dataclass(frozen=True, slots=True)
class Stretch:
    """The time that a text names, in UTC: "21:30" lasts a minute."""

    start: datetime
    end: datetime
    is_day: bool = False


def show_time(moment: datetime, zone: tzinfo | None) -> str:
    """Such as "2026-08-14 21:30:05 +02:00", which the commands also read. Without a zone, in UTC."""
    text = moment.astimezone(zone or UTC).isoformat(" ", "seconds")
    return f"{text[:19]} {text[19:]}"


def read_stretch(text: str, zone: tzinfo | None, now: datetime) -> Stretch:
    if len(text) > MAX_TYPED_CHARACTERS:
        raise ValueError(f"a time is at most {MAX_TYPED_CHARACTERS} characters")
    text = " ".join(text.lower().split())
    if relative := _RELATIVE.fullmatch(text):
        words, clock = relative[1], relative[2] or ""
        if _ELAPSED.fullmatch(words):
            if clock:
                raise ValueError(_NOT_A_TIME)
            # Counted in UTC, so that an hour is an hour on the night when the clocks change.
            moment = _count_from(now.astimezone(UTC), words).replace(tzinfo=UTC)
            return Stretch(moment, moment + timedelta(seconds=1))
        text = f"{_count_from(now.astimezone(_required(zone)), words).date()}{clock}"
    typed, length = _read_date(text)
    zone = typed.tzinfo or _required(zone)
    if length is None:
        # Where the clocks skip or repeat midnight, this is still the day's first moment.
        start, end = (datetime.combine(typed + timedelta(days), time(), zone).astimezone(UTC) for days in (0, 1))
        return Stretch(start, end, is_day=True)
    moment = _only_moment(typed.replace(tzinfo=zone))
    return Stretch(moment, moment + length)


def _count_from(now: datetime, words: str) -> datetime:
    from dateparser import parse

    base = now.replace(tzinfo=None)
    found = parse(
        words, languages=["en"], settings={"RELATIVE_BASE": base, "TIMEZONE": "UTC", "PARSERS": ["relative-time"]}
    )
    if found is None or found.tzinfo:
        raise ValueError(_NOT_A_TIME)
    _check_year(found, str(found.year))
    return found


def _read_date(text: str) -> tuple[datetime, timedelta | None]:
    """A date, and how long its clock time lasts if it has one."""
    from dateutil import parser

    class Spellings(parser.parserinfo):
        # A weekday would be passed over even if it were the wrong one.
        WEEKDAYS = []  # noqa: RUF012
        # Any start of a month's name will do.
        MONTHS = [  # noqa: RUF012
            tuple(name[:size] for size in range(3, len(name) + 1))  # type: ignore[misc]
            for *_, name in parser.parserinfo.MONTHS
        ]

    for pattern, advice in _UNCLEAR.items():
        if re.search(pattern, text):
            raise ValueError(advice)
    # The parser knows zones only in capitals, and apart from "pm".
    spelled = re.sub("(?<=[AP]M)(?=Z|UTC)", " ", text.upper())
    try:
        # A part that was not typed comes from the default, and so differs between these two.
        typed, other = (
            parser.parse(spelled, Spellings(), default=default, tzinfos=_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3, 1, 1, 1))  # noqa: DTZ001
        )
    except (parser.ParserError, OverflowError, ArithmeticError) as error:
        # The cause is a part out of its range, such as 30 February.
        raise ValueError(str(error.__cause__ or _NOT_A_TIME)) from None
    if typed.date() != other.date() or not _YEAR_FIRST_OR_MONTH_NAMED.search(text):
        raise ValueError(_NOT_A_TIME)
    _check_year(typed, text)
    if typed.hour != other.hour:
        return typed, None
    return typed, timedelta(seconds=1 if typed.second == other.second else 60)


def _check_year(found: datetime, text: str) -> None:
    if not (FIRST_YEAR <= found.year <= LAST_YEAR and str(found.year) in text):
        raise ValueError(f"the year must be written in full, and be from {FIRST_YEAR} to {LAST_YEAR}")


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    # Names without a place mislead: "CST" is in both China and Chicago.
    if name not in (None, "UTC", "GMT", "Z"):
        raise ValueError(_NOT_A_TIME)
    if seconds is None:
        return None
    if abs(offset := timedelta(seconds=seconds)) > MAX_OFFSET:
        raise ValueError("an offset from UTC is at most 14:00")
    return timezone(offset)


def _required(zone: tzinfo | None) -> tzinfo:
    if zone is None:
        raise ValueError("say whose clock this is with --zone, such as --zone Europe/Berlin or --zone UTC")
    return zone


def _only_moment(local: datetime) -> datetime:
    first, second = (local.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    if first > second:
        raise ValueError(f"that time does not exist in {local.tzinfo}, as the clocks went forward over it")
    if first < second:
        choices = " or ".join(quote(show_time(each, local.tzinfo)) for each in (first, second))
        raise ValueError(f"that time came twice in {local.tzinfo}, as the clocks went back; write {choices}")
    return first
