"""What the operator's wallet has been told: compare it with their statement, and see to what is stuck."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from baccarat.base.clock import from_microseconds, now_us, to_microseconds
from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.process import local_actor
from baccarat.base.text import check_author, count, quote
from baccarat.cli.options import Actor, DatabaseUrl, DataDir, Json, KeysFile, LateBetSeconds, Schema, keys_path
from baccarat.cli.output import EXIT_EVIDENCE_FAILS, EXIT_NOT_DONE, say, say_json, say_table, warn
from baccarat.cli.read.statement import DecimalMark, Statement, Units, read_statement
from baccarat.cli.read.times import From, Period, To, Zone, read_period, read_zone, show_time
from baccarat.game.money import Currency, show_amount
from baccarat.house.keys.keyring import Keyring
from baccarat.house.keys.rotation import register_keys
from baccarat.house.wallet import reconcile as books
from baccarat.machine.wagers import USUAL_TIMING, Ending, Step, Wager, WalletTiming, id_of_step
from baccarat.store.location import Connection, Location, connect, locate, transaction
from baccarat.store.migrate import reading
from baccarat.store.queries import state, wagers

FROZEN = "The wallet is frozen after a restore: nothing is sent until `baccarat wallet reconcile STATEMENT --settle`."


def reconcile(
    statement: Annotated[Path, typer.Argument(metavar="STATEMENT.csv", help="The wallet's transactions, one a row.")],
    start: From = None,
    end: To = None,
    zone: Zone = None,
    units: Annotated[
        Units | None, typer.Option(case_sensitive=False, help="One euro is 1.00, 100 or 100000. Usually major.")
    ] = None,
    decimal_mark: Annotated[
        DecimalMark | None, typer.Option(case_sensitive=False, help="Needed only if the amounts leave it in doubt.")
    ] = None,
    ignore_others: Annotated[
        bool, typer.Option("--ignore-others", help="Lines that are not this house's are those of other games.")
    ] = False,
    settle: Annotated[
        bool, typer.Option("--settle", help="Bar lost ids, queue what players are owed, and open frozen tables.")
    ] = False,
    complete: Annotated[
        bool, typer.Option("--complete", help="Your word that the statement has everything since the backup.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Settle without asking.")] = False,
    actor: Actor = None,
    wallet_late_bet_seconds: LateBetSeconds = USUAL_TIMING.late_bet_seconds,
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    as_json: Json = False,
) -> None:
    """Compare our transactions with the operator's statement, and name each difference. Exit 1 if there is any."""
    check_author(actor := actor or local_actor(), "", needs_reason=False)
    location, period = locate(database_url, data_dir, schema), read_period(start, end, read_zone(zone))
    keyring = Keyring.load(keys_path(data_dir, keys_file)) if settle else None
    with reading(location) as connection:
        origin, currencies = state.read_origin(connection) or "", wagers.currencies(connection)
    # Between transactions, since a large file or a pipe can take long.
    read = read_statement(statement, origin, currencies, units, decimal_mark)
    with reading(location) as connection:
        lines = chain(read.ours, () if ignore_others else read.others)
        found = books.reconcile(connection, origin, lines, _in_microseconds(period))
    if not as_json:
        _show(found, read, ignore_others)
    obstacle = _find_obstacle(found, read, complete, ignore_others) if keyring else None
    if keyring and not obstacle and (found.frozen or found.settled):
        question = f"Settle {count(len(found.settled), 'wager')} in the {location}, for good?"
        if yes or (not as_json and sys.stdin.isatty() and typer.confirm(question)):
            with _writing(location, keyring) as connection:
                books.settle(connection, keyring, found, actor, WalletTiming(late_bet_seconds=wallet_late_bet_seconds))
        else:
            obstacle = "add --yes to settle"
    settled = {each.key for each in found.settled} if settle and not obstacle else set()
    frozen = found.frozen and (not settle or obstacle is not None)
    if as_json:
        differences = [each._asdict() for each in found.differences]
        facts = {"agreed": found.agreed, "others": len(read.others), "reaches_back": found.reaches_back}
        say_json({**facts, "differences": differences, "settled": len(settled), "frozen": frozen})
    elif settle and not obstacle:
        opened = " The wallet's tables are open again." if found.frozen else ""
        say(f"Settled {count(len(settled), 'wager')}. Replicas send whatever is owed.{opened}")
    elif frozen and not settle:
        say(FROZEN)
    if obstacle:
        warn(f"nothing was changed; {obstacle}")
        raise typer.Exit(EXIT_NOT_DONE)
    if any((each.player_id, each.transaction_id) not in settled for each in found.differences):
        raise typer.Exit(EXIT_EVIDENCE_FAILS)


