"""Playing without taking the service on trust: safe retries, pinned commitments and verified receipts."""

import secrets
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from baccarat.base.text import quote
from baccarat.client.connection import CallError, Connection
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.findings import examine
from baccarat.evidence.keys import TrustedKeys, VerifierKey
from baccarat.evidence.log.chains import announced_by
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, ROUND
from baccarat.evidence.rounds import Round, id_of_rules
from baccarat.game.slip import SPOTS, Bet, Slip, Spot
from baccarat.v1 import audit_pb2, game_pb2, round_pb2, table_pb2

MAX_STALE_COMMITMENTS = 8
MAX_COMMITMENTS_KEPT = 100_000

_SPOT_NUMBERS = {spot: round_pb2.Spot.Value(f"SPOT_{spot.name}") for spot in SPOTS}


@dataclass(frozen=True, slots=True)
class Checked:
    """A round whose signature and replay hold, and which played the slip's stakes.

    `fair` says that it was also dealt from the commitment and a client seed that this call drew after it.
    `redrawn_after_silence` says that a commitment went stale while a slip for it was unanswered. A restart of the
    database does that, but so would an operator who did not like the cards.
    """

    round: Round
    repeated: bool
    fair: bool
    response: game_pb2.PlayRoundResponse
    redrawn_after_silence: bool = False


