"""Times as people type and read them. Whatever could mean two moments is refused, never guessed."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from difflib import get_close_matches
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

import typer

from baccarat.base.text import quote
from baccarat.cli.options import setting

MAX_TYPED_CHARACTERS = 64
FIRST_YEAR, LAST_YEAR = 1970, 2999
DEFAULT_TOLERANCE = timedelta(minutes=5)
MAX_TOLERANCE = timedelta(hours=48)

Zone = Annotated[
    str | None, setting("--zone", "The time zone of times given and shown, such as Europe/Berlin.", metavar="NAME")
]
From = Annotated[
    str | None, typer.Option("--from", metavar="TIME", help='From this time or day on, such as "2026-08-14 21:30".')
]
To = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Before this time, or to the end of this day.")]

# Not `calendar.month_name`, which follows the locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DATES = (
    r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
    r"(?P<day>\d\d?) (?P<month>[a-z]{3,9}),? (?P<year>\d{4})",
    r"(?P<month>[a-z]{3,9}) (?P<day>\d\d?),? (?P<year>\d{4})",
)
_CLOCK = (
    r"(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>am|pm)? ?(?P<offset>z|utc|[+-]\d\d:?[0-5]\d)?"
)
_FORMS = [re.compile(f"{day}(?:{_CLOCK})?", re.ASCII) for day in _DATES]
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d")
_DURATION = re.compile(r"([0-9]{1,6}) ?(s|m|min|h)")
_UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600}


@dataclass(frozen=True, slots=True)
class Period:
    """`start` is included and `end` is not. None leaves that side open."""

    start: datetime | None = None
    end: datetime | None = None

    def describe(self, zone: tzinfo | None) -> str:
        """Such as "from … until …". Empty for all time."""
        sides = (("from", self.start), ("until", self.end))
        return " ".join(f"{word} {show_time(moment, zone)}" for word, moment in sides if moment)


def show_time(moment: datetime, zone: tzinfo | None) -> str:
    """Such as "2026-08-14 21:30:05 +02:00", which the commands also read. Without a zone, in UTC."""
    text = moment.astimezone(zone or UTC).isoformat(" ", "seconds")
    return f"{text[:19]} {text[19:]}"


def read_zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    wanted = name.strip().lower().replace(" ", "_")[:MAX_TYPED_CHARACTERS]
    if wanted == "utc":
        return UTC
    # Names without a place mislead: "EST" never has summer time, and "CST" is in both China and Chicago.
    known = {each.lower(): each for each in sorted(available_timezones()) if "/" in each}
    if wanted in known:
        return ZoneInfo(known[wanted])
    close = [each for each in known if each.endswith(f"/{wanted}")] or get_close_matches(wanted, known, 1, 0.8)
    hint = f"did you mean {known[close[0]]}?" if close else "give UTC or a place, such as America/New_York"
    raise ValueError(f"--zone {quote(name)} is not the IANA name of a place; {hint}")


def read_period(start: str | None, end: str | None, zone: tzinfo | None) -> Period:
    """What --from and --to say. A day without a time counts whole, on either side."""
    first = None if start is None else _read(start, zone, "--from").start
    last = None
    if end is not None:
        typed = _read(end, zone, "--to")
        last = typed.end if typed.is_day else typed.start
    if first and last and first >= last:
        raise ValueError(f"--from ({show_time(first, zone)}) must be before --to ({show_time(last, zone)})")
    return Period(first, last)


def read_around(at: str, within: str | None, zone: tzinfo | None) -> Period:
    """What --at and --within say: the day, minute or second that was typed, and the tolerance on each side."""
    typed = _read(at, zone, "--at")
    usual = timedelta() if typed.is_day else DEFAULT_TOLERANCE
    tolerance = usual if within is None else _read_tolerance(within)
    return Period(typed.start - tolerance, typed.end + tolerance)


@dataclass(frozen=True, slots=True)
class _Typed:
    """The stretch of time that a text names, in UTC: "21:30" lasts a minute."""

    start: datetime
    end: datetime
    is_day: bool = False


def _read(text: str, zone: tzinfo | None, flag: str) -> _Typed:
    try:
        return _parse(text, zone)
    except ValueError as error:
        raise ValueError(f"{flag} {quote(text)}: {error}") from None


def _parse(text: str, zone: tzinfo | None) -> _Typed:
    if len(text) > MAX_TYPED_CHARACTERS:
        raise ValueError(f"a time is at most {MAX_TYPED_CHARACTERS} characters")
    text = " ".join(text.lower().split())
    if _YEAR_LAST.match(text):
        raise ValueError("the day and the month could be either way round; write 2026-08-14 or 14 Aug 2026")
    if not (match := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        raise ValueError('not a date or a time; write it as 2026-08-14, "2026-08-14 21:30" or "14 Aug 2026 9:30 pm"')
    if not FIRST_YEAR <= int(match["year"]) <= LAST_YEAR:
        raise ValueError(f"the year must be from {FIRST_YEAR} to {LAST_YEAR}")
    day = date(int(match["year"]), _month(match["month"]), int(match["day"]))
    zone = _offset(match["offset"]) if match["offset"] else zone
    if zone is None:
        raise ValueError("say whose clock this is with --zone, such as --zone Europe/Berlin or --zone UTC")
    if match["hour"] is None:
        # Where the clocks skip or repeat midnight, this is still the day's first moment.
        start, end = (datetime.combine(each, time(), zone).astimezone(UTC) for each in (day, day + timedelta(days=1)))
        return _Typed(start, end, is_day=True)
    moment = _only_moment(datetime.combine(day, _clock(match), zone))
    return _Typed(moment, moment + timedelta(seconds=1 if match["second"] else 60))


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    for number, name in enumerate(_MONTHS, 1):
        if name.startswith(text):
            return number
    raise ValueError(f"{quote(text)} is not the English name of a month")


def _clock(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm, the hour must be from 1 to 12")
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(match["minute"]), int(match["second"] or 0), microsecond)


def _offset(text: str) -> tzinfo:
    if text in ("z", "utc"):
        return UTC
    size = timedelta(hours=int(text[1:3]), minutes=int(text[-2:]))
    if size > timedelta(hours=14):
        raise ValueError("an offset from UTC is at most 14:00")
    return timezone(-size if text[0] == "-" else size)


def _only_moment(local: datetime) -> datetime:
    first, second = (local.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    if first > second:
        raise ValueError(f"that time does not exist in {local.tzinfo}, as the clocks went forward over it")
    if first < second:
        choices = " or ".join(quote(show_time(each, local.tzinfo)) for each in (first, second))
        raise ValueError(f"that time came twice in {local.tzinfo}, as the clocks went back; write {choices}")
    return first


def _read_tolerance(text: str) -> timedelta:
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or (tolerance := timedelta(seconds=int(match[1]) * _UNIT_SECONDS[match[2]])) > MAX_TOLERANCE:
        most = MAX_TOLERANCE // timedelta(hours=1)
        raise ValueError(f"--within {quote(text)} is not a length of time from 0s to {most}h, such as 90s, 5m or 2h")
    return tolerance
