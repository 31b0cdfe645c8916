"""`baccarat play`, `cancel` and `replay`."""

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
from baccarat.base.text import check_id, quote
from baccarat.cli.commands.refund import describe_refund, fetch_refund
from baccarat.cli.options import Keys, PlayerId, RoundId, WalletToken, calls_server, read_amount, reads_house
from baccarat.cli.output import (
    EXIT_EVIDENCE_FAILS,
    answer,
    currency_of,
    program,
    rehearsal_mark,
    to_json,
    warn,
)
from baccarat.cli.read.ids import explain, find_mistaken, read_round_id
from baccarat.cli.read.trust import trusted_keys
from baccarat.cli.render.words import describe_difference, describe_round
from baccarat.client.client import Client
from baccarat.client.connection import DEFAULT_SERVER, CallError, Connection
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


@calls_server
def play(
    connection: Connection,
    player: PlayerId,
    bet: Annotated[
        list[str], typer.Option(metavar="SPOT=STAKE", help="banker=10.00, or banker=1000 in cents or credits. Repeats.")
    ],
    table: Annotated[str, typer.Option(help="The table's id.")] = "three-card",
    request_id: Annotated[str | None, typer.Option(help="Give it again to retry. Random by default.")] = None,
    client_seed: Annotated[str | None, typer.Option(help="Your part of the shuffle. Random by default.")] = None,
    outcome: Annotated[
        str | None, typer.Option(help="Of a --rehearsal server: ask for tie, natural, three_faces and so on.")
    ] = None,
    receipt: Annotated[Path | None, typer.Option(help="Save the round's receipt in this file.")] = None,
    wallet_token: WalletToken = "",
    key: Keys = None,
) -> None:
    """Play one round, pinned to its commitment, and verify its receipt."""
    bets = [_read_bet(each, connection, table) for each in bet]
    if receipt and ((receipt.exists() and not receipt.is_file()) or not os.access(receipt.parent, os.W_OK)):
        raise ValueError(f"cannot write the receipt to {receipt}, so nothing was played")
    try:
        with _counting_client(connection, key, player) as client:
            played = client.play(
                player,
                table,
                bets,
                request_id=request_id,
                client_seed=client_seed,
                outcome=outcome,
                wallet_token=wallet_token,
            )
    except CallError as error:
        if error.outcome_unknown:
            again = shlex.join(["--request-id", str(error.request_id)])
            error.add_note(f"the round may have been played, so retry with {again}")
        raise
    try:
        # Before any output, which a closed pipe would end.
        if receipt:
            write_whole(receipt, f"{played.round.receipt}\n".encode())
    except OSError as error:
        again = shlex.join(["--request-id", played.round.request_id])
        unsaved = f"{receipt}: {error.strerror}; round {played.round.round_id} was played, and {again} fetches it again"
        raise ValueError(unsaved) from None
    balance = _wallet_balance(client, played.round, wallet_token)
    if played.redrawn_after_silence:
        warn("an attempt went unanswered and its commitment was then retired, so this round is of a new one")
    facts = {"fair": played.fair, "unplayed": len(played.tally.unplayed), "warning": played.tally.warning}
    text = describe_round(played.round)
    if played.repeated:
        text.append("This request id had already played, so nothing new was dealt.")
    text.append(
        f"Its receipt holds{', and it was dealt from the commitment held before the bet' if played.fair else ''}."
    )
    if balance is not None:
        facts["wallet_balance"] = balance
        text.append(f"Wallet balance: {show_amount(balance, played.round.currency)}.")
    server = [] if connection.server == DEFAULT_SERVER else ["--server", connection.server]
    text.append(f"Replay it: {shlex.join([program(), 'replay', played.round.round_id, *server])}")
    answer(to_json(played.response) | facts | rehearsal_mark(played.round), text)
    if any(each.unproved and each.request_id == played.round.request_id for each in played.tally.unplayed):
        raise typer.Exit(EXIT_EVIDENCE_FAILS)


@calls_server
def cancel(
    connection: Connection,
    player: PlayerId,
    request_id: Annotated[str, typer.Option(help="The slip's request id.")],
    key: Keys = None,
) -> None:
    """Settle a slip that went unanswered: show its round, or make sure that it never plays."""
    check_id(player, "--player")
    check_id(request_id, "--request-id")
    if match := find_mistaken(connection, player, request_id):
        raise Refusal(Cause.ID_INVALID, f"nothing was cancelled: {explain(request_id, match)}", "request_id")
    with _counting_client(connection, key, player) as client:
        played = client.cancel(player, request_id)
    if played:
        text = [*describe_round(played), "It has been played, so it cannot be cancelled."]
        answer({"cancelled": False, "receipt": played.receipt.to_json()}, text)
        return
    never = f"Request id {quote(request_id)} of player {quote(player)} has played no round, and never will."
    answer({"cancelled": True, "receipt": None}, [never, _WHO_GIVES_BACK])
    if not connection.call(
        connection.game.ListRounds, game_pb2.ListRoundsRequest(player_id=player, page_size=1)
    ).rounds:
        warn(f"player {quote(player)} has never played; check the id, letter for letter, before any refund")


