"""`baccarat play`, `cancel`, `replay` and `refund`."""

import hashlib
import logging
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter

from baccarat.base.files import read_limited, write_whole
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_author, quote
from baccarat.cli.connecting import Server, ServerOrDatabase, if_unanswered
from baccarat.cli.options import Actor, PlayerId, Reason, RequestId, WalletToken
from baccarat.cli.output import answer, program, to_json, warn
from baccarat.cli.read.amounts import read_amount
from baccarat.cli.read.ids import RoundId, explain, fetch_refund, find_mistaken, read_round_id
from baccarat.cli.read.trust import Keys
from baccarat.cli.render.events import describe_refund
from baccarat.cli.render.verdicts import describe_difference
from baccarat.cli.render.words import currency_of, describe_round, rehearsal_mark
from baccarat.client.client import Client
from baccarat.client.connection import DEFAULT_SERVER, CallError
from baccarat.client.ledger import Ledger
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.replay import Difference, find_differences
from baccarat.evidence.rounds import Round
from baccarat.game.money import MONEY_LIMIT, show_amount
from baccarat.game.slip import Bet, spot_named
from baccarat.game.terms import Wallet
from baccarat.v1 import audit_pb2, game_pb2

MAX_LEDGER_BYTES = 1024 * 1024

_WHO_GIVES_BACK = "If you debited its stakes yourself, refund them. What the service debited, it gives back by itself."
_BET = re.compile(r"\s*([a-z][a-z0-9_-]{0,31})\s*[=:]\s*(-?[0-9][0-9.,]{0,40})\s*", re.IGNORECASE)


@contextmanager
def _count_unplayed(server: Server, keys: Keys, player: PlayerId) -> Iterator[Client]:
    """A client that carries on the last command's count of unplayed slips, and tells it however this one ends.

    Each command is a process, so the player's ledger lives in a file while it holds an unplayed slip.
    """
    # The client would log the warning that is printed here.
    logging.getLogger("baccarat.client").addHandler(logging.NullHandler())
    name = hashlib.sha256(ascii((server.server, player)).encode()).hexdigest()[:32]
    path, ledger = Path(typer.get_app_dir("baccarat")) / "unplayed" / f"{name}.json", Ledger()
    try:
        if has_file := os.path.exists(path):
            ledger = TypeAdapter(Ledger).validate_json(read_limited(path, MAX_LEDGER_BYTES))
    except (OSError, ValueError):
        warn(f"{path} cannot be read, so the count of unplayed slips starts again")
    try:
        yield Client(server, keys, ledger=ledger)
    finally:
        if (tally := ledger.tally(player)).unplayed:
            warn(str(tally))
        if tally.warning:
            warn(f"WARNING: {tally.warning}")
        try:
            if ledger.slips:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, TypeAdapter(Ledger).dump_json(ledger))
            elif has_file:
                path.unlink(missing_ok=True)
        except OSError as error:
            warn(f"{path}: {error.strerror}, so the next round will not count these unplayed slips")


CountingClient = Annotated[Client, _count_unplayed]


def play(
    client: CountingClient,
    player: PlayerId,
    bet: Annotated[
        list[str], typer.Option(metavar="SPOT=STAKE", help="banker=10.00, or banker=1000 in cents or credits. Repeats.")
    ],
    table: Annotated[str, typer.Option(help="The table's id.")] = "three-card",
    request_id: RequestId = None,
    client_seed: Annotated[str | None, typer.Option(help="Your part of the shuffle. Random by default.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Of a --rehearsal server: tie, natural and so on.")] = None,
    receipt: Annotated[Path | None, typer.Option(help="Save the round's receipt in this file.")] = None,
    wallet_token: WalletToken = "",
) -> None:
    """Play one round, pinned to its commitment, and verify its receipt."""
    bets = [_read_bet(each, client, table) for each in bet]
    if receipt and ((receipt.exists() and not receipt.is_file()) or not os.access(receipt.parent, os.W_OK)):
        raise ValueError(f"cannot write the receipt to {receipt}, so nothing was played")
    with if_unanswered("the round may have been played"):
        checked = client.play(
            player,
            table,
            bets,
            request_id=request_id,
            client_seed=client_seed,
            outcome=outcome,
            wallet_token=wallet_token,
        )
    played, unplayed = checked.round, checked.tally.unplayed
    try:
        # Before any output, which a closed pipe would end.
        if receipt:
            write_whole(receipt, f"{played.receipt}\n".encode())
    except OSError as error:
        kept = f"round {played.round_id} was played, and --request-id {shlex.quote(played.request_id)} fetches it again"
        raise ValueError(f"{receipt}: {error.strerror}; {kept}") from None
    if checked.redrawn_after_silence:
        warn("an attempt went unanswered and its commitment was then retired, so this round is of a new one")
    facts = to_json(checked.response) | {
        "fair": checked.fair,
        "unplayed": len(unplayed),
        "warning": checked.tally.warning,
    }
    text = describe_round(played)
    if checked.repeated:
        text.append("This request id had already played, so nothing new was dealt.")
    pinned = ", and it was dealt from the commitment held before the bet" if checked.fair else ""
    text.append(f"Its receipt holds{pinned}.")
    try:
        if played.rules.wallet is Wallet.OPERATOR:
            facts["wallet_balance"] = balance = client.balance(player, table, wallet_token=wallet_token)
            text.append(f"Wallet balance: {show_amount(balance, played.currency)}.")
    except CallError as error:
        warn(f"the round was played, but {error}")
    server = [] if client.connection.server == DEFAULT_SERVER else ["--server", client.connection.server]
    text.append(f"Replay it: {shlex.join([program(), 'replay', played.round_id, *server])}")
    is_unproved = any(each.unproved and each.request_id == played.request_id for each in unplayed)
    answer(facts | rehearsal_mark(played), text, failed=is_unproved)


