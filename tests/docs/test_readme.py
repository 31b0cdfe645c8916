"""The README's own commands, run in a copy of the working tree."""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.docs.pages import FENCE, blocks, read, readme_block
from tests.support.programs import CHECKOUT, free_port

TIMEOUT_SECONDS = 60

# Each shell block, by how it starts.
MAKE, PLAY, GRPCURL = "make run", ".venv/bin/baccarat play", "grpcurl"
WALLET_PAGE = "docs/operator/wallet.md"


class Clone:
    """The working tree, with this run's virtual environment standing in for a new one."""

    def __init__(self, folder):
        self.folder = folder
        made = shutil.ignore_patterns(".*", "__pycache__", "baccarat-data", "node_modules", "dist")
        shutil.copytree(CHECKOUT, folder, ignore=made)
        (folder / ".venv").mkdir()
        (folder / ".venv/bin").symlink_to(Path(sys.executable).parent)
        (folder / ".venv/installed").touch()
        address = f"127.0.0.1:{free_port()}"
        # `make test ARGS=...` would otherwise hand its arguments on to `make run`.
        steering = ("BACCARAT_", "MAKE", "MFLAGS", "ARGS")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(steering)} | {
            "PYTHONPATH": str(folder / "service"),
            "BACCARAT_GRPC_LISTEN": address,
            "BACCARAT_HTTP_LISTEN": "127.0.0.1:0",
            "BACCARAT_SERVER": address,
        }

    def run(self, script):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    @contextmanager
    def serving(self, script):
        """Run a block that ends in a server, in a process group of its own, as a terminal would."""
        with subprocess.Popen(
            ["sh", "-ec", script],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        ) as process:
            try:
                output, deadline = b"", time.monotonic() + TIMEOUT_SECONDS
                while b"Serving gRPC" not in output:
                    ready, _, _ = select.select([process.stdout], [], [], max(0, deadline - time.monotonic()))
                    more = process.stdout.read(4096) if ready else b""
                    assert more, f"{script}\ndid not serve:\n{output.decode()}"
                    output += more
                yield
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGTERM)
                process.communicate(timeout=TIMEOUT_SECONDS)


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / "clone")


def outline(output):
    """The parts of a replay that are the same whatever the cards."""
    lines = output.splitlines()
    return [line.split()[:1] for line in lines[:5]] + [line.partition(":")[0] for line in lines[-7:]]


def test_every_block_is_run_here_or_elsewhere():
    """.ci/run runs `make test`, and tests/interop/test_grpcurl.py runs the last block."""
    assert {language for language, _ in FENCE.findall(read("README.md"))} == {"sh", "text"}
    assert [readme_block(start) for start in (MAKE, PLAY, GRPCURL)] == blocks("README.md", "sh")
    assert [line.split()[:2] for line in readme_block(MAKE).splitlines()] == [["make", "run"], ["make", "test"]]


def test_a_newcomer_plays_replays_and_verifies(clone):
    play, replay, verify = readme_block(PLAY).splitlines()
    with clone.serving(readme_block(MAKE).splitlines()[0]):
        round_id = re.match(r"Round (\S+)", clone.run(play))[1]
        replayed = clone.run(replay.replace("ROUND_ID", round_id))
    assert replayed.startswith(f"Round {round_id}\n")
    assert replayed.endswith("The replay matches the record.\n")
    assert outline(replayed) == outline(blocks("README.md", "text")[0])
    assert clone.run(verify).endswith("Verified.\n")


def test_a_newcomer_plays_for_practice_euros(clone):
    clone.env["PATH"] = f"{clone.folder / '.venv/bin'}{os.pathsep}{clone.env['PATH']}"
    with clone.serving(re.search(r"`(\S+ serve --rehearsal)`", read(WALLET_PAGE))[1]):
        shown = clone.run(blocks(WALLET_PAGE, "sh")[0])
        assert re.search(r"^euros .* operator ", clone.run("baccarat tables"), re.MULTILINE)
    assert "Wallet balance: €" in shown
    assert re.findall(r"^(\w+) .* accepted$", shown, re.MULTILINE) == ["bet", "win"]
