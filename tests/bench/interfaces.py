"""Each feature through each interface that has it: a lone caller's milliseconds, for several players in turn."""

import asyncio
import json
import random
import subprocess
import time
import uuid
from contextlib import AsyncExitStack
from functools import partial
from itertools import islice
from pathlib import Path

from google.protobuf.json_format import ParseDict

from baccarat import Bet, Client, Connection, RoundFilter, Slip, load_tables, open_house
from tests.bench import browser
from tests.bench.figures import show, spread, table
from tests.bench.load import Work, measure
from tests.bench.stage import PLAYERS, SIDE_BETS_TABLE, SIX_SPOTS, TABLES, product
from tests.support.ports import CALL
from tests.support.sdk import run_node
from tests.support.server import BACCARAT, environment

HISTORY = 500
ONE, SIX = ("three-card", {"banker": 100}), ("side-bets", dict.fromkeys(SIX_SPOTS, 100))


def _slip(player, table_id, stakes):
    bets = [Bet(*each) for each in stakes.items()]
    return Slip(request_id=str(uuid.uuid4()), player_id=player, table_id=table_id, bets=bets)


def _fields(player, table_id, stakes):
    bets = [{"spotId": spot, "stake": stake} for spot, stake in stakes.items()]
    return {"requestId": str(uuid.uuid4()), "playerId": player, "tableId": table_id, "bets": bets}


def _play_flags(player, table_id, stakes):
    return ["play", "--player", player, "--table", table_id, *(f"--bet={spot}={n}" for spot, n in stakes.items())]


# Each interface's features, as functions of a player and one of their rounds. The largest slips come last,
# since they use up a token's rate.
IN_PROCESS = {
    "The tables": lambda house, *_: house.open_tables(),
    "A seat": lambda house, player, _: house.seat_player(player),
    "A slip": lambda house, player, _: house.play(_slip(player, *ONE)),
    "A slip of six spots": lambda house, player, _: house.play(_slip(player, *SIX)),
    "A player's standing": lambda house, player, _: house.get_player(player),
    "A round's proofs": lambda house, _, round_id: house.get_evidence(round_id),
    "A replay": lambda house, _, round_id: house.replay(round_id),
    "5 rounds": lambda house, player, _: house.list_rounds(RoundFilter(player_id=player), page_size=5),
    "500 rounds": lambda house, player, _: house.list_rounds(RoundFilter(player_id=player), page_size=500),
    "500 events": lambda house, player, _: house.list_events(player, page_size=500),
    "500 slips": lambda house, player, _: house.play_many([_slip(player, *ONE) for _ in range(500)]),
}
CALLS = {
    "The tables": lambda *_: ("ListTables", {}),
    "A seat": lambda player, _: ("SeatPlayer", {"playerId": player}),
    "A slip": lambda player, _: ("PlayRound", _fields(player, *ONE)),
    "A slip of six spots": lambda player, _: ("PlayRound", _fields(player, *SIX)),
    "A player's standing": lambda player, _: ("GetPlayer", {"playerId": player}),
    "A round's proofs": lambda _, round_id: ("GetProof", {"roundId": round_id}),
    "A replay": lambda _, round_id: ("ReplayRound", {"roundId": round_id}),
    "5 rounds": lambda player, _: ("ListRounds", {"playerId": player, "pageSize": 5}),
    "500 rounds": lambda player, _: ("ListRounds", {"playerId": player, "pageSize": 500}),
    "500 events": lambda player, _: ("ListEvents", {"playerId": player, "pageSize": 500}),
    "500 slips": lambda player, _: ("PlayRounds", {"slips": [_fields(player, *ONE) for _ in range(500)]}),
}
PYTHON_CLIENT = {
    "The tables": lambda client, *_: client.tables(),
    "A seat": lambda client, player, _: client.seat(player),
    "A slip": lambda client, player, _: client.play(player, *ONE),
    "A slip of six spots": lambda client, player, _: client.play(player, *SIX),
    "A player's standing": lambda client, player, _: client.get_player(player),
    "A round's proofs": lambda client, _, round_id: client.get_evidence(round_id),
    "500 events": lambda client, player, _: list(islice(client.events(player, page_size=500), 500)),
}
COMMANDS = {
    "The tables": lambda *_: ["tables"],
    "A slip": lambda player, _: _play_flags(player, *ONE),
    "A slip of six spots": lambda player, _: _play_flags(player, *SIX),
    "A player's standing": lambda player, _: ["player", "--player", player],
    "A replay": lambda _, round_id: ["replay", round_id],
    "5 rounds": lambda player, _: ["rounds", "--player", player, "--limit", 5],
    "500 rounds": lambda player, _: ["rounds", "--player", player, "--limit", 500],
    "500 events": lambda player, _: ["events", "--player", player, "--limit", 500],
    "`--help`": lambda *_: ["--help"],
    "`--version`": lambda *_: ["--version"],
}


