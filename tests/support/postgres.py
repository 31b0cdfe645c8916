"""A throwaway PostgreSQL on loopback: UTF8, trust authentication, fsync on."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

import psycopg

from tests.support.programs import find_program, free_port

START_TIMEOUT_SECONDS = 60
STOP_TIMEOUT_SECONDS = 60
PROGRAM_TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.02

STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

# PostgreSQL refuses to run as root. subprocess's own `user=` would fork() rather than vfork(), and so run
# gRPC's fork handlers in the test process. Changing user after the exec leaves that process alone.
BECOME_USER = (
    "import os, sys; os.setgroups([]); os.setgid(int(sys.argv[2])); os.setuid(int(sys.argv[1])); "
    "os.execv(sys.argv[3], sys.argv[3:])"
)


class Postgres:
    """Entering starts a new cluster; leaving stops it and deletes its files.

    `stop` and `start` in between keep the data and the port. Each start applies `settings` afresh.
    """

    def __init__(self, settings: dict[str, str] | None = None) -> None:
        self.settings = dict(settings or {})
        self.port = free_port()
        self._programs = find_program("postgres").resolve().parent
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._process: subprocess.Popen[bytes] | None = None
        # Root's own TMPDIR may be closed to other users.
        self._home = Path(tempfile.mkdtemp(prefix="baccarat-pg-", dir="/tmp" if self._account else None))
        self._log = self._home / "postgres.log"
        self.data_dir = self._home / "data"
        if self._account:
            os.chown(self._home, self._account.pw_uid, self._account.pw_gid)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.stop("immediate")
        finally:
            shutil.rmtree(self._home)

    def start(self) -> None:
        """Return once the server accepts connections. The first start makes the cluster."""
        if self._process is not None:
            raise RuntimeError("PostgreSQL is already running")
        if not (self.data_dir / "PG_VERSION").exists():
            self._make_cluster()
        self._write_settings()
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command("postgres", "-D", self.data_dir),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._home,
                env=self._environment(),
            )
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not self._is_ready(self._process.pid):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop("immediate")
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")
            time.sleep(POLL_SECONDS)

    def stop(self, mode: str = "fast") -> None:
        """Stop in one of pg_ctl's modes: smart, fast, or immediate, which is as good as a crash."""
        if self._process is not None:
            self._process.send_signal(STOP_SIGNALS[mode])
            self._process.wait(STOP_TIMEOUT_SECONDS)
            self._process = None

    def reload(self) -> None:
        """Apply `settings` to the running server. Its sessions take them up a moment later."""
        if self._process is None:
            raise RuntimeError("PostgreSQL is not running")
        self._write_settings()
        self._process.send_signal(signal.SIGHUP)

    def backup(self, settings: dict[str, str] | None = None) -> "Postgres":
        """A base backup, as a cluster that has not started. With `primary_conninfo`, it starts as a standby."""
        copy = Postgres(settings)
        try:
            self.run("pg_basebackup", "--checkpoint=fast", "--no-sync", "--no-manifest", "--pgdata", copy.data_dir)
        except BaseException:
            copy.__exit__()
            raise
        if "primary_conninfo" in copy.settings:
            (copy.data_dir / "standby.signal").touch()
        return copy

    def restore(self, backup: "Postgres") -> None:
        """Crash, and start on the same port from a backup, which is used up."""
        self.stop("immediate")
        shutil.rmtree(self.data_dir)
        backup.data_dir.rename(self.data_dir)
        backup.__exit__()
        self.start()

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def create_database(self, template: str | None = None) -> str:
        """Make a database, empty or as a copy of `template`, and return its name."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template or 'template0'}")
        return name

    def run(self, program: str, *args: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run one of PostgreSQL's programs as the server's user, aimed at this server by default.

        That user can write to `data_dir.parent`, which is also the working directory.
        """
        result = subprocess.run(
            self._command(program, *args),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            cwd=self._home,
            env=self._environment(),
            timeout=PROGRAM_TIMEOUT_SECONDS,
        )
        if check and result.returncode != 0:
            raise RuntimeError(f"{self._programs / program} exited {result.returncode}:\n{result.stderr}")
        return result

    def log(self) -> str:
        """All that the server has logged."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def _make_cluster(self) -> None:
        options = ("--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.run("initdb", *options, self.data_dir)
        with (self.data_dir / "postgresql.conf").open("a") as configuration:
            configuration.write("include 'test.conf'\n")

    def _write_settings(self) -> None:
        # A file rather than the command line, so that ALTER SYSTEM can still override them.
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": str(self.port),
            "unix_socket_directories": "",
            "fsync": "on",
            **self.settings,
        }
        path = self.data_dir / "test.conf"
        escaped = {name: value.replace("\\", "\\\\").replace("'", "''") for name, value in settings.items()}
        path.write_text("".join(f"{name} = '{value}'\n" for name, value in escaped.items()), encoding="utf-8")
        path.chmod(0o644)

    def _is_ready(self, pid: int) -> bool:
        # What pg_ctl reads: the first line is the server's process id and the eighth is its state.
        try:
            lines = (self.data_dir / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) >= 8 and lines[0] == str(pid) and lines[7].strip() in ("ready", "standby")

    def _command(self, program: str, *args: str | Path) -> list[str]:
        command = [str(self._programs / program), *map(str, args)]
        if self._account is None:
            return command
        identity = [str(self._account.pw_uid), str(self._account.pw_gid)]
        return [sys.executable, "-I", "-S", "-c", BECOME_USER, *identity, *command]

    def _environment(self) -> dict[str, str]:
        # The developer's own PG* variables and ~/.psqlrc must not steer a test to another server.
        return {name: value for name, value in os.environ.items() if not name.startswith("PG")} | {
            "HOME": str(self._home),
            "TMPDIR": str(self._home),
            "LC_ALL": "C",
            "PGCLIENTENCODING": "UTF8",
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.port),
            "PGUSER": "postgres",
        }
