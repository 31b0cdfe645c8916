"""Stock witnesses cosign our log, and Go's libraries check the result. litewitness starts as the manual says."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from baccarat import HttpWitnesses, WitnessPolicy
from baccarat.evidence.keys import TrustedKeys, VerifierKey
from baccarat.evidence.log.policy import ED25519, WitnessKey
from baccarat.house.keys.keyring import Purpose
from baccarat.house.witnesses import calling
from tests.docs.pages import blocks
from tests.support.programs import WITNESS_MODULE, find_program, free_port, go_build
from tests.support.server import run
from tests.support.site import Site, slip
from tests.support.waiting import until, wait_until
from tests.support.witnesses import play_witnessed

pytestmark = pytest.mark.usefixtures("quick_witnessing")

OPENSSH = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH


@pytest.fixture(scope="module")
def ask_go(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "witnessed"
    go_build("-o", program, ".", cwd=WITNESS_MODULE)

    def ask(policy, proof, record):
        question = json.dumps({"policy": policy, "proof": proof, "record": record.decode()})
        return subprocess.check_output([program], input=question, encoding="utf-8", timeout=60).strip()

    return ask


@contextmanager
def listening(command, port, folder, env=None):
    """Gives what the program had printed when it began to listen."""

    def is_listening():
        assert process.poll() is None, (folder / "output").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (folder / "output").open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        wait_until(is_listening)
        yield (folder / "output").read_text()
    finally:
        process.kill()
        process.wait()


@contextmanager
def litewitness(log_key, folder):
    [script] = [each for each in blocks("docs/support/witnesses.md", "sh") if "witnessctl add-log" in each]
    port, folders = free_port(), [str(find_program(each).parent) for each in ("litewitness", "ssh-agent")]
    # With exec, the process that is started here becomes the witness. Its agent ends when it does.
    script = script.replace("127.0.0.1:7380", f"127.0.0.1:{port}").replace("\nssh-agent ", "\nexec ssh-agent ")
    env = os.environ | {"LOG_KEY": log_key, "PATH": os.pathsep.join([*folders, *os.get_exec_path()])}
    with listening(["sh", "-ec", script], port, folder, env) as printed:
        yield f"witness lite {re.search(r'vkey=.?(regulator[!#-~]+)', printed)[1]} http://127.0.0.1:{port}"


@contextmanager
def sigsum_witness(log_key, folder):
    subprocess.run([find_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    public = serialization.load_ssh_public_key((folder / "key.pub").read_bytes()).public_bytes_raw()
    logs = Ed25519PublicKey.from_public_bytes(VerifierKey.parse(log_key).public_key)
    (folder / "log.pub").write_bytes(logs.public_bytes(*OPENSSH))
    port, flags = free_port(), ["--signing-key=key", "--log-key=log.pub", "--state-file=state"]
    with listening([find_program("sigsum-witness"), *flags, f"127.0.0.1:{port}"], port, folder):
        key = WitnessKey(f"sigsum.org/v1/witness/{sha256(public).hexdigest()}", ED25519, public)
        yield f"witness sigsum {key} http://127.0.0.1:{port}"


@pytest.mark.parametrize("names", [["lite"], ["lite", "sigsum"]], ids=["our origin", "Sigsum's origin line"])
async def test_stock_witnesses_cosign_through_rotations_and_refuse_a_fork(
    names, sqlite_site, ask_go, tmp_path_factory, monkeypatch
):
    site, log_key = sqlite_site, sqlite_site.key
    if "sigsum" in names:
        # It takes a log only under the name that Sigsum derives from the log's key.
        line = f"sigsum.org/v1/tree/{sha256(VerifierKey.parse(log_key).public_key).hexdigest()}"
        log_key = run("keys", "public", *site.flags, "--origin-line", line).stdout.strip()
    with ExitStack() as stack:
        starts = {"lite": litewitness, "sigsum": sigsum_witness}
        lines = [stack.enter_context(starts[name](log_key, tmp_path_factory.mktemp(name))) for name in names]
        text = "\n".join([f"log {log_key}", *lines, f"group each all {' '.join(names)}", "quorum each\n"])
        policy = WitnessPolicy.parse(text)
        async with site.open(witnesses=HttpWitnesses(policy)) as house:
            proved = [await play_witnessed(house, policy)]
            # Until the key that the witnesses know has left the plain checkpoints.
            for _ in range(5):
                grown = site.keyring.with_new_keys([Purpose.SIGNING])
                keyring = grown.with_active(grown.verifier_keys[-1].key_id)
                keyring.save(site.keys_file, overwrite=True)
                await until(lambda keys=keyring.keys: house._keys.current.keys == keys)
                proved.append(await play_witnessed(house, policy))
            assert not (await house.log.checkpoint()).bears_any(TrustedKeys(site.keyring.verifier_keys[:1]))
        fork = Site(shutil.copytree(site.data_dir, tmp_path_factory.mktemp("fork") / "data"))
        async with site.open(witnesses=HttpWitnesses(policy)) as house:
            proved.append(await play_witnessed(house, policy))
        async with fork.open() as house:
            await house.play_many([slip(), slip()])
        monkeypatch.setattr(calling, "IDLE_SECONDS", 0.05)
        async with fork.open(witnesses=HttpWitnesses(policy)) as house:
            await until(lambda: house.health.witnesses.states == dict.fromkeys(names, "forked"))

    assert {ask_go(text, str(each.proof), each.receipt.body) for each in proved} == {"ok"}
    proof, body = str(proved[-1].proof), proved[-1].receipt.body
    cosignature = proof.splitlines(keepends=True)[-1]
    earlier = next(
        each for each in str(proved[0].proof).splitlines(True) if each.split()[:2] == cosignature.split()[:2]
    )
    assert "invalid signature" in ask_go(text, proof.replace(cosignature, earlier), body)
    assert "policy" in ask_go(text, proof.replace(cosignature, ""), body)
    assert "inclusion" in ask_go(text, proof, proved[0].receipt.body)
