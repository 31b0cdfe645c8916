"""Offering calls, and checking that what was answered is stored."""

import asyncio
import gc
import math
import os
import random
import statistics
import time
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import grpc
import psycopg
import uvloop
from google.protobuf.json_format import MessageToDict, ParseDict

from baccarat.v1 import game_pb2, round_pb2
from tests.bench import browser
from tests.bench.stage import PLAYERS, SIX_SPOTS, cpu_seconds

SEALING_POLL_SECONDS = 0.1
# The age of the oldest record that waits to be sealed: an id starts with its time in milliseconds.
_OLDEST_UNSEALED = """
    SELECT extract(epoch FROM clock_timestamp())::float8
        - ('x' || left(replace(record_id::text, '-', ''), 12))::bit(48)::bigint / 1000.0::float8
    FROM log_queue ORDER BY position LIMIT 1
"""


@dataclass(frozen=True)
class Work:
    """With a `rate`, calls start on a schedule whatever the replies do, and are timed from when they were due.

    With a `table_id`, the players take turns, since one may have only one wager open. `new_players` have no
    credits, so they play where the host keeps the money. A `browser` sends Connect JSON with a player token,
    and one that `lists_tables` plays nothing.
    """

    in_flight: int = 64
    slips_a_call: int | None = None
    players: tuple = tuple(PLAYERS)
    rate: int | None = None
    six_spots: bool = False
    table_id: str | None = None
    new_players: bool = False
    browser: bool = False
    lists_tables: bool = False


def make_slip(target, players, six_spots=False, table_id=None):
    if table_id:
        bets = [round_pb2.Bet(spot_id=random.choice(("player", "banker")), stake=100)]
    elif six_spots:
        table_id, bets = "side-bets", [round_pb2.Bet(spot_id=spot, stake=100) for spot in SIX_SPOTS]
    else:
        table_id = random.choice(("three-card", "punto-banco"))
        bets = [round_pb2.Bet(spot=random.choice((round_pb2.SPOT_PLAYER, round_pb2.SPOT_BANKER)), stake=100)]
        bets += [round_pb2.Bet(spot=round_pb2.SPOT_TIE, stake=20)] if random.random() < 0.2 else []
    return game_pb2.PlayRoundRequest(
        request_id=str(uuid.uuid4()),
        player_id=random.choice(players),
        table_id=table_id,
        bets=bets,
        client_seed=os.urandom(16).hex(),
        rules_id=target.rules_ids[table_id] if target.rules_ids else "0" * 16,
    )


def measure(target, work, rounds, postgres, check=True):
    """Play that many rounds. Requests are made before the clock starts, and replies are read after it stops."""
    size = work.slips_a_call
    if work.new_players:
        slips = [make_slip(target, [os.urandom(6).hex()], table_id="host") for _ in range(rounds)]
    elif work.table_id:
        turns = islice(cycle(random.sample(work.players, len(work.players))), rounds)
        slips = [make_slip(target, [player_id], table_id=work.table_id) for player_id in turns]
    else:
        slips = [make_slip(target, work.players, work.six_spots) for _ in range(rounds)]
    calls = (
        [game_pb2.PlayRoundsRequest(slips=slips[at : at + size]) for at in range(0, rounds, size)] if size else slips
    )
    if work.lists_tables:
        requests = [browser.request(target, "GameService/ListTables", {}, each.player_id) for each in slips]
    elif work.browser:
        requests = [browser.request(target, "GameService/PlayRound", MessageToDict(s), s.player_id) for s in slips]
    else:
        requests = [each.SerializeToString() for each in calls]
    gc.collect()
    gc.disable()
    try:
        before = cpu_seconds(target.process), cpu_seconds(postgres)
        seconds, latencies, replies, unsealed = uvloop.run(_offer(target, work, requests))
        server, database = cpu_seconds(target.process) - before[0], cpu_seconds(postgres) - before[1]
    finally:
        gc.enable()
    if work.lists_tables:
        assert all(browser.read(each)["tables"] for each in replies)
    elif target.url and check:
        if work.browser:
            replies = [
                ParseDict(browser.read(each), game_pb2.PlayRoundResponse()).SerializeToString() for each in replies
            ]
        _check_stored(target, slips, replies, size)
    return {
        "rounds_per_second": rounds / seconds,
        "median_ms": statistics.median(latencies) * 1000,
        "p99_ms": sorted(latencies)[math.ceil(len(latencies) * 0.99) - 1] * 1000,
        "server_cpu_us": server / rounds * 1e6,
        "database_cpu_us": database / rounds * 1e6,
        "longest_unsealed_ms": max(unsealed, default=0) * 1000,
    }


async def _offer(target, work, requests):
    latencies, replies, unsealed = [], [None] * len(requests), []
    async with browser.calling(target) if work.browser else _calling(target, work) as method:

        async def call(index, since):
            replies[index] = await method(requests[index])
            latencies.append(time.perf_counter() - since)

        async def keep_calling():
            for index in remaining:
                await call(index, time.perf_counter())

        remaining = iter(range(len(requests)))
        done = asyncio.Event()
        watching = asyncio.create_task(_watch_sealing(target, unsealed, done))
        started = time.perf_counter()
        async with asyncio.TaskGroup() as tasks:
            for index in range(len(requests) if work.rate else work.in_flight):
                if work.rate:
                    await asyncio.sleep((due := started + index / work.rate) - time.perf_counter())
                tasks.create_task(call(index, due) if work.rate else keep_calling())
        seconds = time.perf_counter() - started
        done.set()
        await watching
    return seconds, latencies, replies, unsealed


@asynccontextmanager
async def _calling(target, work):
    async with grpc.aio.insecure_channel(target.address) as channel:
        await channel.channel_ready()
        method = channel.unary_unary(f"/baccarat.v1.GameService/PlayRound{'s' if work.slips_a_call else ''}")
        yield partial(method, metadata=target.metadata)


async def _watch_sealing(target, ages, done):
    if target.site:
        async with await psycopg.AsyncConnection.connect(target.url, autocommit=True) as connection:
            await connection.execute("SET enable_seqscan = off; SET enable_bitmapscan = off")
            while (oldest := await (await connection.execute(_OLDEST_UNSEALED)).fetchone()) or not done.is_set():
                ages += oldest or ()
                await asyncio.sleep(SEALING_POLL_SECONDS)


def _check_stored(target, slips, replies, many):
    if many:
        results = [each for reply in replies for each in game_pb2.PlayRoundsResponse.FromString(reply).results]
    else:
        results = list(map(game_pb2.PlayRoundResponse.FromString, replies))
    ids = [result.round.round_id or str(uuid.UUID(int=0)) for result in results]
    cards = "player_cards || ' ' || banker_cards" if target.site else "cards"
    query = f"SELECT round_id::text, player_id, request_id, {cards} FROM rounds WHERE round_id = ANY (%s::uuid[])"
    stored = {round_id: facts for round_id, *facts in target.sql(query, "{" + ",".join(ids) + "}")}
    for slip, result in zip(slips, results, strict=True):
        dealt = " ".join([*result.round.player_hand.cards, *result.round.banker_hand.cards])
        if result.repeated or stored.get(result.round.round_id) != [slip.player_id, slip.request_id, dealt]:
            raise AssertionError(f"request {slip.request_id} was answered with what is not stored:\n{result}")
