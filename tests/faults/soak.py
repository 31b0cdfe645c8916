"""The long run. It prints the figures in docs/contributor/development.md, and exits 1 if a check or a limit fails."""

import argparse
import os
import platform
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

import psutil

from tests.faults.calls import TABLE_IDS, WALLET_TABLE
from tests.faults.catalogue import FAULTS, RACES, WAGER_KILLS, WALLET_FAULTS
from tests.faults.databases import Databases
from tests.faults.harness import POOL_SIZE, Harness
from tests.faults.history import UNANSWERED
from tests.faults.load_faults import overload_wave
from tests.shards.cluster import Cluster
from tests.shards.faults import NODE_FAULTS, REPLICA_FAULTS
from tests.support.citus import HOW_TO_INSTALL, is_installed

WALLET_CYCLE = WALLET_FAULTS + WAGER_KILLS
CYCLE = FAULTS + 3 * RACES + WALLET_CYCLE
CITUS_CYCLE = 2 * NODE_FAULTS + REPLICA_FAULTS + WALLET_CYCLE
MOSTLY_THE_WALLET = TABLE_IDS + 8 * (WALLET_TABLE,)
CLOSING_ROUNDS = 20_000
CLOSING_WAVES = 30
# A replica's first waves raise its memory to a level at which it then stays.
WARM_UP_WAVES = 20
RESUME_SECONDS = 5
WITNESS_SECONDS = 10
GROWTH_MIB = 10
# Under overload, single readings swing by up to 18 MiB with no trend.
SWING_MIB = 25
# The name of a figure, its row in the table, its unit, and the most that it may be.
FIGURES = (
    ("crash", "Serving again after a crashed PostgreSQL's return", "s", RESUME_SECONDS),
    ("worker down", "Serving the other workers' players after a worker's crash", "s", RESUME_SECONDS),
    ("failover", "Serving again after a promotion", "s", RESUME_SECONDS),
    ("black hole", "Serving again after a black hole's end", "s", RESUME_SECONDS),
    ("kill", "The other replica's next round and proof, after SIGKILL", "s", RESUME_SECONDS),
    ("freeze", "The same, past the locks of a frozen replica", "s", RESUME_SECONDS),
    ("half statement", "The same, past the locks of a half-sent statement", "s", RESUME_SECONDS),
    ("wallet", "Serving other tables while the wallet is slow or down", "s", RESUME_SECONDS),
    ("witness", "A round's quorum, with one of three witnesses down", "s", WITNESS_SECONDS),
    ("rolling", "Failed attempts in a rolling restart", "", 0),
    ("connections", "A replica's database connections after a fault", "", POOL_SIZE),
    ("memory", "A replica's growth from the first wave of deadlines or overload to the third", "MiB", SWING_MIB),
    ("wave memory", f"Its growth over {CLOSING_WAVES} waves, first ten to last ten", "MiB", GROWTH_MIB),
    ("steady memory", f"Its growth over {CLOSING_ROUNDS:,} rounds or more without a fault", "MiB", GROWTH_MIB),
)
# A check reads every round, so one after each fault would take most of the time.
FAULTS_A_CHECK = 5


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="decides the faults' order and the clients' choices")
    parser.add_argument("--faults", type=int, default=3 * len(CYCLE), help="how many to inject")
    parser.add_argument("--rounds", type=int, default=100_000, help="the fewest to play")
    parser.add_argument("--only", choices=["wallet"], help="inject only its faults, and play mostly at its table")
    parser.add_argument("--citus", action="store_true", help="run on a coordinator and its workers, with their faults")
    options = parser.parse_args()
    if options.citus and not is_installed():
        parser.error(HOW_TO_INSTALL)
    started = time.monotonic()
    cycle, databases = (CITUS_CYCLE, Cluster) if options.citus else (CYCLE, Databases)
    cycle, table_ids = (WALLET_CYCLE, MOSTLY_THE_WALLET) if options.only else (cycle, TABLE_IDS)
    with Harness(options.seed, table_ids=table_ids, databases=databases) as harness:
        soak(harness, schedule(cycle, options.seed, options.faults))
        if options.only or options.citus:
            harness.load.haste = 8
            harness.play_on(options.rounds - len(harness.history.rounds))
        else:
            look_for_slow_leaks(harness, options.rounds)
        with harness.load.paused():
            harness.check(from_start=True)
            verdict = harness.audit(*harness.accepted)
        assert verdict["passed"], verdict["findings"]
        print("", *summary(harness, options, verdict, time.monotonic() - started), sep="\n")
        print("", *table(harness.figures), sep="\n")
    over = [row for name, row, _, limit in FIGURES if max(harness.figures[name], default=0) > limit]
    sys.exit(f"\nOver the limit: {'; '.join(over)}" if over else 0)


