"""An API reply repeats its receipt's facts unsigned. People read those, so they must agree with it."""

import re
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import Any

from baccarat.base.clock import MICROSECONDS, to_microseconds
from baccarat.base.text import quote
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.log.merkle import leaf_hash
from baccarat.evidence.narration import narrate
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, REFUND, ROUND, ROUNDS, TRANSFER, announced_by
from baccarat.evidence.rounds import ROUND_FIELDS, Round, enum_name, round_facts

_REPLY_FIELDS = ("round", "matches", "differences", "account", "commitment", "next_number")
_REFUND_FIELDS = ("player_id", "amount", "currency", "decimals", "payment_id", "balance")
# Equal to nothing that JSON holds, so a field that the receipt does not bear out always disagrees.
_NOT_SIGNED = object()
# How a field that is not set may read, in a program that prints them all.
_UNSET: dict[str, tuple[object, ...]] = {
    "spot": (0, "SPOT_UNSPECIFIED"),
    "spot_id": ("",),
    "line": ("",),
    "currency": ("",),
    "decimals": (0,),
}
_NOT_SENT_BY_1_0 = ("spot_id", "line")
_BELOW_A_MICROSECOND = re.compile("[.,][0-9]{6}0*[1-9]")


def contradictions(reply: dict[str, Any], receipt: Receipt) -> list[str]:
    """The reply's fields that say otherwise, given a receipt whose replay holds.

    Fields that it lacks are passed over, as are those that are new to us or that no record has, such as `repeated`.
    """
    facts = dict.fromkeys((*ROUND_FIELDS, *_REPLY_FIELDS), _NOT_SIGNED)
    facts["leaf_hash"] = leaf_hash(receipt.body).hex()
    if receipt.record["type"] in ROUNDS:
        played = Round.from_receipt(receipt)
        told = round_facts(played)
        facts |= {**told, "round": told, "matches": True, "differences": []}
        # Only version 1's sentences are a format. Later ones follow a library's way of writing money.
        facts["account"] = narrate(played).lines() if receipt.record["type"] == ROUND else reply.get("account")
    if announced := announced_by(receipt.record):
        facts |= zip(("player_id", "next_number", "commitment"), announced, strict=True)
    if receipt.record["type"] in (TRANSFER, REFUND):
        facts["balance"] = receipt.record["balance"]
    if receipt.record["type"] == REFUND:
        refund = {name: receipt.record[name] for name in _REFUND_FIELDS}
        facts["refund"] = refund | {"round_id": receipt.record["refunded_round_id"]}
    facts["cancelled"] = receipt.record["type"] == CANCELLATION
    if "commitment" in reply and "fairness" not in reply:
        # SeatPlayer gives the balance of that moment, which a transfer may have moved since the receipt.
        del facts["balance"]
    return list(_compare("", reply, facts, _NOT_SENT_BY_1_0 if receipt.record["type"] == ROUND else ()))


def snake_case(name: str) -> str:
    """Protobuf's JSON spells a field either way."""
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def in_snake_case(message: dict[str, Any]) -> dict[str, Any]:
    fields = {snake_case(name): field for name, field in message.items()}
    if len(fields) != len(message):
        raise BadEvidence("a key is given twice, in two spellings")
    return fields


def _compare(path: str, shown: object, signed: object, may_lack: tuple[str, ...]) -> Iterator[str]:
    if isinstance(signed, dict) and isinstance(shown, dict):
        seen = set()
        for key, value in shown.items():
            if (name := snake_case(key)) in signed:
                field = f"{path}.{name}".lstrip(".")
                if name in seen:
                    yield f"{field} is given twice"
                elif not ((signed[name] is None or name in may_lack) and value in _UNSET.get(name, ())):
                    yield from _compare(field, value, signed[name], may_lack)
                seen.add(name)
    elif isinstance(signed, list | tuple) and isinstance(shown, list) and len(shown) == len(signed):
        for index, pair in enumerate(zip(shown, signed, strict=True)):
            yield from _compare(f"{path}[{index}]", *pair, may_lack)
    elif not _is_spelling_of(shown, signed):
        yield f"{path} shows {quote(shown)}, which is not what was signed"


def _is_spelling_of(shown: object, signed: object) -> bool:
    # To Python, true is 1.
    if isinstance(shown, bool) or isinstance(signed, bool):
        return shown is signed
    if isinstance(signed, StrEnum):
        # The protobuf enums have the same names and order, and count from 1.
        return shown in (enum_name(signed), list(type(signed)).index(signed) + 1)
    if isinstance(signed, datetime):
        return _is_time(shown, signed)
    return shown == signed or (isinstance(signed, int) and shown == str(signed))


def _is_time(shown: object, signed: datetime) -> bool:
    if isinstance(shown, dict):
        # Clients that print a message without protobuf's JSON mapping show a Timestamp's own fields.
        seconds, microseconds = divmod(to_microseconds(signed), MICROSECONDS)
        parts = ((shown.get("seconds"), seconds), (shown.get("nanos", 0), microseconds * 1000))
        return all(_is_spelling_of(*pair) for pair in parts)
    try:
        return datetime.fromisoformat(str(shown)) == signed and not _BELOW_A_MICROSECOND.search(str(shown))
    except ValueError:
        return False