class Client:
    """Trusts only `keys`. Without any, it takes the service's word for them, as `ListKeys` gives them.

    Methods raise `CallError` when a call fails, `Refusal` for a malformed slip, and `BadEvidence` when the
    service's answer does not hold.
    """

    def __init__(self, connection: Connection, keys: Iterable[VerifierKey | str] | TrustedKeys = ()) -> None:
        self.connection = connection
        self._keys = keys if isinstance(keys, TrustedKeys) else TrustedKeys(keys)
        self._asks_for_keys = not self._keys
        self._tables: dict[str, table_pb2.Table] = {}
        self._commitments: dict[str, str] = {}

    def tables(self) -> dict[str, table_pb2.Table]:
        """The tables now. Later slips are played under these rules, or refused as RULES_STALE."""
        response = self.connection.call(self.connection.game.ListTables, game_pb2.ListTablesRequest())
        self._tables = {table.table_id: table for table in response.tables}
        return self._tables

    def seat(self, player_id: str) -> game_pb2.SeatPlayerResponse:
        """The player's open commitment, checked against the record that signs it, and their balance."""
        seat = self.connection.call(self.connection.game.SeatPlayer, game_pb2.SeatPlayerRequest(player_id=player_id))
        if announced_by(self._verified(seat.receipt).record) != (player_id, seat.next_number, seat.commitment):
            raise BadEvidence("the service gave a commitment that its receipt does not announce")
        return seat

    def play(
        self,
        player_id: str,
        table_id: str,
        bets: Mapping[Spot, int] | Iterable[Bet],
        *,
        request_id: str | None = None,
        client_seed: str | None = None,
    ) -> Checked:
        """Play one round, pinned to the player's commitment, with a client seed drawn after seeing that.

        The same `request_id` again gets the same round. Unless a `CallError` has `outcome_unknown`, this call
        has played nothing, and never will.
        """
        slip = Slip(
            request_id=str(uuid.uuid4()) if request_id is None else request_id,
            player_id=player_id,
            table_id=table_id,
            bets=[Bet(*each) for each in bets.items()] if isinstance(bets, Mapping) else list(bets),
            client_seed=client_seed or "",
        )
        try:
            try:
                return self._play(slip, draws_seed=client_seed is None)
            except CallError as error:
                # An earlier call with this request id drew another seed. The rest of the slip is the same.
                drawn = ("commitment", "client_seed") if client_seed is None else ("commitment",)
                if request_id is None or error.reason != "REQUEST_ID_REUSED" or error.field not in drawn:
                    raise
            asked = game_pb2.GetRoundRequest(player_id=player_id, request_id=request_id)
            found = self.connection.call(self.connection.game.GetRound, asked).round
            return self._check(game_pb2.PlayRoundResponse(round=found, repeated=True), slip, pinned=False)
        except CallError as error:
            error.request_id = slip.request_id
            raise

    def cancel(self, player_id: str, request_id: str) -> Round | None:
        """The request id's round if it has played, or else None, and then it never will."""
        message = self._cancel(player_id, request_id)
        return None if message is None else Round.from_receipt(Receipt.parse(message.receipt))

    def _play(self, slip: Slip, draws_seed: bool) -> Checked:
        kept = self._commitments.pop(slip.player_id, None) if draws_seed else None
        stale, after_silence = 0, False
        while True:
            slip = self._pin(slip, kept)
            # Only now, with the commitment in hand.
            slip = replace(slip, client_seed=secrets.token_hex(16)) if draws_seed else slip
            try:
                played = self._check(self.connection.call(self.connection.game.PlayRound, slip_request(slip)), slip)
            except CallError as error:
                # The service has seen this seed now, so only a new one may go with its next commitment.
                if error.reason == "COMMITMENT_STALE" and draws_seed and stale < MAX_STALE_COMMITMENTS:
                    kept, stale, after_silence = None, stale + 1, after_silence or error.outcome_unknown
                    continue
                late = self._settle(slip, error) if error.outcome_unknown and not error.is_retryable else None
                if late is None:
                    raise
                played = late
            return replace(played, fair=played.fair and draws_seed, redrawn_after_silence=after_silence)

    def _pin(self, slip: Slip, commitment: str | None) -> Slip:
        try:
            table = self._tables.get(slip.table_id) or self.tables().get(slip.table_id)
            # With no such table, the slip can only be refused or be a retry, and need not seat anyone.
            if table is None:
                return slip
            return replace(slip, commitment=commitment or self.seat(slip.player_id).commitment, rules_id=table.rules_id)
        except CallError as error:
            # No slip that could still play has been sent.
            error.outcome_unknown = False
            raise

    def _settle(self, slip: Slip, refusal: CallError) -> Checked | None:
        """A refusal speaks for one attempt. This makes sure of the one that went unanswered."""
        if refusal.reason == "REQUEST_ID_REUSED":
            refusal.outcome_unknown = False
            return None
        try:
            message = self._cancel(slip.player_id, slip.request_id)
        except CallError:
            return None
        refusal.outcome_unknown = False
        return None if message is None else self._check(game_pb2.PlayRoundResponse(round=message, repeated=True), slip)

    def _cancel(self, player_id: str, request_id: str) -> round_pb2.Round | None:
        request = game_pb2.CancelRequestRequest(player_id=player_id, request_id=request_id)
        response = self.connection.call(self.connection.game.CancelRequest, request)
        record = self._verified(response.receipt if response.cancelled else response.round.receipt).record
        answered = (record["type"], record.get("player_id"), record.get("request_id"))
        if answered != (CANCELLATION if response.cancelled else ROUND, player_id, request_id):
            raise BadEvidence(f"the service's receipt does not settle request id {quote(request_id)}")
        return None if response.cancelled else response.round

    def _check(self, response: game_pb2.PlayRoundResponse, slip: Slip, *, pinned: bool = True) -> Checked:
        played = Round.from_receipt(self._verified(response.round.receipt))
        difference = played.difference_from(slip)
        if (played.player_id, played.request_id) != (slip.player_id, slip.request_id):
            raise BadEvidence(f"round {played.round_id} is that of another slip")
        if difference and (pinned or difference[0] not in ("client_seed", "commitment")):
            raise BadEvidence(f"round {played.round_id} was played with another {difference[1]} than the slip's")
        if pinned and slip.rules_id not in (None, id_of_rules(played.receipt.record["rules"])):
            raise BadEvidence(f"round {played.round_id} was played under other rules than those shown")
        if len(self._commitments) >= MAX_COMMITMENTS_KEPT:
            self._commitments.clear()
        self._commitments[slip.player_id] = played.fairness.next_commitment
        return Checked(played, response.repeated, pinned and bool(slip.commitment and slip.client_seed), response)

    def _verified(self, text: str) -> Receipt:
        try:
            receipt = Receipt.parse(text)
        except Unreadable as garbled:
            raise BadEvidence(f"the service's receipt is garbled: {garbled}") from None
        if self._asks_for_keys and not self._keys.find(receipt.record["origin"], receipt.key_id):
            listed = self.connection.call(self.connection.audit.ListKeys, audit_pb2.ListKeysRequest())
            self._keys = TrustedKeys(key.verifier_key for key in listed.keys)
        if not self._keys:
            raise BadEvidence("the service lists no keys")
        if findings := examine(receipt, self._keys):
            raise BadEvidence("; ".join(map(str, findings)))
        return receipt


def slip_request(slip: Slip) -> game_pb2.PlayRoundRequest:
    return game_pb2.PlayRoundRequest(
        request_id=slip.request_id,
        player_id=slip.player_id,
        table_id=slip.table_id,
        bets=[round_pb2.Bet(spot=_SPOT_NUMBERS[bet.spot], stake=bet.stake) for bet in slip.bets],
        client_seed=slip.client_seed,
        commitment=slip.commitment or "",
        rules_id=slip.rules_id or "",
    )
