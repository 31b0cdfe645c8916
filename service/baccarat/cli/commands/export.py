"""`baccarat export`."""

import heapq
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, tzinfo
from enum import StrEnum
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, BinaryIO, TypeVar

import typer

from baccarat.base.files import writing_together
from baccarat.base.text import count, quote
from baccarat.cli.commands.dispute import fetch_evidence
from baccarat.cli.connecting import ServerOrDatabase
from baccarat.cli.options import setting
from baccarat.cli.output import answer, progress, to_json, warn
from baccarat.cli.read.selection import PAGE_SIZE, Selected, Selection
from baccarat.cli.read.times import Period
from baccarat.cli.read.trust import load_policy
from baccarat.cli.render.events import event_row
from baccarat.cli.render.html import render
from baccarat.cli.render.spreadsheet import Cell, Money, Verbatim, currency_cells, write_csv
from baccarat.client.client import Client
from baccarat.client.connection import Connection, if_allowed
from baccarat.client.feed import read_log
from baccarat.client.monitor import LogDiverged, ServedLog, check_extends, witnessed_head
from baccarat.client.receipts import Receipts
from baccarat.evidence.canonical import BadEvidence, parse_json
from baccarat.evidence.files.exports import PLAYER_FORMAT, end_line, header_line, note_line
from baccarat.evidence.files.mirrors import writing_mirror
from baccarat.evidence.log import tiles
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.rounds import Round
from baccarat.game.games.registry import GAMES
from baccarat.game.slip import SPOTS
from baccarat.v1 import audit_pb2, support_pb2

PROOFS_IN_FLIGHT = 4
SIDE_SPOTS = tuple(dict.fromkeys(spot for game in GAMES.values() for spot in game.spots if spot not in SPOTS))
COLUMNS = (
    *("round_id", "played_at", "local_time", "zone", "player_id", "number", "request_id", "table_id", "game"),
    *("player_cards", "player_points", "banker_cards", "banker_points", "winner"),
    *(f"{spot}_{part}" for spot in SPOTS for part in ("stake", "returned")),
    *("commission", "total_staked", "total_returned", "net", "balance"),
    *("currency", "decimals", "staked_in_currency", "returned_in_currency", "net_in_currency", "lines"),
    *(f"{spot}_{part}" for spot in SIDE_SPOTS for part in ("stake", "returned")),
)

T = TypeVar("T")


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    TILES = "tiles"
    HTML = "html"


