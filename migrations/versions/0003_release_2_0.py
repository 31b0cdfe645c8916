"""The schema of release 2.0. It locks none of play's tables, and replicas of 1.1 keep serving. Those of 1.0 cannot.

`baccarat migrate` then defines this release's functions, distributes the new tables on Citus, and builds the indexes of
large tables.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"

BYTES = sa.Text().with_variant(postgresql.BYTEA(), "postgresql")
TIME = sa.Text().with_variant(postgresql.TIMESTAMP(timezone=True), "postgresql")
UUID = sa.Text().with_variant(postgresql.UUID(), "postgresql")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    create_refunds()
    create_refund_payments()
    execute = op.get_bind().exec_driver_sql
    execute("UPDATE house SET compatible_revision = '0002'")
    if op.get_bind().dialect.name == "postgresql":
        for function in ("lock_players_v1(jsonb)", "write_batch_v1(json, json, json)", "take_queue_v1(integer)"):
            execute(f"DROP FUNCTION {function}")
        execute(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON refunds "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
        return
    for change in ("update", "delete"):
        execute(
            f"CREATE TRIGGER refunds_no_{change} BEFORE {change} ON refunds "
            "BEGIN SELECT RAISE(ABORT, 'refunds is append-only'); END"
        )


def required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def create_refunds() -> None:
    op.create_table(
        "refunds",
        sa.Column("player_id", NAME, primary_key=True),
        sa.Column("record_id", UUID, primary_key=True),
        required("recorded_at", TIME),
        *(required(name, NAME) for name in ("request_id", "table_id")),
        *(required(name, UUID) for name in ("refunded_round_id", "payment_id")),
        *(required(name, sa.Text) for name in ("wallet", "payer", "actor", "reason")),
        sa.Column("currency", sa.Text),
        required("decimals", sa.Integer),
        required("amount", sa.BigInteger),
        sa.Column("balance", sa.BigInteger),
        required("key_id", sa.Text),
        required("signature", BYTES),
        sa.UniqueConstraint("player_id", "request_id", name="refunds_by_request"),
        sa.Index("refunds_by_record", "record_id"),
    )


def create_refund_payments() -> None:
    is_due = sa.text("due_us IS NOT NULL")
    op.create_table(
        "refund_payments",
        sa.Column("player_id", NAME, primary_key=True),
        sa.Column("bet_id", UUID, primary_key=True),
        sa.Column("request_id", NAME),
        required("table_id", NAME),
        sa.Column("rules_id", NAME),
        required("currency", sa.Text),
        required("decimals", sa.Integer),
        *(required(name, sa.BigInteger) for name in ("staked", "opened_us", "resend_until_us")),
        *(required(name, sa.Integer) for name in ("bets_sent", "attempts", "failures")),
        *(sa.Column(name, sa.Text) for name in ("slip", "session", "bet_answer", "ending", "cause", "because")),
        sa.Column("answer", sa.Text),
        *(sa.Column(name, sa.BigInteger) for name in ("returned", "answered_us", "due_us")),
        sa.Column("round_id", UUID),
        sa.Index("refund_payments_due", "due_us", postgresql_where=is_due, sqlite_where=is_due),
    )
