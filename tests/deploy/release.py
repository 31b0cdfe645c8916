"""The chart installed as docs/operator/operations.md says, with mutual TLS, on managed PostgreSQL."""

from contextlib import ExitStack, contextmanager

from baccarat.api.access import Role, new_api_key
from baccarat.client.connection import Connection
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.house.keys.keyring import Keyring
from baccarat.v1 import audit_pb2
from tests.deploy.control_plane import Namespace
from tests.deploy.helm import CHART, LEAST_VALUES, Helm
from tests.deploy.managed import PASSWORDS, managed_postgres
from tests.deploy.node import Node
from tests.support.calls import play_request
from tests.support.certificates import Authority
from tests.support.waiting import wait_until

PATIENCE_SECONDS = 180


class Release:
    def __init__(self, namespace, node, postgres, authority, folder):
        self.namespace, self.node, self.postgres, self.authority = namespace, node, postgres, authority
        self.helm = Helm(namespace.cluster.kubeconfig, namespace.name)
        keyring = Keyring.generate("casino.example/baccarat")
        keyring.save(folder / "keys.json")
        namespace.add_secret("baccarat-keys", {"keys.json": (folder / "keys.json").read_text()})
        for role, password in PASSWORDS.items():
            namespace.add_secret(f"baccarat-db-{role}", {"password": password})
        namespace.add_secret("authority", {"ca.crt": authority.cert.read_text()})
        for name in ("server", "monitor"):
            cert, key = authority.issue(name)
            namespace.add_secret(name, {"tls.crt": cert.read_text(), "tls.key": key.read_text()})
        self._api_key, key_hash = new_api_key(Role.PLAY)
        self.agent_key, agent_hash = new_api_key(Role.SUPPORT, "agent")
        self._client = authority.issue("client")
        trusted = {"secret": "authority"}
        self.values = {
            **LEAST_VALUES,
            "database": {"host": "127.0.0.1", "port": postgres.port, "ca": trusted},
            "publicKeys": [str(key) for key in keyring.verifier_keys],
            "apiKeyHashes": [key_hash, agent_hash],
            "serve": {"replicas": 2, "maxConnectionAge": 2, "drainSeconds": 5, "minReadySeconds": 0},
            "tls": {"secret": "server", "ca": trusted, "clientCa": trusted},
            "monitor": {"intervalSeconds": 0.2, "tlsSecret": "monitor"},
            "audit": {"jobs": 1},
        }

    def apply(self):
        waiting = ("--wait", f"--timeout={PATIENCE_SECONDS}s")
        done = self.helm.run("upgrade", "--install", "baccarat", CHART, *waiting, values=self.values)
        assert "PodSecurity" not in done.stderr

    def connect(self, api_key=None):
        cert, key = self._client
        return Connection(
            self.node.address, api_key=api_key or self._api_key, tls_ca=self.authority.cert, tls_cert=cert, tls_key=key
        )

    def play_and_keep(self, **fields):
        """Play a round, and wait until the monitor has kept a checkpoint that covers it."""
        with self.connect() as connection:
            played = connection.call(connection.game.PlayRound, play_request(**fields)).round
            connection.call(connection.audit.GetProof, audit_pb2.GetProofRequest(round_id=played.round_id))
            newest = connection.call(connection.audit.GetCheckpoint, audit_pb2.GetCheckpointRequest()).checkpoint
        wait_until(lambda: self.kept().root == Checkpoint.parse(newest).root)
        return played

    def kept(self):
        return Checkpoint.parse(self.namespace.get("configmaps/baccarat-checkpoint")["data"]["checkpoint.txt"])

    def start_job(self, component):
        """As `kubectl create job --from=cronjob/…` does. Gives the Job's name and its container."""
        before = self.node.of(component)
        template = self.namespace.get(f"cronjobs/baccarat-{component}")["spec"]["jobTemplate"]
        template["metadata"]["generateName"] = f"baccarat-{component}-"
        name = self.namespace.request("POST", "jobs", template)["metadata"]["name"]
        [container] = wait_until(lambda: [each for each in self.node.of(component) if each not in before])
        return name, container

    def audit(self):
        """The condition that an audit's Job ends with, and its log."""
        name, container = self.start_job("audit")

        def ending():
            conditions = self.namespace.get(f"jobs/{name}")["status"].get("conditions", [])
            return [(each["type"], each["reason"]) for each in conditions if each["type"] in ("Complete", "Failed")]

        return wait_until(ending, PATIENCE_SECONDS)[0], container.log.read_text()


@contextmanager
def prepared_release(cluster, folder):
    with ExitStack() as stack:
        namespace, authority = Namespace(cluster), Authority(folder)
        postgres = stack.enter_context(managed_postgres(authority))
        node = stack.enter_context(Node(namespace, folder, "baccarat"))
        yield Release(namespace, node, postgres, authority, folder)
