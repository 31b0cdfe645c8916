"""`baccarat dispute`: a round's evidence and its report, with what the operator's wallet was told."""

import json
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from baccarat.base.clock import is_id
from baccarat.base.files import making_folder, write_whole, writing_together
from baccarat.base.text import quote
from baccarat.cli.connecting import ServerOrDatabase
from baccarat.cli.output import answer, warn
from baccarat.cli.read.ids import AnyRoundId, explain, fetch_refund, find_mistaken, has_round, read_slip_id
from baccarat.cli.read.times import Zone
from baccarat.cli.read.trust import Keys, Policy
from baccarat.cli.render import events, verdicts
from baccarat.cli.render.html import render
from baccarat.cli.render.words import describe_prices, describe_round, rehearsal_mark
from baccarat.client.client import PROOF_PATIENCE_SECONDS
from baccarat.client.connection import CallError, Connection
from baccarat.client.monitor import witnessed_under
from baccarat.client.receipts import Receipts
from baccarat.evidence.canonical import BadEvidence, Unreadable, parse_json
from baccarat.evidence.files.documents import EVIDENCE_FORMAT, Document
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.records import Record
from baccarat.evidence.rounds import Round
from baccarat.evidence.verify import malformed, verify_document
from baccarat.game.games.lines import show_name
from baccarat.game.games.registry import GAMES
from baccarat.game.terms import Wallet
from baccarat.v1 import audit_pb2, game_pb2, support_pb2

MAX_COPIES = 1000
SERVERS_WORD = (
    "The public key came from the server that is being checked, so it is the server's own word. "
    "For an independent check, use a key that was kept beforehand (--key)."
)
_OPEN = "This bet is still open", "It is waiting for the wallet, and may yet be dealt."
_LOST = "Its round was lost", "The database was restored from a backup, and no longer has the round."
_CANCELLED = "This bet was not dealt", "It never will be. The rollback gives back any stakes that the wallet took."


def dispute(
    house: ServerOrDatabase,
    keys: Keys,
    policy: Policy,
    zone: Zone,
    round_id: AnyRoundId = None,
    player: Annotated[str | None, typer.Option(metavar="ID", help="With --request-id, in place of a round.")] = None,
    request_id: Annotated[str | None, typer.Option(metavar="ID", help="A slip's, which may have no round.")] = None,
    commitment: verdicts.KeptCommitment = None,
    client_seed: verdicts.KeptClientSeed = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for both files. Made if missing.")
    ] = Path(),
) -> None:
    """Check a round, and write its evidence file and a report to send to the player."""
    if output.exists() and not output.is_dir():
        raise ValueError(f"--output {output} is a file; give a folder")
    if round_id is not None and not (player or request_id):
        match = read_slip_id(house, round_id)
    elif round_id is None and player and request_id:
        match = _find_request(house, player, request_id)
    else:
        raise ValueError("give either a round's id, or both --player and --request-id")
    if not has_round(match):
        _report_unplayed(house, match, zone, output)
        return
    # It becomes part of a file's name, so nothing but a UUID will do.
    if not is_id(round_id := match.round_id):
        raise ValueError(f"{quote(round_id)} is not a round id or a transaction id; `baccarat rounds` finds a round")
    trusted = Receipts(house, keys).trusted()
    evidence, gaps = fetch_evidence(house, round_id, policy)
    evidence_file, report_file = _name_files(output, f"round-{round_id}")
    try:
        document = Document.from_json(evidence)
        played = None if document.receipt.is_later else Round.from_receipt(document.receipt)
        verdict = verify_document(document, trusted, commitment, client_seed, policy)
    except BadEvidence as bad:
        document, played, verdict = None, None, malformed(bad)
    verdict, (wager, refund) = verdicts.for_readers(verdict, played), _money_of(house, played)
    facts: dict[str, object] = {
        "round_id": round_id,
        "evidence": str(evidence_file),
        "report": str(report_file),
        "gaps": gaps,
    }
    facts |= verdicts.verdict_json(verdict) | {"verified": verdict.verified and not gaps, "key_from_server": not keys}
    facts |= ({"refund": refund} if refund else {}) | ({"wallet": wager} if wager.transactions else {})

    shown = {"document": document, "played": played, "verdict": verdict, "wager": wager, "refund": refund}
    helpers = {"events": events, "games": GAMES, "keys": trusted, "zone": zone, "evidence_name": evidence_file.name}
    report = render("dispute.html", **facts | shown | helpers)
    with making_folder(output), writing_together([evidence_file, report_file], overwrite=False) as files:
        files[0].write(f"{json.dumps(evidence, indent=2)}\n".encode())
        files[1].write(report)

    conclusion = verdicts.conclude(verdict)
    if (owed := events.describe_owed(wager)) and verdict.verified:
        conclusion = "The record is verified, but the win is NOT PAID."
    text = [owed, ""] if owed else []
    if played:
        staked = (each for each in played.terms.spots if any(each.spot == bet.spot for bet in played.payouts))
        text += [*describe_round(played), *(f"  {show_name(s.spot)} pays {describe_prices(s)}." for s in staked), ""]
    text += [*events.describe_refund(refund), *events.describe_told(wager, zone), *verdicts.describe_checks(verdict)]
    text += ["INCOMPLETE." if gaps and not verdict.failed else conclusion, *gaps, *([] if keys else [SERVERS_WORD])]
    text += ["", f"Evidence: {evidence_file}", f"Report:   {report_file}"]
    answer(facts | rehearsal_mark(played), text, failed=verdict.failed, undone=not facts["verified"])