def run(postgres, postmaster, folder, options, note):
    with product(postgres, folder / "interfaces", tables_file=TABLES + SIDE_BETS_TABLE) as target:
        players = []
        for player in random.sample(PLAYERS, 2 * options.passes + 1):
            measure(target, Work(in_flight=1, slips_a_call=HISTORY, players=(player,)), HISTORY, postmaster)
            [(round_id,)] = target.sql("SELECT round_id::text FROM rounds WHERE player_id = %s LIMIT 1", player)
            players.append((player, round_id))
        note("interfaces")
        times = {"npm client": _time_npm(target, players)} | asyncio.run(_time_python(target, players))
    # The first player warms each interface up.
    columns = ["In-process", "gRPC", "Browser", "Python client", "npm client", "Command"]
    figures = {column: {name: spread(each[1:]) for name, each in times[column].items()} for column in columns}
    rows = [
        [name, *(show(column[name]) if name in column else "" for column in figures.values())]
        for name in IN_PROCESS | COMMANDS
    ]
    return figures, table(["ms for", *columns], rows), []


def _time_npm(target, players):
    given = {"url": target.http, "keys": target.verifier_key, "sixSpots": SIX[1]}
    given["players"] = [
        {"playerId": each, "roundId": round_id, "token": target.tokens[each]} for each, round_id in players
    ]
    return json.loads(run_node("node", "interfaces.js", json.dumps(given), cwd=Path(__file__).parent))


async def _time_python(target, players):
    async with AsyncExitStack() as stack:
        connection = stack.enter_context(Connection(target.address, api_key=target.admin_key))
        client, post = Client(connection), await stack.enter_async_context(browser.calling(target))

        # Each gives what is timed, so that making the request is not.
        def over_grpc(feature, player, round_id):
            name, fields = feature(player, round_id)
            stub = getattr(connection, CALL[name].service.removeprefix("baccarat.v1.").removesuffix("Service").lower())
            return partial(connection.call, getattr(stub, name), ParseDict(fields, CALL[name].request_type()))

        def as_browser(feature, player, round_id):
            name, fields = feature(player, round_id)
            sent = browser.request(target, f"{CALL[name].service.removeprefix('baccarat.v1.')}/{name}", fields, player)

            async def call():
                browser.read(await post(sent))

            return call

        def as_command(feature, *given):
            env = environment({"BACCARAT_SERVER": target.address, "BACCARAT_API_KEY": target.admin_key})
            # With a timeout, `run` would poll for the end, and add up to 50 ms.
            return partial(
                subprocess.run, [*BACCARAT, *map(str, feature(*given))], env=env, capture_output=True, check=True
            )

        times = {
            "gRPC": await _time(CALLS, over_grpc, players),
            "Browser": await _time(CALLS, as_browser, players),
            "Python client": await _time(PYTHON_CLIENT, lambda each, *given: partial(each, client, *given), players),
            "Command": await _time(COMMANDS, as_command, players[:4]),
        }
        folder = target.site.data_dir
        tables = load_tables(folder / "tables.toml")
        house = await stack.enter_async_context(open_house(folder, database_url=target.url, tables=tables))
        return times | {
            "In-process": await _time(IN_PROCESS, lambda each, *given: partial(each, house, *given), players)
        }


async def _time(features, prepare, players):
    times = {name: [] for name in features}
    for name, feature in features.items():
        for player, round_id in players:
            call, started = prepare(feature, player, round_id), time.perf_counter()
            if asyncio.iscoroutine(result := call()):
                await result
            times[name].append((time.perf_counter() - started) * 1000)
    return times
