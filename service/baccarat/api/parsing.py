"""Reading a request.

What it holds is counted before it is parsed, since two bytes can stand for a message that is costly to build. JSON is
read in only one way, so that a backend that checks a slip and relays it sees the bet that we play.
"""

import re
from functools import cache
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from baccarat.api.calls import Call
from baccarat.api.limits import SMALL_REQUEST_BYTES
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import printable, quote
from baccarat.evidence.canonical import parse_json
from baccarat.machine.decide import MAX_BATCH_ORDERS

MAX_FAULT_CHARACTERS = 400
MAX_LIST_ENTRIES = MAX_BATCH_ORDERS
# Both leave room for a full call whose every slip has a dozen bets.
MAX_ENTRIES = 8000
MAX_VALUES = 40_000

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 3: 0, 4: 0, 5: 4}
_INTEGER = re.compile("-?[0-9]+")
_INTEGER_TYPES = (FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_INT64)


class Json(bytes):
    """A request in protobuf's JSON mapping. Plain bytes are in its binary form."""


def parse_request(call: Call, request: bytes) -> Message:
    name = call.request_type.DESCRIPTOR.name
    if call.roles is None and len(request) > SMALL_REQUEST_BYTES:
        raise Refusal(Cause.MESSAGE_MALFORMED, f"the request is not a {name}: it has over {SMALL_REQUEST_BYTES} bytes")
    try:
        if not isinstance(request, Json):
            _count_binary(request, call.request_type.DESCRIPTOR)
            return call.request_type.FromString(request)
        return _read_json(request, call.request_type)
    except (DecodeError, UnicodeError):
        raise Refusal(Cause.MESSAGE_MALFORMED, f"the request is not a {name}, or its text is not UTF-8") from None
    except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
        fault = printable(" ".join(str(error)[:MAX_FAULT_CHARACTERS].split()))
        raise Refusal(Cause.MESSAGE_MALFORMED, f"the request is not a {name}: {fault}") from None


class _Entries:
    """The entries of one request's lists."""

    def __init__(self) -> None:
        self._total = 0

    def add(self, name: str, length: int, added: int) -> None:
        """The list `name` has grown by `added` entries, to `length`."""
        self._total += added
        if length > MAX_LIST_ENTRIES:
            raise Refusal(Cause.FIELD_INVALID, f"there are over {MAX_LIST_ENTRIES} {name}; give fewer", name)
        if self._total > MAX_ENTRIES:
            raise Refusal(Cause.FIELD_INVALID, f"the request's lists have over {MAX_ENTRIES} entries in all", name)


def _read_json(data: bytes, message_type: type[Message]) -> Message:
    """Unknown fields are refused too, since a misspelt "commitment" would silently unpin the round."""
    _count_json(data, message_type.DESCRIPTOR)
    fields = parse_json(data.decode("utf-8-sig") or "{}")
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    _check_fields(fields, message_type.DESCRIPTOR, _Entries())
    return json_format.ParseDict(fields, message_type())


def _check_fields(fields: dict[str, Any], message: Any, entries: _Entries) -> None:
    # Protobuf's own reader takes true for the first spot, "1_000" for a stake, and the last of two spellings.
    for key, value in fields.items():
        if (field := _fields_by_key(message).get(key)) is None:
            continue
        if (name := field.name) != key and name in fields:
            raise ValueError("a key is given twice, in two spellings")
        if value is None:
            continue
        if isinstance(value, list):
            entries.add(name, len(value), len(value))
        for each in value if isinstance(value, list) else [value]:
            if field.message_type and isinstance(each, dict):
                _check_fields(each, field.message_type, entries)
            elif field.enum_type and type(each) is not int and str(each) not in field.enum_type.values_by_name:
                raise ValueError(
                    f"{name} is {quote(each)}, not one of {', '.join(list(field.enum_type.values_by_name)[1:])}"
                )
            elif field.type in _INTEGER_TYPES and isinstance(each, str) and not _INTEGER.fullmatch(each):
                raise ValueError(f"{name} is {quote(each)}, not a whole number in plain digits")


@cache
def _fields_by_key(message: Any) -> dict[str, Any]:
    return {key: field for field in message.fields for key in (field.name, field.json_name)}


def _count_json(data: bytes, message: Any) -> None:
    """Refuse JSON of too many values. `message` is the request's descriptor."""
    if _count_marks(data) <= MAX_VALUES:
        return
    # Marks inside strings are only text. A value has four quotes at most, with its name.
    pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MAX_VALUES)
    if len(pieces) > 4 * MAX_VALUES or _count_marks(b"".join(pieces[::2])) > MAX_VALUES:
        raise _too_many_values(message)


def _count_binary(data: bytes, message: Any) -> None:
    """Refuse protobuf of too many values or entries. `message` is the request's descriptor."""
    # An entry takes two bytes at least, so what is short enough cannot be over a limit, and need not be read.
    if len(data) <= 2 * MAX_LIST_ENTRIES:
        return
    harmless_bytes = 2 * MAX_LIST_ENTRIES if len(data) <= 2 * MAX_ENTRIES else 0
    counts_values = len(data) > 2 * MAX_VALUES
    entries, values = _Entries(), 0
    unread = [(message, 0, len(data))]
    while unread:
        inner, at, end = unread.pop()
        fields, lengths = _lists_and_messages(inner), dict[int, int]()
        while at < end:
            if (values := values + 1) > MAX_VALUES:
                raise _too_many_values(message)
            number, start, at = _read_field(data, at)
            if number not in fields:
                continue
            list_name, nested = fields[number]
            if list_name:
                lengths[number] = lengths.get(number, 0) + 1
                entries.add(list_name, lengths[number], 1)
            if nested and at - start > harmless_bytes and (counts_values or _lists_and_messages(nested)):
                unread.append((nested, start, at))


@cache
def _lists_and_messages(message: Any) -> dict[int, tuple[str | None, Any]]:
    """By its number, each such field's name if it is a list, and its type if it is a message."""
    return {
        field.number: (field.name if field.is_repeated else None, field.message_type)
        for field in message.fields
        if field.is_repeated or field.message_type
    }


def _read_field(data: bytes, at: int) -> tuple[int, int, int]:
    """The field's number, and where its nested bytes start and end."""
    # Nearly every field has a tag of one byte, and then a length or a value of one.
    if at + 1 < len(data) and (tag := data[at]) | (small := data[at + 1]) < 0x80 and not tag & 5:
        return tag >> 3, at + 2, at + 2 + (small if tag & _LENGTH_DELIMITED else 0)
    tag, at = _read_varint(data, at)
    if (kind := tag & 7) == _LENGTH_DELIMITED:
        length, at = _read_varint(data, at)
        return tag >> 3, at, at + length
    if kind != _VARINT and kind not in _FIXED_BYTES:
        raise DecodeError
    at = _read_varint(data, at)[1] if kind == _VARINT else at + _FIXED_BYTES[kind]
    return tag >> 3, at, at


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise DecodeError


def _count_marks(data: bytes) -> int:
    """Each value but the outermost follows one of these."""
    return data.count(b",") + data.count(b"[") + data.count(b"{")


def _too_many_values(message: Any) -> Refusal:
    fault = f"the request holds over {MAX_VALUES} values"
    if "slips" in message.fields_by_name:
        return Refusal(Cause.FIELD_INVALID, f"{fault}; give 1 to {MAX_LIST_ENTRIES} slips", "slips")
    return Refusal(Cause.MESSAGE_MALFORMED, fault)
