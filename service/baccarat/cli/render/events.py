"""What happened to a player, and what the operator's wallet was told of it, in plain words."""

from datetime import UTC, tzinfo
from typing import TypeAlias

from google.protobuf.timestamp_pb2 import Timestamp

from baccarat.cli.output import columns
from baccarat.cli.read.times import show_time
from baccarat.cli.render.words import currency_of
from baccarat.client.receipts import name_of
from baccarat.game.money import show_amount
from baccarat.v1 import admin_pb2, audit_pb2, player_pb2, round_pb2
from baccarat.v1 import support_pb2 as pb

AnyWager: TypeAlias = audit_pb2.GetWagerResponse | pb.Wager


def show_stamp(time: Timestamp, zone: tzinfo | None) -> str:
    """Empty if it is not set."""
    return show_time(time.ToDatetime(UTC), zone) if time.seconds else ""


def plain_answer(answer: str) -> str:
    """For the player: a wallet's own words, and its errors, may tell of the operator's systems."""
    match answer.split():
        case ["refused:", status, *_]:
            return f"refused: {status.lower().replace('_', ' ')}"
        case ["failed:", *_] | ["not", "sent:", *_]:
            return "no clear answer"
    return answer


def describe_owed(wager: AnyWager) -> str:
    """What the player is still waiting for, if anything. A refund has a summary of its own."""
    for each in wager.transactions:
        # Only a win is owed while pending: a rollback stays pending for a while after the stakes are back.
        is_owed = (each.step == "win" and each.pending) or (each.step == "rollback" and each.stuck)
        if each.amount and is_owed:
            amount, state = show_amount(each.amount, currency_of(wager)), "stuck" if each.stuck else "not paid yet"
            return f"The {each.step} of {amount} is {state}: the operator's wallet has not accepted it."
    return ""


def describe_told(wager: AnyWager, zone: tzinfo | None) -> list[str]:
    rows = []
    for each in wager.transactions:
        amount, time = show_amount(each.amount, currency_of(wager)), show_stamp(each.time, zone)
        answer = (each.answer or "no answer") + (" (not final)" if each.pending else "")
        rows.append([each.step, each.transaction_id, amount, time, each.attempts, answer])
    table = columns(["Told", "Transaction", ">Amount", "Time", ">Sent", "Answer"], rows)
    return ["The operator's wallet, by the service's own notes, which no signature covers:", *table, ""] if rows else []


def describe_refund(given: pb.Refund | None) -> list[str]:
    if given is None:
        return []
    if given.payer == pb.REFUND_PAYER_OPERATOR:
        duty = f"Pay it yourself, unless your books already have the payment id {given.payment_id}."
    else:
        duty = f"Pay nothing by hand. Its payment id is {given.payment_id}."
    return [given.summary, f"  {duty}", f"  Given by {given.actor}: {given.reason}", ""]


def event_row(event: pb.Event, zone: tzinfo | None) -> tuple[str, str, str]:
    """Its time, its round's id or else its request id, and what happened. It is fit for the player to read."""
    words = f"{_describe(event, zone)} {describe_owed(event.wager)}".rstrip()
    return show_stamp(event.time, zone), event.round_id or event.request_id, words


def _describe(event: pb.Event, zone: tzinfo | None) -> str:
    match event.kind:
        case pb.EVENT_KIND_ROUND:
            played, winner = event.round, name_of(round_pb2.Winner, event.round.winner)
            staked, returned = (
                show_amount(n, currency_of(played)) for n in (played.total_staked, played.total_returned)
            )
            result = "a tie" if winner == "tie" else f"the {winner.title()} hand won"
            return f"Round {played.number:,} at {played.table_id}: {result}. Staked {staked}, returned {returned}."
        case pb.EVENT_KIND_WAGER:
            # A player token is told no answers.
            steps = "; ".join(
                f"{each.step} of {show_amount(each.amount, currency_of(event.wager))}"
                + (each.answer and f", {plain_answer(each.answer)}")
                for each in event.wager.transactions
            )
            fate = f"was not dealt ({event.wager.refusal})" if event.wager.refusal else "is still open"
            return f"A bet at {event.wager.table_id} {fate}. At the wallet: {steps}."
        case pb.EVENT_KIND_TRANSFER:
            kind = name_of(admin_pb2.TransferKind, event.transfer_kind).removeprefix("kind-")
            return f"{kind.capitalize()} of {show_amount(event.amount, None, sign=True)} credits, to {event.balance:,}."
        case pb.EVENT_KIND_LIMIT:
            change = f"set to {show_amount(event.amount, currency_of(event))}" if event.HasField("amount") else "lifted"
            period, start = name_of(player_pb2.Period, event.period), show_stamp(event.effective_at, zone)
            return f"Loss limit for a {period} in {event.currency or 'credits'} {change}, from {start}."
    return {
        pb.EVENT_KIND_REFUND: event.refund.summary,
        pb.EVENT_KIND_EXCLUSION: f"Excluded until {show_stamp(event.until, zone)}.",
        pb.EVENT_KIND_CANCELLATION: "The request id was barred from playing.",
        pb.EVENT_KIND_SUSPENSION: "Suspended.",
        pb.EVENT_KIND_REINSTATEMENT: "Reinstated.",
        pb.EVENT_KIND_LOST_ROUND: "A round that a restore had lost was put on record.",
    }.get(event.kind, "An event of a later release; upgrade baccarat to read it.")
