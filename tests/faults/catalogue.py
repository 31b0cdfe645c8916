"""Every fault. Each returns an account of how it bit, or raises `Missed` and is injected again.

The witnesses' quorum is two of three. Citus's own faults are in tests/shards/faults.py.
"""

from tests.faults import database_faults, load_faults, network_faults, replica_faults, restore_faults, witnesses
from tests.faults.wallet import faults, kills

FAULTS = (
    replica_faults.kill_replica,
    replica_faults.freeze_holding_players,
    replica_faults.freeze_holding_the_seal,
    replica_faults.rolling_restart,
    network_faults.cut_before_commit,
    network_faults.cut_after_commit,
    network_faults.commit_after_the_cut,
    network_faults.black_hole,
    network_faults.black_hole_amid_rounds,
    network_faults.black_hole_amid_leaves,
    network_faults.pgbouncer,
    database_faults.crash_database,
    database_faults.promote_standby,
    database_faults.demote_primary,
    database_faults.cancel_unreplicated_commit,
    database_faults.time_out_unreplicated_commit,
    database_faults.restart_over_unreplicated_commit,
    restore_faults.restore_and_restart,
    restore_faults.restore_under_replicas,
    witnesses.witnesses_down,
    load_faults.short_deadlines,
    load_faults.overload,
)
# These are quick, and land differently each time, so the soak has more of them.
RACES = (
    replica_faults.kill_replica,
    network_faults.cut_before_commit,
    network_faults.cut_after_commit,
    network_faults.commit_after_the_cut,
    database_faults.crash_database,
)
WALLET_FAULTS = (
    faults.slow_wallet,
    faults.time_out_after_debit,
    faults.bet_after_its_rollback,
    faults.garbage_from_wallet,
    faults.wallet_down,
)
WAGER_KILLS = (
    kills.kill_before_bet,
    kills.kill_after_debit,
    kills.kill_after_round,
    kills.kill_after_win,
    kills.kill_after_cancellation,
    kills.kill_after_rollback,
)
