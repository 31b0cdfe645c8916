"""The house and its witnesses, over sockets, with the waits between offers cut short."""

import asyncio
import json
import shutil
import time
from contextlib import AsyncExitStack
from email.utils import formatdate

import pytest

from baccarat import Checkpoint, HttpWitnesses, Witnessed, WitnessPolicy, verify
from baccarat.evidence.keys import SigningKey, TrustedKeys, VerifierKey
from baccarat.house.keys.keyring import Purpose
from baccarat.house.witnesses import calling
from baccarat.house.witnesses.port import Forked, WitnessError
from baccarat.store.queries import offers
from tests.support.audits import play_some
from tests.support.site import ORIGIN, Site, slip
from tests.support.waiting import until
from tests.support.witnesses import Witness, play_witnessed, policy_text, running_witnesses

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_witnessing")]


@pytest.fixture
def three(site):
    with running_witnesses([site.key]) as witnesses:
        yield witnesses


@pytest.fixture
def one(sqlite_site):
    with Witness("ann", [sqlite_site.key]) as witness:
        yield witness


def policy_of(witnesses, needed=2, logs=()):
    return WitnessPolicy.parse(policy_text(witnesses, needed, logs))


def states_of(house):
    return dict(house.health.witnesses.states)


async def test_two_of_three_witness_each_round_while_the_third_hangs_or_is_down(site, three, monkeypatch):
    monkeypatch.setattr(calling, "CALL_SECONDS", 600)
    ann, _, cy = three
    policy, cy.delay = policy_of(three), 600
    async with site.open(witnesses=HttpWitnesses(policy)) as house:
        for _ in range(3):
            assert policy.named_in((await play_witnessed(house, policy)).proof.checkpoint) == {"ann", "bob"}
        assert cy.statuses == []
        for each in (ann, cy):
            each.stop()
        alone = (await house.play(slip())).round.round_id
        await until(lambda: states_of(house) == {"ann": "failing", "bob": "cosigning", "cy": "failing"})
        plain = json.dumps((await house.get_evidence(alone, Witnessed())).to_json())
        assert verify(plain, [site.key], witness_policy=policy)["witnessed"].status == "not yet"
        cy.delay = 0
        cy.start()
        assert policy.named_in((await play_witnessed(house, policy)).proof.checkpoint) == {"bob", "cy"}
        assert house.health.witnesses.witnessed_size <= (await house.log.checkpoint()).size


async def test_a_slow_witness_joins_a_quorum_although_the_log_never_rests(site, three):
    three[0].stop()
    three[2].delay = 0.15

    async def keep_playing():
        while True:
            await house.play(slip("busy"))

    async with site.open(witnesses=HttpWitnesses(policy_of(three))) as house:
        playing = asyncio.create_task(keep_playing())
        await play_witnessed(house, policy_of(three))
        # The service no longer waits for the slow one, but a verifier who insists on it is served too.
        three[0].start()
        await until(lambda: states_of(house)["ann"] == "cosigning")
        await play_witnessed(house, policy_of(three[2:], 1))
        playing.cancel()


async def test_replicas_race_and_keys_rotate_without_losing_a_witness(postgres_site):
    site = postgres_site
    async with AsyncExitStack() as stack:
        three = stack.enter_context(running_witnesses([site.key]))
        policy = policy_of(three, 3)
        houses = [await stack.enter_async_context(site.open(witnesses=HttpWitnesses(policy))) for _ in range(3)]
        for _ in range(6):
            grown = site.keyring.with_new_keys([Purpose.SIGNING])
            for keyring in (grown, grown.with_active(grown.verifier_keys[-1].key_id)):
                keyring.save(site.keys_file, overwrite=True)
                await until(lambda keys=keyring.keys: all(each._keys.current.keys == keys for each in houses))
            await asyncio.gather(*(play_witnessed(house, policy) for house in houses))
        assert not (await houses[0].log.checkpoint()).bears_any(TrustedKeys(three[0].log_keys))
        assert {status for each in three for status in each.statuses} == {200, 409}
        assert all("forked" not in states_of(house).values() for house in houses)


