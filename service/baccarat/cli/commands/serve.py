"""`baccarat serve`."""

import asyncio
import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, aclosing, nullcontext
from pathlib import Path
from typing import Annotated

import uvloop

from baccarat.api.access import Access
from baccarat.api.dispatch import Attempt
from baccarat.api.key_hash_file import KeyHashFile
from baccarat.api.observe.logs import LogLevel, Logs
from baccarat.api.replica import Replica
from baccarat.api.transport.http_app import WELCOME_CREDITS
from baccarat.api.transport.listening import Address, Tls
from baccarat.api.transport.sites import parse_origin
from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.process import collect_garbage_seldom
from baccarat.cli.options import DatabaseUrl, DataDir, KeysFile, LateBetSeconds, Schema, TablesFile, setting, split_list
from baccarat.cli.output import program, say, say_json
from baccarat.cli.read.evidence_files import Checkpoints, load_checkpoints
from baccarat.cli.read.trust import load_policy
from baccarat.client.connection import DEFAULT_SERVER
from baccarat.game.tables import DEFAULT_TABLES, DEMO_TABLES, Table, with_credits
from baccarat.game.tables_file import load_tables
from baccarat.game.terms import Wallet
from baccarat.house.group_commit import DEFAULT_MAX_QUEUED
from baccarat.house.house import House
from baccarat.house.opening import open_house
from baccarat.machine.wagers import USUAL_TIMING, WalletTiming

OFF = "off"