def export(
    house: ServerOrDatabase,
    wanted: Selected,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, or a mirror's folder.")],
    form: Annotated[Format | None, typer.Option("--format", case_sensitive=False, help="Or else the suffix.")] = None,
    witness_policy: Annotated[Path | None, setting("--witness-policy", "Include the cosignatures it asks for.")] = None,
) -> None:
    """Save the whole log, all of a player's data, or some rounds.

    JSON Lines are for `verify`, CSV has rounds for a spreadsheet, HTML is a player's statement, and tiles a mirror.
    """
    suffixes = {".jsonl": Format.JSONL, ".ndjson": Format.JSONL, ".csv": Format.CSV, ".html": Format.HTML}
    if (form := form or suffixes.get(output.suffix.lower())) is None:
        raise ValueError(f"{quote(output.name)} has no known format; end it in .jsonl, .csv or .html, or give --format")
    policy, players, zone = load_policy(witness_policy), wanted.players, wanted.zone
    whole_log, during = not (players or wanted.tables) and wanted.period == Period(), wanted.period.describe(zone)
    if form is Format.TILES:
        if not whole_log:
            raise ValueError("a mirror holds the whole log, so --format tiles takes no player, table or time")
        _export_mirror(house, output, policy)
        return
    if form is Format.HTML and (len(players) != 1 or wanted.tables):
        raise ValueError("a statement is of one player at all tables, so HTML takes one --player and no --table")

    checkpoint, noun = None, "round"
    with writing_together([output]) as (file,), progress("records" if whole_log else "found so far") as advance:
        if form is Format.CSV:
            refunded = _fetch_refunded(house, wanted)
            if whole_log:
                checkpoint, receipts = read_log(house, advance)
            else:
                receipts = (each.receipt for page in _pages(wanted.search(house), advance) for each in page)
            rows = (_row(played, zone or UTC, refunded) for played in map(_read_round, receipts) if played)
            written = write_csv(file, COLUMNS if refunded is None else (*COLUMNS, "refunded"), rows)
        elif whole_log:
            checkpoint, lines = read_log(house, advance, until=witnessed_head(house, policy) if policy else None)
            noun, written = "record", _write_jsonl(file, header_line(checkpoint), lines)
        elif wanted.tables or not players:
            pages = _pages((each.round_id for each in wanted.search(house)), advance)
            lines = chain.from_iterable(_evidence(house, policy, page).values() for page in pages)
            written = _write_jsonl(file, header_line(None), lines)
        else:
            lists = (Client(house).events(each, wanted.period.start, wanted.period.end) for each in players)
            events = _pages(heapq.merge(*lists, key=lambda each: each.time.ToMicroseconds(), reverse=True), advance)
            if form is Format.HTML:
                told = [event_row(each, zone) for page in events for each in page]
                file.write(render("statement.html", player_id=players[0], period=during, rows=told))
                noun, written = "event", len(told)
            else:
                lines = chain.from_iterable(_event_lines(house, policy, page) for page in events)
                noun, written = "line", _write_jsonl(file, header_line(None, PLAYER_FORMAT), lines)
    facts = {"file": str(output), "format": form, "records": written, "checkpoint": checkpoint and checkpoint.text}
    scope = ", the whole log," if noun == "record" else f" {during}".rstrip()
    answer(facts, [f"Wrote {count(written, noun)}{scope} to {output}"])


def _export_mirror(connection: Connection, folder: Path, policy: WitnessPolicy | None) -> None:
    log = ServedLog(connection)
    with progress("records") as advance, writing_mirror(folder) as writer:
        kept, newest = writer.kept, log.read_newest()[0]
        if kept:
            kept = _as_of_records(connection, kept, newest.origin)
            # Before the feed, which can only say that it has been rewound.
            _check_extends(log, folder, kept, newest)
        cosigned = _as_of_records(connection, witnessed_head(connection, policy), newest.origin) if policy else None
        head, receipts = read_log(connection, advance, writer.start, writer.previous_leaf_hash, cosigned)
        if kept:
            _check_extends(log, folder, kept, head)
        writer.extend(head, map(Receipt.parse, receipts))
    added = head.size - (kept.size if kept else 0)
    facts = {"file": str(folder), "format": Format.TILES, "records": head.size, "added": added, "checkpoint": head.text}
    done = f"Added {count(added, 'record')} to the mirror {folder}, which now has {head.size:,}."
    answer(facts, [done, "Its entries hold players' ids and bets: keep them confidential."])


def _as_of_records(connection: Connection, checkpoint: Checkpoint, origin: str) -> Checkpoint:
    """Witnesses may know the log by another origin line, under which the same keys sign it."""
    if checkpoint.origin != origin:
        with suppress(BadEvidence):
            return checkpoint.checked(Receipts(connection, ()).trusted())
    return checkpoint


def _check_extends(log: ServedLog, folder: Path, kept: Checkpoint, offered: Checkpoint) -> None:
    try:
        check_extends(log, kept, offered)
    except LogDiverged as diverged:
        raise BadEvidence(
            f"{diverged}. {folder} is unchanged: keep it as evidence. To go on after a recovery, export to a new "
            f"folder, and audit that with --checkpoint {folder / tiles.CHECKPOINT} --receipt {folder}"
        ) from None


def _pages(items: Iterator[T], advance: Callable[[int, int], None]) -> Iterator[list[T]]:
    """A search has no total, so progress counts towards what has been found so far."""
    done = 0
    while page := list(islice(items, PAGE_SIZE)):
        advance(done, done + len(page))
        yield page
        done += len(page)


