"""Text from users: what we accept, how files are decoded, and how it is shown."""

import json
import re
import unicodedata

from baccarat.base.refusals import Cause, Refusal

MAX_TEXT_BYTES = 128
MAX_REASON_BYTES = 500
# A person's name, and that of the key that they used.
MAX_ACTOR_BYTES = 256
MAX_QUOTED_CHARACTERS = 140

# Unicode Cc, and the lone surrogates that UTF-8 cannot carry.
_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# What word processors and chats put in place of plain quotes, spaces and hyphens, or hide between them.
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_STRAY = re.compile(f"[{_CURLY_QUOTES}\u00a0\u00ad\u2000-\u2013\u202f\u2060\u2212\u3000\ufeff]")


def check_id(value: str, field: str) -> None:
    """An id is opaque text of 1 to 128 bytes, without control characters."""
    if 0 < len(value) <= MAX_TEXT_BYTES and value.isascii() and value.isprintable():
        return
    if not value:
        raise Refusal(Cause.ID_INVALID, f"{field} is empty; give 1 to {MAX_TEXT_BYTES} bytes of text", field)
    check_text(value, field, Cause.ID_INVALID)


def fold_id(value: str) -> str:
    """The same for ids that differ only by case, outer spaces, invisible marks or Unicode form."""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", value).casefold())
    return "".join(each for each in folded if unicodedata.category(each) != "Cf").strip()


def check_author(actor: str, reason: str, *, needs_reason: bool = True) -> None:
    """Who made a change and why, as the log keeps them."""
    check_text(actor, "actor", Cause.FIELD_INVALID, MAX_ACTOR_BYTES)
    check_text(reason, "reason", Cause.FIELD_INVALID, MAX_REASON_BYTES)
    if needs_reason and not reason.strip():
        raise Refusal(Cause.FIELD_INVALID, "reason is empty; say why, for the log", "reason")


def check_text(value: str, field: str, cause: Cause, max_bytes: int = MAX_TEXT_BYTES) -> None:
    if found := _FORBIDDEN.search(value):
        code = ord(found.group())
        kind = "a control character" if code < 0xD800 else "a character that is not valid Unicode"
        raise Refusal(cause, f"{field} holds {kind} (U+{code:04X})", field)
    if (size := len(value.encode())) > max_bytes:
        raise Refusal(cause, f"{field} is {size} bytes long; the limit is {max_bytes}", field)


def decode_saved(data: bytes) -> str:
    """Text as editors save it (UTF-8 or UTF-16, a BOM or none, any line ending), as plain text."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ValueError(describe_undecodable(error)) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def describe_undecodable(error: UnicodeDecodeError, lines_before: int = 0) -> str:
    if error.reason in ("unexpected end of data", "truncated data"):
        return "the file is cut off in the middle of a character"
    before = error.object[: error.start].decode(error.encoding, "replace")
    line = lines_before + len(re.findall("\r\n?|\n", before)) + 1
    return f"line {line} is not {error.encoding.upper()} text; save the file as UTF-8"


def name_stray(text: str) -> str | None:
    """The first character that only looks plain, such as "a no-break space (U+00A0)"."""
    if not (found := _STRAY.search(text)):
        return None
    name = "curly quote" if found[0] in _CURLY_QUOTES else unicodedata.name(found[0]).lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(found[0]):04X})"


def blame_stray(text: str, line: int, column: int) -> str:
    """The end of a message about a parser that stopped there, if such a character is the likely cause."""
    at_fault = text.split("\n")[line - 1]
    # A curly closing quote leaves its string open, so the parser stops only some way after it.
    stray = name_stray(at_fault[:column][::-1])
    return f"; the line has {stray}, so type it again in a plain text editor" if stray else ""


def printable(text: str) -> str:
    """The text with anything that could steer a terminal or reorder a line spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def quote(value: object) -> str:
    """A user's value for a message: quoted, escaped and short."""
    text = f'"{printable(value)}"' if isinstance(value, str) else printable(repr(value))
    return text if len(text) <= MAX_QUOTED_CHARACTERS else text[:MAX_QUOTED_CHARACTERS] + "…"


def signed(amount: int) -> str:
    return f"{amount:+,}".replace("-", "−") if amount else "0"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