def _read_bet(text: str, client: Client, table_id: str) -> Bet:
    """Plain digits are minor units, as in the API. Any other stake is read in the table's currency."""
    if not (match := _BET.fullmatch(text)):
        raise ValueError(f"--bet {quote(text)} is not a spot with a stake, such as banker=100 or player_pair=2.50")
    spot, stake = spot_named(match[1].lower().replace("-", "_")), match[2]
    if stake.removeprefix("-").isdigit():
        if abs(int(stake)) >= MONEY_LIMIT:
            raise ValueError(f"--bet {quote(text)} is too large for any table")
        return Bet(spot, int(stake))
    if (table := client.tables().get(table_id)) is None:
        raise ValueError(f"there is no table {quote(table_id)}; `baccarat tables` lists them")
    return Bet(spot, read_amount(stake, currency_of(table), f"--bet {spot}"))


def cancel(
    client: CountingClient,
    player: PlayerId,
    request_id: Annotated[str, typer.Option(metavar="ID", help="The slip's request id.")],
) -> None:
    """Settle a slip that went unanswered: show its round, or make sure that it never plays."""
    if match := find_mistaken(server := client.connection, player, request_id):
        raise Refusal(Cause.ID_INVALID, f"nothing was cancelled: {explain(request_id, match)}", "request_id")
    if played := client.cancel(player, request_id):
        text = [*describe_round(played), "It has been played, so it cannot be cancelled."]
    else:
        text = [f"Request id {quote(request_id)} of player {quote(player)} has played no round, and never will."]
        text.append(_WHO_GIVES_BACK)
    answer({"cancelled": not played, "receipt": played and played.receipt.to_json()}, text)
    newest = game_pb2.ListRoundsRequest(player_id=player, page_size=1)
    if not (played or server.call(server.game.ListRounds, newest).rounds):
        warn(f"player {quote(player)} has never played; check the id, letter for letter, before any refund")


def replay(house: ServerOrDatabase, round_id: RoundId) -> None:
    """Deal a round again from its seeds, and tell it in plain language."""
    round_id = read_round_id(house, round_id)
    response = house.call(house.audit.ReplayRound, audit_pb2.ReplayRoundRequest(round_id=round_id))
    played = Round.from_receipt(Receipt.parse(response.round.receipt))
    reported = [Difference(each.field, each.recorded, each.replayed) for each in response.differences]
    # Replayed here too, so that the verdict is not just the server's word.
    for found in find_differences(played.receipt.record):
        if found not in reported:
            reported.append(found)
            response.differences.add(field=found.field, recorded=found.recorded, replayed=found.replayed)
            response.matches = False
    fairness, given = played.fairness, fetch_refund(house, round_id)
    text = [
        *describe_round(played),
        *describe_refund(given),
        f"  Commitment:  {fairness.commitment} ({'pinned' if fairness.pinned else 'not pinned'} by the slip)",
        f"  Server seed: {fairness.server_seed}",
        f"  Client seed: {quote(fairness.client_seed)}",
        "",
        "The replay matches the record." if response.matches else "The replay DOES NOT MATCH the record:",
        *(f"  {describe_difference(each, played)}" for each in reported),
    ]
    facts = to_json(response) | ({"refund": given} if given else {}) | rehearsal_mark(played)
    answer(facts, text, failed=not response.matches)


def refund(server: Server, keys: Keys, actor: Actor, round_id: RoundId, reason: Reason) -> None:
    """Give back what the player lost on a round, once. It says whether the service pays it, or you must."""
    check_author(actor, reason)
    round_id = read_round_id(server, round_id)
    with if_unanswered("the round may have been refunded, so run this again, which never refunds it twice"):
        response = Client(server, keys).refund(round_id, reason, actor=actor)
    done = "had already been refunded, so nothing moved now" if response.repeated else "is refunded"
    whose = f"Round {round_id} of player {quote(response.refund.player_id)}"
    answer(response, [f"{whose} {done}.", *describe_refund(response.refund)])