def _event_lines(connection: Connection, policy: WitnessPolicy | None, page: list[support_pb2.Event]) -> Iterator[str]:
    """Each event's signed record, if it has one, and then whatever that record does not say."""
    evidence = _evidence(connection, policy, [each.round_id for each in page if each.HasField("round")])
    for event in page:
        if event.receipt:
            yield evidence[event.round_id] if event.HasField("round") else event.receipt
        if not event.receipt or event.HasField("wager") or event.refund.HasField("transaction"):
            event.ClearField("receipt")
            event.ClearField("round")
            yield note_line(to_json(event))


def _evidence(connection: Connection, policy: WitnessPolicy | None, round_ids: list[str]) -> dict[str, str]:
    """Each round's line, in the same order."""
    lines = {}
    with ThreadPoolExecutor(PROOFS_IN_FLIGHT) as pool:
        fetched = pool.map(partial(fetch_evidence, connection, policy=policy), round_ids)
        for round_id, (evidence, gaps) in zip(round_ids, fetched, strict=True):
            for gap in gaps:
                warn(f"round {round_id}: {gap}")
            lines[round_id] = json.dumps(evidence, separators=(",", ":"))
    return lines


def _fetch_refunded(connection: Connection, wanted: Selection) -> dict[str, int] | None:
    """What has been given back of each round, however long after it. None if the caller may not know."""
    with if_allowed():
        refunded: dict[str, int] = {}
        for each in wanted.filters:
            asked = audit_pb2.GetReportRequest(**each, only_refunds=True)
            asked.ClearField("end_time")
            for page in connection.pages(connection.audit.GetReport, asked):
                for row in page.refunds:
                    refunded.update(row.rounds)
        return refunded
    warn("this key may not read those rounds' refunds, so the file has no column `refunded`")
    return None


def _write_jsonl(file: BinaryIO, header: str, lines: Iterable[str]) -> int:
    file.write(f"{header}\n".encode())
    written = 0
    for line in lines:
        file.write(f"{line}\n".encode())
        written += 1
    file.write(f"{end_line(written)}\n".encode())
    return written


def _read_round(receipt: str) -> Round | None:
    """None for any other kind of record, known or not. A round is never passed over: the sums would be wrong."""
    match value := parse_json(receipt):
        case {"record": {"type": str(record_type)}} if not record_type.startswith("baccarat.round."):
            return None
        case {"record": {"round_id": round_id}}:
            subject = f"round {quote(round_id)}"
        case _:
            subject = "a record"
    try:
        return Round.from_receipt(Receipt.from_json(value))
    except BadEvidence as bad:
        raise BadEvidence(f"{subject} cannot be put in a row: {bad}; a JSON Lines export keeps it as it is") from None


def _row(played: Round, zone: tzinfo, refunded: dict[str, int] | None) -> list[Cell]:
    outcome, currency = played.outcome, played.currency
    row: list[Cell] = [Verbatim(played.round_id), Verbatim(played.receipt.record["played_at"])]
    row += [played.played_at.astimezone(zone), Verbatim(zone)]
    row += [played.player_id, played.number, played.request_id, played.table_id, played.rules.game]
    for hand in (outcome.player_hand, outcome.banker_hand):
        row += [Verbatim(" ".join(hand.cards)), hand.points]
    row.append(outcome.winner)
    totals = (played.total_staked, played.total_returned, played.net)
    row += [*_bets(played, SPOTS), sum(payout.commission for payout in played.payouts), *totals, played.balance]
    row += [*currency_cells(currency), *(Money(amount, currency) for amount in totals)]
    row.append(" ".join(f"{payout.spot}.{payout.line}" for payout in played.payouts if payout.line))
    return [*row, *_bets(played, SIDE_SPOTS), *([] if refunded is None else [refunded.get(played.round_id)])]


def _bets(played: Round, spots: Sequence[str]) -> Iterator[Cell]:
    paid = {payout.spot: (payout.stake, payout.returned) for payout in played.payouts}
    return chain.from_iterable(paid.get(spot, (None, None)) for spot in spots)
