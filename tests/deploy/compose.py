"""The Compose files as Compose reads them, and their services' commands as local processes. No engine is called."""

import json
import subprocess
from pathlib import Path

from tests.deploy.helm import DEPLOY
from tests.deploy.managed import PASSWORDS
from tests.support.programs import find_program
from tests.support.server import run


def read_services(folder, *overlays, **settings):
    passwords = {f"{role.upper()}_PASSWORD": text for role, text in {**PASSWORDS, "postgres": "p\\' q"}.items()}
    (folder / "empty.env").touch()
    files = [f"--file={DEPLOY / name}" for name in ("compose.yaml", *overlays)]
    options = [*files, "--env-file", folder / "empty.env", "--profile", "tools"]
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
    """The scripts that PostgreSQL's image would run, in order, with the paths of its mounts made local."""
    mounts = {volume["target"]: volume["source"] for volume in service["volumes"]}
    scripts = {folder / Path(target).name: mounts[target] for target in sorted(mounts) if "initdb.d/" in target}
    for path, original in scripts.items():
        script = Path(original).read_text()
        for target, source in mounts.items():
            script = script.replace(target, f"'{source}'")
        path.write_text(script)
    return list(scripts)


class LocalServices:
    """Volumes are in `folder`, and `addresses` says where each service listens here."""

    def __init__(self, folder, addresses):
        self.folder, self.addresses = folder, addresses

    def variables(self, service):
        found = dict(service["environment"])
        mounts = {volume["target"]: self.folder / volume["source"] for volume in service.get("volumes", [])}
        for folder in mounts.values():
            folder.mkdir(exist_ok=True)
        for old, new in (self.addresses | mounts).items():
            found = {name: value.replace(old, str(new)) for name, value in found.items()}
        assert not any("/var/lib/baccarat" in value or "serve:" in value for value in found.values())
        return found

    def run(self, service, *args):
        command = [*(service.get("entrypoint") or [])[1:], *(args or service.get("command") or [])]
        return run(*command, env=self.variables(service)).stdout