def fetch_evidence(connection: Connection, round_id: str, policy: WitnessPolicy | None) -> tuple[object, list[str]]:
    """All that the server has on a round, sound or not, and nothing of any other player; and what it left out."""
    gaps = []
    request = audit_pb2.GetProofRequest(round_id=round_id, witnessed=witnessed_under(policy, earliest=True))
    try:
        reply = connection.call(connection.audit.GetProof, request, patience=PROOF_PATIENCE_SECONDS)
    except CallError as error:
        if error.reason is None:
            raise
        # A round that the log lacks still has a receipt. If there is no such round, this call says so.
        found = connection.call(connection.game.GetRound, game_pb2.GetRoundRequest(round_id=round_id))
        reply = audit_pb2.GetProofResponse(receipt=found.round.receipt)
        gaps.append(f"The server gave no proof that the round is in its log: {error} ({error.reason}).")
    record = _record_in(reply.receipt)
    if record.get("round_id") != round_id:
        raise ValueError(f"asked for round {round_id}, the server sent something else; nothing was written")
    if reply.announcement and _record_in(reply.announcement).get("player_id") != record.get("player_id"):
        reply.announcement = reply.announcement_proof = ""
        gaps.append("The record that the server gave as the announcement is not this player's, so it is left out.")
    elif not gaps:
        parts = {
            "proof that the round is in its log": reply.proof,
            "record that announced the round's commitment": reply.announcement,
            "proof that the announcement is in its log": reply.announcement_proof or not reply.announcement,
        }
        gaps += [f"The server gave no {name}." for name, part in parts.items() if not part]
    content: dict[str, object] = {"format": EVIDENCE_FORMAT}
    content |= {name: getattr(reply, name) for name in ("receipt", "proof", "announcement", "announcement_proof")}
    # What is malformed is kept as it came, for `verify` to name.
    with suppress(BadEvidence, Unreadable):
        content = Document.from_json(content).to_json()
    return content, gaps


