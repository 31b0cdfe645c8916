"""The commands under a witness policy, against an honest house and against an owner who cheats with the real keys."""

import asyncio
import json
import shutil
import signal
import time

import pytest
from typer.testing import CliRunner

from baccarat import Checkpoint, Client, Connection, HttpWitnesses, WitnessPolicy
from baccarat.cli.main import build_app
from baccarat.evidence.keys import VerifierKey
from baccarat.evidence.log import witnessing
from baccarat.evidence.log.witnessing import show_seconds
from baccarat.house.witnesses import calling
from tests.support.cheating import drop_player
from tests.support.ports import fetch
from tests.support.server import Server, pipe, run, start
from tests.support.site import ORIGIN, Site, slip
from tests.support.waiting import until, wait_until
from tests.support.witnesses import Witness, play_witnessed, policy_text, running_witnesses

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_witnessing")]


class Regulator:
    """Holds the public key, a policy and a folder, and nothing else."""

    def __init__(self, site, witnesses, folder, logs=()):
        self.text, self.folder, self.key = policy_text(witnesses, 2, logs), folder, ["--key", site.key]
        self.policy, self.flags = WitnessPolicy.parse(self.text), ["--witness-policy", folder / "policy"]
        (folder / "policy").write_text(self.text, encoding="utf-8")

    async def run(self, *args, expect=0, deadline=None):
        """In a thread, since the house may be in this process."""
        more = [*(self.key if args[0] != "export" else ()), *(["--witness-deadline", deadline] if deadline else ())]
        done = await asyncio.to_thread(run, *args, *self.flags, *more, expect=expect)
        return done.stdout + done.stderr

    async def monitor(self, *source, **options):
        return await self.run("monitor", *source, "--once", "--checkpoint", self.folder / "kept", **options)


@pytest.fixture
def three(sqlite_site):
    with running_witnesses([sqlite_site.key]) as witnesses:
        witnesses[2].stop()
        yield witnesses


@pytest.fixture
def regulator(sqlite_site, three, tmp_path):
    return Regulator(sqlite_site, three, tmp_path)


@pytest.mark.parametrize("line", [ORIGIN, f"{ORIGIN}/2"], ids=["own origin", "new origin line"])
async def test_each_command_says_who_vouched_and_by_when(sqlite_site, three, tmp_path, line):
    site, mirror, log_key = sqlite_site, tmp_path / "mirror", VerifierKey.parse(sqlite_site.key)
    for each in three:
        each.log_keys = [VerifierKey(line, log_key.public_key)]
    regulator = Regulator(site, three, tmp_path, three[0].log_keys)
    audit = ["audit", "--mirror", mirror, "--state", tmp_path / "state"]
    async with site.open(witnesses=HttpWitnesses(regulator.policy)) as house:
        for size in (6, 7):
            round_id = (await house.play(slip())).round.round_id
            await house.get_evidence(round_id)
            assert (await house.log.checkpoint()).size == size
            vouch = f"ann and bob vouch that all {size} records existed by 20"
            await regulator.run("export", *site.flags, "--format=tiles", "-o", mirror)
            assert vouch in await regulator.run(*audit)
            assert vouch in await regulator.monitor("--mirror", mirror)
    assert Checkpoint.parse((mirror / "checkpoint").read_text(encoding="utf-8")).origin == line
    with Server(*site.flags, *regulator.flags) as server:
        source = ["--server", server.address]
        assert vouch in await regulator.monitor(*source)
        await regulator.run("dispute", round_id, *source, "-o", tmp_path)
        await regulator.run("export", *source, "-o", tmp_path / "log.jsonl")
        await regulator.run("export", *source, "--player=alice", "-o", tmp_path / "alice.jsonl")
    said = json.loads(await regulator.run("audit", *site.flags, "--json"))
    assert (said["passed"], said["witnessed"]["size"], {*said["witnessed"]["cosigned_at"]}) == (True, 7, {"ann", "bob"})
    evidence = tmp_path / f"round-{round_id}.json"
    assert "ann and bob vouch that the round existed by 20" in await regulator.run("verify", evidence)
    assert vouch in await regulator.run("verify", tmp_path / "log.jsonl")
    assert "vouches for each" in await regulator.run("verify", tmp_path / "alice.jsonl")


