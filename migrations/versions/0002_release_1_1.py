"""The schema of release 1.1. It only adds, so that replicas of 1.0 keep serving."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"

BYTES = sa.Text().with_variant(postgresql.BYTEA(), "postgresql")
TIME = sa.Text().with_variant(postgresql.TIMESTAMP(timezone=True), "postgresql")
UUID = sa.Text().with_variant(postgresql.UUID(), "postgresql")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

APPEND_ONLY = ("terms", "terms_changes", "exclusions", "loss_limits")

# Play's lookups are functions, so that they keep their plans behind any connection pooler. The planner would
# otherwise choose scans while the tables are small, and keep them as they grow.
FIXED_PLANS = """
    SET jit = off SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
    SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
"""

# All of these settings can change while the server runs.
CHECK_DURABLE = """
CREATE FUNCTION check_durable_v2() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    fault text := CASE
        WHEN current_setting('fsync') = 'off' THEN
            'fsync off, so a crash could lose answered rounds; turn it on'
        WHEN current_setting('synchronous_commit') = 'off' THEN
            'synchronous_commit off, so a crash could lose answered rounds; turn it on'
        WHEN current_setting('synchronous_commit') = 'local' AND current_setting('synchronous_standby_names') <> '' THEN
            'a standby but synchronous_commit = local, so a failover could lose answered rounds; set it to on'
    END;
BEGIN
    IF fault IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'PostgreSQL has ' || fault;
    END IF;
END $$
"""

# Skipping locked rows alone would never give a turn at a player whom another replica keeps busy.
AWAIT_PLAYER = f"""
CREATE FUNCTION await_player_v2(id text) RETURNS void LANGUAGE plpgsql {FIXED_PLANS} SET lock_timeout = '50ms' AS $$
BEGIN
    PERFORM FROM players WHERE player_id = id FOR UPDATE;
EXCEPTION WHEN lock_not_available THEN
    RETURN;
END $$
"""

# An insert cannot skip a row that another transaction is inserting, so it gives that player up after a moment.
SEAT_PLAYERS = """
CREATE FUNCTION seat_players_v2(ids text[]) RETURNS void LANGUAGE plpgsql SET lock_timeout = '2ms' AS $$
BEGIN
    INSERT INTO players (player_id, next_number, last_played_us, balance, suspended)
    SELECT id, 1, 0, 0, false FROM unnest(ids) AS id ORDER BY id COLLATE "C" ON CONFLICT DO NOTHING;
EXCEPTION WHEN lock_not_available THEN
    PERFORM seat_players_v2(ARRAY[id]) FROM unnest(ids) AS id WHERE cardinality(ids) > 1;
END $$
"""


def made_by_request(table: str, kind: str, request_ids: str, id_column: str = "record_id") -> str:
    # Asked as a range, in index order: planned on an empty table, plain equality may settle for an index on
    # player_id alone, and then read all of a player's rows.
    return f"""
        SELECT json_build_array(player, 'baccarat.{kind}.v1', found.{id_column})
        FROM unnest(player_ids, {request_ids}) AS asked (player, request), LATERAL (
            SELECT request_id, {id_column} FROM {table} WHERE player_id = player AND request_id >= request
            ORDER BY player_id, request_id LIMIT 1) AS found
        WHERE request IS NOT NULL AND found.request_id = request"""


# `claims` is a list of [player id, request id, whether to seat, transfer's request id, whether to find the
# announcement, a round's id, a wager's bet id].
LOCK_PLAYERS = f"""
CREATE FUNCTION lock_players_v2(claims jsonb, awaited text) RETURNS text LANGUAGE plpgsql {FIXED_PLANS} AS $$
DECLARE
    player_ids text[];
    request_ids text[];
    seated_ids text[];
    transfer_ids text[];
    announced_ids text[];
    bet_ids uuid[];
    new_ids text[];
    locked_ids text[];
    open_bet_ids uuid[];
    locked json;
