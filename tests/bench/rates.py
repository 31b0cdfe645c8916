"""The service against its two baselines, in interleaved runs."""

from tests.bench.figures import show, summarise, table, verdict
from tests.bench.load import Work, measure
from tests.bench.stage import HOST_TABLE, PLAYERS, TABLES, baseline, product, textbook

WARM_UP_ROUNDS = 300
OFFERED_RATE = 1000

MANY, ALONE, NEW_PLAYERS = "64 in flight", "1 in flight", "64 in flight, every player new"
ONE_PLAYER, BATCHES, STEADY = (
    "64 in flight, one player",
    "`PlayRounds`, 8 × 100 in flight",
    f"{OFFERED_RATE:,} a second",
)
BROWSER = "64 browsers"
# Few enough that each token makes several calls, as in a sitting.
SITTING = tuple(PLAYERS[:1000])
WORK = {
    BROWSER: Work(browser=True, players=SITTING),
    MANY: Work(),
    NEW_PLAYERS: Work(new_players=True),
    ALONE: Work(in_flight=1),
    ONE_PLAYER: Work(players=(PLAYERS[0],)),
    BATCHES: Work(in_flight=8, slips_a_call=100),
    STEADY: Work(rate=OFFERED_RATE),
}
# The runs of one pass, with those that are compared side by side.
RUNS = [
    *[(MANY, "textbook"), (MANY, "baccarat"), (MANY, "empty"), (BATCHES, "baccarat"), (NEW_PLAYERS, "baccarat")],
    *[(ONE_PLAYER, "baccarat"), (BROWSER, "baccarat")],
    *[(ALONE, "textbook"), (ALONE, "baccarat"), (ALONE, "empty"), (STEADY, "baccarat"), (STEADY, "empty")],
]
COLUMNS = {
    "rounds_per_second": "Rounds/s",
    "median_ms": "Median ms",
    "p99_ms": "p99 ms",
    "server_cpu_us": "Server CPU µs a round",
    "database_cpu_us": "PostgreSQL CPU µs a round",
}


def run(postgres, postmaster, folder, options, note):
    runs = {key: [] for key in RUNS}
    with (
        baseline("empty") as empty,
        textbook(postgres) as by_the_book,
        product(postgres, folder / "rates", tables_file=TABLES + HOST_TABLE) as service,
    ):
        targets = {"empty": empty, "textbook": by_the_book, "baccarat": service}
        rates = {}
        for work, name in RUNS:
            rounds = WARM_UP_ROUNDS * (10 if WORK[work].in_flight > 1 and name != "textbook" else 1)
            rates[work, name] = measure(targets[name], WORK[work], rounds, postmaster)["rounds_per_second"]
        for number in range(options.passes):
            note(f"rates: pass {number + 1} of {options.passes}")
            for work, name in RUNS[:: -1 if number % 2 else 1]:
                rounds = max(200, round(rates[work, name] * options.seconds, -2))
                runs[work, name].append(measure(targets[name], WORK[work], int(rounds), postmaster))
    figures = [{"work": work, "server": name, **summarise(each)} for (work, name), each in sorted(runs.items())]
    rows = [[each["work"], each["server"], *(show(each[name]) for name in COLUMNS)] for each in figures]
    return figures, table(["Work", "Server", *COLUMNS.values()], rows), list(_verdicts(runs))


def _verdicts(runs):
    def ratios(figure, work, other):
        return [ours[figure] / theirs[figure] for ours, theirs in zip(runs[work, "baccarat"], runs[other], strict=True)]

    rate = "rounds_per_second"
    yield verdict("64 in flight: rate ÷ the empty call's", ratios(rate, MANY, (MANY, "empty")), at_least=0.6)
    yield verdict("The same, with every player new", ratios(rate, NEW_PLAYERS, (MANY, "empty")), at_least=0.5)
    yield verdict("64 in flight: rate ÷ the textbook's", ratios(rate, MANY, (MANY, "textbook")), at_least=8)
    yield verdict("64 in flight: p99 ÷ the empty call's", ratios("p99_ms", MANY, (MANY, "empty")), at_most=3)
    yield verdict("A lone call's median ÷ the textbook's", ratios("median_ms", ALONE, (ALONE, "textbook")), at_most=0.6)
    yield verdict("`PlayRounds` rounds ÷ the empty call's rate", ratios(rate, BATCHES, (MANY, "empty")), at_least=2)
    yield verdict("One player's rate ÷ many players'", ratios(rate, ONE_PLAYER, (MANY, "baccarat")), at_least=0.5)
    longest = max(each["longest_unsealed_ms"] for of_one_kind in runs.values() for each in of_one_kind)
    yield verdict("The longest wait to be sealed, ms", [longest], at_most=1000)
