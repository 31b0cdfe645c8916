"""compose.citus.yaml, on local servers that ask for passwords as the image's do."""

import json
import subprocess
from contextlib import ExitStack

import pytest

from baccarat.client.connection import Connection
from tests.deploy.compose import LocalServices, first_start, read_services
from tests.support.calls import play_request
from tests.support.postgres import Postgres
from tests.support.programs import find_program
from tests.support.server import Server

OVERLAY = "compose.citus.yaml"


def psql(*args, env):
    subprocess.run([find_program("postgres").resolve().with_name("psql"), "-X", *args], env=env, check=True, timeout=60)


def start_as_the_image_does(stack, service, folder):
    settings = dict(flag.removeprefix("--").split("=") for flag in service["command"][1:])
    node = stack.enter_context(Postgres(settings | {"citus.local_hostname": "127.0.0.1"}))
    password = service["environment"]["POSTGRES_PASSWORD"].replace("'", "''")
    node.run("psql", "-c", "CREATE EXTENSION citus", "-c", f"ALTER ROLE postgres PASSWORD '{password}'")
    for script in first_start(service, folder):
        psql(f"--file={script}", node.url(), env=service["environment"])
    node.stop()
    (node.data_dir / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
    node.start()
    return node


@pytest.mark.parametrize("settings", [{}, {"SCHEMA": "north"}])
def test_its_services_work_together(tmp_path, settings):
    first = read_services(tmp_path, OVERLAY, **settings)
    names = ("postgres", "worker-1", "worker-2")
    data = [each["source"] for name in names for each in first[name]["volumes"] if each["type"] == "volume"]
    assert len(data) == len(set(data)) == len(names)
    with ExitStack() as stack:
        nodes = {name: start_as_the_image_does(stack, first[name], tmp_path) for name in names}
        local = LocalServices(tmp_path, {"postgres:5432": f"127.0.0.1:{nodes['postgres'].port}"})
        enrol = "\n".join(first["enrol"]["command"][1:]).replace("postgres:5432", local.addresses["postgres:5432"])
        for name, node in nodes.items():
            enrol = enrol.replace(f"'{name}', 5432", f"'127.0.0.1', {node.port}")
        local.run(first["keys"], "init", "--origin", "compose.test")
        api = json.loads(local.run(first["keys"], "api", "--role", "play", "--json"))
        keys = {"PUBLIC_KEYS": local.run(first["keys"]).strip(), "API_KEY_HASHES": api["hash"]}
        services = read_services(tmp_path, OVERLAY, **keys, **settings)

        # Each `docker compose up` runs these again.
        for state in ("is now", "was already"):
            local.run(services["migrate"])
            psql(*enrol.splitlines(), env=services["enrol"]["environment"])
            assert f"{state} distributed" in local.run(services["distribute"])

        with (
            Server(env=local.variables(services["serve"])) as server,
            Connection(server.address, api_key=api["key"]) as connection,
        ):
            connection.call(connection.game.PlayRound, play_request())
            local.addresses["serve:50051"] = server.address
            local.run(services["monitor"], *services["monitor"]["command"], "--once")
        assert "Compared with 1 checkpoint" in local.run(services["audit"])
        assert "Recovered" in local.run(services["recover"], "--yes", "--reason", "a drill")
