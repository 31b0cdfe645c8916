"""The Dockerfile's steps, carried out in a folder by a user who is not root. No image is built."""

import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pip
import pytest

from baccarat.api.access import Role, new_api_key
from baccarat.client.connection import Connection
from tests.deploy.helm import DEPLOY
from tests.support.calls import play_request
from tests.support.postgres import BECOME_USER
from tests.support.programs import CHECKOUT
from tests.support.server import Server

NOBODY = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_USER = [sys.executable, "-I", "-S", "-c", BECOME_USER, str(NOBODY.pw_uid), str(NOBODY.pw_gid)] if NOBODY else []
IMAGE_PATHS = re.compile(r"(?<![\w/])(?=/(?:opt/baccarat|build|var/lib/baccarat))")


class Build:
    """Both stages use one folder, since the environment must stay at its path. Each starts with it empty."""

    def __init__(self, home):
        self._home, self.root, self.facts = home, home / "root", {}
        # The base image: a Python that the user can reach, with pip.
        shutil.copytree(Path(pip.__file__).parent, home / "base/pip")
        python = next(each for each in (os.path.realpath(sys.executable), "/usr/bin/python3") if _can_run(each))
        (home / "base/python").write_text(f'#!/bin/sh\nPYTHONPATH={home}/base exec {python} "$@"\n')
        (home / "base/python").chmod(0o755)

    def step(self, instruction, rest):
        local = IMAGE_PATHS.sub(str(self.root), rest)
        if instruction == "FROM":
            if self.root.exists():
                self.root.rename(self._home / "built")
            self.root.mkdir()
            self.env = {"PATH": f"{self._home}/base:{os.defpath}"}
        elif instruction == "WORKDIR":
            self.folder = Path(local)
            self.folder.mkdir(parents=True, exist_ok=True)
        elif instruction == "COPY":
            self._copy(rest.split())
        elif instruction == "RUN":
            self._run(local)
        elif instruction == "ENV":
            self.env |= dict(each.split("=") for each in shlex.split(local.replace("$PATH", self.env["PATH"])))
        else:
            assert instruction in ("ARG", "USER", "EXPOSE", "ENTRYPOINT", "CMD")
            self.facts[instruction] = rest

    def _copy(self, words):
        *sources, target = (word for word in words if not word.startswith("--"))
        target = self.root / target[1:] if target.startswith("/") else self.folder / target
        for name in sources:
            if "--from=build" in words:
                target.parent.mkdir(parents=True, exist_ok=True)
                (self._home / "built" / name[1:]).rename(target)
                continue
            assert f"!{name}" in (CHECKOUT / ".dockerignore").read_text().splitlines()
            if (CHECKOUT / name).is_dir():
                shutil.copytree(CHECKOUT / name, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(CHECKOUT / name, target)

    def _run(self, script):
        if NOBODY:
            subprocess.run(["chown", "-hR", str(NOBODY.pw_uid), self._home], check=True)
        index = {name: value for name, value in os.environ.items() if re.match("(?i)pip_|ssl_|.*_proxy", name)}
        env = {**index, **self.env, "HOME": str(self._home)}
        subprocess.run([*AS_USER, "/bin/sh", "-c", script], cwd=self.folder, env=env, check=True, timeout=600)


def _can_run(python):
    return subprocess.run([*AS_USER, python, "-V"], capture_output=True).returncode == 0


@pytest.fixture
def image():
    # Root's own TMPDIR may be closed to other users.
    with tempfile.TemporaryDirectory(prefix="baccarat-image-", dir="/tmp") as home:
        build = Build(Path(home))
        text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
        for instruction, rest in re.findall(r"^([A-Z]+) (.+)$", text, re.MULTILINE):
            build.step(instruction, rest)
        yield build


def test_what_it_installs_serves_without_writing_anywhere(image, postgres):
    assert image.facts["USER"] == "10001:10001"
    assert json.loads(image.facts["CMD"]) == ["serve"]
    variables = [f"{name}={value}" for name, value in image.env.items() if "[::]" not in value]
    start = [*AS_USER, shutil.which("env"), "-i", "-C", image.folder, *variables]
    baccarat = [*start, *json.loads(image.facts["ENTRYPOINT"])]
    keys = ("--keys-file", image.folder / "keys/keys.json")
    database = ("--database-url", postgres.url(postgres.create_database()))
    subprocess.run([*baccarat, "keys", "init", "--origin", "image.test", *keys], check=True, timeout=60)
    subprocess.run(["chmod", "-R", "a-w", image.root], check=True)
    subprocess.run([*start, "python", "-c", "import baccarat.api.observe.traces"], check=True, timeout=60)
    subprocess.run([*baccarat, "migrate", *database], check=True, timeout=60)
    key, key_hash = new_api_key(Role.PLAY)
    with (
        Server(*keys, *database, "--api-key-hash", key_hash, command=baccarat) as server,
        Connection(server.address, api_key=key) as connection,
    ):
        assert Path(f"/proc/{server.process.pid}").stat().st_uid != 0
        assert connection.call(connection.game.PlayRound, play_request()).round.number == 1
    assert server.process.returncode == 0