@reads_house
def replay(connection: Connection, round_id: RoundId) -> None:
    """Deal a round again from its seeds, and tell it in plain language."""
    round_id = read_round_id(connection, round_id)
    response = connection.call(connection.audit.ReplayRound, audit_pb2.ReplayRoundRequest(round_id=round_id))
    played = Round.from_receipt(Receipt.parse(response.round.receipt))
    reported = [Difference(each.field, each.recorded, each.replayed) for each in response.differences]
    # Replayed here too, so that the verdict is not just the server's word.
    for found in find_differences(played.receipt.record):
        if found not in reported:
            reported.append(found)
            response.differences.add(field=found.field, recorded=found.recorded, replayed=found.replayed)
            response.matches = False
    fairness, refund = played.fairness, fetch_refund(connection, round_id)
    text = [
        *describe_round(played),
        *(describe_refund(refund) if refund else ()),
        f"  Commitment:  {fairness.commitment} ({'pinned' if fairness.pinned else 'not pinned'} by the slip)",
        f"  Server seed: {fairness.server_seed}",
        f"  Client seed: {quote(fairness.client_seed)}",
        "",
        "The replay matches the record." if response.matches else "The replay DOES NOT MATCH the record:",
        *(f"  {describe_difference(each, played)}" for each in reported),
    ]
    answer(to_json(response) | ({"refund": refund} if refund else {}) | rehearsal_mark(played), text)
    if not response.matches:
        raise typer.Exit(EXIT_EVIDENCE_FAILS)


@contextmanager
def _counting_client(connection: Connection, key: list[str] | None, player: str) -> Iterator[Client]:
    """A client that carries on the last command's count of unplayed slips, and tells it however this one ends."""
    # The client would log the warning that is printed here.
    logging.getLogger("baccarat.client").addHandler(logging.NullHandler())
    with _kept_ledger(connection.server, player) as ledger:
        try:
            yield Client(connection, trusted_keys(key), ledger=ledger)
        finally:
            if (tally := ledger.tally(player)).unplayed:
                warn(str(tally))
            if tally.warning:
                warn(f"WARNING: {tally.warning}")


def _wallet_balance(client: Client, played: Round, wallet_token: str) -> int | None:
    if played.rules.wallet is not Wallet.OPERATOR:
        return None
    try:
        return client.balance(played.player_id, played.table_id, wallet_token=wallet_token)
    except CallError as error:
        warn(f"the round was played, but {error}")
        return None


def _read_bet(text: str, connection: Connection, table_id: str) -> Bet:
    """Plain digits are minor units, as in the API. Any other stake is read in the table's currency."""
    if not (match := _BET.fullmatch(text)):
        raise ValueError(f"--bet {quote(text)} is not a spot with a stake, such as banker=100 or player_pair=2.50")
    spot, stake = spot_named(match[1].lower().replace("-", "_")), match[2]
    if stake.removeprefix("-").isdigit():
        if abs(int(stake)) >= MONEY_LIMIT:
            raise ValueError(f"--bet {quote(text)} is too large for any table")
        return Bet(spot, int(stake))
    if (table := Client(connection).tables().get(table_id)) is None:
        raise ValueError(f"there is no table {quote(table_id)}; `baccarat tables` lists them")
    return Bet(spot, read_amount(stake, currency_of(table), f"--bet {spot}"))


@contextmanager
def _kept_ledger(server: str, player_id: str) -> Iterator[Ledger]:
    """Each command is a process, so the player's ledger lives in a file while it holds an unplayed slip."""
    name = hashlib.sha256(ascii((server, player_id)).encode()).hexdigest()[:32]
    path = Path(typer.get_app_dir("baccarat")) / "unplayed" / f"{name}.json"
    ledger, has_file = Ledger(), True
    try:
        data = read_limited(path, MAX_LEDGER_BYTES)
        ledger = TypeAdapter(Ledger).validate_json(data)
    except (FileNotFoundError, NotADirectoryError):
        has_file = False
    except (OSError, ValueError):
        warn(f"{path} cannot be read, so the count of unplayed slips starts again")
    try:
        yield ledger
    finally:
        try:
            if ledger.slips:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, TypeAdapter(Ledger).dump_json(ledger))
            elif has_file:
                path.unlink(missing_ok=True)
        except OSError as error:
            warn(f"{path}: {error.strerror}, so the next round will not count these unplayed slips")