async def test_an_idle_log_is_cosigned_again_and_old_offers_are_thinned(site, three, monkeypatch):
    monkeypatch.setattr(offers, "RECENT_OFFERS", 3)
    monkeypatch.setattr(offers, "KEPT_EVERY_SECONDS", 0)
    policy = policy_of(three)
    async with site.open(witnesses=HttpWitnesses(policy)) as house:
        first, last = [await play_witnessed(house, policy) for _ in range(2)]
        monkeypatch.setattr(calling, "IDLE_SECONDS", 0)
        [(number,)] = site.sql("SELECT max(number) FROM log_offers")
        await until(lambda: site.sql("SELECT max(number) FROM log_offers")[0][0] >= number + 8)
        assert len(site.sql(f"SELECT 1 FROM log_offers WHERE size = {last.proof.checkpoint.size}")) == 1 + 3
        for earliest, expected in ((True, first), (False, last)):
            again = await house.get_evidence(first.receipt.record["round_id"], Witnessed(earliest=earliest))
            assert again.proof.checkpoint.size == expected.proof.checkpoint.size
        assert (await house.log.witnessed_checkpoint()).root == (await house.log.checkpoint()).root


async def test_a_witness_that_a_stranger_has_taken_further_is_not_a_fork(sqlite_site, one):
    policy, one.answer = policy_of([one], 1), (503, "")
    async with sqlite_site.open(witnesses=HttpWitnesses(policy)) as house:
        await until(lambda: one.statuses)
        await play_some(house, 2)
        assert one.add_checkpoint(f"old 0\n\n{await house.log.checkpoint()}")[0] == 200
        one.answer = None
        await play_witnessed(house, policy)
        assert states_of(house) == {"ann": "cosigning"}


@pytest.mark.parametrize("rounds_after", [0, 8], ids=["shorter", "longer"])
async def test_a_restored_log_is_refused_until_it_has_a_new_origin_line(
    sqlite_site, one, tmp_path, rounds_after, monkeypatch
):
    monkeypatch.setattr(calling, "IDLE_SECONDS", 0.05)
    policy = policy_of([one], 1)
    async with sqlite_site.open(witnesses=HttpWitnesses(policy)) as house:
        await play_witnessed(house, policy)
    restored = Site(shutil.copytree(sqlite_site.data_dir, tmp_path / "restored"))
    async with sqlite_site.open(witnesses=HttpWitnesses(policy)) as house:
        await play_witnessed(house, policy)
    async with restored.open() as house:
        await house.play_many([slip() for _ in range(rounds_after)])
    async with restored.open(witnesses=HttpWitnesses(policy)) as house:
        await until(lambda: states_of(house) == {"ann": "forked"})
        assert one.statuses[-1] == (422 if rounds_after else 409)

    new_key = VerifierKey(f"{ORIGIN}/2", VerifierKey.parse(restored.key).public_key)
    one.log_keys.append(new_key)
    policy = policy_of([one], 1, [new_key])
    async with restored.open(witnesses=HttpWitnesses(policy)) as house:
        assert (await play_witnessed(house, policy)).proof.checkpoint.origin == new_key.origin
        assert (await house.log.checkpoint()).origin == ORIGIN


async def test_a_fork_at_the_same_size_is_a_fork(sqlite_site, one):
    async with sqlite_site.open() as house:
        head = await house.log.checkpoint()
    one.trees[ORIGIN] = head.size, bytes(32)
    witnesses = HttpWitnesses(policy_of([one], 1))
    async with sqlite_site.open(witnesses=witnesses) as house:
        await until(lambda: states_of(house) != {"ann": "unknown"})
        assert (states_of(house), set(one.statuses)) == ({"ann": "forked"}, {409})
    # The specification gives this answer no body.
    one.answer = 409, "root hash mismatch"
    async with witnesses.calling(*witnesses.policy.witnesses) as add_checkpoint:
        with pytest.raises(Forked):
            await add_checkpoint(head.size, [], head)


async def test_a_witness_is_left_alone_for_as_long_as_it_asks(sqlite_site, one):
    policy, one.answer, one.headers = policy_of([one], 1), (429, ""), {"retry-after": "1"}
    async with sqlite_site.open(witnesses=HttpWitnesses(policy)) as house:
        await until(lambda: one.statuses)
        refused, one.answer = time.monotonic(), None
        await play_witnessed(house, policy)
        assert time.monotonic() - refused > 0.7


