"""The Compose file as Compose reads it, and its services' commands as local processes. No engine is called."""

import json

import pytest

from baccarat.client.connection import Connection
from tests.deploy.compose import LocalServices, first_start, read_services
from tests.deploy.managed import managed_postgres
from tests.support.calls import play_request
from tests.support.certificates import Authority
from tests.support.server import Server


@pytest.mark.parametrize("settings", [{}, {"SCHEMA": "north"}])
def test_its_services_work_together(tmp_path, settings):
    first = read_services(tmp_path, **settings)
    scripts = first_start(first["postgres"], tmp_path)
    with managed_postgres(Authority(tmp_path), scripts, first["postgres"]["environment"]) as postgres:
        local = LocalServices(tmp_path, {"postgres:5432": f"127.0.0.1:{postgres.port}"})

        keys = first["keys"]
        local.run(keys, "init", "--origin", "compose.test")
        api = json.loads(local.run(keys, "api", "--role", "play", "--json"))
        services = read_services(tmp_path, PUBLIC_KEYS=local.run(keys).strip(), API_KEY_HASHES=api["hash"], **settings)
        assert ("The schema north" in local.run(services["migrate"])) == bool(settings)
        with (
            Server(env=local.variables(services["serve"])) as server,
            Connection(server.address, api_key=api["key"]) as connection,
        ):
            connection.call(connection.game.PlayRound, play_request())
            local.addresses["serve:50051"] = server.address
            local.run(services["monitor"], *services["monitor"]["command"], "--once")
        assert "Compared with 1 checkpoint" in local.run(services["audit"])
