"""`baccarat simulate`. Nothing from its extra is imported until it runs, so `--help` needs none of it."""

import platform
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from baccarat.base.files import PUBLIC, writing_together
from baccarat.base.process import count_cores
from baccarat.base.text import check_id, count
from baccarat.cli.commands.odds import Tables, name_rules
from baccarat.cli.options import Jobs
from baccarat.cli.output import answer, columns, progress
from baccarat.cli.render.html import render
from baccarat.cli.render.words import describe_rules
from baccarat.game.games.lines import show_name
from baccarat.game.odds.chance import CONFIDENCE
from baccarat.game.tables import Table
from baccarat.simulation.dealing import CSV_HEADER, play_rounds

# With fewer, some cell of a chi-square test would expect under 9 deals.
MIN_ROUNDS = 50_000
MAX_ROUNDS = 10_000_000_000
EXTRA = ("numpy", "scipy", "matplotlib")


def simulate(
    chosen: Tables,
    rounds: Annotated[int, typer.Option(min=MIN_ROUNDS, max=MAX_ROUNDS, help="To play at each table.")] = 1_000_000,
    seed: Annotated[str | None, typer.Option(help="Makes the run repeatable. Without it, seeds are random.")] = None,
    jobs: Jobs = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The report, or simulation-TIME.html.")] = None,
    cards: Annotated[Path | None, typer.Option(help="Also write each round's cards, as CSV. For one table.")] = None,
) -> None:
    """Play many rounds through the real deal and settlement, and test them for fairness at 99% jointly."""
    if missing := ", ".join(name for name in EXTRA if find_spec(name) is None):
        raise ValueError(f"simulate needs {missing}; in a clone of the repository, run: pip install '.[simulate]'")
    started_at, started = datetime.now(UTC), time.monotonic()
    output = output or Path(f"simulation-{started_at:%Y%m%d-%H%M%S}.html")
    if seed is not None:
        check_id(seed, "--seed")
    if cards and len(chosen) > 1:
        raise ValueError("--cards holds the rounds of one table; name it with --table")
    if cards and cards.resolve() == output.resolve():
        raise ValueError("--cards and --output name the same file")
    # Opened first, so that a bad path is found before the long part.
    with writing_together([output, cards] if cards else [output], mode=PUBLIC) as files:
        runs = [_run(table, rounds, jobs or count_cores(), seed, files[1] if cards else None) for table in chosen]
        tables, plots = zip(*runs, strict=True)
        result = _judge([test for table in tables for test in table["tests"]]) | {
            "tables": tables,
            "seed": seed,
            "started_at": started_at.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - started, 1),
            "versions": {"python": platform.python_version()} | {n: version(n) for n in ("baccarat-service", *EXTRA)},
            "report": str(output),
            "cards": cards and str(cards),
        }
        helpers = {"families": _families, "spot_row": _spot_row, "conclusion": _conclusion(result)}
        files[0].write(render("simulation.html", result=result, tables=tables, plots=plots, **helpers))
    answer(result, _describe(result), failed=not result["passed"])


def _run(table: Table, rounds: int, jobs: int, seed: str | None, raw: BinaryIO | None) -> tuple[Any, dict[str, str]]:
    """A table's figures, as JSON, and its plots."""
    from baccarat.simulation import battery, plots

    sample = battery.Sample(table.rules)
    if raw:
        raw.write(CSV_HEADER)
    # Tables get different deals from one seed.
    batches = play_rounds(table.terms, rounds, jobs, None if seed is None else (seed, table.table_id))
    with progress(f"{table.rules.game} rounds") as advance, closing(batches):
        for batch in batches:
            sample.add(batch)
            if raw:
                raw.write(batch.as_csv())
            advance(sample.rounds, rounds)
    names = {"table_id": table.table_id, **name_rules(table.rules), "summary": describe_rules(table.rules)}
    dealt = {"rounds": rounds, "cards_sha256": sample.digest.hexdigest(), "spots": list(sample.sum_spots())}
    return {**names, **dealt, "tests": list(map(asdict, battery.examine(sample)))}, plots.draw(sample, table.table_id)


def _judge(tests: list[dict[str, Any]]) -> dict[str, Any]:
    """Mark each test of every table as passed or not, and give the run's verdict."""
    from baccarat.simulation.battery import least_p_value

    least = least_p_value(tests)
    for test in tests:
        test["passed"] = test["p_value"] >= least
    failed = sum(not test["passed"] for test in tests)
    return {
        "passed": not failed,
        "tests": len(tests),
        "failed": failed,
        "confidence": CONFIDENCE,
        "least_p_value": least,
    }


def _families(table: dict[str, Any]) -> list[dict[str, Any]]:
    families = [(name, list(tests)) for name, tests in groupby(table["tests"], lambda test: test["family"])]
    return [{"name": name, "tests": tests, "worst": min(tests, key=lambda t: t["p_value"])} for name, tests in families]


def _conclusion(result: dict[str, Any]) -> tuple[str, str]:
    tests, least = count(result["tests"], "test"), f"{result['least_p_value']:.2g}"
    if result["passed"]:
        return "Passed.", f"None of {tests} has a p-value under {least}, the threshold for {CONFIDENCE:.0%} jointly."
    return "FAILED.", (
        f"{result['failed']} of {tests} fell under the p-value of {least}. A fair deal fails up to 1 run in 100, "
        "narrowly; a fault fails again, and worse with more rounds. Keep this report beside that of any second run."
    )


def _describe(result: dict[str, Any]) -> Iterator[str]:
    for table in result["tables"]:
        yield from (f"{table['table_id']}: {table['rounds']:,} rounds of {table['summary']}", "")
        headings = ["Spot", ">Won", ">Chance", ">Return", ">Expected", ">99% range"]
        yield from (*columns(headings, map(_spot_row, table["spots"])), "")
        yield from (*columns(["Tests", ">Number", ">Least p-value", "Result"], map(_family_row, _families(table))), "")
    yield " ".join(_conclusion(result))
    yield from (f"Wrote {path}" for path in (result["report"], result["cards"]) if path)


def _spot_row(spot: dict[str, Any]) -> list[str]:
    shares = (f"{spot[key]:.3%}" for key in ("win_share", "win_chance", "actual_return", "expected_return"))
    return [show_name(spot["spot"]), *shares, f"{spot['low_return']:.3%} to {spot['high_return']:.3%}"]


def _family_row(family: dict[str, Any]) -> list[object]:
    worst = family["worst"]
    outcome = "passed" if worst["passed"] else f"FAILED: {worst['subject']}"
    return [family["name"], len(family["tests"]), f"{worst['p_value']:.2g}", outcome]
