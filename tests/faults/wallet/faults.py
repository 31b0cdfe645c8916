"""Faults in the operator's wallet, while everyone plays against it."""

import asyncio
from collections import Counter
from contextlib import contextmanager
from random import Random

from starlette.responses import Response

from tests.faults.harness import must_land
from tests.faults.wallet.server import TIMEOUT_SECONDS, behave
from tests.support.waiting import wait_until

STEPS = ("bet", "win", "rollback")
# Each leaves the outcome unknown, whether or not the call was carried out.
GARBAGE = (
    lambda call: Response("<html>Bad gateway</html>", 502),
    lambda call: Response(),
    lambda call: Response('{"status": "RS_OK'),
    lambda call: Response(b"\xff\0\xfe"),
    lambda call: Response('["RS_OK"]'),
    lambda call: call.reply("RS_ERROR_UNKNOWN"),
    lambda call: call.reply("RS_OK", request_uuid="another call's"),
    lambda call: call.reply("RS_OK", padding="x" * 100_000),
)


@contextmanager
def in_mood(harness, mood):
    harness.wallet.mood = mood
    try:
        yield
    finally:
        harness.wallet.mood = behave


def slow_wallet(harness):
    """Some calls are answered just in time, and the others are carried out after the replica has given up."""
    random, late = Random(harness.random.random()), []

    async def dawdle(call):
        await asyncio.sleep(seconds := random.uniform(0, 1.5) * TIMEOUT_SECONDS)
        late.extend([call] if seconds > TIMEOUT_SECONDS else [])
        return call.carry_out()

    with in_mood(harness, dawdle):
        wait_until(lambda: late, 60)
        harness.figures["wallet"].append(harness.seconds_to_serve())
    return f"{len(late)} calls were carried out too late, and both replicas played other tables meanwhile"


def time_out_after_debit(harness):
    debited, refunded = set(), set()

    async def fall_silent(call):
        response = call.carry_out()
        if call.step == "bet" and b"RS_OK" in response.body and len(debited) < 8:
            debited.add(call.fields["round"])
            await asyncio.sleep(1.5 * TIMEOUT_SECONDS)
        elif call.step == "rollback" and call.fields["round"] in debited:
            refunded.add(call.fields["round"])
        return response

    with in_mood(harness, fall_silent):
        wait_until(lambda: refunded, 60)
    return f"{len(debited)} bets were debited and not answered, and {len(refunded)} rolled back at once"


def bet_after_its_rollback(harness):
    """The wallet remembers no such rollback, even one to which it says yes."""
    random, held, overtaken = Random(harness.random.random()), {}, []

    async def overtake(call):
        bet_id = call.fields["round"]
        if call.step == "bet" and len(held) + len(overtaken) < 8 and bet_id not in held:
            held[bet_id] = call
            return Response(status_code=504)
        if call.step == "rollback" and (bet := held.pop(bet_id, None)):
            response = call.carry_out()
            overtaken.append(bet.carry_out())
            return random.choice([response, call.reply("RS_OK")])
        return call.carry_out()

    with in_mood(harness, overtake):
        wait_until(lambda: len(overtaken) >= 4, 60)
    must_land(any(b"RS_OK" in each.body for each in overtaken), "no late bet was taken")
    return f"{len(overtaken)} bets arrived after their rollbacks had been answered"


def garbage_from_wallet(harness):
    random, spoiled = Random(harness.random.random()), Counter()

    async def babble(call):
        if random.random() < 0.5:
            return call.carry_out()
        if random.random() < 0.5:
            call.carry_out()
        spoiled[call.step] += 1
        return GARBAGE[spoiled[call.step] % len(GARBAGE)](call)

    with in_mood(harness, babble):
        wait_until(lambda: min(spoiled[step] for step in STEPS) >= len(GARBAGE), 60)
    return f"garbage for {', '.join(f'{spoiled[step]} {step}s' for step in STEPS)}, half of them carried out"


def wallet_down(harness):
    """It goes in the midst of a win, and stays away until a replica stops sending it slips."""
    wallet, outcomes = harness.wallet, harness.history.outcomes

    async def go_down(call):
        response = call.carry_out()
        if call.step == "win" and wallet.mood is go_down:
            wallet.is_down = True
            wallet.relay.cut()
        return response

    turned_away, failed = outcomes["WALLET_UNAVAILABLE"], outcomes["WALLET_FAILED"]
    try:
        with in_mood(harness, go_down):
            wait_until(lambda: wallet.is_down, 60)
        wait_until(lambda: outcomes["WALLET_UNAVAILABLE"] > turned_away, 60)
        harness.figures["wallet"].append(harness.seconds_to_serve())
    finally:
        wallet.is_down = False
    return f"{outcomes['WALLET_FAILED'] - failed} bets failed before slips were turned away; other tables played on"
