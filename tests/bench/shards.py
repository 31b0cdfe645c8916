"""How the database's work divides on Citus, at one, two and four workers. On one machine it can show no speed-up."""

import sys

from tests.bench.figures import show, spread, table
from tests.bench.load import Work, measure
from tests.bench.stage import cpu_seconds, postmaster_of, product
from tests.support import citus

WORKERS = (1, 2, 4)
ROUNDS = 10_000
WORK = Work(in_flight=8, slips_a_call=100)
HEADINGS = [
    *("Workers", "Rounds/s", "Replica CPU µs a round", "Coordinator CPU µs a round", "All workers' CPU µs a round"),
    *("Each worker's share of that", "Coordinator bytes a round", "All workers' bytes a round", "Each one's share"),
]


def run(postgres, postmaster, folder, options, note):
    if not citus.is_installed():
        sys.exit(citus.HOW_TO_INSTALL)
    figures = []
    for workers in WORKERS:
        note(f"shards: {workers} of at most {WORKERS[-1]} workers")
        with citus.Citus(workers) as cluster, product(cluster, folder / f"shards-{workers}") as target:
            figures.append({"workers": workers, **_measure(cluster, target, options.passes)})
    return figures, table(HEADINGS, list(map(_row, figures))), []


def _measure(cluster, target, passes):
    processes, database = list(map(postmaster_of, cluster.nodes)), target.url.rpartition("/")[2]

    def sizes():
        return [
            citus.sql(node, database, "SELECT pg_database_size(current_database())")[0][0] for node in cluster.nodes
        ]

    measure(target, WORK, ROUNDS, processes[0])
    empty, runs, cpu = sizes(), [], []
    for _ in range(passes):
        before = list(map(cpu_seconds, processes))
        runs.append(measure(target, WORK, ROUNDS, processes[0], check=False))
        cpu.append([(cpu_seconds(each) - was) / ROUNDS * 1e6 for each, was in zip(processes, before, strict=True)])
    if target.sql("SELECT count(*) FROM rounds") != [(ROUNDS * (passes + 1),)]:
        raise AssertionError("not every answered round is stored")
    return {
        **{name: spread([run[name] for run in runs]) for name in ("rounds_per_second", "server_cpu_us")},
        "coordinator_cpu_us": spread([each[0] for each in cpu]),
        "workers_cpu_us": spread([sum(each[1:]) for each in cpu]),
        "cpu_us_by_worker": [sum(of_one) / passes for of_one in list(zip(*cpu, strict=True))[1:]],
        "bytes_by_node": [(size - was) / (ROUNDS * passes) for size, was in zip(sizes(), empty, strict=True)],
    }


def _row(figures):
    coordinator, *workers = figures["bytes_by_node"]
    timed = (
        show(figures[name]) for name in ("rounds_per_second", "server_cpu_us", "coordinator_cpu_us", "workers_cpu_us")
    )
    disk = f"{coordinator:,.0f}", f"{sum(workers):,.0f}", _shares(workers)
    return [str(figures["workers"]), *timed, _shares(figures["cpu_us_by_worker"]), *disk]


def _shares(amounts):
    return ", ".join(f"{each / sum(amounts):.0%}" for each in amounts)
