"""What the checks of evidence found, for a reader who has never seen a record's fields."""

import re
from dataclasses import asdict, replace
from typing import Annotated

import typer

from baccarat.evidence.replay import Difference, find_differences
from baccarat.evidence.rounds import Round
from baccarat.evidence.verify import Check, Status, Verdict
from baccarat.game.games.lines import show_name
from baccarat.game.money import show_amount

KeptCommitment = Annotated[str | None, typer.Option(metavar="HEX", help="The commitment that the player kept.")]
KeptClientSeed = Annotated[str | None, typer.Option(help="The client seed that the player kept.")]

_MALFORMED = re.compile(r"the record's field (\S+) is malformed")
_FIELD_NAMES = {"player_cards": "Player's hand", "banker_cards": "Banker's hand", "returned": "the amount returned"}
_UNSIGNED_STAKES = "the sums add up, but without a good signature the stakes and prices may have been changed"
_DIFFERS_FROM_KEPT = (
    "The record holds, but differs from what was kept. Compare the two above for a slip in copying; "
    "if there is none, this is not the round that the player asked for."
)
_FETCH_AGAIN = "`dispute` and `export` fetch cosigned evidence when they are given --witness-policy."


def verdict_json(verdict: Verdict) -> dict[str, object]:
    return {"verified": verdict.verified, "checks": [asdict(check) for check in verdict.checks]}


def describe_checks(verdict: Verdict) -> list[str]:
    shown = ((each, "FAILED" if each.status is Status.FAILED else each.status) for each in verdict.checks)
    return [*(f"  {each.name:<11} {status:<12} {each.detail}" for each, status in shown), ""]


def conclude(verdict: Verdict) -> str:
    if verdict.differs_from_kept:
        return _DIFFERS_FROM_KEPT
    if verdict.failed:
        only_witnesses = [each.name for each in verdict.checks if each.status is Status.FAILED] == ["witnessed"]
        return f"FAILED. {_FETCH_AGAIN}" if only_witnesses else "FAILED."
    if verdict.needs_upgrade:
        return "Cannot check; upgrade baccarat. A record here is of a later release's type."
    if verdict.lacks_witnesses and verdict["signature"].status is Status.HELD:
        if verdict["witnessed"].status is Status.NOT_CHECKED and verdict["inclusion"].status is Status.HELD:
            return f"Not checked: {verdict['witnessed'].detail}."
        return f"Not yet witnessed. {_FETCH_AGAIN}"
    unsigned = "Not verified: give the operator's public key with --key (`baccarat keys public` prints it)."
    but = ", apart from the unsigned notes" if any(each.name == "unsigned" for each in verdict.checks) else ""
    return f"Verified{but}." if verdict.verified else unsigned


def for_readers(verdict: Verdict, played: Round | None) -> Verdict:
    differences = find_differences(played.receipt.record) if played else []

    def reword(check: Check) -> Check:
        if played and (faults := [describe_difference(d, played) for d in differences if d.check == check.name]):
            return replace(check, detail="; ".join(faults))
        # A losing stake returns nothing whatever its size, so only the signature vouches for it.
        if check.name == "payouts" and check.status is Status.HELD and verdict["signature"].status is Status.FAILED:
            return Check(check.name, Status.NOT_CHECKED, _UNSIGNED_STAKES)
        if check.name == "format" and (found := _MALFORMED.match(check.detail)):
            return replace(check, detail=f"the record is malformed in {_name_field(found[1], None)}")
        return check

    return Verdict(tuple(map(reword, verdict.checks)))


def describe_difference(difference: Difference, played: Round) -> str:
    values = [difference.recorded, difference.replayed]
    if difference.field == "payouts" and difference.recorded == "played":
        return f"these bets would have been {difference.replayed}"
    if difference.field.endswith((".stake", ".commission", ".returned")):
        values = [show_amount(int(each), played.currency) if each.isdecimal() else each for each in values]
    return f"{_name_field(difference.field, played)} is recorded as {values[0]}, but replays as {values[1]}"


def _name_field(path: str, played: Round | None) -> str:
    """Such as "the amount returned for the bet on Banker", for payouts[0].returned."""
    bets = {str(index): show_name(each.spot) for index, each in enumerate(played.payouts)} if played else {}
    names = []
    for field, index in re.findall(r"([a-z_]+)(?:[.\[]([0-9]{1,3}))?", path):
        if field == "payouts" and index:
            names.append(f"the bet on {bets[index]}" if index in bets else f"bet {int(index) + 1}")
        else:
            names.append(_FIELD_NAMES.get(field, f"the {field.replace('_', ' ')}"))
    return " for ".join(reversed(names)) or "a field of its own"
