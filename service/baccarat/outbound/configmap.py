"""A Kubernetes ConfigMap, read and written through the cluster's API."""

import json
import os
import re
import ssl
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any

from baccarat.base.text import quote

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
API_TIMEOUT_SECONDS = 5
MAX_ANSWER_BYTES = 4 * 1024 * 1024

_OBJECT_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_PASSING = (HTTPStatus.UNAUTHORIZED, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)


class KubernetesBusy(ValueError):
    """A failure that may pass, so the call is worth trying again."""


class ConfigMap:
    """A ConfigMap of the pod's own namespace. It must exist, so that a Role can be limited to its name."""

    def __init__(self, name: str, account: Path) -> None:
        if not _OBJECT_NAME.fullmatch(name):
            raise ValueError(f"--configmap {quote(name)} is not the name of a ConfigMap")
        self._host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}", "") for part in ("HOST", "PORT"))
        if not (self._host and port.isdigit()):
            raise ValueError("--configmap works only in a Kubernetes pod; elsewhere, give --checkpoint")
        self.name, self._port, self._account = name, int(port), account
        self._path = f"/api/v1/namespaces/{(account / 'namespace').read_text().strip()}/configmaps/{name}"
        self._object: dict[str, Any] = {}

    def locate(self, key: str) -> str:
        return f"configmap/{self.name}/{key}"

    def read(self, key: str) -> bytes | None:
        self._object = self._request("GET")
        return str(data[key]).encode() if key in (data := self._object.get("data", {})) else None

    def write(self, key: str, text: str) -> None:
        """Set one entry. Raises `KubernetesBusy` if someone else has written since `read`."""
        # The object carries the version that was read, which Kubernetes compares with its own.
        data = {**self._object.get("data", {}), key: text}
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
            raise KubernetesBusy(f"ConfigMap {self.name}: no answer from Kubernetes: {error}") from None
        fault = f"ConfigMap {self.name}: Kubernetes answered {method} with {status}"
        try:
            found: dict[str, Any] = json.loads(answer)
        except ValueError:
            raise KubernetesBusy(f"{fault}, and no JSON") from None
        if status == HTTPStatus.OK:
            return found
        is_passing = status in _PASSING or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        raise (KubernetesBusy if is_passing else ValueError)(f"{fault}: {found.get('message')}")
