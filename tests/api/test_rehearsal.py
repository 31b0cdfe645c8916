"""A rehearsal deals what is asked for, and no other server can be asked."""

import asyncio
import json
import urllib.error
import urllib.request

import grpc
import pytest
from grpc_reflection.v1alpha import reflection_pb2
from prometheus_client.parser import text_string_to_metric_families

from baccarat.base.refusals import Cause, Refusal
from baccarat.client.client import Client
from baccarat.client.connection import CallError, Connection
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.rounds import Round
from baccarat.game.slip import Spot
from baccarat.game.tables import DEFAULT_TABLES
from baccarat.house import rehearsal
from baccarat.house.opening import open_house
from tests.support.ports import ask, fetch
from tests.support.server import Server, run

SERVICE = "baccarat.v1.RehearsalService"
BETS = {Spot.BANKER: 100}
PROBES = ("--probe-listen", "127.0.0.1:0")
A_TIE = {"table_id": "three-card", "outcome": "tie"}


@pytest.fixture(scope="module")
def rehearsing(tmp_path_factory):
    with Server("--rehearsal", "--data-dir", tmp_path_factory.mktemp("rehearsal")) as server:
        yield server


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    with Server("--data-dir", tmp_path_factory.mktemp("ordinary"), *PROBES) as server:
        yield server


