"""What the operator's wallet has been told: compare it with their statement, and see to what is stuck."""

import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from baccarat.base.clock import now_us, to_microseconds
from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.process import local_actor
from baccarat.base.text import check_author, count
from baccarat.cli.commands.wagers import FROZEN, list_, retry, writing
from baccarat.cli.options import Actor, DatabaseUrl, DataDir, Json, KeysFile, LateBetSeconds, Schema, keys_path
from baccarat.cli.output import EXIT_EVIDENCE_FAILS, EXIT_NOT_DONE, say, say_json, say_table, warn
from baccarat.cli.read.statement import DecimalMark, Statement, Units, read_statement
from baccarat.cli.read.times import From, Period, To, Zone, read_period, read_zone
from baccarat.house.keys.keyring import Keyring
from baccarat.house.wallet import reconcile as books
from baccarat.machine.wagers import USUAL_TIMING, WalletTiming
from baccarat.store.location import locate
from baccarat.store.migrate import reading
from baccarat.store.queries import state, wagers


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
            with writing(location, keyring) as connection:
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


SUBCOMMANDS = (reconcile, list_, retry)
