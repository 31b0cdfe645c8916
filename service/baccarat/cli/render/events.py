"""What happened to a player, and what the operator's wallet was told of it, in plain words."""

from datetime import UTC, tzinfo
from typing import NamedTuple, TypeAlias

from baccarat.cli.output import columns, currency_of
from baccarat.cli.read.times import show_time
from baccarat.game.money import show_amount
from baccarat.v1 import admin_pb2, audit_pb2, player_pb2, round_pb2
from baccarat.v1 import support_pb2 as pb

AnyWager: TypeAlias = audit_pb2.GetWagerResponse | pb.Wager


class Told(NamedTuple):
    """One transaction that the operator's wallet was told of, and its answer."""

    step: str
    transaction_id: str
    amount: str
    time: str
    attempts: int
    answer: str
    pending: bool

    @property
    def plain_answer(self) -> str:
        """For the player: a wallet's own words, and its errors, may tell of the operator's systems."""
        match self.answer.split():
            case ["refused:", status, *_]:
                return f"refused: {status.lower().replace('_', ' ')}"
            case ["failed:", *_] | ["not", "sent:", *_]:
                return "no clear answer"
        return self.answer


def told_of(wager: AnyWager, zone: tzinfo | None) -> list[Told]:
    return [
        Told(
            each.step,
            each.transaction_id,
            show_amount(each.amount, currency_of(wager)),
            show_time(each.time.ToDatetime(UTC), zone) if each.HasField("time") else "",
            each.attempts,
            each.answer or "no answer",
            each.pending,
        )
        for each in wager.transactions
    ]


def describe_owed(wager: AnyWager) -> str:
    """What the player is still waiting for, if anything. A refund has a summary of its own."""
    for each in wager.transactions:
        # Only a win is owed while pending: a rollback stays pending for a while after the stakes are back.
        is_owed = (each.step == "win" and each.pending) or (each.step == "rollback" and each.stuck)
        if each.amount and is_owed:
            amount, state = show_amount(each.amount, currency_of(wager)), "stuck" if each.stuck else "not paid yet"
            return f"The {each.step} of {amount} is {state}: the operator's wallet has not accepted it."
    return ""


def describe_told(told: list[Told]) -> list[str]:
    rows = ((*each[:5], each.answer + (" (not final)" if each.pending else "")) for each in told)
    table = columns(["Told", "Transaction", ">Amount", "Time", ">Sent", "Answer"], rows)
    return ["The operator's wallet, by the service's own notes, which no signature covers:", *table, ""]


def event_row(event: pb.Event, zone: tzinfo | None) -> tuple[str, str, str]:
    """Its time, its round's id or else its request id, and what happened. It is fit for the player to read."""
    words = f"{_describe(event, zone)} {describe_owed(event.wager)}".rstrip()
    return show_time(event.time.ToDatetime(UTC), zone), event.round_id or event.request_id, words


def _describe(event: pb.Event, zone: tzinfo | None) -> str:
    match event.kind:
        case pb.EVENT_KIND_ROUND:
            played, currency = event.round, currency_of(event.round)
            winner = round_pb2.Winner.Name(played.winner).removeprefix("WINNER_").title()
            staked, returned = (show_amount(each, currency) for each in (played.total_staked, played.total_returned))
            result = "a tie" if played.winner == round_pb2.WINNER_TIE else f"the {winner} hand won"
            return f"Round {played.number:,} at {played.table_id}: {result}. Staked {staked}, returned {returned}."
        case pb.EVENT_KIND_WAGER:
            # A player token is told no answers.
            steps = "; ".join(
                f"{each.step} of {each.amount}" + (f", {each.plain_answer}" if sent.answer else "")
                for each, sent in zip(told_of(event.wager, zone), event.wager.transactions, strict=True)
            )
            fate = f"was not dealt ({event.wager.refusal})" if event.wager.refusal else "is still open"
            return f"A bet at {event.wager.table_id} {fate}. At the wallet: {steps}."
        case pb.EVENT_KIND_TRANSFER:
            kind = admin_pb2.TransferKind.Name(event.transfer_kind).removeprefix("TRANSFER_KIND_").replace("_", "-")
            return f"{kind.capitalize()} of {show_amount(event.amount, None, sign=True)} credits, to {event.balance:,}."
        case pb.EVENT_KIND_REFUND:
            return event.refund.summary
        case pb.EVENT_KIND_EXCLUSION:
            return f"Excluded until {show_time(event.until.ToDatetime(UTC), zone)}."
        case pb.EVENT_KIND_LIMIT:
            period = player_pb2.Period.Name(event.period).removeprefix("PERIOD_").lower()
            change = f"set to {show_amount(event.amount, currency_of(event))}" if event.HasField("amount") else "lifted"
            start = show_time(event.effective_at.ToDatetime(UTC), zone)
            return f"Loss limit for a {period} in {event.currency or 'credits'} {change}, from {start}."
    return {
        pb.EVENT_KIND_CANCELLATION: "The request id was barred from playing.",
        pb.EVENT_KIND_SUSPENSION: "Suspended.",
        pb.EVENT_KIND_REINSTATEMENT: "Reinstated.",
        pb.EVENT_KIND_LOST_ROUND: "A round that a restore had lost was put on record.",
    }.get(event.kind, "An event of a later release; upgrade baccarat to read it.")