BEGIN
    PERFORM check_durable_v2();
    -- The only long wait comes before any row is held, so replicas have no way to deadlock.
    IF awaited IS NOT NULL THEN
        PERFORM await_player_v2(awaited);
    END IF;

    SELECT array_agg(claim ->> 0), array_agg(claim ->> 1), array_agg(claim ->> 0) FILTER (WHERE claim -> 2 = 'true'),
        array_agg(claim ->> 3), array_agg(claim ->> 0) FILTER (WHERE claim -> 4 = 'true'),
        array_agg((claim ->> 6)::uuid)
    INTO player_ids, request_ids, seated_ids, transfer_ids, announced_ids, bet_ids
    FROM jsonb_array_elements(claims) AS claim;

    new_ids := ARRAY(
        SELECT DISTINCT id FROM unnest(seated_ids) AS id
        WHERE NOT EXISTS (SELECT FROM players WHERE player_id = id COLLATE "C"));
    IF new_ids <> '{{}}' THEN
        PERFORM seat_players_v2(new_ids);
    END IF;

    SELECT array_agg(player_id), json_agg(json_build_array(
        player_id, next_number, last_played_us, balance, suspended, encode(commitment, 'hex'), encode(salt, 'hex'),
        seed_key_id, incarnation, protection, open_bet_id)), array_agg(open_bet_id)
    INTO locked_ids, locked, open_bet_ids
    FROM (SELECT * FROM players WHERE player_id = ANY (player_ids) FOR UPDATE SKIP LOCKED) AS p;

    -- A statement of its own, so that it sees all that was committed before the rows were locked.
    RETURN json_build_object(
        'incarnation', incarnation_v1(),
        'now_us', (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
        'players', coalesce(locked, '[]'),
        'held', ARRAY(
            SELECT id FROM (SELECT unnest(player_ids) EXCEPT SELECT unnest(locked_ids)) AS missed (id)
            WHERE id = ANY (seated_ids) OR (SELECT true FROM players WHERE player_id = id COLLATE "C")),
        'compatible_revision', (SELECT compatible_revision FROM house WHERE id = 1),
        'table_status_id', (SELECT record_id FROM table_statuses ORDER BY record_id DESC LIMIT 1),
        'wallet_frozen', (SELECT frozen FROM wallet_state WHERE id = 1),
        'wagers', ARRAY(
            SELECT to_json(wager) FROM (
                SELECT DISTINCT * FROM unnest(player_ids || locked_ids, bet_ids || open_bet_ids) AS asked (player, bet)
                WHERE bet IS NOT NULL
            ) AS asked, LATERAL (SELECT * FROM wagers WHERE player_id = player AND bet_id = bet LIMIT 1) AS wager),
        'records', ARRAY(
            {made_by_request("rounds", "round", "request_ids", "round_id")}
            UNION ALL {made_by_request("cancellations", "cancellation", "request_ids")}
            UNION ALL {made_by_request("losses", "loss", "request_ids")}
            UNION ALL {made_by_request("transfers", "transfer", "transfer_ids")}
            UNION ALL
            SELECT json_build_array(p.player_id, found.record_type, found.record_id)
            FROM players p, LATERAL (
                (SELECT 'baccarat.round.v1', round_id, next_commitment FROM rounds
                 WHERE player_id = p.player_id AND number <= p.next_number - 1
                 ORDER BY player_id DESC, number DESC LIMIT 1)
                UNION ALL
                SELECT 'baccarat.commitment.v1', record_id, commitment FROM commitments
                WHERE player_id = p.player_id AND number = p.next_number
            ) AS found (record_type, record_id, commitment)
            WHERE p.player_id = ANY (announced_ids) AND found.commitment = p.commitment));
END $$
"""

# The queue is mostly dead rows, which only its index passes over quickly.
TAKE_QUEUE = f"""
CREATE FUNCTION take_queue_v2(most integer) RETURNS text LANGUAGE plpgsql {FIXED_PLANS} AS $$
DECLARE
    leaves text;
BEGIN
    WITH taken AS (
        DELETE FROM log_queue WHERE position = ANY (ARRAY(SELECT position FROM log_queue ORDER BY position LIMIT most))
        RETURNING *)
    SELECT json_agg(json_build_array(record_id, record_type, encode(leaf_hash, 'hex')) ORDER BY position)
    INTO leaves FROM taken;
    RETURN coalesce(leaves, '[]');
END $$
"""

# Two schemas under one origin could share keys, and would sign two histories of one log. Neither may read the other's
# tables, so each shows its origin in a comment, which every role can read and only the table's owner can write.
CLAIM_ORIGIN = """
CREATE FUNCTION claim_origin_v2() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('baccarat origin ' || NEW.origin, 0));
    SELECT relnamespace::regnamespace INTO holder FROM pg_class
    WHERE relname = 'log_origin' AND oid <> TG_RELID AND obj_description(oid, 'pg_class') = NEW.origin;
    IF FOUND THEN
        RAISE EXCEPTION USING MESSAGE = 'wrong keys: ' || NEW.origin || ' belongs to the schema ' || holder
            || '; give this one its own: `baccarat keys init --origin NAME --keys-file FILE`';
    END IF;
    EXECUTE 'COMMENT ON TABLE ' || TG_RELID::regclass || ' IS ' || quote_literal(NEW.origin);
    RETURN NULL;