def schedule(cycle, seed, count):
    random, faults = Random(seed), []
    while len(faults) < count:
        faults += random.sample(cycle, len(cycle))
    return faults[:count]


def soak(harness, faults):
    harness.load.haste = 2
    for number, fault in enumerate(faults, 1):
        print(f"{number:>3} {fault.__name__}: ", end="", file=sys.stderr, flush=True)
        print(harness.inject(fault), file=sys.stderr)
        if number % FAULTS_A_CHECK:
            harness.check_connections()
        else:
            harness.check()


def look_for_slow_leaks(harness, rounds):
    """Faults restart the replicas too often for one to show, so the run ends with a stretch that has no restart."""
    harness.load.haste = 8
    stretch = min(rounds, CLOSING_ROUNDS)
    harness.play_on(stretch // 4)
    before = {replica: replica.memory_mib() for replica in harness.replicas}
    harness.play_on(max(stretch, rounds - len(harness.history.rounds)))
    harness.figures["steady memory"] = [replica.memory_mib() - was for replica, was in before.items()]
    harness.load.haste = 1
    victim, memory = harness.replicas[0], []
    for _ in range(WARM_UP_WAVES + CLOSING_WAVES):
        overload_wave(harness, victim)
        memory.append(victim.memory_mib())
    del memory[:WARM_UP_WAVES]
    harness.figures["wave memory"] = [statistics.mean(memory[-10:]) - statistics.mean(memory[:10])]


def summary(harness, options, verdict, seconds):
    history = harness.history
    [(postgres,)] = harness.databases.sql("SHOW server_version")
    steps = Counter(line.step for line in harness.wallet.read_books()[1])
    only = ("--citus " if options.citus else "") + (f"--only {options.only} " if options.only else "")
    return [
        f'`make soak ARGS="{only}--seed {options.seed} --faults {options.faults} --rounds {options.rounds}"` took '
        f"{seconds / 60:.1f} minutes, and every check passed.",
        f"Hardware: {os.cpu_count()} cores of {processor()} and {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"shared by all the processes. {platform.system()}, Python {platform.python_version()}, "
        f"PostgreSQL {postgres.split()[0]}.",
        "",
        "| Count | |",
        "|---|--:|",
        f"| Faults that landed | {options.faults:,} |",
        f"| Faults that missed, and were injected again | {len(harness.figures['missed']):,} |",
        f"| Rounds answered and kept | {len(history.rounds):,} |",
        f"| Rounds lost in {len(harness.abandoned)} restores, all reported | {len(history.lost):,} |",
        f"| Attempts with an unknown outcome | {history.outcomes[UNANSWERED]:,} |",
        f"| Attempts shed as overload | {history.outcomes['OVERLOADED']:,} |",
        f"| Slips cancelled | {len(history.cancelled):,} |",
        f"| Debits at the wallet | {steps['bet']:,} |",
        f"| Of those, rolled back | {steps['rollback']:,} |",
        f"| Attempts refused by a loss limit | {history.outcomes['LOSS_LIMIT_REACHED']:,} |",
        f"| Attempts refused by an exclusion | {history.outcomes['PLAYER_EXCLUDED']:,} |",
        f"| Transfers | {len(history.transfers):,} |",
        f"| Refunds | {len(history.refunds):,} |",
        f"| Checkpoints compared | {len(history.checkpoints):,} |",
        f"| Records audited | {verdict['sealed_checked']:,} |",
    ]


def table(figures):
    yield "| Figure | Samples | Median | Worst | Limit |"
    yield "|---|--:|--:|--:|--:|"
    for name, row, unit, limit in FIGURES:
        if values := figures[name]:
            median, worst = (
                f"{each:.1f} {unit}" if unit else f"{each:g}" for each in (statistics.median(values), max(values))
            )
            yield f"| {row} | {len(values)} | {median} | {worst} | {f'{limit} {unit}'.strip()} |"


def processor():
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())


if __name__ == "__main__":
    main()
