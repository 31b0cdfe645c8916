"""The README's grpcurl block, against a real server."""

import json
import os
import re
import subprocess

from tests.docs.pages import readme_block
from tests.support.programs import find_program
from tests.support.server import Server


def run(script, server):
    assert script.count("127.0.0.1:50051") == script.count("grpcurl ")
    return subprocess.run(
        ["sh", "-ec", script.replace("127.0.0.1:50051", server.address)],
        env={**os.environ, "PATH": f"{find_program('grpcurl').parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )


def replies(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(reply) for reply in re.findall(r"^\{$.*?^\}$", done.stdout, re.MULTILINE | re.DOTALL)]


def test_the_readmes_block_lists_plays_and_repeats(tmp_path):
    script = readme_block("grpcurl")
    with Server("--data-dir", tmp_path) as server:
        tables, first = replies(run(script, server))
        _, second = replies(run(script, server))
        refused = run(script.replace("slip-1", "slip-2").replace('"stake": 100', '"stake": 30'), server)
    assert [table["game"] for table in tables["tables"]] == ["GAME_THREE_CARD", "GAME_PUNTO_BANCO"]
    assert [payout["stake"] for payout in first["round"]["payouts"]] == ["100", "20"]
    assert (first["repeated"], second["repeated"]) == (False, True)
    assert second["round"] == first["round"]
    assert refused.returncode != 0
    assert '"reason": "STAKE_OFF_STEP"' in refused.stderr


def test_a_method_and_every_listed_service_can_be_described(tmp_path):
    with Server("--data-dir", tmp_path) as server:
        method = run("grpcurl -plaintext 127.0.0.1:50051 describe baccarat.v1.GameService.PlayRound", server)
        services = run("grpcurl -plaintext 127.0.0.1:50051 describe", server)
    assert "rpc PlayRound ( .baccarat.v1.PlayRoundRequest )" in method.stdout, method.stderr
    for version in ("v1", "v1alpha"):
        assert f"grpc.reflection.{version}.ServerReflection is a service" in services.stdout, services.stderr