def _find_request(connection: Connection, player_id: str, request_id: str) -> support_pb2.Match:
    asked = game_pb2.GetRoundRequest(player_id=player_id, request_id=request_id)
    try:
        return support_pb2.Match(round_id=connection.call(connection.game.GetRound, asked).round.round_id)
    except CallError as error:
        if error.reason not in ("ROUND_NOT_FOUND", "ROUND_LOST"):
            raise
    match = find_mistaken(connection, player_id, request_id)
    if match and match.player_id != player_id:
        raise ValueError(f"nothing was written, since the players differ: {explain(request_id, match)}")
    return match or support_pb2.Match(player_id=player_id, request_id=request_id)


def _record_in(receipt: str) -> Record:
    """The receipt's record, unchecked, since a tampered one may have any shape."""
    with suppress(BadEvidence, Unreadable):
        match parse_json(receipt):
            case {"record": dict(record)}:
                return record
    return {}


def _name_files(folder: Path, stem: str) -> tuple[Path, Path]:
    """Free names for the evidence and its report. Earlier files stay: they may show what the server now denies."""
    for copy in range(1, MAX_COPIES + 1):
        name = stem if copy == 1 else f"{stem}-{copy}"
        evidence_file, report_file = folder / f"{name}.json", folder / f"{name}.html"
        if not (evidence_file.exists() or report_file.exists()):
            return evidence_file, report_file
    raise ValueError(f"{folder} already holds {MAX_COPIES:,} copies of this round's evidence; give another --output")


def _money_of(connection: Connection, played: Round | None) -> tuple[events.AnyWager, support_pb2.Refund | None]:
    """The wager, which is empty at other tables, and any refund. The evidence stands without, so a refusal warns."""
    wager, refund = audit_pb2.GetWagerResponse(), None
    try:
        if played:
            refund = fetch_refund(connection, played.round_id)
        if played and played.rules.wallet is Wallet.OPERATOR:
            wager = _fetch_wager(connection, played.player_id, played.request_id)
    except CallError as error:
        warn(f"what the wallet was told, or a refund, is left out: {error}")
    return wager, refund


def _report_unplayed(connection: Connection, match: support_pb2.Match, zone: tzinfo | None, folder: Path) -> None:
    """For a slip that has no round, all that there is to show is what the operator's wallet was told."""
    player_id, request_id = match.player_id, match.request_id
    wager: events.AnyWager = match.wager if match.kind else _fetch_wager(connection, player_id, request_id)
    if match.lost and not wager.transactions:
        raise ValueError(f"a restore lost the round of request id {quote(request_id)} of player {quote(player_id)}")
    if not (told := wager.transactions):
        raise ValueError(
            f"request id {quote(request_id)} of player {quote(player_id)} has no round, and the operator's wallet was "
            "never called for it; `baccarat cancel` makes sure that it never plays"
        )
    if not is_id(bet_id := told[0].transaction_id):
        raise ValueError("the server sent a transaction id that is no UUID; nothing was written")
    if not (wager.refusal or match.lost or told[0].pending):
        raise ValueError("the slip has just been dealt; run this again")
    heading, meaning = _LOST if match.lost else {"": _OPEN, "ROUND_LOST": _LOST}.get(wager.refusal, _CANCELLED)
    _, report_file = _name_files(folder, f"bet-{bet_id}")
    facts = {"round_id": None, "player_id": player_id, "request_id": request_id, "report": str(report_file)}
    report = render("wager.html", wager=wager, heading=heading, meaning=meaning, events=events, zone=zone, **facts)
    with making_folder(folder):
        write_whole(report_file, report, overwrite=False)
    text = [owed, ""] if (owed := events.describe_owed(wager)) else []
    text += [f"{heading}{f' ({wager.refusal})' if wager.refusal else ''}. {meaning}", ""]
    answer({**facts, "wallet": wager}, [*text, *events.describe_told(wager, zone), f"Report: {report_file}"])


def _fetch_wager(connection: Connection, player_id: str, request_id: str) -> audit_pb2.GetWagerResponse:
    asked = audit_pb2.GetWagerRequest(player_id=player_id, request_id=request_id)
    return connection.call(connection.audit.GetWager, asked)