def list_(
    stuck: Annotated[bool, typer.Option("--stuck", help="Only those that keep failing, or that nobody sends.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most to show, oldest first.")] = 100,
    zone: Zone = None,
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_json: Json = False,
) -> None:
    """List the bets, wins and rollbacks that the wallet has not yet settled."""
    local = read_zone(zone)
    with reading(locate(database_url, data_dir, schema)) as connection:
        (unfinished, failing), frozen = wagers.count_unfinished(connection), wagers.holds_up_tables(connection)
        listed = list(islice(wagers.unfinished(connection, only_stuck=stuck), limit))
    if as_json:
        say_json({"unfinished": unfinished, "stuck": failing, "frozen": frozen, "listed": list(map(_facts, listed))})
        return
    if listed:
        headings = ["Transaction", "Step", "Player", ">Amount", "Opened", "State", ">Sent", "Last answer"]
        say_table(headings, (_row(each, local) for each in listed))
    shown = f" {len(listed):,} shown; --limit shows more." if len(listed) < (failing if stuck else unfinished) else ""
    say(f"{unfinished:,} unfinished, {failing:,} stuck.{shown}", *([FROZEN] if frozen else []))
    if any(each.ending == Ending.LOST for each in listed):
        say("A bet that was answered DUPLICATE may have been debited. `baccarat wallet reconcile --settle` settles it.")


def retry(
    transaction_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[TRANSACTION]...", help="From `wallet list`. All stuck ones if none.")
    ] = None,
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    as_json: Json = False,
) -> None:
    """Have the replicas send wins and rollbacks now, rather than after their wait."""
    wanted = {each.strip().lower() for each in transaction_ids or ()}
    location, keyring = locate(database_url, data_dir, schema), Keyring.load(keys_path(data_dir, keys_file))
    with reading(location) as connection:
        if wagers.is_frozen(connection):
            raise ValueError(FROZEN)
        waiting = (each for each in wagers.unfinished(connection, only_stuck=not wanted) if each.ending and each.due_us)
        by_id = {id_of_step(each.bet_id, str(each.ending)): each for each in waiting}
    if unknown := sorted(wanted - by_id.keys()):
        raise ValueError(f"{quote(unknown[0])} is no win or rollback that waits to be sent; see `baccarat wallet list`")
    due = sorted(wanted or by_id)
    with _writing(location, keyring) as connection:
        books.retry_now(connection, keyring, [by_id[each] for each in due])
    if as_json:
        say_json({"due": due})
    else:
        told = f"{count(len(due), 'transaction')} due now. `baccarat wallet list` shows any that fail again."
        say(told if due else "No win or rollback is stuck.")


@contextmanager
def _writing(location: Location, keyring: Keyring) -> Iterator[Connection]:
    with connect(location) as connection, transaction(connection):
        register_keys(connection, keyring)
        yield connection


def _in_microseconds(period: Period) -> tuple[int, int] | None:
    if not (period.start or period.end):
        return None
    first = to_microseconds(period.start) if period.start else 0
    return first, to_microseconds(period.end) - 1 if period.end else now_us()


def _find_obstacle(found: books.Reconciliation, read: Statement, complete: bool, ignore_others: bool) -> str | None:
    """An id that the statement hides would never be barred, and could then play for free."""
    if read.others and not ignore_others:
        return (
            f"the statement has {count(len(read.others), 'line')} that this house did not make; see that no "
            "spreadsheet has changed the players' ids, and give --ignore-others if they are other games'"
        )
    if found.frozen and not (found.reaches_back or complete):
        return (
            "the statement has no wager that was finished before the backup, so it may begin too late; "
            "get one that begins earlier, or give --complete if nothing can be missing"
        )
    return None


def _show(found: books.Reconciliation, read: Statement, ignore_others: bool) -> None:
    if found.differences:
        say_table(["Player", "Transaction", "Difference"], found.differences)
    ignored = f" {count(len(read.others), 'line')} of others ignored." if ignore_others and read.others else ""
    say(f"{count(found.agreed, 'wager')} in agreement, {count(len(found.differences), 'difference')}.{ignored}")


def _facts(wager: Wager) -> dict[str, Any]:
    is_bet = wager.ending in (None, Ending.LOST)
    step = Step.BET if is_bet else str(wager.ending)
    return {
        "transaction_id": id_of_step(wager.bet_id, step),
        "step": step,
        "player_id": wager.player_id,
        "request_id": wager.request_id,
        "round_id": wager.round_id,
        "amount": wager.returned if step in (Step.WIN, Step.REFUND) else wager.staked,
        "currency": wager.currency,
        "decimals": wager.decimals,
        "opened_at": from_microseconds(wager.opened_us).isoformat(),
        "stuck": wager.is_stuck(now_us()),
        "attempts": wager.bets_sent if is_bet else wager.attempts,
        "answer": wager.bet_answer if is_bet else wager.answer,
    }


def _row(wager: Wager, zone: tzinfo | None) -> tuple[object, ...]:
    facts = _facts(wager)
    amount = show_amount(facts["amount"], Currency(wager.currency, wager.decimals))
    opened = show_time(from_microseconds(wager.opened_us), zone)
    stage = "STUCK" if facts["stuck"] else "failing" if wager.failures else "waiting"
    told = facts["transaction_id"], facts["step"], wager.player_id, amount
    return *told, opened, stage, facts["attempts"], facts["answer"] or ""


SUBCOMMANDS = (reconcile, list_, retry)
