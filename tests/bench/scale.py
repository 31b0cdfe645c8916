"""A database of a million rounds against one of a tenth that size: reads, play, memory, disk and the audit."""

import base64
import itertools
import json
import random
import statistics
import subprocess
import time
from contextlib import suppress

import psutil

from baccarat.client.connection import Connection
from baccarat.evidence.receipts import Receipt
from baccarat.store import indexes
from baccarat.v1 import audit_pb2, game_pb2, round_pb2
from tests.bench.figures import show, spread, summarise, table, verdict
from tests.bench.load import Work, measure
from tests.bench.stage import product
from tests.support.server import BACCARAT, environment
from tests.support.waiting import wait_until

FILL_STEPS = 40
SAMPLES = 100
PAGE_SIZE = 5
PLAY_ROUNDS = 4000
SIGNATURE_CHECKS = 20_000
MEGABYTE = 10**6
# Nothing but reading every round finds it, so it is timed only a few times.
UNINDEXED = ("`ListRounds`: a stake that nobody made",)
SUMMED_OR_DEALT = ("`ListRounds`: a whole deal alone", "`ListRounds`: four cards", "`GetReport` by day")
INDEX_COSTS = {"rounds_per_second": "Rounds/s", "database_cpu_us": "PostgreSQL CPU µs a round"}

_IS_SUMMED = """
    SELECT until_us > extract(epoch FROM played_at) * 1000000
    FROM totals_state, (SELECT played_at FROM rounds ORDER BY round_id DESC LIMIT 1) AS newest
"""


