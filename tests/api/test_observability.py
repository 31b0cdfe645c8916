import json
import queue
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from baccarat.api.access import Role, new_api_key
from baccarat.client.connection import Connection
from baccarat.v1 import game_pb2
from tests.support.calls import BANKER, play_request, refused
from tests.support.ports import ask, fetch
from tests.support.server import BACCARAT, Server, environment
from tests.support.waiting import wait_until

PROBES = ("--probe-listen", "127.0.0.1:0")
TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
TRACED = (("traceparent", f"00-{TRACE_ID}-b7ad6b7169203331-01"),)


def probe(server, path):
    status, _, body = fetch(server.banner["probe"] + path)
    return status, body.decode().strip()


def samples(url):
    families = text_string_to_metric_families(fetch(url + "/metrics")[2].decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def health_of(server):
    with grpc.insecure_channel(server.address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    return answer.ServingStatus.Name(answer.status)


def test_each_call_and_slip_has_a_json_line_without_secrets(sqlite_site):
    key, key_hash = new_api_key(Role.PLAY, "shop")
    with Server(*sqlite_site.flags, "--api-key-hash", key_hash) as server, Connection(server.address, api_key=key) as c:
        played = c.game.PlayRound(play_request(request_id="ok"), metadata=c.metadata + TRACED).round
        refused(c.game.PlayRound, play_request([(BANKER, 30)], request_id="odd"), metadata=c.metadata)
        refused(c.game.PlayRound, play_request(request_id="\n\x9b" + "x" * 9999), metadata=c.metadata)
        refused(c.game.PlayRound, play_request())
        slips = [play_request(request_id="ok"), play_request(request_id="lost", table_id="poker")]
        c.game.PlayRounds(game_pb2.PlayRoundsRequest(slips=slips), metadata=c.metadata)
        wait_until(lambda: server.log().count("\n") == 6)
        text = server.log()
    lines = list(map(json.loads, text.splitlines()))
    assert [(each["code"], each.get("reason"), each.get("request_id", "")[:7]) for each in lines] == [
        ("OK", None, "ok"),
        ("INVALID_ARGUMENT", "STAKE_OFF_STEP", "odd"),
        ("INVALID_ARGUMENT", "ID_INVALID", "\\n\\x9bx"),
        ("UNAUTHENTICATED", "CREDENTIAL_MISSING", ""),
        ("OK", None, "ok"),
        ("NOT_FOUND", "TABLE_NOT_FOUND", "lost"),
    ]
    assert (lines[0]["round_id"], lines[0]["caller"], lines[0]["trace_id"]) == (played.round_id, "shop", TRACE_ID)
    assert (lines[4]["round_id"], lines[4]["repeated"]) == (played.round_id, True)
    assert key not in text and played.fairness.server_seed not in text and len(text) < 3000


def test_a_log_that_nobody_reads_never_stops_play(sqlite_site):
    ports = ["--grpc-listen", "127.0.0.1:0", "--http-listen", "off", *PROBES]
    command = [*BACCARAT, "serve", "--json", *ports, *map(str, sqlite_site.flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()) as process:
        try:
            banner = json.loads(process.stdout.readline())
            with Connection(banner["grpc"]) as connection:
                malformed = game_pb2.PlayRoundsRequest(slips=[{}] * 500)
                while not samples(banner["probe"])["baccarat_dropped_log_lines_total",]:
                    for _ in range(20):
                        connection.game.PlayRounds(malformed, timeout=60)
                assert connection.game.PlayRound(play_request(), timeout=60).round.number == 1
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_metrics_count_rounds_and_do_not_grow_with_ids(sqlite_site):
    with Server(*sqlite_site.flags, *PROBES) as server, Connection(server.address) as connection:
        names = []
        for each in range(3):
            slip = play_request(player_id=f"player-{each}")
            for _ in range(2):
                connection.game.PlayRound(slip)
            refused(connection.game.PlayRound, play_request(table_id=f"table-{each}"))
            fetch(f"{server.http}/baccarat.v1.GameService/Made{each}Up", "POST")
            names.append((found := samples(server.banner["probe"])).keys())
        assert probe(server, "/baccarat.v1.GameService/ListRounds")[0] == 404
    assert names[0] == names[-1]
    assert (found["baccarat_rounds_total", "three-card"], found["baccarat_staked_total", "three-card"]) == (3, 300)
    assert (
        found["baccarat_returned_total", "three-card"]
        == sqlite_site.sql("SELECT sum(banker_returned) FROM rounds")[0][0]
    )
    assert found["baccarat_calls_total", "PlayRound", "NOT_FOUND", "TABLE_NOT_FOUND"] == 3
    assert (found["baccarat_call_seconds_count", "PlayRound"], found["baccarat_ready",]) == (9, 1)


@pytest.mark.unsharded
def test_readiness_follows_a_writable_database_and_liveness_does_not(postgres_site, postgres):
    name = postgres_site.url.rpartition("/")[2]
    with Server(*postgres_site.flags, *PROBES) as server:
        assert (probe(server, "/readyz"), health_of(server)) == ((200, "ready"), "SERVING")
        for setting in ("default_transaction_read_only = on", "synchronous_commit = off"):
            disconnect = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            postgres.run("psql", "-c", f"ALTER DATABASE {name} SET {setting}", "-c", disconnect)
            wait_until(lambda: probe(server, "/readyz") == (503, "no writable database"))
            wait_until(lambda: health_of(server) == "NOT_SERVING")
            assert probe(server, "/livez")[0] == 200
            assert ask(server, "grpc", "SeatPlayer", {"player_id": "alice"}).code == "UNAVAILABLE"
            postgres.run("psql", "-c", f"ALTER DATABASE {name} RESET ALL", "-c", disconnect)
            wait_until(lambda: probe(server, "/readyz")[0] == 200 and health_of(server) == "SERVING")


def test_after_sigterm_it_is_not_ready_and_still_serves(sqlite_site):
    with Server(*sqlite_site.flags, *PROBES, "--drain-seconds", "600") as server:
        server.process.terminate()
        wait_until(lambda: probe(server, "/readyz") == (503, "draining"))
        for protocol in ("grpc", "connect"):
            assert ask(server, protocol, "SeatPlayer", {"player_id": "alice"}).code == "OK"
        server.process.kill()


def test_a_connection_is_renewed_at_its_age_without_a_failed_call(sqlite_site):
    with Server(*sqlite_site.flags, "--max-connection-age", "1") as server, Connection(server.address) as connection:
        peers = set()

        def play_and_note_peers():
            connection.game.PlayRound(play_request(), timeout=30)
            open_now = psutil.Process(server.process.pid).net_connections("tcp")
            peers.update(each.raddr for each in open_now if each.raddr)
            return len(peers) >= 2

        wait_until(play_and_note_peers)


def test_spans_reach_a_collector_under_the_callers_trace(sqlite_site):
    received = queue.Queue()

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            received.put(request.resource_spans[0].scope_spans[0].spans[0])
            return trace_service_pb2.ExportTraceServiceResponse()

    with ThreadPoolExecutor(1) as threads:
        collector = grpc.server(threads)
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), collector)
        endpoint = f"http://127.0.0.1:{collector.add_insecure_port('127.0.0.1:0')}"
        collector.start()
        try:
            with Server(*sqlite_site.flags, "--otlp-endpoint", endpoint) as server, Connection(server.address) as c:
                played = c.game.PlayRound(play_request(), metadata=TRACED).round
            span = received.get(timeout=30)
        finally:
            collector.stop(None).wait()
    assert (span.name, span.trace_id.hex()) == ("baccarat.v1.GameService/PlayRound", TRACE_ID)
    assert {each.key: each.value.string_value for each in span.attributes}["baccarat.round_id"] == played.round_id
