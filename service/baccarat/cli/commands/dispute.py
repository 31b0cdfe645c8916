"""`baccarat dispute`: a round's evidence and its report, with what the operator's wallet was told."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated

import typer

from baccarat.base.clock import is_id
from baccarat.base.files import making_folder, write_whole, writing_together
from baccarat.base.text import check_id, quote
from baccarat.cli.commands.refund import describe_refund, fetch_refund
from baccarat.cli.commands.verify import describe_verdict, exit_unless_verified, verdict_json
from baccarat.cli.options import (
    AnyRoundId,
    KeptClientSeed,
    KeptCommitment,
    Keys,
    WitnessDeadline,
    WitnessPolicyFile,
    reads_house,
)
from baccarat.cli.output import EXIT_NOT_DONE, answer, rehearsal_mark, warn
from baccarat.cli.read.ids import explain, find_mistaken, has_round, read_slip_id
from baccarat.cli.read.times import Zone, read_zone, show_time
from baccarat.cli.read.trust import load_policy, required_keys
from baccarat.cli.render.events import AnyWager, describe_owed, describe_told, told_of
from baccarat.cli.render.html import render
from baccarat.cli.render.words import describe_limits, describe_price, describe_prices, describe_round, for_readers
from baccarat.client.client import PROOF_PATIENCE_SECONDS
from baccarat.client.connection import CallError, Connection
from baccarat.client.monitor import witnessed_under
from baccarat.evidence.canonical import BadEvidence, Unreadable, parse_json
from baccarat.evidence.files.documents import EVIDENCE_FORMAT, Document
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.policy import DEFAULT_DEADLINE_SECONDS, WitnessPolicy
from baccarat.evidence.narration import narrate
from baccarat.evidence.records import Record
from baccarat.evidence.rounds import Round
from baccarat.evidence.verify import Verdict, malformed, verify_document
from baccarat.game.games.lines import show_name
from baccarat.game.games.registry import GAMES
from baccarat.game.terms import Payout, Terms, Wallet
from baccarat.v1 import audit_pb2, game_pb2, support_pb2

MAX_COPIES = 1000
SERVERS_WORD = (
    "The public key came from the server that is being checked, so it is the server's own word. "
    "For an independent check, use a key that was kept beforehand (--key)."
)
_OPEN = "This bet is still open", "It is waiting for the wallet, and may yet be dealt."
_LOST = "Its round was lost", "The database was restored from a backup, and no longer has the round."
_CANCELLED = "This bet was not dealt", "It never will be. The rollback gives back any stakes that the wallet took."


@dataclass(frozen=True, slots=True)
class Evidence:
    """A round's evidence file. `gaps` says what the server should have given and did not."""

    content: dict[str, object]
    gaps: tuple[str, ...]


@reads_house
def dispute(
    connection: Connection,
    round_id: AnyRoundId = None,
    player: Annotated[
        str | None, typer.Option(metavar="ID", help="With --request-id, in place of a round's id.")
    ] = None,
    request_id: Annotated[str | None, typer.Option(help="A slip's request id, which may have played no round.")] = None,
    key: Keys = None,
    commitment: KeptCommitment = None,
    client_seed: KeptClientSeed = None,
    witness_policy: WitnessPolicyFile = None,
    witness_deadline: WitnessDeadline = DEFAULT_DEADLINE_SECONDS,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the two files. Made if missing.")
    ] = Path(),
    zone: Zone = None,
) -> None:
    """Check a round, and write its evidence file and a report to send to the player."""
    local, policy = read_zone(zone), load_policy(witness_policy, witness_deadline)
    if output.exists() and not output.is_dir():
        raise ValueError(f"--output {output} is a file; give a folder")
    if round_id is not None and player is None and request_id is None:
        match = read_slip_id(connection, round_id)
    elif round_id is not None or player is None or request_id is None:
        raise ValueError("give either a round's id, or both --player and --request-id")
    else:
        match = _find_request(connection, player, request_id)
    if not has_round(match):
        _report_unplayed(connection, match, local, output)
        return
    # It becomes part of a file's name, so nothing but a UUID will do.
    if not is_id(round_id := match.round_id):
        raise ValueError(f"{quote(round_id)} is not a round id or a transaction id; `baccarat rounds` finds a round")
    keys = required_keys(key) if key else _servers_keys(connection)
    evidence = fetch_evidence(connection, round_id, policy)
    evidence_file, report_file = _name_files(output, f"round-{round_id}")
    try:
        document = Document.from_json(evidence.content)
        played = None if document.receipt.is_later else Round.from_receipt(document.receipt)
        verdict = verify_document(document, keys, commitment, client_seed, policy)
    except BadEvidence as bad:
        document, played, verdict = None, None, malformed(bad)
    verdict, (wager, refund) = for_readers(verdict, played), _money_of(connection, played)
    told, owed = told_of(wager, local), describe_owed(wager)

    report = render(
        "dispute.html",
        round_id=round_id,
        verdict=verdict,
        gaps=evidence.gaps,
        told=told,
        owed=owed,
        refund=refund,
        key_is_servers_word=not key,
        evidence_name=evidence_file.name,
        written_at=show_time(datetime.now(UTC), local),
        **_about_round(document, played, keys, local),
    )
    with making_folder(output), writing_together([evidence_file, report_file], overwrite=False) as files:
        files[0].write(f"{json.dumps(evidence.content, indent=2)}\n".encode())
        files[1].write(report)

    facts: dict[str, object] = {"round_id": round_id, "evidence": str(evidence_file), "report": str(report_file)}
    facts |= verdict_json(verdict) | {"verified": verdict.verified and not evidence.gaps, "gaps": evidence.gaps}
    text = [owed, ""] if owed else []
    if played:
        text += [*describe_round(played), *_describe_paytable(played)]
    if refund:
        facts["refund"] = refund
        text += describe_refund(refund)
    if told:
        facts["wallet"] = wager
        text += describe_told(told)
    text += [*_describe(verdict, evidence.gaps, owed), *([] if key else [SERVERS_WORD])]
    text += ["", f"Evidence: {evidence_file}", f"Report:   {report_file}"]
    answer(facts | {"key_from_server": not key} | rehearsal_mark(played), text)
    exit_unless_verified(verdict)
    if evidence.gaps:
        raise typer.Exit(EXIT_NOT_DONE)


