"""`Find` and `ListEvents` on a database of a million rounds, against one of a tenth that size."""

import asyncio
import random
import statistics
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack

import grpc

from baccarat import Cause
from baccarat.game.tables_file import parse_tables
from baccarat.machine.wagers import Step, id_of_step
from baccarat.v1 import support_pb2 as pb
from baccarat.v1.support_pb2_grpc import SupportServiceStub
from tests.bench.figures import show, spread, table, verdict
from tests.bench.scale import come_to_rest
from tests.bench.stage import PLAYERS, TABLES, product
from tests.support.site import buy_in, cause_of, slip
from tests.support.wallets import EUROS, OPENING, MemoryWallet, euro_slip

REGULAR = "regular"
ROUNDS_A_VISIT = 100
# Of a visit's rounds, so many are at the operator's wallet. It has as many transfers and cancellations.
OTHERS_A_VISIT = 5
VISITS_AT_ONCE = 32
SAMPLES = 40
PAGE_SIZE = 50


def run(postgres, postmaster, folder, options, note):
    sizes = options.rounds // 10, options.rounds
    with ExitStack() as stack:
        targets = []
        for rounds in sizes:
            note(f"support: storing {rounds:,} rounds")
            targets.append(stack.enter_context(staged(postgres, folder / f"support-{rounds}", rounds)))
        for target in targets:
            come_to_rest(target)
        note("support: reads")
        times = time_calls(targets, options.passes)
    ratios = {name: [large / small for small, large in zip(*pair, strict=True)] for name, pair in times.items()}
    figures = {name: dict(zip(("small", "large"), map(spread, pair), strict=True)) for name, pair in times.items()}
    rows = [[name, *(show(spread(each)) for each in (*times[name], ratios[name]))] for name in times]
    verdicts = [
        verdict(
            f"Ten times the rounds: the worst ratio of {call}",
            max((each for name, each in ratios.items() if name.startswith(call)), key=statistics.median),
            at_most=1.5,
        )
        for call in ("`Find`", "`ListEvents`")
    ]
    return figures, table(["Call", *(f"ms at {each:,}" for each in sizes), "Ratio"], rows), verdicts


def staged(postgres, folder, rounds):
    return product(postgres, folder, PLAYERS[:1], past=lambda site: asyncio.run(_fill(site, rounds // ROUNDS_A_VISIT)))


async def _fill(site, visits):
    """The regular makes the first tenth of the visits, so that everyone else's rounds lie between then and now."""
    wallet = MemoryWallet()
    async with site.open(tables=(*parse_tables(TABLES.encode()), EUROS), wallet=wallet) as house:

        async def visit(player_id):
            wallet.balances[player_id] = 0
            assert await cause_of(house.play(euro_slip(player_id))) is Cause.WALLET_REFUSED
            wallet.balances[player_id] = OPENING
            await asyncio.gather(
                *(house.transfer(buy_in(player_id, OPENING)) for _ in range(OTHERS_A_VISIT)),
                *(house.cancel_request(player_id, str(uuid.uuid4())) for _ in range(OTHERS_A_VISIT)),
            )
            await house.play_many([slip(player_id) for _ in range(ROUNDS_A_VISIT - OTHERS_A_VISIT)])
            for _ in range(OTHERS_A_VISIT):
                await house.play(euro_slip(player_id))
            # A win that is still on its way would pay for the next visit's first bet.
            await house.get_balance(player_id, EUROS.table_id)
            wallet.calls.clear()

        async def keep_visiting(player_ids):
            for player_id in player_ids:
                await visit(player_id)

        await keep_visiting([REGULAR] * (visits // 10))
        others = (f"visitor-{number}" for number in range(visits - visits // 10))
        await asyncio.gather(*(keep_visiting(others) for _ in range(VISITS_AT_ONCE)))
    assert site.count("rounds") == visits * ROUNDS_A_VISIT


def time_calls(targets, passes, samples=SAMPLES):
    """For each call and target, the median milliseconds of each pass. A call counts only with the right answer."""
    times = defaultdict(lambda: tuple([] for _ in targets))
    with ExitStack() as stack:
        stubs = [SupportServiceStub(stack.enter_context(grpc.insecure_channel(each.address))) for each in targets]
        for _ in range(passes):
            taken = defaultdict(list)
            for calls in zip(*(_sample_calls(each, samples) for each in targets), strict=True):
                for name in calls[0]:
                    for size in random.sample(range(len(targets)), len(targets)):
                        taken[name, size].append(_time_call(stubs[size], targets[size], *calls[size][name]))
            for (name, size), milliseconds in taken.items():
                times[name][size].append(statistics.median(milliseconds))
    return times


def _time_call(stub, target, request, player_ids):
    is_find = isinstance(request, pb.FindRequest)
    started = time.perf_counter()
    reply = (stub.Find if is_find else stub.ListEvents)(
        request, metadata=[("authorization", f"Bearer {target.audit_key}")]
    )
    milliseconds = (time.perf_counter() - started) * 1000
    if is_find:
        assert [each.player_id for each in reply.matches] == player_ids, request
    else:
        assert len(reply.events) == PAGE_SIZE, request
        assert {each.round.player_id for each in reply.events if each.HasField("round")} == {*player_ids}, request
    return milliseconds


def _sample_calls(target, samples):
    """For each sample, every call by its name, with the players that its answer must name."""
    draw = "SELECT player_id, request_id, round_id::text, bet_id::text, opened_us FROM wagers WHERE ending = 'win'"
    drawn = (
        random.choices(
            target.sql(f"{draw} AND player_id {test} %s ORDER BY random() LIMIT %s", REGULAR, samples), k=samples
        )
        for test in ("<>", "=")
    )
    for visitor, regular in zip(*drawn, strict=True):
        calls = {"`Find`: an unknown id": (pb.FindRequest(text=str(uuid.uuid4())), [])}
        for who, (player_id, request_id, round_id, bet_id, opened_us) in {
            "a visitor": visitor,
            "the regular": regular,
        }.items():
            earlier = pb.ListEventsRequest(player_id=player_id, page_size=PAGE_SIZE)
            earlier.end_time.FromMicroseconds(opened_us)
            requests = {
                "`Find`: a round of": pb.FindRequest(text=round_id),
                "`Find`: a win of": pb.FindRequest(text=id_of_step(bet_id, Step.WIN)),
                "`Find`: a request of": pb.FindRequest(text=request_id, player_id=player_id),
                "`Find`: the id of": pb.FindRequest(text=player_id),
                "`ListEvents`: the first page of": pb.ListEventsRequest(player_id=player_id, page_size=PAGE_SIZE),
                "`ListEvents`: an earlier page of": earlier,
            }
            calls |= {f"{name} {who}": (request, [player_id]) for name, request in requests.items()}
        yield calls
