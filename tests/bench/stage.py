"""The servers under test, each a process of its own, with their players seated and funded."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil
import psycopg

from baccarat import Client, Connection
from baccarat.api.access import Role, new_api_key
from tests.bench import fund
from tests.support.citus import Citus
from tests.support.release import HEAD
from tests.support.server import Server
from tests.support.site import Site

# What a small production server would have. fsync and synchronous_commit are on.
SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "4GB"}
PLAYERS = [f"player-{number:05}" for number in range(10_000)]
TABLES = "".join(f'[tables.{game}]\ngame = "{game}"\nwallet = "credits"\n' for game in ("three-card", "punto-banco"))
HOST_TABLE = '[tables.host]\ngame = "punto-banco"\n'
SIX_SPOTS = ("player", "banker", "tie", "player_pair", "banker_pair", "player_bonus")
SIDE_BETS_TABLE = '[tables.side-bets]\ngame = "punto-banco"\nwallet = "credits"\ndecks = 8\n' + "".join(
    f"paytable.{spot} = {{}}\n" for spot in SIX_SPOTS
)


@dataclass
class Target:
    """`url` is the database that holds the rounds that it answers with, if there is one."""

    address: str
    process: psutil.Process
    url: str | None = None
    metadata: tuple = ()
    site: Site | None = None
    rules_ids: dict | None = None
    audit_key: str | None = None
    http: str | None = None
    tokens: dict | None = None
    admin_key: str | None = None
    verifier_key: str | None = None

    def sql(self, statement, *parameters):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None


def cpu_seconds(process):
    """With that of its children, alive or ended."""
    seconds = sum(process.cpu_times()[:4])
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return seconds


def postmaster_of(postgres):
    return psutil.Process(int((postgres.data_dir / "postmaster.pid").read_text().split()[0]))


@contextmanager
def baseline(*arguments, module="tests.bench.baselines"):
    with subprocess.Popen([sys.executable, "-m", module, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield Target(process.stdout.readline().decode().strip(), psutil.Process(process.pid))
        finally:
            process.kill()


@contextmanager
def textbook(postgres):
    with baseline("textbook", url := postgres.url(postgres.create_database())) as target:
        target.url = url
        target.sql("INSERT INTO players SELECT unnest(%s::text[]), %s", PLAYERS, fund.CREDITS)
        yield target


@contextmanager
def product(
    postgres, folder, players=PLAYERS, release=HEAD, tables_file=TABLES, more_flags=(), command=None, past=None
):
    """The whole of it: an API key, credits, signing, sealing, metrics, and a log line a round.

    No other release touches the database. `past` is given the site while that is still empty.
    """
    site = Site(folder, postgres.url(postgres.create_database()))
    release.run("migrate", *site.flags)
    if isinstance(postgres, Citus):
        release.run("distribute", "--database-url", site.url)
    (folder / "tables.toml").write_text(tables_file)
    if past:
        past(site)
    (folder / "players.txt").write_text("\n".join(players))
    release.run_python("-P", fund.__file__, folder, site.url)
    keys, hashes = zip(*map(new_api_key, (Role.PLAY, Role.AUDIT, Role.ADMIN)), strict=True)
    key, audit_key, admin_key = keys
    flags = ["--tables", folder / "tables.toml", "--api-key-hash", ",".join(hashes), "--probe-listen", "127.0.0.1:0"]
    with Server(*site.flags, *flags, *more_flags, command=command or release.command) as server:
        with Connection(server.address, api_key=key) as connection:
            rules_ids = {name: table.rules_id for name, table in Client(connection).tables().items()}
        metadata = (("authorization", f"Bearer {key}"),)
        tokens = dict(zip(players, (folder / "tokens.txt").read_text().split(), strict=True))
        process = psutil.Process(server.process.pid)
        yield Target(
            server.address,
            process,
            site.url,
            metadata,
            site,
            rules_ids,
            audit_key,
            server.http,
            tokens,
            admin_key,
            server.verifier_key,
        )
