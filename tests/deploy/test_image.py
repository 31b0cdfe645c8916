"""The real image."""

import shutil

import psutil
import pytest

from baccarat.api.access import Role, new_api_key
from baccarat.client.connection import Connection
from tests.deploy.image import Container, output_of
from tests.support.calls import play_request
from tests.support.server import Server


@pytest.fixture
def container(tmp_path):
    yield Container(tmp_path)
    shutil.rmtree(tmp_path / "store")


def test_it_plays_as_user_10001_without_writing_anywhere(container, postgres):
    assert (container.config["User"], container.config["Cmd"]) == ("10001:10001", ["serve"])
    baccarat = container.command(*container.config["Entrypoint"])
    keys = ("--keys-file", "/var/lib/baccarat/keys/keys.json")
    database = ("--database-url", postgres.url(postgres.create_database()))
    output_of(*baccarat, "keys", "init", "--origin", "image.test", *keys)
    output_of("chmod", "-R", "a-w", container.root)
    output_of(*container.command("python", "-c", "import baccarat.api.observe.traces"))
    output_of(*baccarat, "migrate", *database)
    key, key_hash = new_api_key(Role.PLAY)
    with (
        Server(*keys, *database, "--api-key-hash", key_hash, "--probe-listen=127.0.0.1:0", command=baccarat) as server,
        Connection(server.address, api_key=key) as connection,
    ):
        [replica] = [each for each in psutil.Process(server.process.pid).children(True) if each.name() == "baccarat"]
        try:
            assert {*replica.uids(), *replica.gids()} == {10001}
            assert connection.call(connection.game.PlayRound, play_request()).round.number == 1
        finally:
            replica.terminate()
        assert server.process.wait(30) == 0
