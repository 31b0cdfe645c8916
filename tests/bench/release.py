"""The working tree against release 1.1, in interleaved runs."""

from tests.bench import rates
from tests.bench.figures import show, summarise, table, verdict
from tests.bench.load import Work, measure
from tests.bench.rates import ALONE, BATCHES, BROWSER, MANY, NEW_PLAYERS, SITTING
from tests.bench.stage import HOST_TABLE, SETTINGS, SIDE_BETS_TABLE, TABLES, postmaster_of, product
from tests.support.postgres import Postgres
from tests.support.release import released

# The lone call comes first, before the other work has left PostgreSQL anything to vacuum.
TABLES_ALONE, TABLES_MANY = "`ListTables`, 1 browser", "`ListTables`, 64 browsers"
WORK = {ALONE: rates.WORK[ALONE], TABLES_ALONE: Work(in_flight=1, browser=True, lists_tables=True, players=SITTING)}
WORK[TABLES_MANY] = Work(browser=True, lists_tables=True, players=SITTING)
WORK |= {name: rates.WORK[name] for name in (BROWSER, MANY, NEW_PLAYERS, BATCHES)}
WORK["64 in flight, six spots a slip"] = Work(six_spots=True)
OLD, NEW = "1.1", "this tree"


def run(postgres, postmaster, folder, options, note):
    runs, tables = {(work, name): [] for work in WORK for name in (OLD, NEW)}, TABLES + SIDE_BETS_TABLE + HOST_TABLE
    # Each has a PostgreSQL of its own, so that neither is charged for the other's polling and upkeep.
    with (
        Postgres(SETTINGS) as other,
        product(other, folder / "old", release=released(OLD), tables_file=tables) as old,
        product(postgres, folder / "new", tables_file=tables) as new,
    ):
        targets = {OLD: (old, postmaster_of(other)), NEW: (new, postmaster)}

        def play(work, name, rounds):
            target, database = targets[name]
            return measure(target, WORK[work], rounds, database)

        for work in WORK:
            note(f"release: {work}")
            rate = min(
                play(work, name, 200 if work in (ALONE, TABLES_MANY) else 2000)["rounds_per_second"] for name in targets
            )
            rounds = int(max(200, round(rate * options.seconds, -2)))
            for number in range(options.passes):
                for name in (NEW, OLD) if number % 2 else (OLD, NEW):
                    runs[work, name].append(play(work, name, rounds))
    figures = [{"work": work, "server": name, **summarise(each)} for (work, name), each in runs.items()]
    rows = [[each["work"], each["server"], *(show(each[name]) for name in rates.COLUMNS)] for each in figures]
    return figures, table(["Work", "Server", *rates.COLUMNS.values()], rows), list(_verdicts(runs))


def _verdicts(runs):
    def ratios(work, figure):
        return [new[figure] / old[figure] for new, old in zip(runs[work, NEW], runs[work, OLD], strict=True)]

    yield verdict(f"A lone call's median ÷ {OLD}'s", ratios(ALONE, "median_ms"), at_most=0.85)
    yield verdict(f"A lone call's PostgreSQL CPU ÷ {OLD}'s", ratios(ALONE, "database_cpu_us"), at_most=0.75)
    yield verdict(f"{TABLES_ALONE}: median ÷ {OLD}'s", ratios(TABLES_ALONE, "median_ms"), at_most=0.25)
    yield verdict(f"{TABLES_MANY}: server CPU ÷ {OLD}'s", ratios(TABLES_MANY, "server_cpu_us"), at_most=0.25)
    for work in (name for name in WORK if not WORK[name].lists_tables):
        target = 1.5 if work == BROWSER else 0.95
        yield verdict(f"{work}: rate ÷ {OLD}'s", ratios(work, "rounds_per_second"), at_least=target)
