"""Running a Python example by the manual's own commands, from the wheel, in a copy of its folder."""

import shlex
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

from tests.docs.pages import blocks
from tests.support.programs import CHECKOUT, free_port
from tests.support.wheel import installed, outside_environment

START_SECONDS = 120
SCRIPTS = {
    block.split()[2]: block.splitlines()
    for block in blocks("docs/front-end/python.md", "sh")
    if block.startswith("pip install")
}


def programs():
    """One environment serves every example."""
    return installed("pytest", *(name for lines in SCRIPTS.values() for name in shlex.split(lines[0])[2:]))


def copy_of(name, folder):
    return shutil.copytree(CHECKOUT / "docs" / "examples" / name, folder / name)


@contextmanager
def example(name, folder, database_url):
    """Gives its `url` and `folder`. It must stop cleanly, having logged no traceback."""
    _, *setup, serve = SCRIPTS[name]
    port, folder = free_port(), copy_of(name, folder)
    script = "\n".join([*setup, f"exec {serve.replace('8000', str(port))}"])
    env = outside_environment() | {"DATABASE_URL": database_url, "HOME": str(folder)}
    env["PATH"] = f"{programs()}:{env['PATH']}"
    log = folder / "log.txt"
    with log.open("w") as output:
        process = subprocess.Popen(["sh", "-ec", script], cwd=folder, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _listens(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", folder=folder)
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
            print(log.read_text())
    assert process.returncode in (0, -signal.SIGTERM) and "Traceback" not in log.read_text()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
