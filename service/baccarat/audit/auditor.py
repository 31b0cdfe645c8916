"""The auditor: it follows a whole log, record by record, and holds each to those that came before it.

A database, a mirror and an export all give it their records, so all three are held to the same rules.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from baccarat.audit.spill import Spill, Use
from baccarat.base.clock import format_time, parse_time
from baccarat.base.text import quote
from baccarat.evidence.findings import Finding, examine, name_record
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import (
    CANCELLATION,
    COMMITMENT,
    LOSS_LIMITS,
    LOST_RECORD,
    RECORD_TYPES,
    RECOVERY,
    REFUND,
    ROUND,
    ROUNDS,
    Record,
    Standing,
    apply,
    check_record,
    id_of,
    loss_of,
)
from baccarat.game.protection import LossCounter, Period, Protection
from baccarat.game.terms import Wallet
from baccarat.machine.refunds import Payer, payment_id_of

# The fields of a standing that run from each record to the next. An audit's state file has them in this order.
CHAINED = ("next_number", "commitment", "balance", "suspended")
# These records say that a request id will never play.
_BARS = (CANCELLATION, LOST_RECORD)
# The spill keeps the id of a corrected round as a request id of this kind.
_CORRECTED = "corrected"


class Examined(NamedTuple):
    """A record, with the faults that it shows alone. It is sound if it has none. Any process can examine it."""

    record: Record
    leaf_hash: bytes
    faults: list[Finding]

    @classmethod
    def of(cls, receipt: Receipt, keys: TrustedKeys) -> "Examined":
        return cls(receipt.record, merkle.leaf_hash(receipt.body), examine(receipt, keys))


class Auditor:
    """Its memory grows with the players. What grows with the records is in the `spill`."""

    def __init__(self, origin: str, spill: Spill) -> None:
        self.standings: defaultdict[str, Standing] = defaultdict(Standing)
        self._origin, self._spill = origin, spill
        # The fields of each standing that an unsound, missing or unreadable record may have changed. Nothing is held
        # to them until a sound record gives them again, so that one fault does not accuse its neighbours.
        self._doubted: dict[str, set[str]] = {}
        self._has_recovered = False

    def follow(self, examined: Examined) -> list[Finding]:
        """Take the log's next record, and give all that is wrong with it."""
        record, findings = examined.record, list(examined.faults)
        name, is_known = name_record(record["type"], id_of(record)), record["type"] in RECORD_TYPES
        if record["origin"] != self._origin:
            findings.append(Finding("inclusion", name, "is of another log than the checkpoint"))
        if not self._spill.add_record(name if is_known else examined.leaf_hash.hex(), examined.leaf_hash):
            findings.append(Finding("inclusion", name, "is given twice"))
        self._has_recovered |= record["type"] == RECOVERY and not findings
        if not isinstance(player_id := record.get("player_id"), str):
            return findings
        if findings or not is_known:
            self._doubt(player_id)
            return findings
        try:
            findings += (Finding("chains", name, fault) for fault in self._follow_chain(player_id, record))
            findings += (Finding("protection", name, fault) for fault in self._apply(player_id, record))
            if record["type"] == REFUND:
                findings += (Finding("chains", name, fault) for fault in self._judge_refund(record))
            findings += self._remember(name, record)
        except (ValueError, OverflowError):
            findings.append(Finding("format", name, "gives a time that no calendar has"))
            self._doubt(player_id)
        return findings

    def resume(self, chains: Mapping[str, Sequence[Any]], earlier: Iterable[Receipt]) -> None:
        """Go on from an audit that passed. Its `chains` lack request ids, losses and limits, which `earlier` gives."""
        for receipt in earlier:
            # Damage to what has passed is for a full audit to name.
            with suppress(ValueError, OverflowError):
                record = check_record(receipt.record)
                name = name_record(record["type"], id_of(record))
                is_new = self._spill.add_record(name, merkle.leaf_hash(receipt.body))
                self._has_recovered |= record["type"] == RECOVERY
                if is_new and not receipt.is_later and record.get("player_id") is not None:
                    apply(self.standings[record["player_id"]], record)
                    self._remember(name, record)
        for player_id, chain in chains.items():
            for field, value in zip(CHAINED, chain, strict=True):
                setattr(self.standings[player_id], field, value)

    def chains(self) -> dict[str, Sequence[Any]]:
        return {player_id: [getattr(each, field) for field in CHAINED] for player_id, each in self.standings.items()}

    def find_breaks(self, player_id: str, said: Mapping[str, Any]) -> Iterator[str]:
        """How what is said of a player, by a record or by their row, differs from where their records left them."""
        standing, doubted = self.standings[player_id], self._doubted.get(player_id, ())
        if not (wrong := [each for each in said if said[each] != getattr(standing, each) and each not in doubted]):
            return
        player, expected, found = quote(player_id), standing.next_number, said.get("next_number")
        if "next_number" in wrong:
            # The commitment and the balance then differ too, for the same cause.
            self._doubt(player_id)
            if not isinstance(found, int) or found < expected:
                yield f"number {found} of player {player} comes after their round {expected - 1}"
            elif found == expected + 1:
                yield f"round {expected} of player {player} is missing or out of order"
            else:
                yield f"rounds {expected} to {found - 1} of player {player} are missing or out of order"
            return
        if "commitment" in wrong:
            yield f"the commitment for round {found} of player {player} is not the one that was announced"
        if "balance" in wrong:
            held = quote(said["balance"])
            yield f"player {player} has {held} credits, but their records add up to {standing.balance}"
        if "suspended" in wrong:
            yield f"player {player} is {'' if said['suspended'] else 'not '}suspended, but their records say otherwise"

    def _doubt(self, player_id: str) -> None:
        self._doubted[player_id] = {*CHAINED, "limits"}

    def _follow_chain(self, player_id: str, record: Record) -> Iterator[str]:
        said = _standing_before(record)
        yield from self.find_breaks(player_id, said)
        # The chain goes on from the record's own word, so a break is named once.
        for field, value in said.items():
            setattr(self.standings[player_id], field, value)
        if doubted := self._doubted.get(player_id):
            doubted.difference_update(said)

    def _apply(self, player_id: str, record: Record) -> Iterator[str]:
        """Change the player as play did, and say how the record goes against their protection."""
        standing, doubted = self.standings[player_id], self._doubted.get(player_id, ())
        if record["type"] in ROUNDS and standing.suspended and "suspended" not in doubted:
            yield "was played while its player was suspended"
        if record["type"] in ROUNDS and standing.protection:
            yield from self._judge_round(record, standing.protection, "limits" in doubted)
        if record.get("next_number", standing.next_number) != standing.next_number and "next_number" not in doubted:
            yield f"holds from round {record['next_number']}, but its player's next round was {standing.next_number}"
        apply(standing, record)
        if record["type"] in LOSS_LIMITS and standing.protection and "limits" not in doubted:
            limit = standing.protection.limits[Period(record["period"]), record["currency"] or ""]
            if limit.effective_us != parse_time(record["effective_at"]):
                yield f"takes effect at {record['effective_at']}, not at {format_time(limit.effective_us)}"

    def _judge_round(self, played: Record, protection: Protection, limits_doubted: bool) -> Iterator[str]:
        time_us, currency, _ = loss_of(played)
        if time_us < protection.excluded_until_us:
            yield f"was played while its player was excluded, until {format_time(protection.excluded_until_us)}"
        self._move_windows(played["player_id"], protection, time_us)
        staked = sum(paid["stake"] for paid in played["payouts"])
        if not limits_doubted and (least := protection.least_left(currency, time_us)) and staked > least[0]:
            period = least[1]
            at_risk = protection.loss_at((period, currency), time_us) + staked
            most = protection.limits[period, currency].amount_at(time_us)
            yield f"put {at_risk:,} at risk in a {period}, past its player's limit of {most:,}"

    def _judge_refund(self, refund: Record) -> Iterator[str]:
        player_id, round_id, wallet = refund["player_id"], refund["refunded_round_id"], refund["wallet"]
        played = self._spill.find_request(player_id, refund["request_id"], "")
        if played and played.name == name_record(ROUND, round_id):
            if played.lost != f"{refund['amount']} {refund['currency'] or ''} {wallet}":
                yield f"is not what {played.name} lost"
        # Where a restore loses a round, only credits go back with it.
        elif (wallet == Wallet.CREDITS or not self._has_recovered) and "limits" not in self._doubted.get(player_id, ()):
            yield f"is for round {round_id}, which its player has not played"
        if correction := self._spill.find_request(player_id, round_id, _CORRECTED):
            yield f"is for a round that {correction.name} had put right"
        is_of_credits = {wallet == Wallet.CREDITS, refund["payer"] == Payer.CREDITS, refund["balance"] is not None}
        if len(is_of_credits) > 1 or refund["payment_id"] != payment_id_of(refund):
            yield "is not paid in its round's money, under the id that follows from the round"

    def _move_windows(self, player_id: str, protection: Protection, time_us: int) -> None:
        """Give each limit a counter of the window that ends then. The rounds themselves stay on disk."""
        for period, currency in protection.limits:
            counter, start_us = protection.counters.get((period, currency)), time_us - period.length_us + 1
            if counter and counter.start_us <= start_us:
                total = counter.total - self._spill.sum_losses(player_id, currency, counter.start_us, start_us)
            else:
                total = self._spill.sum_losses(player_id, currency, start_us)
            protection.counters[period, currency] = LossCounter(total, start_us)

    def _remember(self, name: str, record: Record) -> list[Finding]:
        """Keep a round's loss and any request id. A request id plays once, and not at all if it is barred."""
        is_round, bars = record["type"] in ROUNDS, record["type"] in _BARS
        player_id, use = record["player_id"], Use(name, bars)
        if is_round:
            self._spill.add_loss(player_id, loss := loss_of(record))
            use = Use(name, lost=f"{loss.amount} {loss.currency} {record['rules']['wallet']}")
        elif round_id := record.get("corrected_round_id"):
            self._spill.add_request(player_id, round_id, _CORRECTED, use)
        if record.get("request_id") is None:
            return []
        # Any other type, such as a transfer, has request ids of its own.
        kind = "" if is_round or bars else record["type"]
        if not (first := self._spill.add_request(player_id, record["request_id"], kind, use)):
            return []
        if bars:
            return [] if first.bars else [Finding("chains", first.name, f"is barred by {name}")]
        return [
            Finding("chains", name, f"{'is barred by' if first.bars else 'repeats the request id of'} {first.name}")
        ]


def _standing_before(record: Record) -> dict[str, Any]:
    """What a record says of its player just before it. A new type is held to any of these fields that it has."""
    said = {}
    if record["type"] in ROUNDS:
        said = {"next_number": record["number"], "commitment": record["commitment"]}
        if record["balance"] is not None:
            said["balance"] = record["balance"] + loss_of(record).amount
    elif record["type"] == COMMITMENT:
        # Past a player's first round, a record that retires nothing repeats what a version 2 round announced.
        repeated = record["commitment"] if record["number"] > 1 else None
        said = {"next_number": record["number"], "commitment": record["retired_commitment"] or repeated}
    elif record.get("balance") is not None:
        said["balance"] = record["balance"] - (record["change"] if "change" in record else record["amount"])
    if "suspended" in record:
        said["suspended"] = not record["suspended"]
    return said
