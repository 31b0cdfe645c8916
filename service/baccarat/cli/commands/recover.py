"""`baccarat recover`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from baccarat.base.text import check_author, count, quote
from baccarat.cli.options import Actor, Database, KeysPath, LateBetSeconds, Reason
from baccarat.cli.output import answer, columns, confirm, say, warn
from baccarat.cli.read.evidence_files import Checkpoints, Receipts, load_checkpoints, signed_documents
from baccarat.evidence import records
from baccarat.evidence.findings import name_receipt
from baccarat.evidence.keys import MAX_ORIGIN_BYTES, VerifierKey
from baccarat.evidence.log.checkpoints import tree_of
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.rounds import Round
from baccarat.game.money import show_amount
from baccarat.house.keys.keyring import Keyring
from baccarat.house.log.recovery import Damage, find_damage, record_recovery
from baccarat.machine.wagers import USUAL_TIMING, WalletTiming

# The service writes these again by itself.
_REMADE = (
    *(records.COMMITMENT, records.KEY, records.RULES, records.RULES_V2, records.RULES_V3, records.CANCELLATION),
    *(records.LOST_RECORD, records.RECOVERY, records.REFUND, *records.PROTECTIONS),
)
_SHOWN_FIELDS = (
    *("player_id", "table_id", "request_id", "refunded_round_id", "kind", "change", "reason", "suspended", "open"),
    *("until", "period", "currency", "amount"),
)


def recover(
    location: Database,
    keys_path: KeysPath,
    actor: Actor,
    checkpoint: Checkpoints = None,
    receipt: Receipts = None,
    reason: Reason = "the database was restored",
    close: Annotated[bool, typer.Option("--close", help="Also close all play, until things are put right.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Without this, only show what was lost.")] = False,
    wallet_late_bet_seconds: LateBetSeconds = USUAL_TIMING.late_bet_seconds,
) -> None:
    """After a restore: retire every open commitment, log the break, and bar the request ids of lost rounds."""
    check_author(actor, reason)
    keyring, timing = Keyring.load(keys_path), WalletTiming(late_bet_seconds=wallet_late_bet_seconds)
    checkpoints = load_checkpoints(checkpoint, keyring.trusted)
    damage = find_damage(location, keyring, checkpoints, signed_documents(receipt or [], keyring.trusted))
    say(*_describe_break(damage, bool(checkpoints), bool(receipt)), *_describe_losses(damage))
    recovery = new_key = None
    if yes or confirm(f"Record this in the {location}, for good?"):
        recovery = record_recovery(location, keyring, damage, actor, reason, timing, close=close)
        new_key = _under_new_line(keyring, recovery) if damage.origin_lines else None
    else:
        warn("nothing was changed; add --yes to recover")
    lost = {name: getattr(damage, name) for name in ("lost_rounds", "conflicts", "lost_others")}
    facts = {
        "recovery_id": recovery and records.id_of(recovery.record),
        "already_recorded": damage.already_recorded,
        "without_receipt": damage.without_receipt,
        "wallet_frozen": bool(recovery and damage.has_wallet),
        "witness_log_line": new_key and f"log {new_key}",
        "abandoned": [tree_of(each) for each in damage.abandoned],
        **{name: [each.to_json() for each in receipts] for name, receipts in lost.items()},
    }
    answer(facts, _advise(recovery, close, damage.has_wallet, new_key) if recovery else (), undone=not recovery)


def _under_new_line(keyring: Keyring, recovery: Receipt) -> VerifierKey:
    ending = f"/recovery-{records.id_of(recovery.record)[-8:]}"
    start = keyring.origin.encode()[: MAX_ORIGIN_BYTES - len(ending)].decode(errors="ignore")
    return VerifierKey(start + ending, keyring.signing_key.verifier.public_key)


def _describe_break(damage: Damage, has_checkpoints: bool, has_receipts: bool) -> Iterator[str]:
    if rewind := damage.rewind:
        lost = count(len(rewind.lost), "record")
        yield f"A worker lacks {lost} of the log. Recovery cuts it back to {rewind.size:,}, and seals the rest again."
    if damage.without_receipt:
        yield f"No receipt was given for {damage.without_receipt:,} of them, so their request ids could play again."
    for each in damage.abandoned:
        yield f"The log no longer extends the checkpoint of {count(each.size, 'record')}."
    if not damage.abandoned:
        yield "The log extends every checkpoint given." if has_checkpoints else "No --checkpoint was given."
    if known_as := " and ".join(map(quote, damage.origin_lines)):
        who = "Each" if damage.abandoned or damage.lost or damage.already_recorded else "No loss shows here, but any"
        yield f"Witnesses know this log as {known_as}."
        yield f"{who} that cosigned a lost record will refuse it under that origin line for ever."
    if not has_receipts:
        yield "No --receipt was given, so no lost round can be listed or barred. You can run this again with some."
    elif damage.already_recorded:
        yield f"Left out: {count(damage.already_recorded, 'loss record')} that an earlier recovery wrote."
    elif not damage.lost:
        yield "The database has every record given."


def _describe_losses(damage: Damage) -> Iterator[str]:
    rows = [
        (r.round_id, r.player_id, r.number, r.request_id, r.rules.wallet, show_amount(r.net, r.currency, sign=True))
        for r in map(Round.from_receipt, damage.lost_rounds)
    ]
    if rows:
        yield from ("", f"{count(len(rows), 'round')} lost. Each was played, and its request id is barred:")
        yield from columns(["Round", "Player", ">Number", "Request", "Wallet", ">Net"], rows)
    yield from _list(damage.conflicts, "lost, whose request id has been USED AGAIN since. Settle these by hand:")
    yield from _list(
        [each for each in damage.lost_others if each.record["type"] in records.PROTECTIONS],
        "of exclusions and limits lost. Recovery puts each back, unless it has ended or that limit has been set since:",
    )
    yield from _list(
        [each for each in damage.lost_others if each.record["type"] == records.REFUND],
        "of refunds lost. Recovery puts each back, but for one in credits whose round is lost too, or since corrected:",
    )
    others = [each for each in damage.lost_others if each.record["type"] not in _REMADE]
    yield from _list(others, "of other kinds lost. Make these changes again, each transfer under its own request id:")


def _list(receipts: list[Receipt], what: str) -> Iterator[str]:
    if receipts:
        yield from ("", f"{count(len(receipts), 'record')} {what}")
    for receipt in receipts:
        fields = ", ".join(f"{name} {quote(receipt.record[name])}" for name in _SHOWN_FIELDS if name in receipt.record)
        yield f"{name_receipt(receipt)}: {fields}"


def _advise(recovery: Receipt, is_closed: bool, has_wallet: bool, new_key: VerifierKey | None) -> Iterator[str]:
    yield from ("", "Recovered: every open commitment is retired, and halted replicas resume by themselves.")
    if is_closed:
        yield "All play is closed. `baccarat open --all --reason WHY` opens it."
    if has_wallet:
        yield "The operator's wallet is frozen: its tables take no slips, and no win or rollback is sent."
        yield "Get its statement, from before the backup until now, and run: baccarat wallet reconcile STATEMENT.csv"
        yield "Read what that finds, then run it again with --settle. Make no correction by hand for its rounds."
    if recovery.record["abandoned"] or recovery.record["lost_records"]:
        yield f"Give `monitor` and `audit`: --accept-recovery {records.id_of(recovery.record)}"
    if new_key:
        yield "If a witness refuses the log as forked, never have it reset. Enrol again, under a new origin line:"
        yield "  1. Tell each witness's operator of this recovery, and have them add this log, with this key:"
        yield f"       {new_key}"
        yield "  2. In the policy of `serve`, and of everyone who verifies, put this in place of our log lines:"
        yield f"       log {new_key}"
        yield "  3. Restart the replicas. Receipts, --key and plain checkpoints stay as they are."
