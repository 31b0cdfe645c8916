"""The checkpoints that were offered to witnesses, each with the cosignatures that it got."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite

from baccarat.store.location import is_postgres
from baccarat.store.schema import log_offers

_offers = log_offers.c


class Offer(NamedTuple):
    """`number` counts within an origin line. `witnessed` says that the service's own quorum has cosigned `note`."""

    origin_line: str
    number: int
    size: int
    offered_us: int
    note: str
    witnessed: bool


def add(connection: Connection, offer: Offer) -> bool:
    """False if another replica took that number first."""
    insert = (postgresql if is_postgres(connection) else sqlite).insert(log_offers).values(offer._asdict())
    return connection.execute(insert.on_conflict_do_nothing().returning(_offers.number)).first() is not None


def find(connection: Connection, line: str, number: int, *, lock: bool = False) -> Offer | None:
    query = select(log_offers).where(*_key(line, number))
    row = connection.execute(query.with_for_update() if lock else query).first()
    return Offer(*row) if row else None


def newest(connection: Connection, line: str, *, witnessed: bool = False, before: int | None = None) -> Offer | None:
    query = select(log_offers).where(_offers.origin_line == line).order_by(_offers.number.desc()).limit(1)
    query = query.where(_offers.witnessed) if witnessed else query
    row = connection.execute(query if before is None else query.where(_offers.number < before)).first()
    return Offer(*row) if row else None


def within(
    connection: Connection, sizes: range, lines: Collection[str] | None, *, witnessed: bool, earliest: bool, limit: int
) -> list[Offer]:
    """Those of these sizes, from the newest or from the earliest."""
    query = select(log_offers).where(_offers.size >= sizes.start, _offers.size < sizes.stop).limit(limit)
    query = query.where(_offers.witnessed) if witnessed else query
    query = query if lines is None else query.where(_offers.origin_line.in_(sorted(lines)))
    order = (each if earliest else each.desc() for each in (_offers.size, _offers.offered_us))
    return [Offer(*row) for row in connection.execute(query.order_by(*order))]


def amend(connection: Connection, offer: Offer) -> None:
    changed = update(log_offers).where(*_key(offer.origin_line, offer.number))
    connection.execute(changed.values(note=offer.note, witnessed=offer.witnessed))


def remove(connection: Connection, offer: Offer) -> None:
    connection.execute(delete(log_offers).where(*_key(offer.origin_line, offer.number)))


def remove_beyond(connection: Connection, size: int) -> None:
    connection.execute(delete(log_offers).where(_offers.size > size))


def list_lines(connection: Connection) -> list[str]:
    return list(connection.execute(select(_offers.origin_line).distinct().order_by(_offers.origin_line)).scalars())


def _key(line: str, number: int) -> tuple[ColumnElement[bool], ...]:
    return _offers.origin_line == line, _offers.number == number