def fetch_evidence(connection: Connection, round_id: str, policy: WitnessPolicy | None = None) -> Evidence:
    """All that the server has on a round, sound or not, and nothing of any other player."""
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
    return Evidence(content, tuple(gaps))


def _find_request(connection: Connection, player_id: str, request_id: str) -> support_pb2.Match:
    check_id(player_id, "--player")
    check_id(request_id, "--request-id")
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


def _servers_keys(connection: Connection) -> TrustedKeys:
    listed = connection.call(connection.audit.ListKeys, audit_pb2.ListKeysRequest())
    return TrustedKeys(each.verifier_key for each in listed.keys)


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


def _about_round(
    document: Document | None, played: Round | None, keys: TrustedKeys, zone: tzinfo | None
) -> dict[str, object]:
    if document is None or played is None:
        return {"played": None}
    return {
        "played": played,
        "account": narrate(played),
        "played_at": show_time(played.played_at, zone),
        "zone": str(zone or UTC),
        "proof": document.proof,
        "signer": keys.find(played.receipt.record["origin"], played.receipt.key_id),
        "kinds": GAMES[played.rules.game].spots,
        "price_of": _price_of,
        "describe_prices": describe_prices,
        "describe_limits": describe_limits,
    }


def _price_of(payout: Payout, terms: Terms) -> str:
    """The price that a win was paid at, or else all of the spot's. A doctored record may name a spot that it lacks."""
    if (spot := terms.by_spot.get(payout.spot)) is None:
        return "not in the paytable"
    paid = (describe_price(spot, line) for line in spot.lines if line.name == payout.line and line.price)
    return next(paid, describe_prices(spot))


def _describe_paytable(played: Round) -> list[str]:
    """The prices of the spots that were staked."""
    staked = {payout.spot for payout in played.payouts}
    spots = (each for each in played.terms.spots if each.spot in staked)
    return [*(f"  {show_name(each.spot)} pays {describe_prices(each)}." for each in spots), ""]


def _describe(verdict: Verdict, gaps: tuple[str, ...], owed: str) -> list[str]:
    *checks, conclusion = describe_verdict(verdict)
    if owed and verdict.verified:
        conclusion = "The record is verified, but the win is NOT PAID."
    return [*checks, "INCOMPLETE." if gaps and not verdict.failed else conclusion, *gaps]


def _money_of(connection: Connection, played: Round | None) -> tuple[AnyWager, support_pb2.Refund | None]:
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
    wager: AnyWager = match.wager if match.kind else _fetch_wager(connection, player_id, request_id)
    if match.lost and not wager.transactions:
        raise ValueError(f"a restore lost the round of request id {quote(request_id)} of player {quote(player_id)}")
    if not (told := told_of(wager, zone)):
        raise ValueError(
            f"request id {quote(request_id)} of player {quote(player_id)} has no round, and the operator's wallet was "
            "never called for it; `baccarat cancel` makes sure that it never plays"
        )
    if not is_id(bet_id := told[0].transaction_id):
        raise ValueError("the server sent a transaction id that is no UUID; nothing was written")
    if not (wager.refusal or match.lost or told[0].pending):
        raise ValueError("the slip has just been dealt; run this again")
    heading, meaning = _LOST if match.lost else {"": _OPEN, "ROUND_LOST": _LOST}.get(wager.refusal, _CANCELLED)
    owed = describe_owed(wager)
    facts = {"player_id": player_id, "request_id": request_id}
    words = {"heading": heading, "meaning": meaning, "written_at": show_time(datetime.now(UTC), zone)}
    _, report_file = _name_files(folder, f"bet-{bet_id}")
    with making_folder(folder):
        report = render("wager.html", told=told, owed=owed, refusal=wager.refusal, **facts, **words)
        write_whole(report_file, report, overwrite=False)
    text = [owed, ""] if owed else []
    text += [f"{heading}{f' ({wager.refusal})' if wager.refusal else ''}. {meaning}", "", *describe_told(told)]
    answer({"round_id": None, **facts, "report": str(report_file), "wallet": wager}, [*text, f"Report: {report_file}"])


def _fetch_wager(connection: Connection, player_id: str, request_id: str) -> audit_pb2.GetWagerResponse:
    asked = audit_pb2.GetWagerRequest(player_id=player_id, request_id=request_id)
    return connection.call(connection.audit.GetWager, asked)
