"""A Go program and a client made from the OpenAPI description each play a round, by the manual's own steps."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from baccarat.api.access import Role, new_api_key
from baccarat.evidence.verify import verify
from tests.docs.pages import blocks
from tests.support.programs import CHECKOUT, GO_SETTINGS, find_program
from tests.support.server import Server
from tests.support.wheel import install, run

EXAMPLES = CHECKOUT / "docs/examples"
KEY, KEY_HASH = new_api_key(Role.PLAY)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server("--data-dir", tmp_path_factory.mktemp("service"), "--api-key-hash", KEY_HASH) as started:
        yield started


def steps(start):
    [block] = [each for each in blocks("docs/front-end/api.md", "sh") if each.startswith(start)]
    return block.splitlines()


def follow(lines, server, folder, programs):
    """The last line plays a round, and says why not if its key is wrong."""
    path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    # With more threads buf would start its plugins together, and each would compile the same packages.
    env = GO_SETTINGS | {"GOMAXPROCS": "1", "PATH": path, "BACCARAT_URL": server.http, "BACCARAT_API_KEY": KEY}
    receipt = run("sh", "-ec", "\n".join(lines), cwd=folder, env=env).splitlines()[-1]
    assert verify(receipt, [server.verifier_key]).verified
    record = json.loads(receipt)["record"]
    assert record["pinned"] and [(each["spot"], each["stake"]) for each in record["payouts"]] == [("banker", 100)]
    env = os.environ | env | {"BACCARAT_API_KEY": "wrong"}
    refused = subprocess.run(["sh", "-c", lines[-1]], cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert refused.returncode == 1 and "unauthenticated: " in refused.stderr


def test_a_go_program_plays(server, tmp_path):
    shutil.copy(EXAMPLES / "go/main.go", tmp_path)
    programs = [Path(sys.executable).parent, *(find_program(each).parent for each in ("go", "buf"))]
    follow(steps("go mod init"), server, tmp_path, programs)


def test_a_client_made_from_the_openapi_description_plays(server, tmp_path):
    shutil.copy(EXAMPLES / "openapi_client.py", tmp_path)
    installing, *lines = steps("pip install openapi")
    follow(lines, server, tmp_path, [install(tmp_path, *installing.split()[2:])])
