"""Playing without taking the service on trust: safe retries, pinned commitments and verified receipts."""

import logging
import secrets
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from baccarat.base.clock import now_us
from baccarat.base.refusals import Refusal
from baccarat.base.text import quote
from baccarat.client.connection import CallError, Connection
from baccarat.client.ledger import Ledger, Tally, Unplayed
from baccarat.client.monitor import fetch_witnessed, witnessed_under
from baccarat.client.receipts import Receipts, broken_terms, false_fields, rules_of, shown_terms, signed_terms
from baccarat.client.support import SupportCalls
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.files.documents import Document
from baccarat.evidence.keys import TrustedKeys, VerifierKey
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.log.witnessing import Vouching, WrongClock
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, ROUNDS, Record, announced_by
from baccarat.evidence.rounds import Round
from baccarat.evidence.verify import Verdict, verify_document
from baccarat.game.slip import Bet, Slip, Spot
from baccarat.v1 import audit_pb2, game_pb2, rehearsal_pb2, round_pb2, table_pb2

MAX_STALE_COMMITMENTS = 8
MAX_COMMITMENTS_KEPT = 100_000
# The service waits for the operator's wallet, 5 s as a rule, and then says what became of the call.
WALLET_PATIENCE_SECONDS = 10.0
# The service waits a moment for a round to be sealed before it says that it is not.
PROOF_PATIENCE_SECONDS = 5.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Checked:
    """A round whose signature and replay hold, and which played the slip's stakes.

    `fair` says that it was also dealt from the commitment and a client seed that this call drew after it, and that
    a signed record ends each commitment that was called stale on the way. It speaks for this round alone: `tally`
    counts the player's slips that did not play, and has a `warning` when they are too many.
    `redrawn_after_silence` says that a commitment went stale while a slip for it was unanswered. A restart of the
    database does that, but so would an operator who did not like the cards.
    """

    round: Round
    repeated: bool
    fair: bool
    response: game_pb2.PlayRoundResponse
    redrawn_after_silence: bool = False
    tally: Tally = field(default_factory=Tally)


@dataclass(frozen=True, slots=True)
class _OpenCommitment:
    """The commitment to a player's round `number`."""

    number: int
    commitment: str


