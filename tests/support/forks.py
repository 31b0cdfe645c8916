"""Commands forked from a process that has already imported them, since importing takes most of a command's time.

Each is still a process with its own arguments, environment, folder, streams, signals and exit code.
`multiprocessing` would not do: its children load the test runner's main module, and skip Python's own shutdown.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

MAX_MESSAGE_BYTES = 1024 * 1024
START_TIMEOUT_SECONDS = 60
# Loaded late by the commands that need them.
LATE_IMPORTS = (
    *("sqlalchemy.dialects.postgresql.psycopg", "sqlalchemy.dialects.sqlite", "uvicorn.protocols.http.httptools_impl"),
    *("alembic.command", "alembic.config", "dateutil.parser", "xlsxwriter"),
)
# Only a few commands need these, and the rest should not carry them.
NOT_IMPORTED = ("baccarat.__main__", "baccarat.testing", "baccarat.simulation", "baccarat.api.observe.traces")


@dataclass(frozen=True)
class Variant:
    """`baccarat` by way of a `script` and its arguments, or from the `code` of a past release. It can be forked too."""

    script: tuple[str, ...] = ()
    code: Path | None = None

    @property
    def env(self):
        # PYTHONPATH comes ahead of the editable installation, in child processes too.
        return {"PYTHONPATH": str(self.code)} if self.code else {}

    def __iter__(self):
        """The command that starts it afresh."""
        variables = map("=".join, self.env.items())
        return iter(["env", *variables, sys.executable, *(("-P", *self.script) if self.script else ("-m", "baccarat"))])


class Forked:
    """`python -m baccarat`, with as much of `subprocess.Popen` as the tests use. `streams` are three open files."""

    def __init__(self, args, streams, env, cwd, variant):
        self.args, self.returncode = args, None
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        order = {"args": args, "script": variant.script, "env": env | variant.env, "cwd": os.path.abspath(cwd or ".")}
        descriptors = [theirs.fileno(), *(each.fileno() for each in streams)]
        with theirs:
            socket.send_fds(_parent(variant.code), [json.dumps(order).encode()], descriptors)
        self._news.settimeout(START_TIMEOUT_SECONDS)
        self.pid = int(self._news.recv(16))

    def wait(self, timeout=None):
        if self.returncode is None:
            news = select.poll()
            news.register(self._news, select.POLLIN)
            if not news.poll(None if timeout is None else timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._news:
                self.returncode = int(self._news.recv(16))
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _parent(code):
    """The socket of the process to fork from, which ends when the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [*Variant((__file__, "past" if code else "present"), code)]
        process = subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _fork_for_each_order():
    """Returns only in a command's own process."""
    with socket.socket(fileno=os.dup(0)) as orders:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while True:
            order, descriptors, _, _ = socket.recv_fds(orders, MAX_MESSAGE_BYTES, 4)
            if not order:
                os._exit(0)
            if os.fork() == 0:
                break
            for descriptor in descriptors:
                os.close(descriptor)
    # Only a parent learns how a process ended, so one stays behind to tell the test.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    news, *streams = descriptors
    if pid := os.fork():
        try:
            for descriptor in (0, *streams):
                os.close(descriptor)
            os.write(news, b"%d" % pid)
            os.write(news, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    for descriptor in descriptors:
        os.close(descriptor)
    return json.loads(order)


def _import_everything():
    import baccarat

    for name in (*(each.name for each in pkgutil.walk_packages(baccarat.__path__, "baccarat.")), *LATE_IMPORTS):
        if not name.startswith(NOT_IMPORTED):
            import_module(name)


def _warm_up():
    """Do once what many commands would each do for themselves: compile the templates, and count the deals."""
    from baccarat.cli.render.html import templates
    from baccarat.game.odds.exact import spot_odds
    from baccarat.game.tables import DEFAULT_TABLES

    for name in templates.list_templates():
        templates.get_template(name)
    for table in DEFAULT_TABLES:
        spot_odds(table.rules, "banker")


def _main():
    _import_everything()
    if sys.argv[1] == "present":
        _warm_up()
    gc.freeze()
    order = _fork_for_each_order()
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    # Python's own streams remember what kind of file each was when it started.
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, buffering, sys.stdout.encoding, closefd=False)  # noqa: SIM115
        for number, mode, buffering in ((0, "r", -1), (1, "w", -1), (2, "w", 1))
    )
    sys.argv[1:] = [*order["script"][1:], *order["args"]]
    if order["script"]:
        runpy.run_path(order["script"][0], run_name="__main__")
    else:
        runpy.run_module("baccarat", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
