import csv
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, timedelta

import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baccarat.cli.render.spreadsheet import keep_text, write_csv
from baccarat.client.connection import Connection
from baccarat.client.feed import stream_records
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.v1 import audit_pb2, audit_pb2_grpc, round_pb2
from tests.support.calls import BANKER, TIE, play_request
from tests.support.files import read_json_lines
from tests.support.server import Server, run

RISKY_IDS = ["=1+1", "007", "+x", "-x", "@x", "1e5", "12345678901234567890", " =1", "'a", "TRUE", "Mar-1", "USD 5"]
PLAIN_IDS = ["alice", 'Zoë, "the" 王', "p1", "marta"]


@pytest.fixture(scope="module")
def connection(home):
    with Server(*home.flags) as server, Connection(server.address) as opened:
        yield opened


@pytest.fixture(scope="module")
def played(connection):
    """Oldest first, and all sealed. The last three are Alice's, at punto banco."""
    slips = [play_request([(BANKER, 1000), (TIE, 20)], player_id=id_, request_id=id_) for id_ in RISKY_IDS + PLAIN_IDS]
    slips += [play_request(table_id="punto-banco") for _ in range(3)]
    rounds = [connection.call(connection.game.PlayRound, each).round for each in slips]
    connection.call(connection.audit.GetProof, audit_pb2.GetProofRequest(round_id=rounds[-1].round_id))
    return rounds


@pytest.fixture(scope="module")
def log(connection, played):
    return [record for message in stream_records(connection) for record in message.records]


@pytest.fixture
def export(connection, played):
    def run_export(file, *args, server=connection.server, expect=0):
        return run("export", "--server", server, "--output", file, *args, expect=expect)

    return run_export


