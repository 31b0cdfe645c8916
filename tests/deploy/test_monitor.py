"""`monitor --configmap`, with the chart's service account and Role."""

import shutil
import subprocess

import pytest

from baccarat.cli.commands.monitor import NEWEST
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.outbound.configmap import ConfigMap, KubernetesBusy
from tests.deploy.control_plane import ApiError
from tests.deploy.helm import LEAST_VALUES
from tests.support.audits import play_some
from tests.support.programs import free_port
from tests.support.server import BACCARAT, Server, environment, run
from tests.support.waiting import wait_until

NAME = "baccarat-checkpoint"
KEPT = f"configmaps/{NAME}"


@pytest.fixture
def account(namespace, helm, tmp_path, monkeypatch):
    for (kind, _), each in helm.render(LEAST_VALUES).items():
        if kind in ("ConfigMap", "ServiceAccount", "Role", "RoleBinding"):
            namespace.request("POST", f"{kind.lower()}s", each)
    folder = tmp_path / "account"
    folder.mkdir()
    (folder / "token").write_text(namespace.token_of("baccarat-monitor"))
    (folder / "namespace").write_text(namespace.name)
    shutil.copy(namespace.cluster.authority.cert, folder / "ca.crt")
    for name, value in namespace.cluster.variables.items():
        monkeypatch.setenv(name, value)
    return folder


def sizes(namespace):
    return {name: Checkpoint.parse(text).size for name, text in namespace.get(KEPT).get("data", {}).items()}


async def grow(site, rounds):
    async with site.open() as house:
        await play_some(house, rounds)


async def test_it_outlasts_a_bad_token_and_a_wipe_and_never_goes_back(account, namespace, sqlite_site, tmp_path):
    site, backup, heartbeat, log = sqlite_site, tmp_path / "backup", tmp_path / "heartbeat", tmp_path / "log"
    await grow(site, 1)
    shutil.copytree(site.data_dir, backup)
    await grow(site, 3)
    address = f"127.0.0.1:{free_port()}"
    monitor = ["monitor", "--server", address, "--key", site.key, "--configmap", NAME, "--service-account", account]
    command = [*BACCARAT, *map(str, monitor), "--interval", "0.05", "--heartbeat", heartbeat]
    (account / "token").write_text("expired")
    with (
        Server(*site.flags, "--grpc-listen", address),
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment()) as live,
    ):
        try:
            wait_until(lambda: "answered GET with 401" in log.read_text())
            assert not heartbeat.exists()
            (account / "token").write_text(namespace.token_of("baccarat-monitor"))
            wait_until(heartbeat.exists)
            before = sizes(namespace)
            namespace.request("PATCH", KEPT, {"data": None})
            assert wait_until(lambda: sizes(namespace)) == before
        finally:
            live.terminate()
    assert live.returncode == 0
    shutil.rmtree(site.data_dir)
    backup.rename(site.data_dir)
    with Server(*site.flags, "--grpc-listen", address):
        assert "ROLLBACK" in run(*monitor, expect=1).stderr
    after = sizes(namespace)
    assert after.pop(".conflict") < before["checkpoint.txt"]
    assert after == before


async def test_a_write_that_another_monitor_overtook_is_refused(account, namespace, sqlite_site):
    async with sqlite_site.open() as house:
        older = await house.log.checkpoint()
        [played] = await play_some(house, 1)
        await house.log.prove(played)
        newer = await house.log.checkpoint()
    slow, fast = (ConfigMap(NAME, account) for _ in range(2))
    assert (slow.read(NEWEST), fast.read(NEWEST)) == (None, None)
    fast.write(NEWEST, newer.text)
    with pytest.raises(KubernetesBusy, match="409"):
        slow.write(NEWEST, older.text)
    assert slow.read(NEWEST).decode() == newer.text != older.text


def test_the_role_reaches_nothing_else(account, namespace):
    namespace.add_secret("baccarat-keys", {"keys.json": "{}"})
    for method, path in (("GET", "secrets/baccarat-keys"), ("GET", "configmaps"), ("DELETE", KEPT)):
        with pytest.raises(ApiError, match=r"^403"):
            namespace.request(method, path, token=(account / "token").read_text())
    with pytest.raises(ValueError, match=r"403.*forbidden") as refusal:
        ConfigMap("another", account).read(NEWEST)
    assert not isinstance(refusal.value, KubernetesBusy)


def test_bad_settings_are_named(account, monkeypatch, sqlite_site):
    assert "either --checkpoint or --configmap" in run("monitor", "--key", sqlite_site.key, expect=2).stderr
    with pytest.raises(ValueError, match="not the name of a ConfigMap"):
        ConfigMap("Not/one", account)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    with pytest.raises(ValueError, match="only in a Kubernetes pod"):
        ConfigMap(NAME, account)
