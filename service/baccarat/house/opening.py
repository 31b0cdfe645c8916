"""Opening a house: the checks that must hold before it takes a bet."""

import os
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from baccarat.base.files import DEFAULT_DATA_DIR, KEYS_FILE_NAME
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.rounds import REHEARSAL_ORIGIN
from baccarat.game.tables import DEFAULT_TABLES, REHEARSAL_TABLES, Table, TableError
from baccarat.game.terms import Wallet
from baccarat.house.group_commit import DEFAULT_MAX_QUEUED
from baccarat.house.house import House
from baccarat.house.keys.keyring import Keyring
from baccarat.house.keys.rotation import Keys, register_keys
from baccarat.house.log.recovery import check_kept
from baccarat.house.log.sealer import Sealer
from baccarat.house.rehearsal import REHEARSAL_CREDITS, check_origin, practice_wallet
from baccarat.house.tables import log_rules
from baccarat.house.wallet.port import OperatorWallet
from baccarat.house.witnesses.calling import WitnessCaller
from baccarat.house.witnesses.port import Witnesses
from baccarat.machine.decide import WELCOME_REQUEST_ID
from baccarat.machine.state import ServedTable
from baccarat.machine.wagers import USUAL_TIMING, WalletTiming
from baccarat.store.errors import StoreError
from baccarat.store.location import Connection, locate
from baccarat.store.opening import open_store
from baccarat.store.queries import state
from baccarat.store.queries.log import LogBroken
from baccarat.store.store import Lane


@asynccontextmanager
async def open_house(
    data_dir: str | os.PathLike[str] = DEFAULT_DATA_DIR,
    *,
    database_url: str | None = None,
    schema: str | None = None,
    keys_file: str | os.PathLike[str] | None = None,
    tables: Sequence[Table] = DEFAULT_TABLES,
    max_queued: int = DEFAULT_MAX_QUEUED,
    welcome_credits: int = 0,
    checkpoints: Sequence[Checkpoint] = (),
    rehearsal: bool = False,
    wallet: OperatorWallet | None = None,
    wallet_timing: WalletTiming | None = None,
    wallet_refunds: bool = False,
    witnesses: Witnesses | None = None,
) -> AsyncIterator[House]:
    """A `House` on PostgreSQL or, without `database_url`, on SQLite in `data_dir`.

    Only on SQLite does it migrate and make keys by itself. Raises `StoreError` or `ValueError` if the
    database, the keys or a table is not fit to serve, or if the log does not extend `checkpoints`.
    With `schema`, all of it lives in that PostgreSQL schema, and needs keys that no other schema has.
    A `rehearsal` has keys and a default folder of its own, plays for no real money, and offers `find_client_seed`.
    Tables with `wallet = "operator"` need a `wallet`. `wallet_refunds` says that it pays a second win for one bet,
    so that refunds can be sent to it. With `witnesses`, the log is offered to them to cosign.
    """
    if rehearsal:
        data_dir = DEFAULT_DATA_DIR / "rehearsal" if Path(data_dir) == DEFAULT_DATA_DIR else data_dir
    keys_path = Path(keys_file or Path(data_dir) / KEYS_FILE_NAME)
    if rehearsal:
        tables = REHEARSAL_TABLES if tables is DEFAULT_TABLES else tables
        welcome_credits = welcome_credits or REHEARSAL_CREDITS
        if keys_path.exists():
            # Before the database is touched, since it may be a real one.
            check_origin(Keyring.load(keys_path).origin)
        wallet = practice_wallet(Path(data_dir), tables, wallet)
        wallet_refunds = wallet is not None
    if wallet_refunds and wallet is None:
        raise ValueError("there is no wallet to send refunds to; give --wallet-url, or open_house(wallet=)")
    for table in tables:
        table.check()
        if table.rules.wallet is Wallet.OPERATOR and wallet is None:
            remedy = "give --wallet-url and --wallet-key-file, or open_house(wallet=)"
            raise TableError(table.table_id, "wallet", f"it has no wallet to call; {remedy}")
    if len({table.table_id for table in tables}) != len(tables):
        raise ValueError("two tables have the same id")
    served = [ServedTable.of(table) for table in tables]
    async with open_store(locate(database_url, Path(data_dir), schema)) as store:
        if not database_url:
            await store.run(Lane.WRITE, lambda connection: _start_sqlite(connection, keys_path, rehearsal))
        elif welcome_credits:
            await store.run(Lane.WRITE, _check_is_for_play)
        keys = Keys(keys_path)
        await store.run(Lane.WRITE, lambda connection: _prepare(connection, keys.current, served, checkpoints))
        sealer = Sealer(store, keys)
        caller = WitnessCaller(witnesses, keys, sealer) if witnesses else None
        await sealer.seal(wait=True)
        if fault := sealer.halted or sealer.failures.get(None):
            raise StoreError(f"cannot seal the log: {fault}")
        timing = wallet_timing or USUAL_TIMING
        house = House(
            store, keys, sealer, served, max_queued, welcome_credits, rehearsal, wallet, timing, wallet_refunds, caller
        )
        try:
            yield house
        finally:
            await house.close()


def _start_sqlite(connection: Connection, keys_path: Path, rehearsal: bool) -> None:
    # The file may be a copy from before, so no commitment outlives the process.
    state.renew_epoch(connection)
    if not keys_path.exists() and state.read_origin(connection) is None:
        prefix = REHEARSAL_ORIGIN if rehearsal else "baccarat.invalid/"
        Keyring.generate(prefix + secrets.token_hex(4)).save(keys_path)


def _check_is_for_play(connection: Connection) -> None:
    if state.has_players_but_no_transfer(connection, WELCOME_REQUEST_ID):
        raise StoreError("this database has served real players, and a demo gives credits away; use another")


def _prepare(
    connection: Connection, keyring: Keyring, tables: Sequence[ServedTable], kept: Sequence[Checkpoint]
) -> None:
    state.check_durable(connection)
    register_keys(connection, keyring)
    kept = [checkpoint.checked(keyring.trusted) for checkpoint in kept]
    try:
        check_kept(connection, keyring, kept)
    except LogBroken as broken:
        raise StoreError(f"{broken}; after a restore, run `baccarat recover` with the same --checkpoint") from None
    log_rules(connection, keyring, tables)
