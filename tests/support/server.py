"""The `baccarat` command as a real process."""

import json
import os
import select
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import methodcaller

from tests.support.forks import START_TIMEOUT_SECONDS, Forked, Variant

BACCARAT = [sys.executable, "-m", "baccarat"]


def environment(extra=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BACCARAT_")}
    return {**inherited, **(extra or {})}


@contextmanager
def pipe():
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8") as reader, open(writing, "wb") as writer:
        yield reader, writer


def start(args, stdout, stderr, *, command=None, env=None, cwd=None):
    """Start a command, by a quick fork where that is the same thing. A `command` that is a list starts afresh."""
    args = list(map(str, args))
    # Python and the libraries read their own variables as they load. On macOS, a fork without an exec is unsafe.
    can_fork = sys.platform == "linux" and all(name.startswith("BACCARAT_") for name in env or ())
    with open(os.devnull) as stdin:
        if can_fork and isinstance(command, Variant | None):
            return Forked(args, (stdin, stdout, stderr), environment(env), cwd, command or Variant())
        whole = [*map(str, command or BACCARAT), *args]
        return subprocess.Popen(whole, stdin=stdin, stdout=stdout, stderr=stderr, env=environment(env), cwd=cwd)


def run(*args, command=None, env=None, cwd=None, expect=0, timeout=120):
    """Run a command to its end, and check that its exit code is `expect`, or one of them."""
    with pipe() as (output, stdout), pipe() as (errors, stderr), ThreadPoolExecutor() as readers:
        process = start(args, stdout, stderr, command=command, env=env, cwd=cwd)
        stdout.close()
        stderr.close()
        texts = readers.map(methodcaller("read"), (output, errors))
        try:
            process.wait(timeout)
        finally:
            process.kill()
            process.wait()
        done = subprocess.CompletedProcess(args, process.returncode, *texts)
    expected = expect if isinstance(expect, tuple) else (expect,)
    assert done.returncode in expected, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Server:
    """`baccarat serve` on free ports, unless the arguments name others."""

    def __init__(self, *args, command=None, env=None):
        named = {str(each).partition("=")[0] for each in args}
        ports = [f"{flag}=127.0.0.1:0" for flag in ("--grpc-listen", "--http-listen") if flag not in named]
        self._args = ["serve", "--json", *ports, *args]
        self._command, self._env = command, env

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile("a+", encoding="utf-8")
        reading, writing = os.pipe()
        with open(writing, "wb") as stdout:
            self.process = start(self._args, stdout, self._log, command=self._command, env=self._env)
        self.process.stdout = open(reading, "rb")
        ready, _, _ = select.select([self.process.stdout], [], [], START_TIMEOUT_SECONDS)
        line = self.process.stdout.readline() if ready else b""
        if b'"grpc"' not in line:
            log = self.log()
            self.__exit__()
            raise RuntimeError(f"the server did not start:\n{log}")
        banner = json.loads(line)
        self.address, self.verifier_key = banner["grpc"], banner["verifier_key"]
        self.http, self.banner = banner["http"], banner
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
            self._log.close()

    def log(self):
        with open(self._log.name, encoding="utf-8") as log:
            return log.read()
