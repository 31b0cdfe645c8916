"""The half of a house that only reads: rounds, their proofs and reports."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from typing import TypeVar, cast

from baccarat.base.clock import is_id
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id, quote
from baccarat.evidence.files.documents import Document
from baccarat.evidence.keys import TrustedKeys, VerifierKey
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import COMMITMENT, KEY, REFUND, ROUND
from baccarat.evidence.replay import Replay, replay
from baccarat.evidence.rounds import Round
from baccarat.game.slip import check_commitment
from baccarat.game.terms import Wallet
from baccarat.house import paging
from baccarat.house.failures import refusing, run_or_refuse
from baccarat.house.keys.tokens import Bearer
from baccarat.house.limits import PlayerState, read_player
from baccarat.house.log.reading import Log
from baccarat.house.log.sealer import PolledHead, Sealer
from baccarat.house.reports import Reports
from baccarat.house.support.finding import Match, find
from baccarat.house.support.timeline import EventPage, read_events
from baccarat.house.support.wagers import ShownWager, WagerFilter, WagerPage, list_wagers, read_wager
from baccarat.machine.decide import read_round
from baccarat.machine.refunds import Refund
from baccarat.store.errors import StoreError
from baccarat.store.location import Connection, Location
from baccarat.store.migrate import check_schema
from baccarat.store.queries import players, records, search, state
from baccarat.store.queries.offers import Witnessed
from baccarat.store.queries.search import RoundFilter
from baccarat.store.store import Lane, ReadOnlyStore, Store

T = TypeVar("T")


class Archive:
    """`origin` is the name of this service's log, which every record carries.

    Alone, it has only the keys that the database lists, so they are the database's own word.
    """

    def __init__(self, store: Store, origin: str, head: Sealer | PolledHead, keys: Sequence[VerifierKey] = ()) -> None:
        self._store, self._listed_keys = store, tuple(keys)
        self._origin = origin
        self.log = Log(head, origin)
        self.reports = Reports(store)

    @property
    def origin(self) -> str:
        return self._origin

    @property
    def verifier_keys(self) -> tuple[VerifierKey, ...]:
        """The public keys that check this service's receipts."""
        return self._listed_keys

    @property
    def active_key(self) -> VerifierKey:
        """The one of them that signs new records. Without the keys file, the newest is the best guess."""
        return self._listed_keys[-1]

    def read_player_token(self, token: str) -> str:
        """The id of the player that a token stands for."""
        return self.open_player_token(token).player_id

    def open_player_token(self, token: str) -> Bearer:
        raise Refusal(Cause.CREDENTIAL_INVALID, "only a house with its secret keys can check a player token")

    async def get_round(self, round_id: str) -> Round:
        check_id(round_id, "round_id")
        found = None
        if is_id(wanted := round_id.strip().lower()):
            with refusing(Lane.READ):
                found = await self._store.find(Lane.READ, lambda each: search.get_round(each, self.origin, wanted))
        if found is None:
            raise round_not_found(round_id)
        return read_round(found)

    async def get_round_by_request(self, player_id: str, request_id: str) -> Round:
        check_id(player_id, "player_id")
        check_id(request_id, "request_id")
        found = await self._find(ROUND, player_id, request_id=request_id)
        if found is None:
            message = f"request id {quote(request_id)} of player {quote(player_id)} has played no round so far"
            raise Refusal(Cause.ROUND_NOT_FOUND, message, "request_id")
        return read_round(found)

    async def find_commitment_ending(self, player_id: str, number: int, commitment: str) -> Receipt | None:
        """The record that played or retired the commitment to the player's round `number`, if any has."""
        check_id(player_id, "player_id")
        check_commitment(commitment)
        if number < 1:
            raise Refusal(Cause.FIELD_INVALID, f"number is {number}, but a player's rounds count from 1", "number")
        played = await self._find(ROUND, player_id, number=number, commitment=commitment)
        return played or await self._find(COMMITMENT, player_id, number=number, retired_commitment=commitment)

    async def get_player(self, player_id: str) -> PlayerState:
        """Whether the player is suspended or excluded, and what is left of their limits."""
        check_id(player_id, "player_id")
        for most_losses in (players.LOSSES_A_PAGE, None):
            if found := await self._read(partial(read_player, player_id, most_losses), player_id=player_id):
                break
            await self._count_losses(player_id)
        return cast(PlayerState, found)

    async def find_similar_players(self, player_id: str) -> list[str]:
        """A few ids that differ from this one only by case, outer spaces or Unicode form. It reads every player."""
        check_id(player_id, "player_id")
        return await self._read(lambda connection: players.find_similar(connection, player_id), Lane.SCAN)

    async def get_wager(self, player_id: str, request_id: str) -> ShownWager | None:
        """What the operator's wallet was told of a request id, and what it answered."""
        check_id(player_id, "player_id")
        check_id(request_id, "request_id")
        return await self._read(partial(read_wager, self.origin, player_id, request_id), player_id=player_id)

    async def get_refund(self, round_id: str) -> Refund | None:
        played = await self.get_round(round_id)
        receipt = await self._find(REFUND, played.player_id, request_id=played.request_id)
        if receipt is None or receipt.record["refunded_round_id"] != played.round_id:
            return None
        wager = await self.get_wager(played.player_id, played.request_id)
        return Refund(receipt, wager.refund_payment if wager else None)

    async def list_rounds(
        self,
        wanted: RoundFilter | None = None,
        *,
        page_size: int = paging.DEFAULT_PAGE_SIZE,
        page_token: str | None = None,
    ) -> paging.Page:
        """Rounds that meet the filter, newest first."""
        wanted = wanted or RoundFilter()
        paging.check_filter(wanted)
        paging.check_page_size(page_size)
        before = paging.read_token(page_token, wanted) if page_token else None
        found = await self._read(
            lambda connection: search.list_rounds(connection, self.origin, wanted, before, page_size + 1),
            Lane.SCAN if wanted.may_read_everything else Lane.READ,
            wanted.player_id,
        )
        if wanted.player_id is None:
            with refusing(Lane.READ):
                await self._store.confirm({each.record["player_id"] for each in found})
        rounds = tuple(map(read_round, found[:page_size]))
        return paging.Page(rounds, paging.write_token(rounds[-1].round_id, wanted) if found[page_size:] else None)

    async def find(self, text: str, player_id: str | None = None) -> list[Match]:
        """What a round id, a wallet's transaction id or a player id stands for. With `player_id`, a request id too."""
        check_id(text, "text")
        paging.check_filter(RoundFilter(player_id=player_id))
        return await find(self._store, self.origin, text, player_id)

    async def list_events(
        self,
        player_id: str,
        *,
        start_time: datetime | None = None,
        end_time: datetime | None = None,
        host_tables: bool = True,
        exclusions_only: bool = False,
        page_size: int = paging.DEFAULT_PAGE_SIZE,
        page_token: str | None = None,
    ) -> EventPage:
        """All that has happened to a player, newest first: from `start_time`, and before `end_time`."""
        hidden = None if host_tables else Wallet.HOST
        wanted = RoundFilter(player_id=player_id, start_time=start_time, end_time=end_time, except_wallet=hidden)
        paging.check_filter(wanted)
        paging.check_page_size(page_size)
        after = paging.read_position(page_token, wanted) if page_token else None
        read = partial(read_events, self.origin, wanted, exclusions_only, page_size, after)
        return await self._read(read, player_id=player_id)

    async def list_wagers(
        self,
        player_id: str | None = None,
        *,
        stuck: bool = False,
        page_size: int = paging.DEFAULT_PAGE_SIZE,
        page_token: str | None = None,
    ) -> WagerPage:
        """What the operator's wallet has not settled, oldest first. `stuck` ones keep failing, or nobody sends them."""
        return await list_wagers(self._store, WagerFilter(player_id, stuck), page_size, page_token)

    async def replay(self, round_id: str) -> Replay:
        """Deal a stored round again from its seeds, and compare it with its record and signature."""
        return replay((await self.get_round(round_id)).receipt, TrustedKeys(self.verifier_keys))

    async def get_evidence(self, round_id: str, witnessed: Witnessed | None = None) -> Document:
        """A round's receipt with its inclusion proof, and the record that announced its commitment.

        With `witnessed`, the proofs are under a cosigned checkpoint, once one covers the round.
        """
        return await self.log.prove(await self.get_round(round_id), witnessed)

    async def _count_losses(self, player_id: str) -> None:
        """A house stores how far it has counted, so that it reads a player's many rounds only once."""
        return

    async def _find(self, record_type: str, player_id: str, **values: object) -> Receipt | None:
        def find(connection: Connection) -> Receipt | None:
            return records.find_receipt(connection, self.origin, record_type, player_id=player_id, **values)

        return await self._read(find, player_id=player_id)

    async def _read(self, work: Callable[[Connection], T], lane: Lane = Lane.READ, player_id: str | None = None) -> T:
        store = self._store.on(self._store.server_of(player_id)) if player_id else self._store
        return await run_or_refuse(store, lane, work)


def round_not_found(round_id: str) -> Refusal:
    return Refusal(Cause.ROUND_NOT_FOUND, f"there is no round {quote(round_id)}", "round_id")


@asynccontextmanager
async def visit_house(location: Location) -> AsyncIterator[Archive]:
    """Read a house that another process serves, with none of its secret keys."""
    store = ReadOnlyStore(location)
    try:
        origin, keys = await store.run(Lane.READ, _read_public_keys)
        yield Archive(store, origin, PolledHead(store, TrustedKeys(keys)), keys)
    finally:
        await store.close()


def _read_public_keys(connection: Connection) -> tuple[str, tuple[VerifierKey, ...]]:
    check_schema(connection)
    origin = state.read_origin(connection) or ""
    listed = [receipt.record["verifier_key"] for receipt in records.all_receipts(connection, origin, KEY)]
    if not any(listed):
        raise StoreError("no house has been opened on this database yet")
    return origin, tuple(VerifierKey.parse(key) for key in listed if key)
