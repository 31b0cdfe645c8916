"""The checks of what a database derives from its records: the players' protection, the totals and the tree."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from baccarat.base.clock import first_id_at, from_microseconds, time_of_id, to_microseconds
from baccarat.base.text import quote
from baccarat.evidence.findings import Finding, name_record
from baccarat.evidence.log import merkle
from baccarat.evidence.records import EXCLUSION, LOSS_LIMIT, Standing, apply
from baccarat.game.protection import Protection
from baccarat.store.location import Connection, transaction
from baccarat.store.queries import players, records, state, sums, totals
from baccarat.store.queries.log import Leaf
from baccarat.store.queries.search import RoundFilter
from baccarat.store.queries.sums import ByTable, Sums
from baccarat.store.queries.totals import DAY_US, Span, sum_quarters

_LAST_DAY_US = to_microseconds(datetime(9999, 12, 31, tzinfo=UTC))


def check_protection(connection: Connection, origin: str) -> Iterator[Finding]:
    """Play goes by each player's row, so it must say what their records do. Signatures are checked elsewhere."""
    for player_id in players.list_protected(connection):
        with transaction(connection, snapshot=True):
            try:
                faults = [f"by their row in players, {each}" for each in _compare_row(connection, origin, player_id)]
            except (ValueError, TypeError, LookupError):
                faults = ["has a damaged row, so was not held to their limits"]
        yield from (Finding("protection", f"player {quote(player_id)}", fault) for fault in faults)


def _compare_row(connection: Connection, origin: str, player_id: str) -> Iterator[str]:
    recorded = Protection()
    for record_type in (EXCLUSION, LOSS_LIMIT):
        for change in records.all_receipts(connection, origin, record_type, player_id=player_id):
            apply(Standing(protection=recorded), change.record)
    player = players.read(connection, player_id)
    stored = player.protection if player and player.protection else Protection()
    last_played_us = player.last_played_us if player else 0
    for each in (stored, recorded):
        each.drop_ended_limits(last_played_us)
    if stored.excluded_until_us != recorded.excluded_until_us:
        yield "the exclusion is not the one on record"
    if stored.limits != recorded.limits:
        yield "the loss limits are not those on record"
    now_us = max(state.read_time_us(connection), last_played_us)
    for (period, currency), counter in stored.counters.items():
        total = 0
        for played in players.read_rounds(connection, player_id, min(counter.start_us, now_us - period.length_us + 1)):
            if played.currency != currency:
                continue
            if played.time_us < counter.start_us:
                yield f"the loss of a {period} leaves out a round that is still in the window"
                break
            total += played.amount
        else:
            if counter.total != total:
                yield f"the loss of a {period} is {counter.total:,}, but their rounds add up to {total:,}"


def check_totals(connection: Connection, from_us: int = 0) -> Iterator[Finding]:
    """A UTC day at a time, from the one that `from_us` is in."""
    while True:
        with transaction(connection, snapshot=True):
            covered_us = totals.covered_us(connection, totals.read_state(connection))
            day_us = _next_day(connection, from_us // DAY_US * DAY_US)
            if day_us is None or day_us >= covered_us:
                return
            try:
                fault = _compare_day(connection, day_us, min(day_us + DAY_US, covered_us))
            except (ValueError, TypeError, LookupError, OverflowError):
                fault = "cannot be read, or a round of that day cannot"
        if fault:
            yield Finding("totals", f"the totals of {from_microseconds(min(day_us, _LAST_DAY_US)).date()}", fault)
        from_us = day_us + DAY_US


def _next_day(connection: Connection, from_us: int) -> int | None:
    """The first that has rounds or totals."""
    first_id = sums.nth_round_id(connection, RoundFilter(), first_id_at(from_us))
    starts = [time_of_id(first_id) if first_id else None, totals.first_start(connection, from_us)]
    return min((each // DAY_US * DAY_US for each in starts if each is not None), default=None)


def _compare_day(connection: Connection, day_us: int, end_us: int) -> str | None:
    expected: dict[Span, ByTable] = {}
    totals.add_quarters(expected, dict(sum_quarters(connection, day_us, end_us)))
    stored, summed = _flatten(totals.read_day(connection, day_us)), _flatten(expected)
    tables = {key[1] for key in stored.keys() | summed.keys() if not _agree(stored.get(key), summed.get(key))}
    if not tables:
        return None
    return f"are not what the rounds add up to at {', '.join(map(quote, sorted(tables)))}, so reports differ too"


def _flatten(spans: Mapping[Span, ByTable]) -> dict[tuple[Span, str, str], Sums]:
    return {(span, *key): each for span, by_table in spans.items() for key, each in by_table.items()}


def _agree(stored: Sums | None, summed: Sums | None) -> bool:
    """Money is exact. The products are floats, which depend on the order of adding."""
    return (
        stored is not None
        and summed is not None
        and replace(stored, products=summed.products) == summed
        and stored.products.keys() == summed.products.keys()
        and all(math.isclose(stored.products[spots], total) for spots, total in summed.products.items())
    )


class TreeCheck:
    """Holds each stored node against its stored children, so that a fault is named once, where it lies.

    If they all agree, and the root is the checkpoint's, the leaves are those that it signs.
    """

    def __init__(self, size: int, peaks: Sequence[bytes]) -> None:
        self._size = size
        # None stands for a node that is already reported as missing.
        self._peaks: list[bytes | None] = list(peaks)
        self._previous: Leaf | None = None

    def add(self, leaf: Leaf) -> Iterator[Finding]:
        index = leaf.leaf_index or 0
        if index > self._size:
            yield from self.skip_to(index)
        levels = (~index & (index + 1)).bit_length()
        fits = len(leaf.hashes) == levels * merkle.HASH_BYTES
        if not fits:
            yield Finding("tree", name_record(*leaf.key), f"was not sealed at index {index}, where it now is")
        top = leaf.hashes[: merkle.HASH_BYTES]
        for level in range(1, levels):
            left, right, top = self._peaks.pop(), top, merkle.hash_at(leaf.hashes, level)
            if fits and left and merkle.node_hash(left, right) != top:
                yield from self._name_node(leaf, index, level)
        self._peaks.append(top if fits else None)
        self._size, self._previous = index + 1, leaf

    def skip_to(self, index: int) -> Iterator[Finding]:
        """Report the leaves from here up to `index` as missing, if there are any."""
        if index > self._size:
            gap = f"leaf {self._size}" if index == self._size + 1 else f"leaves {self._size} to {index - 1}"
            yield Finding("tree", gap, "missing from the log")
            self._size, self._peaks, self._previous = index, [None] * index.bit_count(), None

    def _name_node(self, leaf: Leaf, index: int, level: int) -> Iterator[Finding]:
        span = f"leaves {index + 1 - (1 << level)} to {index}"
        if level == 1 and self._previous:
            for each in (self._previous, leaf):
                yield Finding("tree", name_record(*each.key), f"is one of {span}, which were not sealed like this")
        else:
            yield Finding("tree", span, "do not give the hash that is stored for them")
