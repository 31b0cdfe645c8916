"""Offering the log to the witnesses. Each has a task of its own, so a slow one delays no other.

A quorum must cosign the same checkpoint, while the log grows and any replica may call. So the database holds one
current offer, and the next is made only when that has its quorum, or has waited too long for one.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import TypeVar

from baccarat.base.clock import MICROSECONDS, now_us
from baccarat.base.refusals import Refusal
from baccarat.base.text import quote
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.keys import SigningKey
from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint, Signature
from baccarat.evidence.log.policy import Witness, WitnessPolicy
from baccarat.evidence.log.witnessing import is_believable
from baccarat.house.chores import Chores
from baccarat.house.keys.keyring import Keyring, Purpose
from baccarat.house.keys.rotation import Keys
from baccarat.house.log.sealer import Sealer
from baccarat.house.witnesses.port import (
    CALLS_A_RATIONED_OFFER,
    AddCheckpoint,
    Forked,
    OtherSize,
    WitnessError,
    Witnesses,
)
from baccarat.store.location import Connection
from baccarat.store.queries import offers
from baccarat.store.queries.log import span_hashes
from baccarat.store.queries.offers import Offer, read_note
from baccarat.store.store import Lane

# Between offers: while the log grows, while the last lacks its quorum, and while nothing is added.
BUSY_SECONDS = 1.0
STUCK_SECONDS = 30.0
IDLE_SECONDS = 60.0
POLL_SECONDS = 0.25
CALL_SECONDS = 10.0
RETRY_SECONDS = 2.0
# The replica that made an offer delivers it. The others step in after this long.
TAKE_OVER_SECONDS = 2.0
MAX_CALLS_AN_OFFER = 3
DAY_SECONDS = 86_400

T = TypeVar("T")

logger = logging.getLogger(__name__)


class WitnessState(StrEnum):
    UNKNOWN = "unknown"
    COSIGNING = "cosigning"
    FAILING = "failing"
    FORKED = "forked"


@dataclass(frozen=True, slots=True)
class WitnessHealth:
    """`quorum_age_seconds` is the age of the newest checkpoint that the quorum has cosigned.

    `interval_seconds` is the least time between offers that the operator's rate allows, or 0.
    """

    quorum_age_seconds: float
    witnessed_size: int
    states: Mapping[str, WitnessState]
    interval_seconds: float = 0


@dataclass(frozen=True, slots=True)
class Enrolment:
    """How the witnesses know this log: by which origin line, and by which of the `signers`."""

    line: str
    signers: tuple[SigningKey, ...]
    key_ids: frozenset[str]

    @classmethod
    def of(cls, policy: WitnessPolicy, keyring: Keyring) -> "Enrolment":
        held = {key.public_key: key.key_id for key in keyring.verifier_keys}
        named = [key for key in policy.logs if key.public_key in held]
        if policy.logs and not named:
            raise ValueError("no log line of the witness policy has a key of ours; `baccarat keys public` prints them")
        if len(lines := sorted({key.origin for key in named})) > 1:
            raise ValueError(f"the witness policy names this log as {' and '.join(map(quote, lines))}; keep one")
        line, secrets = lines[0] if lines else keyring.origin, keyring.of_purpose(Purpose.SIGNING)
        # Rotation drops old keys from plain checkpoints, but a witness may know only the one that it was given.
        enrolled = [held[key.public_key] for key in named] or [next(iter(secrets))]
        usual = [key.verifier.key_id for key in keyring.checkpoint_keys]
        signers = {key_id: SigningKey(line, secrets[key_id].secret) for key_id in usual + enrolled}
        shown = (signers[key_id].verifier.key_id for key_id in (enrolled if named else signers))
        return cls(line, tuple(signers.values()), frozenset(shown))

    def submission(self, note: Checkpoint) -> Checkpoint:
        """With only the signatures that the witnesses need: some take no second one."""
        return note.with_signatures(
            each for each in note.signatures() if each.name == self.line and each.key_id in self.key_ids
        )


@dataclass(slots=True)
class _Route:
    """What this replica knows of one witness. `size` is a guess, which the witness corrects."""

    witness: Witness
    size: int = 0
    state: WitnessState = WitnessState.UNKNOWN
    complaint: str | None = None
    delivered: Offer | None = None
    due: Offer | None = None
    wake: asyncio.Event = field(default_factory=asyncio.Event)


class WitnessCaller:
    def __init__(self, witnesses: Witnesses, keys: Keys, sealer: Sealer) -> None:
        self._witnesses, self._policy, self._keys, self._sealer = witnesses, witnesses.policy, keys, sealer
        self._keyring, self._enrolment = keys.current, Enrolment.of(self._policy, keys.current)
        self._routes = [_Route(each) for each in self._policy.witnesses if each.url]
        # Offers are all that replicas share, so a rate is kept by spacing them: only an offer's maker tries it, once.
        rate = witnesses.calls_per_day
        self._interval_seconds = DAY_SECONDS / (rate // CALLS_A_RATIONED_OFFER) if rate else 0
        self._calls_an_offer = CALLS_A_RATIONED_OFFER if rate else MAX_CALLS_AN_OFFER
        # However many witnesses there are, play loses at most one connection to them.
        self._turn = asyncio.Lock()
        self._started_us = now_us()
        self._witnessed: Offer | None = None
        self._others_offer: tuple[int, float] | None = None
        self._own_number = 0
        # The largest checkpoint of this log that a witness holds.
        self._passed_size = 0

    @property
    def health(self) -> WitnessHealth:
        since_us, size = (
            (self._witnessed.offered_us, self._witnessed.size) if self._witnessed else (self._started_us, 0)
        )
        states = {route.witness.name: route.state for route in self._routes}
        return WitnessHealth(max(now_us() - since_us, 0) / MICROSECONDS, size, states, self._interval_seconds)

    def start(self, chores: Chores) -> None:
        chores.start("offering the log to the witnesses", self._poll, POLL_SECONDS)
        for route in self._routes:
            chores.start(f"calling witness {route.witness.name}", partial(self._serve, route), RETRY_SECONDS)

    async def _poll(self) -> float:
        if self._sealer.halted:
            return POLL_SECONDS
        if (keyring := self._keys.current) is not self._keyring:
            self._keyring, self._enrolment = keyring, Enrolment.of(self._policy, keyring)
        offer, self._witnessed, is_due = await self._transact(Lane.READ, self._look)
        self._learn(offer)
        if is_due and (offer := await self._transact(Lane.WRITE, partial(self._offer_after, offer))):
            self._own_number, self._passed_size = offer.number, 0
        if offer is None or not (note := read_note(offer)):
            return POLL_SECONDS
        if offer.number != self._own_number:
            if self._others_offer is None or self._others_offer[0] != offer.number:
                self._others_offer = offer.number, time.monotonic()
            if self._interval_seconds or time.monotonic() - self._others_offer[1] < TAKE_OVER_SECONDS:
                offer = None
        cosigned = self._policy.named_in(note)
        for route in self._routes:
            route.due = None if route.witness.name in cosigned else offer
            route.wake.set()
        return POLL_SECONDS

    def _look(self, connection: Connection, head: Checkpoint) -> tuple[Offer | None, Offer | None, bool]:
        current = offers.newest(connection, self._enrolment.line)
        is_done = current is None or current.witnessed
        witnessed = current if is_done else offers.newest(connection, self._enrolment.line, witnessed=True)
        return current, witnessed, current is None or self._is_outdated(current, head)

    def _is_outdated(self, current: Offer, head: Checkpoint) -> bool:
        age_seconds = abs(now_us() - current.offered_us) / MICROSECONDS
        if age_seconds < self._interval_seconds:
            return False
        if read_note(current) is None or not self._passed_size <= current.size <= head.size:
            return True
        wait = STUCK_SECONDS if not current.witnessed else BUSY_SECONDS if head.size > current.size else IDLE_SECONDS
        return age_seconds >= wait

    def _offer_after(self, current: Offer | None, connection: Connection, head: Checkpoint) -> Offer | None:
        """None if another replica was first."""
        note = Checkpoint.sign(head.size, head.root, self._enrolment.signers)
        offer = Offer(self._enrolment.line, current.number + 1 if current else 1, head.size, now_us(), note.text, False)
        return offer if offers.add(connection, offer) else None

    def _learn(self, offer: Offer | None) -> None:
        """Take note of the cosignatures that other replicas have fetched."""
        if offer and (note := read_note(offer)):
            cosigned = self._policy.named_in(note)
            for route in self._routes:
                if route.witness.name in cosigned:
                    route.size = max(route.size, offer.size)
                    _report(route, WitnessState.COSIGNING)

    async def _serve(self, route: _Route) -> None:
        async with self._witnesses.calling(route.witness) as add_checkpoint:
            while True:
                await route.wake.wait()
                route.wake.clear()
                if (offer := route.due) is None or self._sealer.halted:
                    continue
                if route.delivered and route.delivered.offered_us == offer.offered_us:
                    continue
                if self._interval_seconds:
                    route.delivered = offer
                wait_seconds = RETRY_SECONDS
                try:
                    await self._deliver(route, add_checkpoint, offer)
                    continue
                except Refusal:
                    # The database's fault, which the poll reports.
                    pass
                except Forked as forked:
                    _report(route, WitnessState.FORKED, str(forked))
                except WitnessError as error:
                    _report(route, WitnessState.FAILING, str(error))
                    wait_seconds = max(wait_seconds, error.wait_seconds)
                except Exception as error:
                    _report(route, WitnessState.FAILING, repr(error))
                await asyncio.sleep(wait_seconds)

    async def _deliver(self, route: _Route, add_checkpoint: AddCheckpoint, offer: Offer) -> None:
        note = self._enrolment.submission(Checkpoint.parse(offer.note))
        # Only the witness's own word may show that it is ahead.
        old_size = min(route.size, offer.size)
        for _ in range(self._calls_an_offer):
            proof = await self._transact(Lane.READ, partial(_prove, old_size, offer.size))
            if proof is None:
                # Another replica has gone further, or somebody else has shown the witness a newer checkpoint.
                self._passed_size = max(self._passed_size, old_size)
                route.delivered = offer
                return
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    lines = await add_checkpoint(old_size, proof, note)
            except OtherSize as other:
                old_size = route.size = other.size
                continue
            except TimeoutError:
                raise WitnessError(f"no answer in {CALL_SECONDS:g} s") from None
            route.size, signature = offer.size, _read_cosignature(route.witness, note, lines)
            await self._transact(Lane.WRITE, partial(self._keep, offer, signature))
            route.delivered = offer
            _report(route, WitnessState.COSIGNING)
            return
        raise WitnessError(f"it named another size {self._calls_an_offer} times running")

    def _keep(self, offer: Offer, signature: Signature, connection: Connection, head: Checkpoint) -> None:
        offers.add_cosignature(connection, self._policy, offer, signature)

    async def _transact(self, lane: Lane, work: Callable[[Connection, Checkpoint], T]) -> T:
        async with self._turn:
            return await self._sealer.read(lane, work)


def _prove(old_size: int, new_size: int, connection: Connection, head: Checkpoint) -> list[bytes] | None:
    """None if the witness is past `new_size`."""
    if old_size > head.size:
        raise Forked(f"it has cosigned {old_size:,} records, but the log has fewer")
    return span_hashes(connection, merkle.consistency_spans(old_size, new_size)) if old_size <= new_size else None


def _read_cosignature(witness: Witness, note: Checkpoint, lines: str) -> Signature:
    with suppress(BadEvidence, Unreadable):
        answered = Checkpoint.parse(note.text + lines)
        for signature in filter(witness.key.is_named_by, answered.signatures()):
            if not is_believable(witness.key.check(note, signature), now_us()):
                raise WitnessError("its cosignature has no time, or one in the future; compare the clocks")
            return signature
    raise WitnessError("its answer has no cosignature that holds under the policy's key for it")


def _report(route: _Route, state: WitnessState, complaint: str | None = None) -> None:
    # A fork is not mended by the witness going down.
    if (route.state, state) == (WitnessState.FORKED, WitnessState.FAILING):
        return
    name = route.witness.name
    if state is WitnessState.FORKED and route.state is not state:
        logger.error("witness %s refuses the log as forked: %s", name, complaint)
    elif state is WitnessState.FAILING and complaint != route.complaint:
        logger.warning("witness %s did not cosign: %s", name, complaint)
    elif state is WitnessState.COSIGNING and route.state is not state:
        logger.info("witness %s is cosigning", name)
    route.state, route.complaint = state, complaint
