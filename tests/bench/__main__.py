"""The benchmark: make bench ARGS=--help. docs/operator/performance.md gives its method. Run it on an idle machine."""

import argparse
import json
import os
import platform
import sys
import tempfile
from pathlib import Path

from tests.bench import (
    floods,
    interfaces,
    limits,
    neighbours,
    rates,
    release,
    reports,
    scale,
    shards,
    support,
    wallet,
    witnesses,
)
from tests.bench.figures import verdicts_table
from tests.bench.stage import SETTINGS, postmaster_of
from tests.support.postgres import Postgres

PARTS = {
    "rates": rates,
    "interfaces": interfaces,
    "floods": floods,
    "scale": scale,
    "support": support,
    "reports": reports,
    "neighbours": neighbours,
    "limits": limits,
    "release": release,
    "wallet": wallet,
    "witnesses": witnesses,
    "shards": shards,
}


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", choices=PARTS, help="run one part; shards, which needs Citus, runs only so")
    parser.add_argument("--passes", type=int, default=5, help="how often each run is made (5)")
    parser.add_argument("--seconds", type=float, default=3, help="about how long each run of the rates takes (3)")
    parser.add_argument("--rounds", type=int, default=1_000_000, help="the larger database's rounds (1000000)")
    parser.add_argument("--history", type=int, default=10_000, help="a limited player's rounds (10000)")
    parser.add_argument("--json", type=Path, default=Path("dist/bench.json"), help="where the figures go too")
    options = parser.parse_args()
    options.json.parent.mkdir(parents=True, exist_ok=True)
    with Postgres(SETTINGS) as postgres, tempfile.TemporaryDirectory() as folder:
        postmaster = postmaster_of(postgres)
        database = postgres.run("postgres", "--version").stdout.split()[2]
        machine = (
            f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, PostgreSQL {database}"
        )
        print(f"{machine}. Medians of {options.passes} passes, with the least and the most.\n")
        results = {"machine": machine, "passes": options.passes, "targets": []}
        for name in [options.only] if options.only else [name for name in PARTS if name != "shards"]:
            results[name], shown, verdicts = PARTS[name].run(postgres, postmaster, Path(folder), options, _note)
            results["targets"] += verdicts
            print(shown, flush=True)
    if results["targets"]:
        print(verdicts_table(results["targets"]))
    options.json.write_text(json.dumps(results, indent=2) + "\n")


def _note(step):
    print(step, file=sys.stderr, flush=True)


main()
