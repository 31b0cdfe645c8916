"""What the service shows unsigned, held against what it signs."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from baccarat.evidence.files.replies import contradictions
from baccarat.evidence.formats.round_v1 import read_rules
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import Record
from baccarat.game.rules import Rules
from baccarat.v1 import round_pb2, table_pb2


def shown_terms(table: table_pb2.Table) -> Record:
    """The terms that a table shows, under the names that a round's `rules` gives them."""
    spots = sorted(table.spots, key=lambda terms: terms.spot)
    paytable = {
        _name(round_pb2.Spot, terms.spot): {"pays": terms.pays, "commission_bps": terms.commission_bps}
        for terms in spots
    }
    return {
        "game": _name(table_pb2.Game, table.game),
        "decks": table.decks,
        "wallet": _name(table_pb2.Wallet, table.wallet),
        "min_stake": table.min_stake,
        "max_stake": table.max_stake,
        "stake_step": table.stake_step,
        # A spot that is listed twice could show one price and pay the other.
        "paytable": paytable if len(paytable) == len(spots) else "a list that has a spot twice",
    }


def rules_of(terms: Record) -> Rules | None:
    """None if the terms are not those of any table that this release can deal."""
    try:
        return read_rules(terms)
    except (KeyError, TypeError, ValueError):
        return None


def broken_terms(shown: Any, signed: Any, path: str = "") -> Iterator[str]:
    """Each term that was shown otherwise than it was signed."""
    if isinstance(shown, dict) and isinstance(signed, dict) and (not path or shown.keys() == signed.keys()):
        for name, value in shown.items():
            yield from broken_terms(value, signed[name], f"{path}.{name}".lstrip("."))
    elif shown != signed:
        yield f"{path} was shown as {shown}, but signed as {signed}"


def false_fields(message: round_pb2.Round, receipt: Receipt) -> list[str]:
    """Each field of a round's message that its receipt does not bear out."""
    balance = message.balance if message.HasField("balance") else None
    return contradictions(_as_read(message) | {"balance": balance}, receipt)


def _as_read(value: Any) -> Any:
    """Every field as a program reads it. Protobuf's JSON would leave out an unset one, which reads as zero."""
    if isinstance(value, Message):
        return {field.name: _as_read(getattr(value, field.name)) for field in value.DESCRIPTOR.fields}
    return value if isinstance(value, str | int | float | bytes) else [_as_read(each) for each in value]


def _name(enum: Any, number: int) -> str:
    """GAME_THREE_CARD is "three-card"."""
    name: str = enum.Name(number) if number in enum.values() else f"_{number}"
    return name.partition("_")[2].lower().replace("_", "-")
