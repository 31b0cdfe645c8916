"""`baccarat recover`."""

import sys
from typing import Annotated

import typer

from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.process import local_actor
from baccarat.base.text import check_author, count, quote
from baccarat.cli.options import (
    Actor,
    Checkpoints,
    DatabaseUrl,
    DataDir,
    Json,
    KeysFile,
    LateBetSeconds,
    Receipts,
    Schema,
    keys_path,
)
from baccarat.cli.output import EXIT_NOT_DONE, say, say_json, say_table, warn
from baccarat.cli.read.evidence_files import load_checkpoints, signed_documents
from baccarat.evidence.findings import name_receipt
from baccarat.evidence.keys import MAX_ORIGIN_BYTES, VerifierKey
from baccarat.evidence.log.checkpoints import tree_of
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import (
    CANCELLATION,
    COMMITMENT,
    KEY,
    LOST_RECORD,
    PROTECTIONS,
    RECOVERY,
    REFUND,
    RULES,
    RULES_V2,
    RULES_V3,
    id_of,
)
from baccarat.evidence.rounds import Round
from baccarat.game.money import show_amount
from baccarat.house.keys.keyring import Keyring
from baccarat.house.log.recovery import Damage, find_damage, record_recovery
from baccarat.machine.wagers import USUAL_TIMING, WalletTiming
from baccarat.store.location import locate

# The service writes these again by itself.
_REMADE = (COMMITMENT, KEY, RULES, RULES_V2, RULES_V3, CANCELLATION, LOST_RECORD, RECOVERY, REFUND, *PROTECTIONS)
_SHOWN_FIELDS = (
    *("player_id", "table_id", "request_id", "refunded_round_id", "kind", "change", "reason", "suspended", "open"),
    *("until", "period", "currency", "amount"),
)


def recover(
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    keys_file: KeysFile = None,
    checkpoint: Checkpoints = None,
    receipt: Receipts = None,
    reason: Annotated[str, typer.Option(help="Why, for the log.")] = "the database was restored",
    actor: Actor = None,
    close: Annotated[
        bool, typer.Option("--close", help="Also close all play, until you have put things right.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Without this, only show what was lost.")] = False,
    wallet_late_bet_seconds: LateBetSeconds = USUAL_TIMING.late_bet_seconds,
    as_json: Json = False,
) -> None:
    """After a restore: retire every open commitment, log the break, and bar the request ids of lost rounds."""
    actor = actor or local_actor()
    check_author(actor, reason)
    location, keyring = locate(database_url, data_dir, schema), Keyring.load(keys_path(data_dir, keys_file))
    checkpoints = load_checkpoints(checkpoint, keyring.trusted)
    damage = find_damage(location, keyring, checkpoints, signed_documents(receipt or [], keyring.trusted))
    if not as_json:
        _show(damage, len(checkpoints), bool(receipt))
        yes = yes or (sys.stdin.isatty() and typer.confirm(f"Record this in the {location}, for good?"))
    timing = WalletTiming(late_bet_seconds=wallet_late_bet_seconds)
    recovery = record_recovery(location, keyring, damage, actor, reason, timing, close=close) if yes else None
    new_key = _under_new_line(keyring, recovery) if recovery and damage.origin_lines else None
    if as_json:
        lost = {name: getattr(damage, name) for name in ("lost_rounds", "conflicts", "lost_others")}
        say_json(
            {
                "recovery_id": recovery and id_of(recovery.record),
                "already_recorded": damage.already_recorded,
                "without_receipt": damage.without_receipt,
                "wallet_frozen": bool(recovery and damage.has_wallet),
                "witness_log_line": f"log {new_key}" if new_key else None,
                "abandoned": [tree_of(each) for each in damage.abandoned],
                **{name: [each.to_json() for each in receipts] for name, receipts in lost.items()},
            }
        )
    elif recovery:
        say("", "Recovered: every open commitment is retired, and halted replicas resume by themselves.")
        if close:
            say("All play is closed. `baccarat open --all --reason WHY` opens it.")
        if damage.has_wallet:
            say(
                "The operator's wallet is frozen: its tables take no slips, and no win or rollback is sent.",
                "Get its statement, from before the backup until now, and run: baccarat wallet reconcile STATEMENT.csv",
                "Read what that finds, then run it again with --settle. Make no correction by hand for its rounds.",
            )
        if recovery.record["abandoned"] or recovery.record["lost_records"]:
            say(f"Give `monitor` and `audit`: --accept-recovery {id_of(recovery.record)}")
        if new_key:
            say(
                "",
                "If a witness refuses the log as forked, never have it reset. Enrol again, under a new origin line:",
                "  1. Tell each witness's operator of this recovery, and have them add this log, with this key:",
                f"       {new_key}",
                "  2. In the policy of `serve`, and of everyone who verifies, put this in place of our log lines:",
                f"       log {new_key}",
                "  3. Restart the replicas. Receipts, --key and plain checkpoints stay as they are.",
            )
    if not recovery:
        warn("nothing was changed; add --yes to recover")
        raise typer.Exit(EXIT_NOT_DONE)


