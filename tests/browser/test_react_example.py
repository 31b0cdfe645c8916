"""docs/examples/react as a front-end team gets it: outside the checkout, with the tarball and the wheel."""

import re
import shutil

from tests.browser.services import Service
from tests.support.programs import CHECKOUT, find_program, free_port
from tests.support.sdk import run_node, tarball
from tests.support.server import Server
from tests.support.wheel import installed

EXAMPLE = CHECKOUT / "docs/examples/react"


def test_it_compiles_and_its_own_tests_pass(tmp_path, monkeypatch):
    project = shutil.copytree(EXAMPLE, tmp_path / "react", ignore=shutil.ignore_patterns("node_modules"))
    run_node("npm", "install", "--prefer-offline", tarball(), cwd=project)
    with Server("--rehearsal", "--data-dir", tmp_path / "data", command=[installed() / "baccarat"]) as server:
        monkeypatch.setenv("BACCARAT_URL", server.http)
        monkeypatch.setenv("VITE_BACCARAT_KEYS", server.verifier_key)
        monkeypatch.setenv("CHROMIUM", str(find_program("chromium-headless-shell")))
        monkeypatch.setenv("PORT", str(free_port()))
        printed = run_node("npm", "test", cwd=project)
        rounds = Service(server).call("GameService/ListRounds")["rounds"]
    assert "7 passed" in printed
    assert [each["number"] for each in rounds] == ["1"] * 7
    assert sorted(int(each["totalStaked"]) for each in rounds) == [20] * 6 + [1000]
    assert {each["reason"] for each in rounds} >= {"REASON_TIE", "REASON_NATURAL", "REASON_THREE_FACES"}


def test_its_lock_names_no_registry():
    assert re.findall(r".*(?:://|\"resolved\").*", (EXAMPLE / "package-lock.json").read_text(encoding="utf-8")) == []
