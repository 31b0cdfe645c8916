"""Requests in JSON, read in only one way: a backend that checks a slip and relays it must see the bet that we play."""

import re
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from baccarat.api.limits.counting import Tally, count_json
from baccarat.base.text import quote
from baccarat.evidence.canonical import parse_json
from baccarat.evidence.files.replies import in_snake_case

_INTEGER = re.compile("-?[0-9]+")
_INTEGER_TYPES = (FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_INT64)


def read_json(data: bytes, message_type: type[Message]) -> Message:
    """Unknown fields are refused too, since a misspelt "commitment" would silently unpin the round."""
    count_json(data, message_type.DESCRIPTOR)
    fields = parse_json(data.decode("utf-8-sig") or "{}")
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    _check_fields(fields, message_type.DESCRIPTOR, Tally())
    return json_format.ParseDict(fields, message_type())


def _check_fields(fields: dict[str, Any], message: Any, tally: Tally) -> None:
    # Protobuf's own reader takes true for the first spot, "1_000" for a stake, and the last of two spellings.
    for name, value in in_snake_case(fields).items():
        if (field := message.fields_by_name.get(name)) is None or value is None:
            continue
        if isinstance(value, list):
            tally.add(name, len(value), len(value))
        for each in value if isinstance(value, list) else [value]:
            if field.message_type and isinstance(each, dict):
                _check_fields(each, field.message_type, tally)
            elif field.enum_type and type(each) is not int and str(each) not in field.enum_type.values_by_name:
                raise ValueError(
                    f"{name} is {quote(each)}, not one of {', '.join(list(field.enum_type.values_by_name)[1:])}"
                )
            elif field.type in _INTEGER_TYPES and isinstance(each, str) and not _INTEGER.fullmatch(each):
                raise ValueError(f"{name} is {quote(each)}, not a whole number in plain digits")