async def test_too_new_is_not_done_until_the_deadline_and_then_fails(sqlite_site, regulator, tmp_path, monkeypatch):
    monkeypatch.setattr(witnessing, "PATIENCE_SECONDS", 0)
    site, mirror = sqlite_site, tmp_path / "mirror"
    async with site.open(witnesses=HttpWitnesses(regulator.policy)) as house:
        await play_witnessed(house, regulator.policy)
    async with site.open() as house:
        evidence = await house.get_evidence((await house.play(slip())).round.round_id)
    (tmp_path / "round.json").write_text(json.dumps(evidence.to_json()), encoding="utf-8")
    run("export", *site.flags, "--format=tiles", "-o", mirror)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run_here(*args, expect):
        """In this process, where it does not wait for the witnesses."""
        done = CliRunner().invoke(build_app(args[0]), [*map(str, (*args, *regulator.flags))])
        assert done.exit_code == expect, done.output
        return done.output

    with Server(*site.flags) as server:
        monitor = ["monitor", "--server", server.address, "--once", "--checkpoint", tmp_path / "kept"]
        checks = ["verify", tmp_path / "round.json"], ["audit", "--mirror", mirror], ["audit", *site.flags], monitor
        early = [run_here(*each, *regulator.key, expect=2) for each in checks]
        for said in early:
            assert "Not yet witnessed" in said and "the witnesses have until 20" in said, said
        for said in early[2:]:
            assert "vouch that the first 6 records" in said and "past 6 of its 8" in said, said
        assert "nothing was written" in run_here("export", *monitor[1:3], "-o", tmp_path / "log.jsonl", expect=2)
        assert not (tmp_path / "log.jsonl").exists()
        time.sleep(1)
        for each in checks:
            assert "the deadline of 1 second" in run_here(*each, *regulator.key, "--witness-deadline=1", expect=1)
    with pipe() as (errors, stderr):
        watch = ["monitor", "--mirror", mirror, "--checkpoint", tmp_path / "kept", "--interval=0.1"]
        monitor = start([*watch, *regulator.key, *regulator.flags, "--witness-deadline=1"], stderr, stderr)
        stderr.close()
        try:
            assert monitor.wait(60) == 1
        finally:
            monitor.kill()
        assert "Not yet witnessed" in (said := errors.read()) and "outside the deadline" in said


def test_an_owner_who_drops_a_round_is_caught_only_under_the_policy(postgres_site, tmp_path):
    site, key, flags = postgres_site, ["--key", postgres_site.key], ["--witness-policy", tmp_path / "policy"]
    audit = ["audit", *site.flags, *key, "--jobs=1"]
    with running_witnesses([site.key]) as three:
        flags[1].write_text(text := policy_text(three, 3))
        policy = WitnessPolicy.parse(text)
        with Server(*site.flags, *flags) as server, Connection(server.address) as connection:
            client = Client(connection, [site.key])
            *_, last = [client.play(each, "three-card", {"banker": 100}).round for each in ("alice", "winner", "bob")]
            wait_until(lambda: client.get_evidence(last.round_id, policy)[1].verified)
            honest = client.witnessed_checkpoint(policy)
        assert "ann, bob and cy vouch" in run(*audit, *flags).stdout
        drop_player(site, "winner")
        assert (run(*audit).stdout.endswith("Passed.\n"), site.count("rounds")) == (True, 2)
        assert "the witnesses cosigned another log" in run(*audit, *flags, expect=1).stdout

        # So the owner destroys the cosignatures too, and asks for new ones.
        site.sql("DELETE FROM log_offers")
        with Server(*site.flags, *flags, "--probe-listen=127.0.0.1:0") as server:
            metrics, forked = f"{server.banner['probe']}/metrics", 'baccarat_witness_forked{{witness="{}"}} 1.0'
            wait_until(lambda: all(forked.format(each.name) in fetch(metrics)[2].decode() for each in three))
            dispute = ["dispute", last.round_id, "--server", server.address, *key, *flags, "-o", tmp_path]
            assert "Not yet witnessed." in run(*dispute, expect=2).stdout
        assert {each.trees[ORIGIN] for each in three} == {(honest.size, honest.root)}
    verify = ["verify", tmp_path / f"round-{last.round_id}.json", *key]
    run(*verify)
    time.sleep(max(last.played_at.timestamp() + 1 - time.time(), 0))
    for each in (verify, audit):
        assert "outside the deadline of 1 second" in run(*each, *flags, "--witness-deadline=1", expect=1).stdout


