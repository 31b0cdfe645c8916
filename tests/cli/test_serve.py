import json

import pytest
import typer

from baccarat.cli.main import build_app
from baccarat.house.keys.keyring import Keyring
from tests.support.server import Server, run
from tests.support.site import ORIGIN

ANY_PORT = ["--grpc-listen", "127.0.0.1:0"]


def test_a_second_server_on_a_taken_port_fails(postgres_site):
    with Server(*postgres_site.flags) as first:
        for address in (first.address, first.address.replace("127.0.0.1", "localhost")):
            assert "the port is taken" in run("serve", *postgres_site.flags, "--grpc-listen", address, expect=2).stderr


def test_a_replica_with_the_wrong_keys_says_so(postgres_site, tmp_path):
    Keyring.generate(ORIGIN).save(tmp_path / "other.json")
    with Server(*postgres_site.flags):
        failed = run("serve", *ANY_PORT, *postgres_site.flags, "--keys-file", tmp_path / "other.json", expect=2)
    assert "wrong keys" in failed.stderr


def test_an_unmigrated_database_says_so(postgres, sqlite_site):
    url = postgres.url(postgres.create_database())
    failed = run("serve", *ANY_PORT, *sqlite_site.flags, env={"BACCARAT_DATABASE_URL": url}, expect=2)
    assert "run `baccarat migrate`" in failed.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--grpc-listen", "0.0.0.0:0"], "listens on loopback only"),
        (["--grpc-listen", "50051"], "is not HOST:PORT"),
        (["--api-key-hash", "baccarat_play_secret"], "give the hash, never the key"),
        (["--api-key-hash-file", "missing.txt"], "missing.txt: No such file"),
        (["--tables", "missing.toml"], "missing.toml: No such file"),
        (["--tls-client-ca", "ca.pem"], "needs both --tls-cert and --tls-key"),
    ],
)
def test_a_bad_setting_names_its_cause(tmp_path, flags, message):
    failed = run("serve", *ANY_PORT, *flags, cwd=tmp_path, expect=2)
    assert message in failed.stderr
    assert "secret" not in failed.stderr


def test_several_api_keys_work_at_once_and_no_secret_is_logged(sqlite_site):
    old, new, auditor = (
        json.loads(run("keys", "api", "--role", role, "--json").stdout) for role in ("play", "play", "audit")
    )
    hashes = {"BACCARAT_API_KEY_HASH": f"{old['hash']},{new['hash']} {auditor['hash']}"}
    with Server(*sqlite_site.flags, env=hashes) as server:
        play = ["play", "--server", server.address, "--player", "alice", "--bet", "banker=100", "--json"]
        seeds = [
            json.loads(run(*play, env={"BACCARAT_API_KEY": key["key"]}).stdout)["round"]["fairness"]["server_seed"]
            for key in (old, new)
        ]
        for key, reason in (
            ("", "CREDENTIAL_MISSING"),
            (old["hash"], "CREDENTIAL_INVALID"),
            (auditor["key"], "NOT_ALLOWED"),
        ):
            assert json.loads(run(*play, "--api-key", key, expect=2).stdout)["error"]["reason"] == reason
        log = server.log()
    secrets = [old["key"], auditor["key"], *seeds, *(key.secret.hex() for key in sqlite_site.keyring.keys.values())]
    assert not [secret for secret in secrets if secret in log]


def test_every_setting_of_serve_is_also_a_variable():
    options = typer.main.get_command(build_app()).commands["serve"].params
    assert len(options) > 5
    for option in options:
        assert option.envvar == "BACCARAT_" + option.opts[0][2:].upper().replace("-", "_")


def test_keys_are_never_overwritten(tmp_path):
    made = json.loads(run("keys", "init", "--origin", ORIGIN, "--data-dir", tmp_path, "--json").stdout)
    assert "never overwritten" in run("keys", "init", "--origin", ORIGIN, "--data-dir", tmp_path, expect=2).stderr
    assert run("keys", "public", "--data-dir", tmp_path).stdout == made["verifier_key"] + "\n"
