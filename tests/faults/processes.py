"""The service's processes: a replica behind its relays, and the monitor."""

import http.client
import signal
import subprocess

import psutil

from baccarat.client.connection import Connection
from baccarat.evidence.log.checkpoints import Checkpoint
from tests.faults.databases import NAME, USER
from tests.support.server import BACCARAT, Server, environment

DRAIN_SECONDS = 0.5
MAX_QUEUED = 400


class Replica:
    """`relays` lead to the database's hosts. Clients pick a replica only while it is `in_rotation`."""

    def __init__(self, relays, env, flags, command):
        self.relays, self._env, self._command = relays, env, command
        hosts = ",".join(f"127.0.0.1:{relay.port}" for relay in relays)
        self.flags = [*flags, "--database-url", f"postgresql://{USER}@{hosts}/{NAME}"]
        self.flags += ["--http-listen", "off", "--probe-listen", "127.0.0.1:0"]
        self.flags += ["--drain-seconds", DRAIN_SECONDS, "--max-queued", MAX_QUEUED]
        self.server = self.connection = self.port = None
        self.in_rotation = False
        self.tracebacks = []

    def start(self, *flags):
        self.server = Server(*self.flags, *flags, command=self._command, env=self._env).__enter__()
        self.connection = Connection(self.server.address)
        self.port = int(self.server.address.rpartition(":")[2])
        self.in_rotation = True

    def signal(self, number):
        self.server.process.send_signal(number)

    def wait(self):
        """Wait for the process to end, and give its exit code."""
        code = self.server.process.wait(60)
        self.in_rotation, self.port = False, None
        self.connection.close()
        self.read_tracebacks()
        self.server.__exit__()
        self.server = None
        return code

    def kill(self):
        if self.server:
            self.signal(signal.SIGKILL)
            self.wait()

    def read_tracebacks(self):
        found = [line for line in self.server.log().splitlines() if "Traceback" in line]
        self.tracebacks += [line for line in found if line not in self.tracebacks]
        return self.tracebacks

    def probe(self, path):
        """The body of a probe's answer, or None if the port is closed."""
        connection = http.client.HTTPConnection(self.server.banner["probe"].removeprefix("http://"), timeout=60)
        try:
            connection.request("GET", path)
            return connection.getresponse().read().decode().strip()
        except ConnectionError:
            return None
        finally:
            connection.close()

    def database_connections(self, ports=None):
        """To those of its relays' ports, or else to the primary or coordinator."""
        ports = ports or {relay.port for relay in self.relays}
        sockets = psutil.Process(self.server.process.pid).net_connections("tcp")
        return sum(1 for each in sockets if each.raddr and each.raddr.port in ports)

    def memory_mib(self):
        return psutil.Process(self.server.process.pid).memory_info().rss / 2**20


class Monitor:
    """`baccarat monitor`, which keeps the newest checkpoint in `file`."""

    def __init__(self, port, key, folder):
        self.file, self._log = folder / "checkpoint.txt", folder / "monitor.log"
        self._command = [*BACCARAT, "monitor", "--server", f"127.0.0.1:{port}", "--key", key, "--interval", "0.2"]
        self.process = None

    def start(self, *flags):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*self._command, "--checkpoint", self.file, *flags],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=environment(),
            )

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def complaint(self):
        return self._log.read_text(encoding="utf-8")

    def size(self):
        """Of the checkpoint that it keeps."""
        assert self.process.poll() is None, f"the monitor stopped: {self.complaint()}"
        return Checkpoint.parse(self.file.read_text(encoding="utf-8")).size if self.file.exists() else 0
