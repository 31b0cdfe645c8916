"""The working tree against release 1.0, in interleaved runs."""

from dataclasses import replace

from tests.bench.figures import show, summarise, table, verdict
from tests.bench.load import Work, measure
from tests.bench.stage import SIDE_BETS_TABLE, TABLES, product
from tests.support.release import released

WORK = {
    "1 in flight": Work(in_flight=1),
    "64 in flight": Work(),
    "`PlayRounds`, 8 × 100 in flight": Work(in_flight=8, slips_a_call=100),
}
COLUMNS = {"rounds_per_second": "Rounds/s", "server_cpu_us": "Server CPU µs", "database_cpu_us": "PostgreSQL CPU µs"}
OLD, NEW = "1.0", "this tree"
SIX = "this tree, six spots a slip"
# The least share of 1.0's rate, on its own plain slips, that each must reach.
SHARES = {NEW: 0.9, SIX: 0.7}


def run(postgres, postmaster, folder, options, note):
    runs = {(work, name): [] for work in WORK for name in (OLD, NEW, SIX)}
    with (
        product(postgres, folder / "old", release=released(OLD)) as old,
        product(postgres, folder / "new", tables_file=TABLES + SIDE_BETS_TABLE) as new,
    ):

        def play(work, name, rounds):
            return measure(old if name == OLD else new, replace(WORK[work], six_spots=name == SIX), rounds, postmaster)

        rates = {}
        for work, name in runs:
            rates[work, name] = play(work, name, 200 if WORK[work].in_flight == 1 else 2000)["rounds_per_second"]
        for number in range(options.passes):
            note(f"release: pass {number + 1} of {options.passes}")
            for work, name in list(runs)[:: -1 if number % 2 else 1]:
                rounds = int(max(200, round(rates[work, NEW] * options.seconds, -2)))
                runs[work, name].append(play(work, name, rounds))
    figures = [{"work": work, "server": name, **summarise(each)} for (work, name), each in runs.items()]
    rows = [[each["work"], each["server"], *(show(each[name]) for name in COLUMNS)] for each in figures]
    verdicts = [
        verdict(f"{work}, {name}: rate ÷ 1.0's", _ratios(runs[work, name], runs[work, OLD]), at_least=share)
        for work in WORK
        for name, share in SHARES.items()
    ]
    return figures, table(["Work", "Server", *COLUMNS.values()], rows), verdicts


def _ratios(ours, theirs):
    return [a["rounds_per_second"] / b["rounds_per_second"] for a, b in zip(ours, theirs, strict=True)]
