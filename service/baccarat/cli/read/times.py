"""Times, periods and zones, as people type and read them. Whatever could mean two moments is refused, never guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from difflib import get_close_matches
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

import typer

from baccarat.base.text import quote
from baccarat.cli.options import setting
from baccarat.evidence.canonical import naming

MAX_TYPED_CHARACTERS = 64
FIRST_YEAR, LAST_YEAR = 1970, 2999
MAX_OFFSET = timedelta(hours=14)
DEFAULT_TOLERANCE = timedelta(minutes=5)
MAX_TOLERANCE = timedelta(hours=48)

_ZoneName = Annotated[str | None, setting("--zone", "The time zone of times given and shown, such as Europe/Berlin.")]
_From = Annotated[str | None, typer.Option("--from", help='From this time or day on, such as "2026-08-14 21:30".')]
_To = Annotated[str | None, typer.Option("--to", help="Before this time, or to the end of this day.")]

# `dateutil` makes something of almost any text, so it gets only these shapes, each of which has one meaning.
_DAY, _MONTH = r"\d\d?(?:st|nd|rd|th)?", r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"\d{{4}}[-/]\d\d?[-/]\d\d?|(?:{_DAY}(?: of |[ -]){_MONTH}|{_MONTH} {_DAY}),?[ -]\d{{4}}"
_CLOCK = r"(?:0?[1-9]|1[0-2])(?::\d\d){0,2} ?[ap]m|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_OFFSET = r"z|utc|gmt|[+-][01]\d(?::?[0-5]\d)?"
_TIME = re.compile(rf"({_DATE})(?:(?:t|,? |,? at )({_CLOCK}) ?({_OFFSET})?)?", re.ASCII)
_AGO = re.compile(r"(.+) ago(.*)")
_NAMED = {"now": "0s ago", "today": "0d ago", "yesterday": "1d ago", "tomorrow": "-1d ago"}
_UNITS = {
    "seconds": "s|sec|second",
    "minutes": "m|min|minute",
    "hours": "h|hr|hour",
    "days": "d|day",
    "weeks": "w|week",
    "months": "month",
    "years": "y|year",
}
_CLOCK_UNITS = {"seconds", "minutes", "hours"}

_NOT_A_TIME = (
    'not a date or a time; write it as 2026-08-14, "2026-08-14 21:30", "14 Aug 2026 9:30 pm", yesterday or '
    '"2 hours ago", with the English name of a month'
)
_YEAR_ADVICE = f"the year must be written in full, and be from {FIRST_YEAR} to {LAST_YEAR}"
# Why a text has none of the shapes, for the usual mistakes.
_MISTAKES = {
    r"(^| )(\d\d?[-/. ]){2}\d": "the day and the month could be either way round; write 2026-08-14 or 14 Aug 2026",
    rf"^{_DAY} {_MONTH} \d\d( |$)": _YEAR_ADVICE,
    # "UTC+2" is east of Greenwich to most people, and west of it to POSIX.
    r"(utc|gmt|z) ?[+-]|^[^:]*( [+-]\d|[+-]\d\d:)": (
        'write an offset from UTC straight after the time, as in "2026-08-14 21:30 +02:00"'
    ),
    r":.*[+-]\d\d:?[6-9]\d": "an offset's minutes are at most 59",
    r":.* \d\d?:": "give one time of day",
    r"(?<![\d:.])(1[3-9]|2\d|00?)(:[\d:.]+)? ?[ap]m": "with am or pm, the hour must be from 1 to 12",
}


@dataclass(frozen=True, slots=True)
class Stretch:
    """The time that one text names, in UTC: "21:30" lasts a minute."""

    start: datetime
    end: datetime
    is_day: bool = False

    @property
    def deadline(self) -> datetime:
        """Where a period ends that runs until this. A day counts whole."""
        return self.end if self.is_day else self.start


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


def read_zone(name: _ZoneName = None) -> tzinfo | None:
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


Zone = Annotated[tzinfo | None, read_zone]


def read_period(start: _From = None, end: _To = None, zone: Zone = None) -> Period:
    """What --from and --to say. A day without a time counts whole, on either side."""
    first = None if start is None else _read(start, zone, "--from").start
    last = None if end is None else _read(end, zone, "--to").deadline
    if first and last and first >= last:
        raise ValueError(f"--from ({show_time(first, zone)}) must be before --to ({show_time(last, zone)})")
    return Period(first, last)


When = Annotated[Period, read_period]


def read_around(at: str, within: str | None, zone: tzinfo | None) -> Period:
    """What --at and --within say: the day, minute or second that was typed, and the tolerance on each side."""
    typed = _read(at, zone, "--at")
    tolerance = timedelta() if typed.is_day else DEFAULT_TOLERANCE
    if within is not None:
        unit, number = _read_length(within)
        if unit not in _CLOCK_UNITS or not timedelta() <= (tolerance := timedelta(**{unit: number})) <= MAX_TOLERANCE:
            raise ValueError(f"--within {quote(within)} is not a length of time from 0s to 48h, such as 90s, 5m or 2h")
    return Period(typed.start - tolerance, typed.end + tolerance)


def read_end(until: str | None, length: str | None, zone: tzinfo | None, now: datetime) -> datetime:
    """What --until or --for says. A day without a time counts whole."""
    if until is not None and length is None:
        return _read(until, zone, "--until", now).deadline
    if length is None or until is not None:
        raise ValueError("give either --until TIME or --for LENGTH")
    unit, number = _read_length(length)
    # Whoever types "6m" here may well mean months.
    if unit in ("", "seconds", "minutes") or not 1 <= number <= 999:
        raise ValueError(f'--for {quote(length)} is not 1 to 999 hours, days, weeks, months or years, as in "6 months"')
    return _shift(now.replace(microsecond=0), unit, number)


def _read(text: str, zone: tzinfo | None, flag: str, now: datetime | None = None) -> Stretch:
    with naming(f"{flag} {quote(text)}"):
        return read_stretch(text, zone, now or datetime.now(UTC))


def read_stretch(text: str, zone: tzinfo | None, now: datetime) -> Stretch:
    if len(text) > MAX_TYPED_CHARACTERS:
        raise ValueError(f"a time is at most {MAX_TYPED_CHARACTERS} characters")
    text = re.sub("^[a-z]+", lambda word: _NAMED.get(word[0], word[0]), " ".join(text.lower().split()))
    if ago := _AGO.fullmatch(text):
        (unit, number), clock = _read_length(ago[1]), ago[2]
        if not unit or (clock and unit in _CLOCK_UNITS):
            raise ValueError(_NOT_A_TIME)
        if unit in _CLOCK_UNITS:
            # Counted in UTC, so that an hour is an hour on the night when the clocks change.
            moment = _shift(now.astimezone(UTC), unit, -number)
            return Stretch(moment, moment + timedelta(seconds=1))
        text = f"{_shift(now.astimezone(_required(zone)), unit, -number).date()}{clock}"
    if not (shape := _TIME.fullmatch(text)):
        raise ValueError(next((advice for wrong, advice in _MISTAKES.items() if re.search(wrong, text)), _NOT_A_TIME))
    day, clock, offset = shape.groups("")
    typed, zone = _parse(f"{day} {clock}"), _read_offset(offset) if offset else _required(zone)
    if not clock:
        # Where the clocks skip or repeat midnight, this is still the day's first moment.
        start, end = (datetime.combine(typed + timedelta(days), time(), zone).astimezone(UTC) for days in (0, 1))
        return Stretch(start, end, is_day=True)
    moment = _only_moment(typed.replace(tzinfo=zone))
    return Stretch(moment, moment + timedelta(seconds=1 if clock.count(":") == 2 else 60))


def _read_length(text: str) -> tuple[str, int]:
    """Such as ("hours", 2) for "2h". The unit is empty if the text is no length."""
    for unit, spellings in _UNITS.items():
        if match := re.fullmatch(rf"(-?[0-9]{{1,6}}) ?(?:{spellings})(?:(?<=[a-z]{{2}})s)?", text.strip().lower()):
            return unit, int(match[1])
    return "", 0


def _shift(moment: datetime, unit: str, number: int) -> datetime:
    # Slow to import, and most commands are given no time.
    from dateutil.relativedelta import relativedelta

    length: dict[str, Any] = {unit: number}
    with suppress(ValueError, OverflowError):
        if (moment := moment + relativedelta(**length)).year >= FIRST_YEAR:
            return moment
    raise ValueError(_YEAR_ADVICE)


def _parse(text: str) -> datetime:
    from dateutil import parser

    try:
        typed = parser.parse(text)
    except parser.ParserError as error:
        # The cause is a part out of its range, such as 30 February.
        raise ValueError(str(error.__cause__ or _NOT_A_TIME)) from None
    # The parser takes the year 0026 for 2026.
    if not (FIRST_YEAR <= typed.year <= LAST_YEAR and str(typed.year) in text):
        raise ValueError(_YEAR_ADVICE)
    return typed


def _read_offset(text: str) -> tzinfo | None:
    clock = time.fromisoformat("00:00" + ("Z" if text.isalpha() else text))
    if abs(clock.utcoffset() or timedelta()) > MAX_OFFSET:
        raise ValueError("an offset from UTC is at most 14:00")
    return clock.tzinfo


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
