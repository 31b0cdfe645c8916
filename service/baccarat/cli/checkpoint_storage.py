"""Where `monitor` keeps the newest checkpoint: a file, or a Kubernetes ConfigMap."""

import json
import os
import re
import ssl
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Protocol

from baccarat.base.files import write_whole
from baccarat.base.text import quote
from baccarat.cli.read.evidence_files import load_checkpoint, naming
from baccarat.evidence.files.documents import read_checkpoint
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.checkpoints import Checkpoint

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
API_TIMEOUT_SECONDS = 5
MAX_ANSWER_BYTES = 4 * 1024 * 1024

NEWEST = "checkpoint.txt"
# Commands that read a folder of checkpoints pass over hidden files.
CONFLICT = ".conflict"

_OBJECT_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_PASSING = (HTTPStatus.UNAUTHORIZED, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)


class KeeperBusy(ValueError):
    """Nothing is wrong that another try may not cure."""


class Keeper(Protocol):
    @property
    def proof(self) -> str:
        """Where the two checkpoints are after a conflict."""

    def load(self, keys: TrustedKeys) -> Checkpoint | None: ...

    def save(self, checkpoint: Checkpoint) -> None:
        """Replace what `load` last gave."""

    def save_conflict(self, checkpoint: Checkpoint) -> None: ...


class FileKeeper:
    def __init__(self, path: Path) -> None:
        is_folder = path.is_dir()
        self._newest = path / NEWEST if is_folder else path
        self._conflict = path / CONFLICT if is_folder else path.with_name(path.name + CONFLICT)
        self.proof = f"{self._newest} and {self._conflict}"

    def load(self, keys: TrustedKeys) -> Checkpoint | None:
        return load_checkpoint(self._newest, keys) if self._newest.exists() else None

    def save(self, checkpoint: Checkpoint) -> None:
        write_whole(self._newest, checkpoint.text.encode())

    def save_conflict(self, checkpoint: Checkpoint) -> None:
        write_whole(self._conflict, checkpoint.text.encode())


class ConfigMapKeeper:
    """A ConfigMap of the pod's own namespace. It must exist, so that a Role can be limited to its name."""

    def __init__(self, name: str, account: Path) -> None:
        if not _OBJECT_NAME.fullmatch(name):
            raise ValueError(f"--configmap {quote(name)} is not the name of a ConfigMap")
        self._host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}", "") for part in ("HOST", "PORT"))
        if not (self._host and port.isdigit()):
            raise ValueError("--configmap works only in a Kubernetes pod; elsewhere, give --checkpoint")
        self._name, self._port, self._account = name, int(port), account
        self._path = f"/api/v1/namespaces/{(account / 'namespace').read_text().strip()}/configmaps/{name}"
        self._object: dict[str, Any] = {}
        self.proof = f"{NEWEST} and {CONFLICT} of the ConfigMap {name}"

    def load(self, keys: TrustedKeys) -> Checkpoint | None:
        self._object = self._request("GET")
        if (text := self._object.get("data", {}).get(NEWEST)) is None:
            return None
        with naming(Path("configmap", self._name, NEWEST)):
            checkpoint = read_checkpoint(text.encode())
            checkpoint.check_signature(keys)
        return checkpoint

    def save(self, checkpoint: Checkpoint) -> None:
        self._put(NEWEST, checkpoint)

    def save_conflict(self, checkpoint: Checkpoint) -> None:
        self._put(CONFLICT, checkpoint)

    def _put(self, key: str, checkpoint: Checkpoint) -> None:
        # The object carries the version that was read, so this fails if another monitor has written since.
        data = {**self._object.get("data", {}), key: checkpoint.text}
        self._object = self._request("PUT", json.dumps({**self._object, "data": data}))

    def _request(self, method: str, body: str | None = None) -> dict[str, Any]:
        # Kubernetes replaces the token and the authority while the pod runs.
        token = (self._account / "token").read_text().strip()
        context = ssl.create_default_context(cadata=(self._account / "ca.crt").read_text())
        # Python 3.13's strict checks refuse the authorities of older clusters.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        try:
            with closing(HTTPSConnection(self._host, self._port, timeout=API_TIMEOUT_SECONDS, context=context)) as api:
                api.request(method, self._path, body, headers)
                response = api.getresponse()
                status, answer = response.status, response.read(MAX_ANSWER_BYTES)
        except (OSError, HTTPException) as error:
            raise KeeperBusy(f"ConfigMap {self._name}: no answer from Kubernetes: {error}") from None
        fault = f"ConfigMap {self._name}: Kubernetes answered {method} with {status}"
        try:
            found: dict[str, Any] = json.loads(answer)
        except ValueError:
            raise KeeperBusy(f"{fault}, and no JSON") from None
        if status == HTTPStatus.OK:
            return found
        is_passing = status in _PASSING or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        raise (KeeperBusy if is_passing else ValueError)(f"{fault}: {found.get('message')}")
