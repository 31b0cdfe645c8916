"""The audit's heavy part: rebuilding, verifying and replaying records, a run of leaves at a time, on every core."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

from baccarat.base.machine import collect_garbage_seldom
from baccarat.evidence.findings import Finding, examine, name_record
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.log.chains import Link, link_of
from baccarat.store.location import Location, connect
from baccarat.store.queries import log, records

LEAVES_A_RUN = 1000
# Below this, starting processes costs more than it saves.
MIN_LEAVES_FOR_WORKERS = 10_000

Run = TypeVar("Run")
T = TypeVar("T")


class Examined(NamedTuple):
    leaves: Sequence[log.Leaf]
    links: list[Link]
    findings: list[Finding]


def examine_leaves(connection: Connection, origin: str, keys: TrustedKeys, leaves: Sequence[log.Leaf]) -> Examined:
    receipts = records.receipts_by_id(connection, origin, (leaf.key for leaf in leaves))
    examined = Examined(leaves, [], [])
    for leaf in leaves:
        receipt = receipts.get(leaf.key)
        if receipt is None:
            examined.findings.append(_fault(leaf, "but is gone from its table"))
            continue
        findings = examine(receipt, keys)
        if link := link_of(receipt.record, sound=not findings):
            examined.links.append(link)
        if merkle.leaf_hash(receipt.body) != leaf.hashes[: merkle.HASH_BYTES]:
            findings.append(_fault(leaf, "but is not what was logged there"))
        examined.findings.extend(findings)
    return examined


def examine_span(
    location: Location, origin: str, keys: TrustedKeys, span: merkle.Span, jobs: int
) -> Iterator[Examined]:
    """The leaves of a span, in order. Only a few runs are in memory at a time."""
    start, end = span
    runs = ((first, min(first + LEAVES_A_RUN, end)) for first in range(start, end, LEAVES_A_RUN))
    return in_order(partial(_examine_run, location, origin, keys), runs, end - start, jobs)


def in_order(work: Callable[[Run], T], runs: Iterable[Run], leaves: int, jobs: int) -> Iterator[T]:
    """What `work` makes of each run, with that many leaves in all."""
    if jobs == 1 or leaves < MIN_LEAVES_FOR_WORKERS:
        yield from map(work, runs)
        return
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker) as pool:
        pending: deque[Future[T]] = deque()
        for run in runs:
            pending.append(pool.submit(work, run))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _start_worker() -> None:
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_seldom()


def _examine_run(location: Location, origin: str, keys: TrustedKeys, run: merkle.Span) -> Examined:
    # Sealed records never change, so this needs no snapshot, and holds up no vacuum.
    with connect(location) as connection:
        return examine_leaves(connection, origin, keys, log.read_leaves(connection, *run))


def _fault(leaf: log.Leaf, fault: str) -> Finding:
    place = "is queued for the log" if leaf.leaf_index is None else f"is at index {leaf.leaf_index} of the log"
    return Finding("inclusion", name_record(*leaf.key), f"{place}, {fault}")
