"""Reading the log: checkpoints, proofs, tiles and the feed of records."""

import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial

from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.files.documents import Document
from baccarat.evidence.findings import name_record
from baccarat.evidence.log import merkle, tiles
from baccarat.evidence.log.checkpoints import Checkpoint, Proof
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import COMMITMENT, RECOVERY, ROUND, id_of
from baccarat.evidence.rounds import Round
from baccarat.house.log.sealer import PolledHead, Sealer
from baccarat.store.location import Connection
from baccarat.store.queries import log, records
from baccarat.store.queries.log import span_hashes
from baccarat.store.queries.offers import Witnessed, find_witnessed
from baccarat.store.store import Lane

PROOF_WAIT_SECONDS = 2.0
# A feed that nobody reads holds one page, in several forms.
FEED_RECORDS_A_PAGE = 100
FEED_HEARTBEAT_SECONDS = 10.0
MAX_FEEDS = 64
MAX_RECOVERIES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class LogRecord:
    index: int
    receipt: Receipt
    leaf_hash: str


@dataclass(frozen=True, slots=True)
class FeedPage:
    """Records in the log's order, and a checkpoint that covers them."""

    records: tuple[LogRecord, ...]
    checkpoint: Checkpoint


class Log:
    def __init__(self, head: Sealer | PolledHead, origin: str) -> None:
        self._head = head
        self._origin = origin
        self._feeds = 0
        self._ending = False

    async def checkpoint(self) -> Checkpoint:
        return await self._head.read(Lane.PUBLIC, lambda _, head: head)

    async def checkpoint_and_recoveries(self) -> tuple[Checkpoint, list[Receipt]]:
        """The head, and the newest recovery records: a monitor needs those to get past a restore."""

        def read(connection: Connection, head: Checkpoint) -> tuple[Checkpoint, list[Receipt]]:
            return head, records.all_receipts(connection, self._origin, RECOVERY)[-MAX_RECOVERIES_SHOWN:]

        return await self._head.read(Lane.PUBLIC, read)

    async def witnessed_checkpoint(self, policy: WitnessPolicy | None = None) -> Checkpoint | None:
        """The newest that a quorum has cosigned: that of `policy` if there is one, or else the service's own."""

        def read(connection: Connection, head: Checkpoint) -> Checkpoint | None:
            return find_witnessed(connection, self._origin, range(head.size + 1), Witnessed(policy))

        return await self._head.read(Lane.PUBLIC, read)

    async def prove_consistency(self, old_size: int, new_size: int) -> list[bytes]:
        """The proof that the log at `new_size` records extends the log at `old_size`."""
        if not 0 <= old_size <= new_size:
            raise Refusal(Cause.FIELD_INVALID, f"old_size is {old_size}; give 0 to new_size", "old_size")

        def prove(connection: Connection, head: Checkpoint) -> list[bytes]:
            if new_size > head.size:
                raise Refusal(Cause.LOG_TOO_SHORT, f"the log has {head.size} records, not {new_size}", "new_size")
            return span_hashes(connection, merkle.consistency_spans(old_size, new_size))

        return await self._head.read(Lane.PUBLIC, prove)

    async def prove(self, played: Round, witnessed: Witnessed | None = None) -> Document:
        """A round's evidence: its proof, and the record that announced its commitment with that one's proof."""
        deadline = time.monotonic() + PROOF_WAIT_SECONDS
        while True:
            size, document = await self._head.read(Lane.READ, partial(self._read_evidence, played, witnessed))
            if document.proof:
                return document
            if time.monotonic() >= deadline:
                raise Refusal(Cause.NOT_SEALED_YET, "the round is stored, but not in the log yet; try again shortly")
            await self._head.wait_past(size, deadline - time.monotonic())

    async def read_tile(self, tile: tiles.Tile) -> bytes:
        """One query for at most 256 rows, at any level."""

        def read(connection: Connection, head: Checkpoint) -> bytes:
            _check_sealed(tile, head)
            nodes = tile.nodes
            stored = log.read_hashes(connection, (node.last_leaf for node in nodes))
            hashes = b"".join(merkle.hash_at(stored.get(last, b""), level) for last, level in nodes)
            if len(hashes) != tile.width * merkle.HASH_BYTES:
                raise Refusal(Cause.RECORD_DAMAGED, f"a hash of {tile.path()} is missing from the database")
            return hashes

        return await self._head.read(Lane.PUBLIC, read)

    async def read_bundle(self, tile: tiles.Tile, bundle: tiles.Bundle) -> bytes:
        def read(connection: Connection, head: Checkpoint) -> list[Receipt]:
            _check_sealed(tile, head)
            (start, end), found = tile.span, list[LogRecord]()
            while start + len(found) < end:
                found += self._read_records(connection, start + len(found), end)
            return [each.receipt for each in found]

        if (content := tiles.write_bundles(await self._head.read(Lane.READ, read)).get(bundle)) is None:
            message = f"one of these records is over {tiles.MAX_ENTRY_BYTES:,} bytes, so no entry can hold it"
            raise Refusal(Cause.RECORD_TOO_LONG, f"{message}; {tile.path(tiles.Bundle.SIGNATURES)} has them whole")
        return content

    async def feed(
        self, start_index: int = 0, previous_leaf_hash: str = "", *, follow: bool = False
    ) -> AsyncGenerator[FeedPage, None]:
        """Each record from `start_index` on, once. `previous_leaf_hash` is that of the record before it."""
        if start_index < 0:
            raise Refusal(Cause.FIELD_INVALID, "start_index is negative", "start_index")
        if len(previous_leaf_hash) != (2 * merkle.HASH_BYTES if start_index else 0):
            message = "previous_leaf_hash must be the leaf_hash of the record before start_index, or empty at 0"
            raise Refusal(Cause.FIELD_INVALID, message, "previous_leaf_hash")
        if self._feeds >= MAX_FEEDS:
            raise Refusal(Cause.OVERLOADED, f"{MAX_FEEDS} feeds are already open on this replica")
        self._feeds += 1
        try:
            last: Checkpoint | None = None
            while not self._ending:
                page = await self._head.read(Lane.READ, partial(self._read_page, start_index, previous_leaf_hash, last))
                yield page
                if page.records:
                    start_index, previous_leaf_hash = page.records[-1].index + 1, page.records[-1].leaf_hash
                if follow and not self._ending:
                    await self._head.wait_past(start_index, FEED_HEARTBEAT_SECONDS)
                elif not follow and start_index >= (last := page.checkpoint).size:
                    return
            raise Refusal(Cause.SHUTTING_DOWN, "this replica is stopping; resume the feed")
        finally:
            self._feeds -= 1

    def end_feeds(self) -> None:
        """A feed that follows would otherwise hold up the shutdown."""
        self._ending = True
        self._head.wake_waiters()

    def _read_evidence(
        self, played: Round, witnessed: Witnessed | None, connection: Connection, head: Checkpoint
    ) -> tuple[int, Document]:
        find = partial(records.find_receipt, connection, self._origin, player_id=played.player_id)
        # A commitment is made public by the player's round before, or by a commitment record.
        before = find(ROUND, number=played.number - 1, next_commitment=played.fairness.commitment)
        announcement = before or find(COMMITMENT, number=played.number, commitment=played.fairness.commitment)
        under = head
        if witnessed and (index := log.find_index(connection, played.round_id)) is not None:
            under = find_witnessed(connection, self._origin, range(index + 1, head.size + 1), witnessed) or head
        proofs = [_prove(connection, under, each) if each else None for each in (played.receipt, announcement)]
        return head.size, Document(played.receipt, proofs[0], announcement, proofs[1])

    def _read_page(
        self, start: int, previous_leaf_hash: str, last: Checkpoint | None, connection: Connection, head: Checkpoint
    ) -> FeedPage:
        head = last or head
        if start:
            previous = log.read_hashes(connection, [start - 1]).get(start - 1, b"")
            if merkle.hash_at(previous, 0).hex() != previous_leaf_hash.lower():
                message = f"record {start - 1} is not the one that you saw: the log has been rewound"
                raise Refusal(Cause.LOG_REWOUND, message, "previous_leaf_hash", size=str(head.size))
        return FeedPage(self._read_records(connection, start, min(head.size, start + FEED_RECORDS_A_PAGE)), head)

    def _read_records(self, connection: Connection, start: int, end: int) -> tuple[LogRecord, ...]:
        """It stops before a damaged record, and refuses to start at one."""
        leaves = log.read_leaves(connection, start, end)
        receipts = records.receipts_by_id(connection, self._origin, (leaf.key for leaf in leaves))
        page = []
        for index, leaf in enumerate(leaves, start):
            receipt, sealed = receipts.get(leaf.key), merkle.hash_at(leaf.hashes, 0)
            if leaf.leaf_index != index or receipt is None or merkle.leaf_hash(receipt.body) != sealed:
                break
            page.append(LogRecord(index, receipt, sealed.hex()))
        if not page and start < end:
            name = f" ({name_record(*leaves[0].key)})" if leaves and leaves[0].leaf_index == start else ""
            raise Refusal(Cause.RECORD_DAMAGED, f"record {start}{name} is missing, or has changed since it was sealed")
        return tuple(page)


def _check_sealed(tile: tiles.Tile, head: Checkpoint) -> None:
    if tile.span[1] > head.size:
        raise Refusal(Cause.LOG_TOO_SHORT, f"the log has {head.size} records, too few for that tile")


def _prove(connection: Connection, head: Checkpoint, receipt: Receipt) -> Proof | None:
    index = log.find_index(connection, id_of(receipt.record))
    if index is None or index >= head.size:
        return None
    return Proof(index, tuple(span_hashes(connection, merkle.inclusion_spans(index, head.size))), head)