class Client(SupportCalls):
    """Trusts only `keys`. Without any, it takes the service's word for them, as `ListKeys` gives them.

    Methods raise `CallError` when a call fails, `Refusal` for a malformed slip, and `BadEvidence` when the
    service's answer does not hold. A true record of a later release's type is `Unreadable`.
    Threads may share a client. Their plays for one player take turns.
    """

    def __init__(
        self,
        connection: Connection,
        keys: Iterable[VerifierKey | str] | TrustedKeys = (),
        *,
        ledger: Ledger | None = None,
    ) -> None:
        super().__init__(connection, Receipts(connection, keys))
        self._ledger = ledger or Ledger()
        self._tables: dict[str, table_pb2.Table] = {}
        self._commitments: dict[str, _OpenCommitment] = {}
        # A player's lock lasts only while a thread holds it or waits for it.
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._turns_guard = threading.Lock()

    def tables(self) -> dict[str, table_pb2.Table]:
        """The tables now. Later slips are played under these rules, or refused as RULES_STALE."""
        response = self.connection.call(self.connection.game.ListTables, game_pb2.ListTablesRequest())
        self._tables = {table.table_id: table for table in response.tables}
        return self._tables

    def seat(self, player_id: str) -> game_pb2.SeatPlayerResponse:
        """The player's open commitment, checked against the record that signs it, and their balance."""
        return self._seat(player_id)[0]

    def balance(self, player_id: str, table_id: str, *, wallet_token: str = "") -> int:
        """What the operator's wallet says that the player has, in minor units. No receipt vouches for it."""
        asked = game_pb2.GetBalanceRequest(player_id=player_id, table_id=table_id, wallet_token=wallet_token)
        return self.connection.call(self.connection.game.GetBalance, asked, patience=WALLET_PATIENCE_SECONDS).balance

    def tally(self, player_id: str) -> Tally:
        """The player's latest slips that showed the house a client seed, and did not play."""
        return self._ledger.tally(player_id)

    def play(
        self,
        player_id: str,
        table_id: str,
        bets: Mapping[Spot, int] | Mapping[str, int] | Iterable[Bet],
        *,
        request_id: str | None = None,
        client_seed: str | None = None,
        outcome: str | None = None,
        wallet_token: str = "",
    ) -> Checked:
        """Play one round, pinned to the player's commitment, with a client seed drawn after seeing that.

        The same `request_id` again gets the same round. Unless a `CallError` has `outcome_unknown`, this call
        has played nothing, and never will. Only a rehearsal takes an `outcome`: it finds the client seed, so
        the round is not `fair`. `wallet_token` is the player's session, at a table of the operator's wallet.
        """
        if outcome is not None and client_seed is not None:
            raise ValueError("an outcome finds the client seed, so give only one of the two")
        slip = Slip(
            request_id=str(uuid.uuid4()) if request_id is None else request_id,
            player_id=player_id,
            table_id=table_id,
            bets=[Bet(*each) for each in bets.items()] if isinstance(bets, Mapping) else list(bets),
            client_seed=client_seed or "",
            wallet_token=wallet_token,
        )
        with self._turn_of(player_id):
            was_warned = self.tally(player_id).warning
            try:
                played = self._play_or_fetch(
                    slip, outcome, draws_seed=client_seed is None, may_repeat=request_id is not None
                )
            except CallError as error:
                error.request_id = slip.request_id
                raise
            finally:
                if (tally := self.tally(player_id)).warning and not was_warned:
                    logger.warning("player %s: %s %s", quote(player_id), tally, tally.warning)
        return replace(played, tally=tally)

    def cancel(self, player_id: str, request_id: str) -> Round | None:
        """The request id's round if it has played, or else None, and then it never will."""
        message = self._cancel(player_id, request_id)
        return None if message is None else self._read_round(message)

    def get_evidence(self, round_id: str, witness_policy: WitnessPolicy | None = None) -> tuple[Document, Verdict]:
        """A round's evidence, and what held of it. Under a policy, ask again while `verdict.lacks_witnesses`."""
        request = audit_pb2.GetProofRequest(round_id=round_id, witnessed=witnessed_under(witness_policy, earliest=True))
        reply = self.connection.call(self.connection.audit.GetProof, request, patience=PROOF_PATIENCE_SECONDS)
        parts = ("receipt", "proof", "announcement", "announcement_proof")
        document = Document.from_json({name: getattr(reply, name) for name in parts})
        if document.receipt.record.get("round_id") != round_id.strip().lower() or document.proof is None:
            raise BadEvidence(f"the service's answer is no proof of round {round_id}")
        return document, verify_document(document, self._receipts.trusted(), policy=witness_policy)

    def witnessed_checkpoint(self, witness_policy: WitnessPolicy) -> Checkpoint | None:
        """The newest checkpoint that the policy's quorum has cosigned, if the service has one. Raises `WrongClock`."""
        if (note := fetch_witnessed(self.connection, witness_policy)) is None:
            return None
        origin = note.checked(self._receipts.trusted()).origin
        vouching = Vouching.of(witness_policy, note, origin, now := now_us())
        if not vouching.is_quorum and isinstance(doubt := vouching.judge_lack("", now, now), WrongClock):
            raise doubt
        return note if vouching.is_quorum else None

    def _turn_of(self, player_id: str) -> threading.Lock:
        """One slip a player at a time: two would pin the same commitment, and the later would count as unplayed."""
        with self._turns_guard:
            return self._turns.setdefault(player_id, threading.Lock())

    def _play_or_fetch(self, slip: Slip, outcome: str | None, *, draws_seed: bool, may_repeat: bool) -> Checked:
        try:
            return self._play(slip, draws_seed, outcome)
        except CallError as error:
            # An earlier call with this request id drew another seed. The rest of the slip is the same.
            drawn = ("commitment", "client_seed") if draws_seed else ("commitment",)
            if not may_repeat or error.reason != "REQUEST_ID_REUSED" or error.field not in drawn:
                raise
        asked = game_pb2.GetRoundRequest(player_id=slip.player_id, request_id=slip.request_id)
        try:
            found = self.connection.call(self.connection.game.GetRound, asked).round
        except CallError as error:
            # The earlier slip owns the id and has no round, so it is still with the operator's wallet.
            error.outcome_unknown |= error.reason == "ROUND_NOT_FOUND"
            raise
        return self._check(game_pb2.PlayRoundResponse(round=found, repeated=True), slip, None, pinned=False)

    def _play(self, slip: Slip, draws_seed: bool, outcome: str | None) -> Checked:
        player_id, terms = slip.player_id, None
        kept = self._commitments.pop(player_id, None)
        # Once a slip has gone unplayed, each is sent with a commitment just fetched, so that further restarts
        # and the player's rounds elsewhere add nothing to the count.
        held = kept if draws_seed and outcome is None and not self.tally(player_id).unplayed else None
        with _nothing_in_doubt():
            # With no such table, the slip can only be refused or be a retry, and need not seat anyone.
            if table := self._tables.get(slip.table_id) or self.tables().get(slip.table_id):
                terms, slip = shown_terms(table), replace(slip, rules_id=table.rules_id or None)
                if held is None:
                    seat = self.seat(player_id)
                    held = _OpenCommitment(seat.next_number, seat.commitment)
            else:
                held = None
        patience = WALLET_PATIENCE_SECONDS if table and table.wallet == table_pb2.WALLET_OPERATOR else 0
        stale, after_silence, is_proved = 0, False, True
        while True:
            slip = replace(slip, commitment=held.commitment if held else None)
            # The seed is drawn after the commitment is known, so that the house cannot have chosen one to suit it.
            slip = replace(slip, client_seed=self._draw_seed(slip, outcome)) if draws_seed else slip
            try:
                response = self.connection.call(self.connection.game.PlayRound, slip_request(slip), patience=patience)
            except CallError as error:
                self._count_unplayed(slip, terms, error)
                if error.reason == "COMMITMENT_STALE" and held:
                    with _nothing_in_doubt():
                        held, has_ended = self._follow_stale(player_id, held)
                    # The service has seen this seed now, so only a new one may go with its next commitment.
                    if draws_seed and stale < MAX_STALE_COMMITMENTS:
                        stale, after_silence = stale + 1, after_silence or error.outcome_unknown
                        is_proved = is_proved and has_ended
                        continue
                late = (
                    self._cancel_unanswered(slip, error) if error.outcome_unknown and not error.is_retryable else None
                )
                if late is None:
                    raise
                response = game_pb2.PlayRoundResponse(round=late, repeated=True)
            played = self._check(response, slip, terms)
            self._ledger.add(player_id, None)
            fair = played.fair and draws_seed and is_proved and outcome is None
            return replace(played, fair=fair, redrawn_after_silence=after_silence)

    def _draw_seed(self, slip: Slip, outcome: str | None) -> str:
        if outcome is None:
            return secrets.token_hex(16)
        asked = rehearsal_pb2.FindClientSeedRequest(player_id=slip.player_id, table_id=slip.table_id, outcome=outcome)
        try:
            with _nothing_in_doubt():
                return self.connection.call(self.connection.rehearsal.FindClientSeed, asked).client_seed
        except CallError as error:
            if error.code.name == "UNIMPLEMENTED":
                error.add_note("only a server started with --rehearsal takes an outcome")
            raise

    def _count_unplayed(self, slip: Slip, terms: Record | None, error: CallError) -> None:
        if terms is None or slip.commitment is None:
            return
        try:
            if rules := rules_of(terms):
                rules.check_stakes(slip.bets)
        except Refusal:
            # Under the terms that were shown, it could not have played whatever its cards.
            return
        reason = error.reason or error.code.name
        unplayed = Unplayed(slip.request_id, slip.commitment, slip.client_seed, dict(slip.stakes), terms, reason)
        self._ledger.add(slip.player_id, unplayed)

    def _follow_stale(self, player_id: str, stale: _OpenCommitment) -> tuple[_OpenCommitment, bool]:
        """The player's open commitment, and whether a signed record ends the one that was called stale."""
        seat, newest = self._seat(player_id)
        if seat.commitment == stale.commitment:
            self._ledger.mark_unproved(player_id, stale.commitment)
            raise BadEvidence(
                "the service refused the slip's commitment as stale, but still gives it as the open one; "
                "it may be refusing bets that would win"
            )
        ending = self._receipts.find_ending(player_id, stale.number, stale.commitment, newest)
        if ending is None:
            self._ledger.mark_unproved(player_id, stale.commitment)
        elif ending.record["type"] in ROUNDS:
            self._ledger.learn_from(Round.from_receipt(ending))
        return _OpenCommitment(seat.next_number, seat.commitment), ending is not None

    def _seat(self, player_id: str) -> tuple[game_pb2.SeatPlayerResponse, Receipt]:
        seat = self.connection.call(self.connection.game.SeatPlayer, game_pb2.SeatPlayerRequest(player_id=player_id))
        receipt = self._receipts.verified(seat.receipt)
        if announced_by(receipt.record) != (player_id, seat.next_number, seat.commitment):
            raise BadEvidence("the service gave a commitment that its receipt does not announce")
        if receipt.record["type"] in ROUNDS:
            self._ledger.learn_from(Round.from_receipt(receipt))
        return seat, receipt

    def _cancel_unanswered(self, slip: Slip, refusal: CallError) -> round_pb2.Round | None:
        """An earlier attempt went unanswered, and may yet play. Cancel it, or return its round if it has played."""
        if refusal.reason == "REQUEST_ID_REUSED":
            refusal.outcome_unknown = False
            return None
        try:
            message = self._cancel(slip.player_id, slip.request_id)
        except CallError:
            return None
        refusal.outcome_unknown = False
        return message

    def _cancel(self, player_id: str, request_id: str) -> round_pb2.Round | None:
        request = game_pb2.CancelRequestRequest(player_id=player_id, request_id=request_id)
        response = self.connection.call(self.connection.game.CancelRequest, request)
        record = self._receipts.verified(response.receipt if response.cancelled else response.round.receipt).record
        is_of_kind = record["type"] == CANCELLATION if response.cancelled else record["type"] in ROUNDS
        if not is_of_kind or (record["player_id"], record["request_id"]) != (player_id, request_id):
            raise BadEvidence(f"the service's receipt does not settle request id {quote(request_id)}")
        return None if response.cancelled else response.round

    def _read_round(self, message: round_pb2.Round) -> Round:
        played = Round.from_receipt(self._receipts.verified(message.receipt))
        if faults := false_fields(message, played.receipt):
            raise BadEvidence(f"the reply differs from the receipt of round {played.round_id}: {'; '.join(faults)}")
        self._ledger.learn_from(played)
        return played

    def _check(
        self, response: game_pb2.PlayRoundResponse, slip: Slip, terms: Record | None, *, pinned: bool = True
    ) -> Checked:
        played = self._read_round(response.round)
        difference = played.difference_from(slip)
        if (played.player_id, played.request_id) != (slip.player_id, slip.request_id):
            raise BadEvidence(f"round {played.round_id} is that of another slip")
        if difference and (pinned or difference[0] not in ("client_seed", "commitment")):
            raise BadEvidence(f"round {played.round_id} was played with another {difference[1]} than the slip's")
        if terms and (broken := "; ".join(broken_terms(terms, signed_terms(played)))):
            raise BadEvidence(f"round {played.round_id} was played under other rules than those shown: {broken}")
        if len(self._commitments) >= MAX_COMMITMENTS_KEPT:
            self._commitments.clear()
        # Later rounds may have followed a repeated one.
        if not response.repeated:
            self._commitments[slip.player_id] = _OpenCommitment(played.number + 1, played.fairness.next_commitment)
        return Checked(played, response.repeated, pinned and bool(slip.commitment and slip.client_seed), response)


@contextmanager
def _nothing_in_doubt() -> Iterator[None]:
    """For calls that are made while no slip that could still play has been sent."""
    try:
        yield
    except CallError as error:
        error.outcome_unknown = False
        raise


def slip_request(slip: Slip) -> game_pb2.PlayRoundRequest:
    return game_pb2.PlayRoundRequest(
        request_id=slip.request_id,
        player_id=slip.player_id,
        table_id=slip.table_id,
        bets=[round_pb2.Bet(spot_id=bet.spot, stake=bet.stake) for bet in slip.bets],
        client_seed=slip.client_seed,
        commitment=slip.commitment or "",
        rules_id=slip.rules_id or "",
        wallet_token=slip.wallet_token,
    )
