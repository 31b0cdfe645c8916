"""The Compose file as Compose reads it, and its services' commands as local processes. No engine is called."""

import json
import subprocess
from pathlib import Path

import pytest

from baccarat.client.connection import Connection
from tests.deploy.helm import DEPLOY
from tests.deploy.managed import PASSWORDS, managed_postgres
from tests.support.calls import play_request
from tests.support.certificates import Authority
from tests.support.programs import find_program
from tests.support.server import Server, run


def read_services(folder, **settings):
    passwords = {f"{role.upper()}_PASSWORD": text for role, text in {**PASSWORDS, "postgres": "unused"}.items()}
    (folder / "empty.env").touch()
    options = ["--file", DEPLOY / "compose.yaml", "--env-file", folder / "empty.env", "--profile", "tools"]
    done = subprocess.run(
        [find_program("docker-compose"), *options, "config", "--format", "json"],
        env={"HOME": str(folder), "DOCKER_HOST": f"unix://{folder}/none", **passwords, **settings},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def first_start(service, folder):
    """The script that PostgreSQL's image would run, with the paths of its mounts made local."""
    mounts = {volume["target"]: volume["source"] for volume in service["volumes"]}
    [script] = (Path(source).read_text() for target, source in mounts.items() if "initdb.d/" in target)
    for target, source in mounts.items():
        script = script.replace(target, f"'{source}'")
    (folder / "init.sql").write_text(script)
    return folder / "init.sql"


@pytest.mark.parametrize("settings", [{}, {"SCHEMA": "north"}])
def test_its_services_work_together(tmp_path, settings):
    first = read_services(tmp_path, **settings)
    script = first_start(first["postgres"], tmp_path)
    with managed_postgres(Authority(tmp_path), [script], first["postgres"]["environment"]) as postgres:
        local = {"postgres:5432": f"127.0.0.1:{postgres.port}"}

        def variables(service):
            found = dict(service["environment"])
            mounts = {volume["target"]: tmp_path / volume["source"] for volume in service.get("volumes", [])}
            for folder in mounts.values():
                folder.mkdir(exist_ok=True)
            for old, new in (local | mounts).items():
                found = {name: value.replace(old, str(new)) for name, value in found.items()}
            assert not any("/var/lib/baccarat" in value or "serve:" in value for value in found.values())
            return found

        def run_service(service, *args):
            command = [*(service.get("entrypoint") or [])[1:], *(args or service["command"])]
            return run(*command, env=variables(service)).stdout

        keys = first["keys"]
        run_service(keys, "init", "--origin", "compose.test")
        api = json.loads(run_service(keys, "api", "--role", "play", "--json"))
        services = read_services(
            tmp_path, PUBLIC_KEYS=run_service(keys).strip(), API_KEY_HASHES=api["hash"], **settings
        )
        assert ("The schema north" in run_service(services["migrate"])) == bool(settings)
        with (
            Server(env=variables(services["serve"])) as server,
            Connection(server.address, api_key=api["key"]) as connection,
        ):
            connection.call(connection.game.PlayRound, play_request())
            local["serve:50051"] = server.address
            run_service(services["monitor"], *services["monitor"]["command"], "--once")
        assert "Compared with 1 checkpoint" in run_service(services["audit"])