def post(server, path, body):
    request = urllib.request.Request(
        server.http + path, json.dumps(body).encode(), {"content-type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)


def find_in(outcome, **options):
    async def find():
        async with open_house(**options) as house:
            return await house.find_client_seed("ann", "three-card", outcome)

    return asyncio.run(find())


@pytest.mark.parametrize(
    ("table", "outcome", "field"),
    [
        *((table, spot, "winner") for table in ("three-card", "punto-banco") for spot in ("player", "banker", "tie")),
        ("punto-banco", "natural", "reason"),
        ("three-card", "three_faces", "reason"),
        ("three-card", "faces", "reason"),
    ],
)
def test_the_first_deal_is_the_outcome_and_verifies(rehearsing, table, outcome, field):
    with Connection(rehearsing.address) as connection:
        played = Client(connection, [rehearsing.verifier_key]).play(table + outcome, table, BETS, outcome=outcome)
    assert getattr(played.round.outcome, field) == outcome
    assert (played.round.number, played.round.rehearsal, played.fair) == (1, True, False)


def test_an_outcome_that_the_game_lacks_is_refused_with_those_it_has(rehearsing):
    with Connection(rehearsing.address) as connection, pytest.raises(CallError, match="player, banker, tie, natural"):
        Client(connection).play("ann", "punto-banco", BETS, outcome="three_faces")


def test_the_call_and_the_config_are_there_only_in_a_rehearsal(rehearsing, ordinary):
    asked = {"playerId": "bob", "tableId": "three-card", "outcome": "tie"}
    found = post(rehearsing, f"/{SERVICE}/FindClientSeed", asked)
    slip = {"requestId": "1", "playerId": "bob", "tableId": "three-card", "bets": [{"spot": "SPOT_TIE", "stake": 20}]}
    assert post(rehearsing, "/baccarat.v1.GameService/PlayRound", slip | found)["round"]["winner"] == "WINNER_TIE"
    with pytest.raises(urllib.error.HTTPError, match="404") as refused:
        post(ordinary, f"/{SERVICE}/FindClientSeed", asked)
    refused.value.close()
    assert ask(ordinary, "grpc", "FindClientSeed", asked).code == "UNIMPLEMENTED"
    for server in (rehearsing, ordinary):
        with urllib.request.urlopen(f"{server.http}/config.json", timeout=30) as response:
            config = json.load(response)
        assert config["rehearsal"] is config["demo"] is (server is rehearsing)


def test_the_call_s_series_start_at_zero_and_only_in_a_rehearsal(ordinary, tmp_path):
    def series(server, call):
        families = text_string_to_metric_families(fetch(server.banner["probe"] + "/metrics")[2].decode())
        found = (each for family in families for each in family.samples if each.labels.pop("call", None) == call)
        return {(each.name, *each.labels.values()): each.value for each in found}

    with Server("--rehearsal", "--data-dir", tmp_path, *PROBES) as server:
        at_start = series(server, "FindClientSeed")
        assert at_start == series(server, "SeatPlayer") and set(at_start.values()) == {0}
        ask(server, "grpc", "FindClientSeed", A_TIE | {"player_id": "ann"})
        assert series(server, "FindClientSeed")["baccarat_calls_total", "OK", ""] == 1
    assert series(ordinary, "FindClientSeed") == {}


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_finds_methods_and_shows_the_service_only_in_a_rehearsal(rehearsing, ordinary, version):
    asked = [
        reflection_pb2.ServerReflectionRequest(list_services=""),
        reflection_pb2.ServerReflectionRequest(file_containing_symbol=SERVICE),
        reflection_pb2.ServerReflectionRequest(file_containing_symbol="baccarat.v1.GameService.PlayRound"),
    ]
    for server in (rehearsing, ordinary):
        with grpc.insecure_channel(server.address) as channel:
            reflect = channel.stream_stream(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo")
            answers = reflect((each.SerializeToString() for each in asked), timeout=30)
            listed, service, method = map(reflection_pb2.ServerReflectionResponse.FromString, answers)
        assert (SERVICE in [each.name for each in listed.list_services_response.service]) is (server is rehearsing)
        assert service.HasField("file_descriptor_response") is (server is rehearsing)
        assert b"PlayRound" in method.file_descriptor_response.file_descriptor_proto[0]


def test_the_commands_mark_a_rehearsals_round(rehearsing, ordinary, tmp_path):
    receipt, at = tmp_path / "receipt", ("--server", rehearsing.address)
    play = ("play", "--player", "cy", "--bet", "tie=20", "--outcome", "tie")
    played = json.loads(run(*play, *at, "--receipt", receipt, "--json").stdout)
    assert (played["rehearsal"], played["round"]["winner"]) == (True, "WINNER_TIE")
    round_id = Round.from_receipt(Receipt.parse(played["round"]["receipt"])).round_id
    for command in (
        ("verify", receipt, "--key", rehearsing.verifier_key),
        ("replay", round_id, *at),
        ("dispute", round_id, *at),
    ):
        assert "REHEARSAL" in run(*command, cwd=tmp_path).stdout
    [report] = tmp_path.rglob("*.html")
    assert "<strong>Rehearsal</strong>" in report.read_text(encoding="utf-8")
    assert "--rehearsal" in run(*play, "--server", ordinary.address, expect=2).stderr


def test_real_keys_and_a_hosts_wallet_are_refused_and_the_default_folder_is_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refusal, match="rehearsal=True"):
        find_in("tie")
    assert find_in("tie", rehearsal=True).client_seed
    with pytest.raises(ValueError, match="refuses the keys"):
        find_in("tie", rehearsal=True, data_dir=tmp_path / "baccarat-data")
    with pytest.raises(ValueError, match="host wallet"):
        find_in("tie", rehearsal=True, tables=list(DEFAULT_TABLES))


def test_serve_refuses_to_rehearse_with_real_keys(sqlite_site):
    ports = ("--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
    refused = run("serve", "--rehearsal", *sqlite_site.flags, *ports, expect=2, timeout=30)
    assert "refuses the keys" in refused.stderr and sqlite_site.keyring.origin in refused.stderr


def test_the_search_has_a_limit(tmp_path, monkeypatch):
    tried = []
    monkeypatch.setattr(rehearsal, "matches", lambda terms, dealt, outcome: tried.append(dealt))
    with pytest.raises(Refusal) as refused:
        find_in("tie", rehearsal=True, data_dir=tmp_path)
    assert (refused.value.cause, len(tried)) == (Cause.SEARCH_TOO_BROAD, 10_000)
