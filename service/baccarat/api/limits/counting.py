"""Counts what a request holds before it is parsed: two bytes can stand for a message that is dear to build."""

from typing import Any

from google.protobuf.message import DecodeError

from baccarat.base.refusals import Cause, Refusal
from baccarat.house.play.group_commit import MAX_BATCH_ORDERS

MAX_LIST_ENTRIES = MAX_BATCH_ORDERS
# Both leave room for a full call whose every slip has a dozen bets.
MAX_ENTRIES = 8000
MAX_VALUES = 40_000

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 3: 0, 4: 0, 5: 4}


class Tally:
    """The entries of one request's lists."""

    def __init__(self) -> None:
        self._entries = 0

    def add(self, name: str, length: int, added: int) -> None:
        """The list `name` has grown by `added` entries, to `length`."""
        self._entries += added
        if length > MAX_LIST_ENTRIES:
            raise Refusal(Cause.FIELD_INVALID, f"there are over {MAX_LIST_ENTRIES} {name}; give fewer", name)
        if self._entries > MAX_ENTRIES:
            raise Refusal(Cause.FIELD_INVALID, f"the request's lists have over {MAX_ENTRIES} entries in all", name)


def count_json(data: bytes, message: Any) -> None:
    """Refuse JSON of too many values. `message` is the request's descriptor."""
    if _count_marks(data) <= MAX_VALUES:
        return
    # Marks inside strings are only text. A value has four quotes at most, with its name.
    pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MAX_VALUES)
    if len(pieces) > 4 * MAX_VALUES or _count_marks(b"".join(pieces[::2])) > MAX_VALUES:
        raise _too_many_values(message)


def count_binary(data: bytes, message: Any) -> None:
    """Refuse protobuf of too many values or entries. `message` is the request's descriptor."""
    if len(data) <= 2 * MAX_LIST_ENTRIES:
        return
    tally, values = Tally(), 0
    unread = [(message, 0, len(data))]
    while unread:
        inner, at, end = unread.pop()
        fields, lengths = inner.fields_by_number, dict[int, int]()
        while at < end:
            if (values := values + 1) > MAX_VALUES:
                raise _too_many_values(message)
            number, start, at = _read_field(data, at)
            if (field := fields.get(number)) is None:
                continue
            if field.is_repeated:
                lengths[number] = lengths.get(number, 0) + 1
                tally.add(field.name, lengths[number], 1)
            if field.message_type:
                unread.append((field.message_type, start, at))


def _read_field(data: bytes, at: int) -> tuple[int, int, int]:
    """The field's number, and where its nested bytes start and end."""
    tag, at = _read_varint(data, at)
    if (kind := tag & 7) == _LENGTH_DELIMITED:
        length, at = _read_varint(data, at)
        return tag >> 3, at, at + length
    if kind != _VARINT and kind not in _FIXED_BYTES:
        raise DecodeError
    at = _read_varint(data, at)[1] if kind == _VARINT else at + _FIXED_BYTES[kind]
    return tag >> 3, at, at


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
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