@contextmanager
def feeding(home, *calls):
    """A server whose Nth StreamRecords call sends the Nth checkpoint size and records. All but the last break."""
    waiting = list(calls)

    class Service(audit_pb2_grpc.AuditServiceServicer):
        def ListKeys(self, request, context):
            return audit_pb2.ListKeysResponse()

        def StreamRecords(self, request, context):
            size, records = waiting.pop(0)
            checkpoint = Checkpoint.sign(size, bytes(32), [home.keyring.signing_key])
            yield audit_pb2.StreamRecordsResponse(records=records, checkpoint=checkpoint.text)
            if waiting:
                context.abort(grpc.StatusCode.UNAVAILABLE, "restarting")

    with ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool)
        audit_pb2_grpc.add_AuditServiceServicer_to_server(Service(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(None).wait()


def rows(file):
    assert file.read_bytes().startswith(b"\xef\xbb\xbfround_id,")
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def test_the_whole_log_verifies(export, home, log, played, tmp_path):
    file = tmp_path / "log.jsonl"
    result = json.loads(export(file, "--json").stdout)
    header, *receipts, end = read_json_lines(file)
    assert receipts == [json.loads(record.receipt) for record in log]
    assert all(json.loads(each.receipt) in receipts for each in played)
    assert result == {"file": str(file), "format": "jsonl", "records": end["end"], "checkpoint": header["checkpoint"]}
    assert "the whole log that the checkpoint signs" in run("verify", file, "--key", home.key).stdout


def test_a_selection_verifies_and_holds_no_other_player(export, home, played, tmp_path):
    file = tmp_path / "alice.txt"
    told = export(file, "--format", "JSONL", "--player", "alice", "--table", "punto-banco").stdout
    assert told == f"Wrote 3 rounds to {file}\n"
    _, *documents, _ = read_json_lines(file)
    assert [each["receipt"] for each in documents] == [json.loads(each.receipt) for each in played[:-4:-1]]
    assert {each["announcement"]["record"]["player_id"] for each in documents} == {"alice"}
    assert "3 records, each well formed" in run("verify", file, "--key", home.key).stdout


def test_an_empty_selection_is_a_whole_file(export, tmp_path):
    told = export(tmp_path / "none.jsonl", "--to", "2001-01-31", "--zone", "UTC").stdout
    assert told.startswith("Wrote 0 rounds until 2001-02-01 00:00:00 +00:00 to ")
    assert read_json_lines(tmp_path / "none.jsonl") == [
        {"format": "baccarat.export.v1", "checkpoint": None},
        {"end": 0},
    ]


def test_in_csv_ids_stay_text_and_numbers_stay_numbers(export, played, tmp_path):
    export(tmp_path / "all.CSV", "--zone", "Asia/Tokyo")
    table = rows(tmp_path / "all.CSV")
    ids = [f"'{each}" for each in RISKY_IDS] + PLAIN_IDS
    assert len(table) == len(played)
    by_id = {row["round_id"]: row for row in table}
    for each, id_ in zip(played[:-3], ids, strict=True):
        moment, (banker, tie) = each.played_at.ToDatetime(UTC), each.payouts
        # The columns of 1.0. test_currencies.py has the rest.
        assert dict(list(by_id[each.round_id].items())[:25]) == {
            "round_id": each.round_id,
            "played_at": f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}",
            "local_time": f"{moment + timedelta(hours=9):%Y-%m-%d %H:%M:%S}",
            "zone": "Asia/Tokyo",
            "player_id": id_,
            "number": "1",
            "request_id": id_,
            "table_id": "three-card",
            "game": "three-card",
            "player_cards": " ".join(each.player_hand.cards),
            "player_points": str(each.player_hand.points),
            "banker_cards": " ".join(each.banker_hand.cards),
            "banker_points": str(each.banker_hand.points),
            "winner": round_pb2.Winner.Name(each.winner).removeprefix("WINNER_").lower(),
            "player_stake": "",
            "player_returned": "",
            "banker_stake": "1000",
            "banker_returned": str(banker.returned),
            "tie_stake": "20",
            "tie_returned": str(tie.returned),
            "commission": str(banker.commission + tie.commission),
            "total_staked": "1020",
            "total_returned": str(each.total_returned),
            "net": str(each.net),
            "balance": "",
        }


def test_a_period_in_csv(export, played, tmp_path):
    start, end = (played[index].played_at.ToDatetime(UTC).isoformat() for index in (2, 5))
    export(tmp_path / "some.csv", "--from", start, "--to", end)
    assert [row["round_id"] for row in rows(tmp_path / "some.csv")] == [each.round_id for each in played[4:1:-1]]


def test_later_record_types_go_into_json_lines_and_not_into_csv(export, home, log, played, tmp_path):
    later = {"record": {"type": "baccarat.later.v1", "amount": 5}, "key_id": "00000000", "signature": ""}
    call = (len(log) + 1, [*log, audit_pb2.LogRecord(index=len(log), receipt=json.dumps(later))])
    with feeding(home, call) as server:
        export(tmp_path / "log.jsonl", server=server)
    assert read_json_lines(tmp_path / "log.jsonl")[-2:] == [later, {"end": len(log) + 1}]
    with feeding(home, call) as server:
        export(tmp_path / "log.csv", server=server)
    assert sorted(row["round_id"] for row in rows(tmp_path / "log.csv")) == sorted(each.round_id for each in played)


def test_a_round_that_fits_no_row_is_not_passed_over(export, home, played, tmp_path):
    receipt = played[0].receipt.replace('"pinned":', '"nailed":')
    with feeding(home, (1, [audit_pb2.LogRecord(index=0, receipt=receipt)])) as server:
        told = export(tmp_path / "log.csv", server=server, expect=1).stderr
    assert f'round "{played[0].round_id}" cannot be put in a row' in told
    assert list(tmp_path.iterdir()) == []


def test_after_a_break_it_stops_at_the_first_checkpoint(export, home, log, tmp_path):
    with feeding(home, (5, log[:2]), (9, log[2:9])) as server:
        export(tmp_path / "log.jsonl", server=server)
    header, *receipts, _ = read_json_lines(tmp_path / "log.jsonl")
    assert Checkpoint.parse(header["checkpoint"]).size == 5
    assert receipts == [json.loads(record.receipt) for record in log[:5]]


def test_a_failed_export_leaves_the_old_file(export, home, log, tmp_path):
    file = tmp_path / "log.jsonl"
    file.write_text("the old export")
    with feeding(home, (5, log[:3])) as server:
        assert "left out record 3 of 5" in export(file, server=server, expect=2).stderr
    assert "--format" in export(tmp_path / "log.xlsx", expect=2).stderr
    assert "--player is empty" in export(file, "--player", "", expect=2).stderr
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(file, "the old export")]


@given(st.text("=+-@;,'\" a1\uff1d"))
def test_no_text_starts_a_formula_and_the_marks_can_be_undone(text):
    file = io.BytesIO()
    write_csv(file, ["id", "net"], [[text, -5]])
    for delimiter in ",;":
        _, row = csv.reader(io.StringIO(file.getvalue().decode("utf-8-sig")), delimiter=delimiter)
        assert not [cell for cell in row if cell != "-5" and cell.lstrip().startswith(tuple("=+-@"))]
    assert re.sub("(^|;)'", r"\1", keep_text(text)) == text


def test_control_characters_cannot_start_a_row():
    assert keep_text("a\r\n=1\t") == "a\\r\\n=1\\t"