async def test_a_second_history_gains_nothing_from_the_cosignatures_of_the_first(
    sqlite_site, three, regulator, tmp_path, monkeypatch
):
    monkeypatch.setattr(calling, "IDLE_SECONDS", 0.05)
    policy = regulator.policy
    async with sqlite_site.open(witnesses=HttpWitnesses(policy)) as house:
        await play_witnessed(house, policy)
    cheat = Site(shutil.copytree(sqlite_site.data_dir, tmp_path / "cheat"))
    async with sqlite_site.open(witnesses=HttpWitnesses(policy)) as house:
        dropped = await play_witnessed(house, policy)
    true_note = dropped.proof.checkpoint
    # The same keys, and a log that is whole in itself, with another round where the dropped one was.
    async with cheat.open() as house:
        evidence = await house.get_evidence((await house.play(slip())).round.round_id)
    async with cheat.open(witnesses=HttpWitnesses(policy)) as house:
        await until(lambda: [house.health.witnesses.states[each] for each in ("ann", "bob")] == ["forked"] * 2)
    assert {each.trees[ORIGIN] for each in three[:2]} == {(true_note.size, true_note.root)}
    file, false_note = tmp_path / "round.json", evidence.proof.checkpoint
    file.write_text(json.dumps(evidence.to_json()), encoding="utf-8")

    # What the witnesses truly signed is of no use to the owner, whole or pasted under the new log.
    pasted = false_note.with_signatures([*false_note.signatures(), *true_note.signatures()[1:]])
    for note, fault in ((true_note, "cosigned another log"), (pasted, "cosignature")):
        cheat.sql(f"UPDATE log_offers SET note = '{note}', witnessed = true WHERE size = {note.size}")
        assert fault in await regulator.run("audit", *cheat.flags, expect=1)
        with Server(*cheat.flags) as server:
            said = await regulator.monitor("--server", server.address, expect=1)
        assert ("FORK" if note is true_note else fault) in said
    assert (tmp_path / "kept.conflict").read_text(encoding="utf-8") == true_note.text
    content = evidence.to_json()
    file.write_text(json.dumps(content | {"proof": content["proof"].replace(false_note.text, pasted.text)}))
    assert "cosignature" in await regulator.run("verify", file, expect=1)

    # The honest way on: admit the loss, and enrol under the line that `recover` gives.
    (tmp_path / "true").write_text(true_note.text, encoding="utf-8")
    said = run("recover", *cheat.flags, "--checkpoint", tmp_path / "true", "--yes").stdout
    assert "will refuse it under that origin line for ever" in said
    [new_key] = [line.split()[1] for line in said.splitlines() if line.strip().startswith("log ")]
    for each in three:
        each.log_keys.append(new_key)
    enrolled = WitnessPolicy.parse(policy_text(three, 2, [new_key]))
    async with cheat.open(witnesses=HttpWitnesses(enrolled)) as house:
        file.write_text(json.dumps((await play_witnessed(house, enrolled)).to_json()), encoding="utf-8")
    assert "which the policy does not name" in await regulator.run("verify", file, expect=1)


async def test_a_round_that_is_kept_out_of_the_log_fails_at_the_deadline(sqlite_site, regulator, monkeypatch):
    async with sqlite_site.open(witnesses=HttpWitnesses(regulator.policy)) as house:
        await play_witnessed(house, regulator.policy)
        monkeypatch.setattr(house._sealer, "_seal", lambda *_: asyncio.sleep(0))
        round_id = (await house.play(slip())).round.round_id
        await asyncio.sleep(1)
        said = await regulator.run("audit", *sqlite_site.flags, expect=1, deadline=1)
    assert f"round {round_id}: is not sealed, so no witness has seen it" in said


async def test_a_log_that_is_cut_back_to_a_cosigned_checkpoint_fails_by_its_age(sqlite_site, tmp_path):
    site, ann, then = sqlite_site, Witness("ann"), int(time.time()) - 7200
    mirror, policy = tmp_path / "mirror", ["--witness-policy", tmp_path / "policy"]
    policy[1].write_text(policy_text([ann], 1))
    async with site.open():
        run("export", *site.flags, "--format=tiles", "-o", mirror)
    head = Checkpoint.parse((mirror / "checkpoint").read_text())
    (mirror / "checkpoint").write_text(f"{head}{ann.cosign(head, then)}")
    flags = ["--mirror", mirror, "--key", site.key, *policy]
    assert f"no quorum has cosigned since {show_seconds(then)}" in run("audit", *flags, expect=1).stdout
    run("monitor", *flags, "--checkpoint", tmp_path / "kept", "--once", expect=1)
    passed = json.loads(run("audit", *flags, "--witness-deadline=9000", "--json").stdout)
    assert (passed["passed"], list(passed["witnessed"]["cosigned_at"])) == (True, ["ann"])


def test_a_bad_policy_names_its_file_and_line(sqlite_site, tmp_path):
    (policy := tmp_path / "policy").write_text("# ours\nquorum regulator\n")
    for command in (["serve"], ["audit", "--key", sqlite_site.key]):
        refused = run(*command, *sqlite_site.flags, "--witness-policy", policy, expect=2)
        assert f'{policy}: line 2: no line above defines a witness or a group "regulator"' in refused.stderr