def run(postgres, postmaster, folder, options, note):
    with product(postgres, folder / "small") as small, product(postgres, folder / "large") as large:
        note(f"scale: storing {options.rounds // 10:,} and {options.rounds:,} rounds")
        fill(small, options.rounds // 10, postmaster)
        memory = fill(large, options.rounds, postmaster)
        [(disk,)] = large.sql("SELECT pg_database_size(current_database())")
        note("scale: reads and play")
        times = _time_reads(small, large, options.passes)
        for number in range(options.passes):
            for size, target in list(enumerate((small, large)))[:: -1 if number % 2 else 1]:
                rate = measure(target, Work(), PLAY_ROUNDS, postmaster)["rounds_per_second"]
                times.setdefault("`PlayRound`, 64 in flight: 1,000 ÷ its rate", ([], []))[size].append(1000 / rate)
        index_cost = _time_deal_index(large, options.passes, postmaster)
        [(index_bytes,)] = large.sql(f"SELECT pg_relation_size('{indexes.DEALS}') / count(*) FROM rounds")
        receipts = [Receipt.parse(each.receipt) for each in _sample_rounds(large)]
    note("scale: the audit")
    audit = _audit(large.site, receipts)
    ratios = {
        name: [at_large / at_small for at_small, at_large in zip(*pair, strict=True)] for name, pair in times.items()
    }
    figures = {
        "milliseconds": {
            name: dict(zip(("small", "large"), map(spread, pair), strict=True)) for name, pair in times.items()
        },
        "server_megabytes": memory,
        "audit": audit,
        "deal_index": index_cost | {"bytes_a_round": index_bytes},
    }
    headings = ["Call", f"ms at {options.rounds // 10:,}", f"ms at {options.rounds:,}", "Ratio"]
    rows = [[name, *(show(spread(each)) for each in (*times[name], ratios[name]))] for name in times]
    flat = [ratios[name] for name in ratios if name not in (*UNINDEXED, *SUMMED_OR_DEALT)]
    verdicts = [
        *(verdict(f"Ten times the rounds: {name}", ratios[name], at_most=1.5) for name in SUMMED_OR_DEALT),
        verdict("The worst other ratio, a rare stake aside", max(flat, key=statistics.median), at_most=1.25),
        verdict("`audit` on one core ÷ its signature checks", [audit["record_us"] / audit["signature_us"]], at_most=3),
        verdict("`audit` on all cores, peak MB of its processes together", [audit["megabytes"]], at_most=300),
        verdict("Server, peak MB", [max(memory)], at_most=200),
        verdict(
            "Server MB, at the end ÷ after a tenth of the rounds", [memory[-1] / memory[FILL_STEPS // 10]], at_most=1.1
        ),
        verdict("Disk, bytes a round", [disk / options.rounds], at_most=1200),
    ]
    costs = [[work, *(show(each[name]) for name in INDEX_COSTS)] for work, each in index_cost.items()]
    shown = table([f"With the index of deals ({index_bytes} bytes a round) ÷ without", *INDEX_COSTS.values()], costs)
    return figures, f"{table(headings, rows)}\n{shown}", verdicts


def fill(target, rounds, postmaster):
    memory = []
    for _ in range(FILL_STEPS):
        measure(target, Work(in_flight=8, slips_a_call=100), rounds // FILL_STEPS, postmaster)
        memory.append(target.process.memory_info().rss / MEGABYTE)
    come_to_rest(target)
    return memory


def come_to_rest(target):
    wait_until(lambda: target.sql(_IS_SUMMED)[0][0], 600)
    # As autovacuum and the checkpointer would, but not in the middle of a timing.
    target.sql("VACUUM ANALYZE")
    target.sql("CHECKPOINT")


def _sample_rounds(target):
    ids = target.sql(f"SELECT round_id::text FROM rounds ORDER BY random() LIMIT {SAMPLES}")
    with Connection(target.address) as connection:
        requests = (game_pb2.GetRoundRequest(round_id=round_id) for (round_id,) in ids)
        return [connection.game.GetRound(each, metadata=target.metadata).round for each in requests]


def _reads(connection, played):
    """Each way to look for one round."""
    cards = [*played.player_hand.cards, *played.banker_hand.cards]
    end = type(played.played_at)()
    end.FromMicroseconds(played.played_at.ToMicroseconds() + 1)
    start = type(played.played_at)()
    start.FromMicroseconds(played.played_at.ToMicroseconds() - 100_000)
    filters = {
        "no filter": {},
        "player": {"player_id": played.player_id},
        "table": {"table_id": played.table_id},
        "time": {"start_time": start, "end_time": end},
        "winner": {"winner": round_pb2.WINNER_TIE},
        "number": {"number": random.randint(1, 5)},
        "request id": {"request_id": played.request_id},
        "one card": {"cards": cards[:1]},
        "a usual stake": {"stake": 120},
        "a whole deal and its time": {"cards": cards, "start_time": start, "end_time": end},
        "a whole deal and its player": {"cards": cards, "player_id": played.player_id},
        "a whole deal alone": {"cards": cards},
        "four cards": {"cards": cards[:4]},
        "a stake that nobody made": {"stake": 980},
    }
    return {
        "`GetRound`": (connection.game.GetRound, game_pb2.GetRoundRequest(round_id=played.round_id)),
        "`GetProof`": (connection.audit.GetProof, audit_pb2.GetProofRequest(round_id=played.round_id)),
        "`GetReport` by day": (connection.audit.GetReport, audit_pb2.GetReportRequest(time_zone="Europe/Berlin")),
        **{
            f"`ListRounds`: {name}": (
                connection.game.ListRounds,
                game_pb2.ListRoundsRequest(page_size=PAGE_SIZE, **each),
            )
            for name, each in filters.items()
        },
    }


def _time_reads(small, large, passes):
    times = {}
    with Connection(small.address) as to_small, Connection(large.address) as to_large:
        for _ in range(passes):
            taken = {}
            for number, pair in enumerate(zip(_sample_rounds(small), _sample_rounds(large), strict=True)):
                reads = _reads(to_small, pair[0]), _reads(to_large, pair[1])
                for name in (each for each in reads[0] if each not in UNINDEXED or number < 2):
                    for size, target in random.sample([(0, small), (1, large)], 2):
                        method, request = reads[size][name]
                        started = time.perf_counter()
                        method(request, metadata=(("authorization", f"Bearer {target.audit_key}"),))
                        taken.setdefault((name, size), []).append((time.perf_counter() - started) * 1000)
            for (name, size), milliseconds in taken.items():
                times.setdefault(name, ([], []))[size].append(statistics.median(milliseconds))
    return times


def _time_deal_index(target, passes, postmaster):
    """Hiding the index from PostgreSQL spoils it, so nothing may search after this."""
    works = {"1 in flight": (Work(in_flight=1), 600), "64 in flight": (Work(), PLAY_ROUNDS)}
    ratios = {work: [] for work in works}
    for number, work in itertools.product(range(passes), works):
        runs = {}
        for kept in (True, False)[:: -1 if number % 2 else 1]:
            hide = "UPDATE pg_index SET indisvalid = false, indisready = %s WHERE indexrelid = %s::regclass"
            target.sql(hide, kept, indexes.DEALS)
            target.sql("GRANT SELECT ON rounds TO CURRENT_USER")  # Makes every session read the table's indexes again.
            runs[kept] = measure(target, *works[work], postmaster)
        ratios[work].append({name: runs[True][name] / runs[False][name] for name in INDEX_COSTS})
    return {work: summarise(each) for work, each in ratios.items()}


def _audit(site, receipts):
    signature_us = [_time_signatures(site, receipts)]
    one_core, records, _ = _run_audit(site, "--jobs", "1")
    signature_us.append(_time_signatures(site, receipts))
    all_cores, _, megabytes = _run_audit(site)
    return {
        "records": records,
        "record_us": one_core / records * 1e6,
        "signature_us": statistics.mean(signature_us),
        "seconds_on_all_cores": all_cores,
        "megabytes": megabytes,
    }


def _time_signatures(site, receipts):
    key = site.keyring.signing_key.verifier
    signed = [(each.body, base64.b64decode(each.signature)) for each in random.choices(receipts, k=SIGNATURE_CHECKS)]
    started = time.perf_counter()
    if not all(key.verifies(body, signature) for body, signature in signed):
        raise AssertionError("a stored signature does not hold")
    return (time.perf_counter() - started) / SIGNATURE_CHECKS * 1e6


def _run_audit(site, *flags):
    command = [*BACCARAT, "audit", "--json", *map(str, site.flags), "--key", site.key, *flags]
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment()) as process:
        while True:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            with suppress(subprocess.TimeoutExpired):
                report = json.loads(process.communicate(timeout=0.2)[0])
                break
    if not report["passed"]:
        raise AssertionError(f"the audit failed: {report['findings'][:3]}")
    return time.perf_counter() - started, report["sealed_checked"], peak / MEGABYTE