def serve(
    grpc_listen: Annotated[str, setting("--grpc-listen", "Where gRPC listens.", metavar="HOST:PORT")] = DEFAULT_SERVER,
    http_listen: Annotated[
        str, setting("--http-listen", "Where Connect, gRPC-Web and the pages listen, or off.", metavar="HOST:PORT")
    ] = "127.0.0.1:8080",
    probe_listen: Annotated[
        str, setting("--probe-listen", "Where /livez, /readyz and /metrics listen.", metavar="HOST:PORT")
    ] = OFF,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    keys_file: KeysFile = None,
    tables: TablesFile = None,
    checkpoint: Checkpoints = None,
    demo: Annotated[bool, setting("--demo", "Play money: credits tables, guests, 10,000 credits each.")] = False,
    rehearsal: Annotated[
        bool, setting("--rehearsal", "A demo for front-end tests, in which a caller can ask for an outcome.")
    ] = False,
    api_key_hash: Annotated[
        list[str] | None,
        setting("--api-key-hash", "From `keys api`. Repeats. With no keys, only loopback is served.", metavar="HASH"),
    ] = None,
    api_key_hash_file: Annotated[
        Path | None,
        setting("--api-key-hash-file", "More hashes, one a line. Removing one revokes it at once.", metavar="FILE"),
    ] = None,
    cors_origin: Annotated[
        list[str] | None, setting("--cors-origin", "A site whose pages may call the service. Repeats.", metavar="URL")
    ] = None,
    tls_cert: Annotated[Path | None, setting("--tls-cert", "The server's PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, setting("--tls-key", "That certificate's key.")] = None,
    tls_client_ca: Annotated[
        Path | None, setting("--tls-client-ca", "Mutual TLS: callers need a certificate from this authority.")
    ] = None,
    wallet_url: Annotated[
        str | None, setting("--wallet-url", "The operator's wallet, which answers Hub88's calls.", metavar="URL")
    ] = None,
    wallet_key_file: Annotated[
        Path | None, setting("--wallet-key-file", "The PEM RSA private key that signs calls to the wallet.")
    ] = None,
    wallet_ca: Annotated[
        Path | None, setting("--wallet-ca", "Trust this PEM certificate for the wallet, not the public authorities.")
    ] = None,
    wallet_allow_http: Annotated[
        bool, setting("--wallet-allow-http", "Call a wallet on another host without TLS, as in a service mesh.")
    ] = False,
    wallet_timeout: Annotated[
        float, setting("--wallet-timeout", "Seconds to wait for each answer of the wallet.", min=0.05, max=60)
    ] = USUAL_TIMING.call_seconds,
    wallet_late_bet_seconds: LateBetSeconds = USUAL_TIMING.late_bet_seconds,
    wallet_refunds: Annotated[
        bool, setting("--wallet-refunds", "Send refunds to the wallet, which must pay a second win for one bet.")
    ] = False,
    witness_policy: Annotated[
        Path | None, setting("--witness-policy", "Have this C2SP policy's witnesses cosign the log.", metavar="FILE")
    ] = None,
    witness_calls_per_day: Annotated[
        int | None, setting("--witness-calls-per-day", "The most calls to each witness, by all replicas.", metavar="N")
    ] = None,
    drain_seconds: Annotated[
        float, setting("--drain-seconds", "How long to go on serving, not ready, after SIGTERM.", min=0, max=600)
    ] = 0,
    max_connection_age: Annotated[
        int, setting("--max-connection-age", "Seconds until a client is asked to connect again.", min=1, max=86_400)
    ] = 300,
    max_queued: Annotated[
        int, setting("--max-queued", "Waiting slips past which more are refused.", min=1, max=1_000_000)
    ] = DEFAULT_MAX_QUEUED,
    log_level: Annotated[
        LogLevel, setting("--log-level", "At info, each call gets a line.", case_sensitive=False)
    ] = LogLevel.INFO,
    otlp_endpoint: Annotated[
        str | None, setting("--otlp-endpoint", "Send traces to this OTLP gRPC collector.", metavar="URL")
    ] = None,
) -> None:
    """Run the service until SIGTERM or Ctrl-C."""
    if (tls_cert or tls_key or tls_client_ca) and not (tls_cert and tls_key):
        raise ValueError("TLS needs both --tls-cert and --tls-key")
    if (wallet_url or wallet_key_file) and not (wallet_url and wallet_key_file):
        raise ValueError("the operator's wallet needs both --wallet-url and --wallet-key-file")
    if wallet_url and (demo or rehearsal):
        raise ValueError(f"--{'demo' if demo else 'rehearsal'} is for play money, so it takes no --wallet-url")
    key_hashes = split_list(api_key_hash)
    key_hash_file = KeyHashFile(api_key_hash_file, key_hashes) if api_key_hash_file else None
    replica = Replica(
        access=key_hash_file.access if key_hash_file else Access(key_hashes) if key_hashes else Access.open(),
        key_hash_file=key_hash_file,
        grpc=Address.parse(grpc_listen, "--grpc-listen"),
        http=None if http_listen == OFF else Address.parse(http_listen, "--http-listen"),
        probe=None if probe_listen == OFF else Address.parse(probe_listen, "--probe-listen"),
        tls=Tls(tls_cert, tls_key, tls_client_ca) if tls_cert and tls_key else None,
        origins=[parse_origin(each) for each in split_list(cors_origin)],
        demo=demo or rehearsal,
        drain_seconds=drain_seconds,
        max_age_seconds=max_connection_age,
    )
    served = load_tables(tables) if tables else DEMO_TABLES if demo else DEFAULT_TABLES
    wallet = None
    if wallet_url and wallet_key_file:
        # Slow to import, and most servers never need it.
        from baccarat.outbound.hub88 import Hub88Wallet

        wallet = Hub88Wallet(
            wallet_url, wallet_key_file, ca_file=wallet_ca, allow_http=wallet_allow_http, tables=served
        )
    witnesses = None
    if policy := load_policy(witness_policy):
        from baccarat.outbound.witnesses import HttpWitnesses

        witnesses = HttpWitnesses(policy, calls_per_day=witness_calls_per_day)
    opening = open_house(
        data_dir,
        database_url=database_url,
        schema=schema,
        keys_file=keys_file,
        tables=with_credits(served) if demo else served,
        max_queued=max_queued,
        welcome_credits=WELCOME_CREDITS if demo else 0,
        checkpoints=load_checkpoints(checkpoint, None),
        rehearsal=rehearsal,
        wallet=wallet,
        wallet_timing=WalletTiming(call_seconds=wallet_timeout, late_bet_seconds=wallet_late_bet_seconds),
        wallet_refunds=wallet_refunds,
        witnesses=witnesses,
    )

    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        closing = aclosing(wallet) if wallet else nullcontext()
        async with closing, opening as house, replica.serving(house, logs, observers) as bound:
            collect_garbage_seldom()
            ports = {"grpc": str(bound.grpc), "http": bound.http_url, "probe": bound.probe and f"http://{bound.probe}"}
            say_json({**ports, "verifier_key": str(house.active_key)}, indent=None)
            say(*_banner(house, bound))
            await stop.wait()

    with Logs(log_level) as logs, ExitStack() as stack:
        observers = [stack.enter_context(_tracing(otlp_endpoint))] if otlp_endpoint else []
        uvloop.run(run())


def _tracing(endpoint: str) -> AbstractContextManager[Callable[[Attempt], None]]:
    try:
        from baccarat.api.observe.traces import tracing
    except ImportError:
        raise ValueError("--otlp-endpoint needs the traces extra: in a clone, pip install '.[traces]'") from None
    return tracing(endpoint)


def _play_command(table: Table, replica: Replica, rehearsal: bool) -> str:
    rules = table.terms.by_spot["banker"]
    stake = 100 if rules.min_stake <= 100 <= rules.max_stake and 100 % rules.stake_step == 0 else rules.min_stake
    command = [program(), "play", "--player", "alice", "--table", table.table_id, "--bet", f"banker={stake}"]
    command += [] if str(replica.grpc) == DEFAULT_SERVER else ["--server", str(replica.grpc)]
    command += [] if replica.access.is_open else ["--api-key", "KEY"]
    command += ["--tls"] if replica.tls else []
    command += ["--wallet-token", "SESSION"] if table.rules.wallet is Wallet.OPERATOR and not rehearsal else []
    return f"  {shlex.join(command)}"


def _banner(house: House, replica: Replica) -> Iterator[str]:
    url, tables = replica.http_url, list(house.tables.values())
    yield f"Serving gRPC on {replica.grpc}{f', and Connect and gRPC-Web on {url}' if url else ''}. Ctrl-C stops it."
    yield from (f"Public key: {house.active_key}", "")
    if url and replica.demo:
        yield f"This is a demo, with play money. Play in a browser: {url}/"
    if url:
        yield f"The support desk: {url}/desk"
    if house.rehearsal:
        yield "This is a rehearsal: add --outcome tie to the command to get a tie."
    yield from ("Play a round from another terminal:", _play_command(tables[0], replica, house.rehearsal))
    if house.rehearsal and (at_wallet := [each for each in tables if each.rules.wallet is Wallet.OPERATOR]):
        yield "Play against a practice wallet, which takes the bet and pays the win as an operator's would:"
        yield _play_command(at_wallet[0], replica, house.rehearsal)
        yield "`dispute` with that round's id then shows what the wallet was told, and what it answered."
