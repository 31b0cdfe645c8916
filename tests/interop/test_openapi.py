"""/openapi.json describes the calls as they are served. `make check` holds it against the protos."""

import json

import pytest
from jsonschema import Draft202012Validator, ValidationError

from baccarat.api.access import Role, new_api_key
from tests.support.ports import CALL, fetch
from tests.support.server import Server

KEY, KEY_HASH = new_api_key(Role.ADMIN)


@pytest.fixture(scope="module")
def server(home):
    with Server(*home.flags, "--api-key-hash", KEY_HASH) as started:
        yield started


@pytest.fixture(scope="module")
def description(server):
    status, headers, body = fetch(f"{server.http}/openapi.json")
    assert (status, headers["content-type"]) == (200, "application/json")
    return json.loads(body)


def test_it_has_every_plain_call_and_knows_which_take_no_credential(description):
    needs = {path: item["post"].get("security", description["security"]) for path, item in description["paths"].items()}
    assert needs == {
        f"/{call.service}/{name}": [{"bearer": []}] if call.roles else []
        for name, call in CALL.items()
        if not call.streams
    }


def test_real_replies_and_errors_fit_their_schemas(server, description):
    # Clients must allow a later release's fields. Here, one that is not described is a fault.
    schemas = description["components"]["schemas"]
    closed = {"schemas": {name: schema | {"additionalProperties": False} for name, schema in schemas.items()}}

    def check(name, status, reply):
        responses = description["paths"][f"/{CALL[name].service}/{name}"]["post"]["responses"]
        schema = responses.get(str(status), responses["default"])["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": closed}).validate(reply)

    def call(name, **request):
        headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
        status, _, body = fetch(f"{server.http}/{CALL[name].service}/{name}", "POST", json.dumps(request), headers)
        check(name, status, reply := json.loads(body))
        return reply

    slip = {"requestId": "1", "playerId": "alice", "tableId": "punto-banco", "bets": [{"spotId": "tie", "stake": "20"}]}
    played = call("PlayRound", **slip)["round"]
    assert call("PlayRounds", slips=[slip | {"tableId": "other"}])["results"][0]["refusal"]
    assert call("PlayRound", **slip | {"bets": []})["details"]
    assert call("ListTables")["tables"] and call("ListKeys")["keys"] and call("GetReport")["totals"]
    assert call("ListEvents", playerId="alice")["events"] and call("GetProof", roundId=played["roundId"])["proof"]
    with pytest.raises(ValidationError):
        check("PlayRound", 200, {"round": played | {"net": int(played["net"])}})
