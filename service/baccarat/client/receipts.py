"""Believing the service only as far as it signs: its receipts, and the tables and replies that it shows unsigned."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import Message

from baccarat.client.connection import CallError, Connection
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.files.replies import contradictions
from baccarat.evidence.findings import examine
from baccarat.evidence.formats.round_v2 import write_terms
from baccarat.evidence.keys import TrustedKeys, VerifierKey
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import LaterType, Record, ended_by
from baccarat.evidence.rounds import Round, rules_from_json
from baccarat.game.terms import LIMIT_KEYS, Terms
from baccarat.v1 import audit_pb2, game_pb2, round_pb2, table_pb2


class Receipts:
    """Trusts only `keys`. Without any, it takes the service's word for them."""

    def __init__(self, connection: Connection, keys: Iterable[VerifierKey | str] | TrustedKeys) -> None:
        self._connection = connection
        self._keys = keys if isinstance(keys, TrustedKeys) else TrustedKeys(keys)
        self._asks_for_keys = not self._keys

    def trusted(self) -> TrustedKeys:
        """All of them, for checking more than one receipt."""
        if self._asks_for_keys:
            listed = self._connection.call(self._connection.audit.ListKeys, audit_pb2.ListKeysRequest())
            self._keys = keys = TrustedKeys(key.verifier_key for key in listed.keys)
            return keys
        return self._keys

    def verified(self, text: str) -> Receipt:
        try:
            receipt = Receipt.parse(text)
        except Unreadable as garbled:
            raise BadEvidence(f"the service's receipt is garbled: {garbled}") from None
        # Another thread may put an older list in its place meanwhile.
        keys = self._keys
        if self._asks_for_keys and not keys.find(receipt.record["origin"], receipt.key_id):
            keys = self.trusted()
        if not keys:
            raise BadEvidence("the service lists no keys")
        if findings := examine(receipt, keys):
            raise BadEvidence("; ".join(map(str, findings)))
        if receipt.is_later:
            raise LaterType(receipt.record["type"])
        return receipt

    def find_ending(self, player_id: str, number: int, commitment: str, newest: Receipt) -> Receipt | None:
        """The verified record that played or retired a commitment. Most often it is the player's `newest`."""
        if ended_by(newest.record) == (player_id, commitment):
            return newest
        asked = game_pb2.GetCommitmentRequest(player_id=player_id, number=number, commitment=commitment)
        try:
            text = self._connection.call(self._connection.game.GetCommitment, asked).receipt
        except CallError as error:
            if error.reason == "NOT_ALLOWED":
                return None
            raise
        ending = self.verified(text) if text else None
        return ending if ending and ended_by(ending.record) == (player_id, commitment) else None


_FACT_VALUES = {"true": True, "false": False} | {str(digit): digit for digit in range(10)}


def shown_terms(table: table_pb2.Table) -> Record:
    """The terms that a table shows, under the names that a round's `rules` gives them, in either version."""
    shown = {
        "game": name_of(table_pb2.Game, table.game),
        "decks": table.decks,
        "wallet": name_of(table_pb2.Wallet, table.wallet),
        "currency": table.currency or None,
        "decimals": table.decimals,
        **{name: getattr(table, name) for name in LIMIT_KEYS},
        "spots": [_shown_spot(each) for each in table.terms],
    }
    # A plain table gives its prices twice, and a screen may show either.
    if table.spots:
        spots = sorted(table.spots, key=lambda terms: terms.spot)
        paytable = {
            name_of(round_pb2.Spot, terms.spot): {"pays": terms.pays, "commission_bps": terms.commission_bps}
            for terms in spots
        }
        # A spot that is listed twice could show one price and pay the other.
        shown["paytable"] = paytable if len(paytable) == len(spots) else "a list that has a spot twice"
    return shown


def signed_terms(played: Round) -> Record:
    """All that a table may have shown of a round's rules."""
    limits = {name: getattr(played.rules, name) for name in LIMIT_KEYS}
    return {**write_terms(played.terms), **limits, **played.receipt.record["rules"]}


def rules_of(terms: Record) -> Terms | None:
    """None if the terms are not those of any table that this release can deal."""
    try:
        return rules_from_json(terms)
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None


def broken_terms(shown: Any, signed: Any, path: str = "") -> Iterator[str]:
    """Each term that was shown otherwise than it was signed."""
    if isinstance(shown, dict) and isinstance(signed, dict) and (not path or shown.keys() == signed.keys()):
        for name, value in shown.items():
            yield from broken_terms(value, signed.get(name), f"{path}.{name}".lstrip("."))
    elif isinstance(shown, list) and isinstance(signed, list) and len(shown) == len(signed):
        for index, pair in enumerate(zip(shown, signed, strict=True)):
            yield from broken_terms(*pair, f"{path}[{index}]")
    elif shown != signed:
        yield f"{path} was shown as {shown}, but signed as {signed}"


def false_fields(message: round_pb2.Round, receipt: Receipt) -> list[str]:
    """Each field of a round's message that its receipt does not bear out."""
    balance = message.balance if message.HasField("balance") else None
    return contradictions(_as_read(message) | {"balance": balance}, receipt)


def _shown_spot(spot: table_pb2.OfferedSpot) -> Record:
    lines = [
        {
            "line": each.line,
            "when": {fact: _FACT_VALUES.get(value, value) for fact, value in each.when.items()},
            "pays": each.pays,
            "to": each.to,
        }
        for each in spot.lines
    ]
    return {
        "spot": spot.spot_id,
        **{name: getattr(spot, name) for name in (*LIMIT_KEYS, "commission_bps")},
        "lines": lines,
    }


def _as_read(value: Any) -> Any:
    """Every field as a program reads it. Protobuf's JSON would leave out an unset one, which reads as zero."""
    if isinstance(value, Message):
        return {field.name: _as_read(getattr(value, field.name)) for field in value.DESCRIPTOR.fields}
    return value if isinstance(value, str | int | float | bytes) else [_as_read(each) for each in value]


def name_of(enum: Any, number: int) -> str:
    """GAME_THREE_CARD is "three-card"."""
    name: str = enum.Name(number) if number in enum.values() else f"_{number}"
    return name.partition("_")[2].lower().replace("_", "-")