END $$
"""
GUARD_ORIGIN = (
    CLAIM_ORIGIN,
    "CREATE TRIGGER claim_origin AFTER INSERT ON log_origin FOR EACH ROW EXECUTE FUNCTION claim_origin_v2()",
    "DO $$ BEGIN EXECUTE 'COMMENT ON TABLE log_origin IS ' || quote_nullable((SELECT origin FROM log_origin)); END $$",
)


def upgrade() -> None:
    create_terms()
    create_protections()
    create_wagers()
    create_totals()
    create_offers()
    execute = op.get_bind().exec_driver_sql
    if op.get_bind().dialect.name == "postgresql":
        for statement in (CHECK_DURABLE, AWAIT_PLAYER, SEAT_PLAYERS, LOCK_PLAYERS, TAKE_QUEUE, *GUARD_ORIGIN):
            execute(statement)
        execute(bets_view("json_array_elements(payouts::json)", "(bet.value ->> {})"))
        for table in APPEND_ONLY:
            execute(
                f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
                "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
            )
        return
    execute(bets_view("json_each(payouts)", "json_extract(bet.value, '$[{}]')"))
    for table in APPEND_ONLY:
        for change in ("update", "delete"):
            execute(
                f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
            )


def required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def create_terms() -> None:
    op.add_column("rounds", sa.Column("payouts", sa.Text))
    op.create_table(
        "terms",
        sa.Column("rules_id", NAME, primary_key=True),
        required("game", sa.Text),
        required("deal", sa.Text),
        required("decks", sa.Integer),
        required("wallet", sa.Text),
        sa.Column("currency", sa.Text),
        required("decimals", sa.Integer),
        required("spots", sa.Text),
    )
    op.create_table(
        "terms_changes",
        sa.Column("record_id", UUID, primary_key=True),
        required("recorded_at", TIME),
        *(required(name, sa.Text) for name in ("actor", "reason")),
        *(required(name, NAME) for name in ("table_id", "rules_id")),
        required("min_interval_ms", sa.Integer),
        required("key_id", sa.Text),
        required("signature", BYTES),
    )


def create_protections() -> None:
    op.add_column("players", sa.Column("protection", sa.Text))
    limit = required("period", sa.Text), sa.Column("currency", sa.Text), sa.Column("amount", sa.BigInteger)
    for name, columns in (
        ("exclusions", (required("until", TIME), required("reason", sa.Text))),
        ("loss_limits", (*limit, required("effective_at", TIME))),
    ):
        op.create_table(
            name,
            sa.Column("player_id", NAME, primary_key=True),
            sa.Column("record_id", UUID, primary_key=True),
            required("recorded_at", TIME),
            required("next_number", sa.BigInteger),
            required("actor", sa.Text),
            *columns,
            required("key_id", sa.Text),
            required("signature", BYTES),
            sa.Index(f"{name}_by_record", "record_id"),
        )


def create_offers() -> None:
    op.create_table(
        "log_offers",
        sa.Column("origin_line", NAME, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        *(required(name, sa.BigInteger) for name in ("size", "offered_us")),
        required("note", sa.Text),
        required("witnessed", sa.Boolean),
        sa.Index("log_offers_by_size", "size", "offered_us"),
    )


def create_wagers() -> None:
    op.add_column("players", sa.Column("open_bet_id", UUID))
    is_due = sa.text("due_us IS NOT NULL")
    op.create_table(
        "wagers",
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
        sa.Index("wagers_due", "due_us", postgresql_where=is_due, sqlite_where=is_due),
    )
    state = op.create_table(
        "wallet_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        required("frozen", sa.Boolean),
        sa.CheckConstraint("id = 1", name="wallet_state_one_row"),
    )
    op.bulk_insert(state, [{"id": 1, "frozen": False}])


def create_totals() -> None:
    op.create_table(
        "totals",
        sa.Column("minutes", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("start_us", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("table_id", NAME, primary_key=True),
        sa.Column("rules_id", NAME, primary_key=True),
        required("sums", sa.Text),
    )
    state = op.create_table(
        "totals_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        required("until_us", sa.BigInteger),
        required("log_size", sa.BigInteger),
        sa.CheckConstraint("id = 1", name="totals_state_one_row"),
    )
    op.bulk_insert(state, [{"id": 1, "until_us": 0, "log_size": 0}])


def bets_view(each_bet: str, element: str) -> str:
    """`each_bet` and `element` are the database's ways to take a JSON array apart."""
    shared = "round_id, played_at, player_id, table_id, rounds.rules_id"
    spot, stake, line, result, commission, returned = map(element.format, range(6))
    selects = [
        f"""SELECT {shared}, currency, decimals, {spot} AS spot, CAST({stake} AS bigint) AS stake, {line} AS line,
            {result} AS result, CAST({commission} AS bigint) AS commission, CAST({returned} AS bigint) AS returned
        FROM rounds JOIN terms ON terms.rules_id = rounds.rules_id, {each_bet} AS bet WHERE payouts IS NOT NULL"""
    ]
    for spot in ("player", "banker", "tie"):
        line = f"CASE winner WHEN '{spot}' THEN 'win' WHEN 'tie' THEN 'push' END"
        selects.append(
            f"""SELECT {shared}, NULL, 0, '{spot}', {spot}_stake, {line}, coalesce({line}, 'lose'),
                {spot}_commission, {spot}_returned FROM rounds WHERE {spot}_stake IS NOT NULL"""
        )
    return "CREATE VIEW bets AS " + " UNION ALL ".join(selects)
