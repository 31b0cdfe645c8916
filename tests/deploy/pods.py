"""A pod's container as a local process, with the command, variables and files of its spec.

Only addresses change: each mount becomes a folder, and each port a free one on loopback.
"""

import base64
import os
import re
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from baccarat.outbound.configmap import SERVICE_ACCOUNT
from tests.support.programs import free_port


class Container:
    def __init__(self, namespace, pod, folder, services):
        """`services` gives the local address of each Service's HOST:PORT."""
        self._namespace, self._pod, self._folder = namespace, pod["spec"], folder
        [self.spec] = self._pod["containers"]
        self.ports = {port["name"]: free_port() for port in self.spec.get("ports", [])}
        self.log = folder / "log"
        self.env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", **namespace.cluster.variables}
        local = {f"[::]:{port['containerPort']}": self.address(port["name"]) for port in self.spec.get("ports", [])}
        local |= services
        volumes = {volume["name"]: volume for volume in self._pod["volumes"]}
        for mount in self.spec["volumeMounts"]:
            assert "subPath" not in mount
            local[mount["mountPath"]] = str(self._mount(volumes[mount["name"]]))
        if account := local.get(str(SERVICE_ACCOUNT)):
            self.env["BACCARAT_SERVICE_ACCOUNT"] = account
        pattern = re.compile("|".join(map(re.escape, sorted(local, key=len, reverse=True))))
        for variable in self.spec["env"]:
            if "value" in variable:
                value = pattern.sub(lambda found: local[found[0]], variable["value"])
            else:
                reference = variable["valueFrom"]["secretKeyRef"]
                value = self._secret(reference["name"])[reference["key"]]
            assert "[::]" not in value and ".svc" not in value, value
            self.env[variable["name"]] = value

    def address(self, port):
        return f"127.0.0.1:{self.ports[port]}"

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.spec["command"], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env, cwd=self._folder
            )

    def run(self, *command, stdin=""):
        """As `kubectl exec` would."""
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=self.env, cwd=self._folder, timeout=120
        )

    def get(self, path, port="probes"):
        with closing(HTTPConnection("127.0.0.1", self.ports[port], timeout=10)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def passes(self, name):
        if (probe := self.spec.get(name)) is None:
            return True
        if "exec" in probe:
            return self.run(*probe["exec"]["command"]).returncode == 0
        try:
            return self.get(probe["httpGet"]["path"], probe["httpGet"]["port"])[0] == 200
        except OSError:
            return False

    def sync(self, name):
        """As the kubelet does from time to time for a mounted ConfigMap or Secret."""
        self._mount(next(each for each in self._pod["volumes"] if each["name"] == name))

    def _mount(self, volume):
        folder = self._folder / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        for source in volume["projected"]["sources"] if "projected" in volume else [volume]:
            for name, text in self._files(source).items():
                (folder / name).write_text(text)
        return folder

    def _files(self, source):
        if "emptyDir" in source:
            return {}
        if token := source.get("serviceAccountToken"):
            return {token["path"]: self._namespace.token_of(self._pod["serviceAccountName"])}
        if "downwardAPI" in source:
            return {"namespace": self._namespace.name}
        if reference := source.get("secret"):
            data = self._secret(reference["secretName"])
        else:
            reference = source["configMap"]
            data = self._namespace.get(f"configmaps/{reference['name']}").get("data", {})
        return {item["path"]: data[item["key"]] for item in reference["items"]} if "items" in reference else data

    def _secret(self, name):
        data = self._namespace.get(f"secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}