def _under_new_line(keyring: Keyring, recovery: Receipt) -> VerifierKey:
    ending = f"/recovery-{id_of(recovery.record)[-8:]}"
    start = keyring.origin.encode()[: MAX_ORIGIN_BYTES - len(ending)].decode(errors="ignore")
    return VerifierKey(start + ending, keyring.signing_key.verifier.public_key)


def _show(damage: Damage, checkpoints: int, has_receipts: bool) -> None:
    if rewind := damage.rewind:
        lost = count(len(rewind.lost), "record")
        say(f"A worker lacks {lost} of the log. Recovery cuts it back to {rewind.size:,}, and seals the rest again.")
        if damage.without_receipt:
            say(f"No receipt was given for {damage.without_receipt:,} of them, so their request ids could play again.")
    say(*(f"The log no longer extends the checkpoint of {count(each.size, 'record')}." for each in damage.abandoned))
    if not damage.abandoned:
        say("The log extends every checkpoint given." if checkpoints else "No --checkpoint was given.")
    if damage.origin_lines:
        is_lost = damage.abandoned or damage.lost or damage.already_recorded
        say(
            f"Witnesses know this log as {' and '.join(map(quote, damage.origin_lines))}. "
            + (
                "Each that cosigned a lost record"
                if is_lost
                else "No loss shows here, but any that cosigned a lost record"
            )
            + " will refuse it under that origin line for ever."
        )
    if not has_receipts:
        say("No --receipt was given, so no lost round can be listed or barred. You can run this again with some.")
    elif damage.already_recorded:
        say(f"Left out: {count(damage.already_recorded, 'loss record')} that an earlier recovery wrote.")
    elif not damage.lost:
        say("The database has every record given.")
    if rounds := [Round.from_receipt(each) for each in damage.lost_rounds]:
        say("", f"{count(len(rounds), 'round')} lost. Each was played, and its request id is barred:")
        say_table(
            ["Round", "Player", ">Number", "Request", "Wallet", ">Net"],
            [
                (
                    r.round_id,
                    r.player_id,
                    r.number,
                    r.request_id,
                    r.rules.wallet,
                    show_amount(r.net, r.currency, sign=True),
                )
                for r in rounds
            ],
        )
    _show_records(damage.conflicts, "lost, whose request id has been USED AGAIN since. Settle these by hand:")
    _show_records(
        [each for each in damage.lost_others if each.record["type"] in PROTECTIONS],
        "of exclusions and limits lost. Recovery puts each back, unless it has ended or that limit has been set since:",
    )
    _show_records(
        [each for each in damage.lost_others if each.record["type"] == REFUND],
        "of refunds lost. Recovery puts each back, but for one in credits whose round is lost too, or since corrected:",
    )
    others = [each for each in damage.lost_others if each.record["type"] not in _REMADE]
    _show_records(others, "of other kinds lost. Make these changes again, each transfer under its own request id:")


def _show_records(receipts: list[Receipt], what: str) -> None:
    if receipts:
        say("", f"{count(len(receipts), 'record')} {what}")
    for receipt in receipts:
        fields = ", ".join(f"{name} {quote(receipt.record[name])}" for name in _SHOWN_FIELDS if name in receipt.record)
        say(f"{name_receipt(receipt)}: {fields}")