async def test_each_form_of_retry_after_is_read(sqlite_site, one):
    witnesses, note = HttpWitnesses(policy_of([one], 1)), Checkpoint.sign(1, bytes(32), [SigningKey(ORIGIN, bytes(32))])
    async with witnesses.calling(*witnesses.policy.witnesses) as add_checkpoint:
        for status, asked, seconds in (
            (429, formatdate(time.time() + 600, usegmt=True), 600),
            (503, "120", 120),
            (429, None, 60),
            (429, "soon", 60),
            (429, "9" * 400, 86_400),
        ):
            one.answer, one.headers = (status, ""), {"retry-after": asked} if asked else {}
            with pytest.raises(WitnessError) as caught:
                await add_checkpoint(0, [], note)
            assert caught.value.wait_seconds == pytest.approx(seconds, abs=10)


@pytest.mark.parametrize("answer", [None, (503, ""), (409, "1\n")], ids=["cosigning", "failing", "conflicting"])
async def test_replicas_together_keep_to_the_rate(postgres_site, answer, monkeypatch):
    monkeypatch.setattr(calling, "STUCK_SECONDS", 0)
    async with AsyncExitStack() as stack:
        ann = stack.enter_context(Witness("ann", [postgres_site.key]))
        ann.answer, started = answer, time.monotonic()
        witnesses = HttpWitnesses(policy_of([ann], 1), calls_per_day=4 * 86_400)
        houses = [await stack.enter_async_context(postgres_site.open(witnesses=witnesses)) for _ in range(3)]
        async with asyncio.timeout(30):
            while postgres_site.sql("SELECT count(*) FROM log_offers")[0][0] < 3 or len(ann.statuses) < 3:
                await houses[0].play(slip())
        calls, [(made,)] = len(ann.statuses), postgres_site.sql("SELECT count(*) FROM log_offers")
        assert calls <= 2 * made <= 2 + 4 * (time.monotonic() - started)
        assert (await houses[1].log.witnessed_checkpoint() is None) == bool(answer)


async def test_a_bad_answer_is_named_and_never_kept(sqlite_site, one, caplog):
    other_tree = Checkpoint.sign(1, bytes(32), [sqlite_site.keyring.signing_key])
    one.answer = 500, "\x1b[2Jdown"
    async with sqlite_site.open(witnesses=HttpWitnesses(policy_of([one], 1))) as house:
        await until(lambda: 'HTTP 500: "\\x1b[2Jdown"' in caplog.text)
        offered = Checkpoint.parse(sqlite_site.sql("SELECT note FROM log_offers")[0][0])
        for answer, complaint in (
            ((200, str(one.cosign(other_tree, 1))), "no cosignature that holds"),
            ((200, str(one.cosign(offered, int(time.time()) + 3600))), "compare the clocks"),
            ((200, "<html>"), "no cosignature that holds"),
            ((200, "x" * 200_000), "larger than the limit"),
            ((404, ""), f'has not enrolled "{ORIGIN}"'),
            ((403, ""), "by none of the keys"),
            ((409, "soon"), "HTTP 409"),
            ((409, "1\n"), "named another size"),
        ):
            caplog.clear()
            one.answer = answer
            await until(lambda complaint=complaint: complaint in caplog.text)
        assert (states_of(house), await house.log.witnessed_checkpoint()) == ({"ann": "failing"}, None)


async def test_a_policy_that_cannot_work_is_refused_at_the_start(sqlite_site, one):
    for text, fault in (
        (policy_text([one, Witness("bob")]), "that have a URL are no quorum"),
        ("quorum none", "needs a quorum"),
        (policy_text([one], 1).replace("http://", "http://user:secret@"), "without a password"),
        (policy_text([one], 1).replace("http://", ""), "what comes before /add-checkpoint"),
        (policy_text([one], 1, [SigningKey(ORIGIN, b"x" * 32).verifier]), "has a key of ours"),
    ):
        with pytest.raises(ValueError, match=fault):
            async with sqlite_site.open(witnesses=HttpWitnesses(WitnessPolicy.parse(text))):
                pass
    assert one.statuses == []
