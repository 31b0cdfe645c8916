"""Wagers as support sees them, and those that the operator's wallet has yet to settle."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from baccarat.house import paging
from baccarat.house.failures import refusing
from baccarat.machine.wagers import Ending, Wager, bet_id_of
from baccarat.store.location import Connection
from baccarat.store.queries import wagers
from baccarat.store.queries.events import Position
from baccarat.store.queries.search import RoundFilter
from baccarat.store.store import Lane, Store


@dataclass(kw_only=True)
class ShownWager(Wager):
    """A wager without its session and slip. `refund_payment` is its round's refund, if that goes to the wallet."""

    refund_payment: Wager | None = None

    @property
    def waiting(self) -> list[Wager]:
        """Those of itself and its refund's payment that wait to be sent."""
        both = (self.refund_payment,) if self.ending == Ending.REFUND else (self, self.refund_payment)
        return [each for each in both if each and each.ending and each.due_us is not None]


@dataclass(frozen=True, slots=True)
class WagerPage:
    """Unsettled wagers, oldest first. The counts are of all pages. While `frozen`, nothing is sent."""

    wagers: tuple[ShownWager, ...]
    next_page_token: str | None
    unfinished: int
    stuck: int
    frozen: bool


@dataclass(frozen=True, slots=True)
class WagerFilter:
    player_id: str | None
    stuck: bool


async def list_wagers(store: Store, wanted: WagerFilter, size: int, page_token: str | None) -> WagerPage:
    paging.check_filter(RoundFilter(player_id=wanted.player_id))
    paging.check_page_size(size)
    after = paging.read_position(page_token, wanted) if page_token else None

    def read(connection: Connection) -> tuple[list[tuple[Position, str]], list[ShownWager], tuple[int, int]]:
        found = wagers.list_unfinished(connection, wanted.player_id, after, size + 1, only_stuck=wanted.stuck)
        shown = read_wagers(connection, keys := [(player_id, at.id) for at, player_id in found[:size]])
        return found, [shown[key] for key in keys], wagers.count_unfinished(connection, wanted.player_id)

    with refusing(Lane.READ):
        frozen = await store.run(Lane.READ, wagers.holds_up_tables)
        own = store.on(store.server_of(wanted.player_id)) if wanted.player_id else store
        found, shown, counts = await own.run(Lane.READ, read)
        if wanted.player_id is None:
            await store.confirm({each.player_id for each in shown})
    token = paging.write_position(found[size - 1][0], wanted) if found[size:] else None
    # One may have been settled between the two queries.
    unsettled = tuple(each for each in shown if each.waiting or each.ending in (None, Ending.LOST))
    return WagerPage(unsettled, token, *counts, frozen)


def read_wager(origin: str, player_id: str, request_id: str, connection: Connection) -> ShownWager | None:
    key = player_id, bet_id_of(origin, player_id, request_id)
    return read_wagers(connection, [key]).get(key)


def read_wagers(connection: Connection, keys: Collection[tuple[str, str]]) -> dict[tuple[str, str], ShownWager]:
    """Those that exist, by their player and bet id."""
    if not keys:
        return {}
    payments = {(each.player_id, each.bet_id): _hide(each) for each in wagers.find_payments(connection, keys)}
    # A recovery may put a refund back before its lost wager, and then the payment stands for both.
    found = payments | {each.key: _hide(each) for each in wagers.find_many(connection, keys)}
    return {key: ShownWager(**vars(each), refund_payment=payments.get(key)) for key, each in found.items()}


def _hide(wager: Wager) -> Wager:
    return replace(wager, session=None, slip=None)
