"""What migrating needs of its role on PostgreSQL, and what it gives the other two."""

from sqlalchemy import Connection, text

from baccarat.store import schema
from baccarat.store.citus import layout
from baccarat.store.citus.layout import is_sharded
from baccarat.store.errors import StoreError
from baccarat.store.namespace import schema_of


def make_room(connection: Connection) -> None:
    """Create the schema if it is named and missing. Raises unless this role may create tables there."""
    named = schema_of(connection)
    if (
        named
        and not connection.execute(text("SELECT 1 FROM pg_namespace WHERE nspname = :name"), {"name": named}).all()
    ):
        query = "SELECT quote_ident(current_user), has_database_privilege(current_database(), 'CREATE')"
        role, may_create = connection.exec_driver_sql(query).one()
        if not may_create:
            raise StoreError(
                f"there is no schema {named}, and the role {role} may not create it; as the database's owner, "
                f'run: CREATE SCHEMA "{named}" AUTHORIZATION {role}'
            )
        connection.exec_driver_sql(f'CREATE SCHEMA "{named}"')
    query = "SELECT current_user, current_schema, has_schema_privilege(current_schema, 'CREATE')"
    role, name, may_create = connection.exec_driver_sql(query).one()
    if not may_create:
        name = name or named or "public"
        raise StoreError(
            f"the role {role} may not create tables in the schema {name}; as the server's administrator, in this "
            f"database, run: GRANT USAGE, CREATE ON SCHEMA {name} TO {role}"
        )


def check_may_enter(connection: Connection, name: str) -> None:
    """PostgreSQL passes in silence over a schema that the role may not use, so that it would look empty."""
    query = "SELECT current_user FROM pg_namespace WHERE nspname = :name AND NOT has_schema_privilege(oid, 'USAGE')"
    if role := connection.execute(text(query), {"name": name}).scalar():
        raise StoreError(
            f"the role {role} may not use the schema {name}; connect as one of that schema's roles, or have its "
            f"owner run `baccarat migrate --schema {name}` with --serve-role or --audit-role"
        )


def grant(connection: Connection, prefix: str, serve_role: str | None, audit_role: str | None) -> tuple[str, ...]:
    """A role that is named must exist; `{prefix}_serve` and `{prefix}_audit` are granted only if they do."""
    everything = [*schema.metadata.tables, *schema.VIEWS, "alembic_version"]
    serve_rights = {
        "SELECT": everything,
        "INSERT": [*(table.name for table in schema.APPEND_ONLY), "players", "log_queue", "log_offers", "wagers"],
        "UPDATE": ["players", "log_head", "log_offers", "wagers", "wallet_state"],
        "DELETE": ["log_queue", "log_offers"],
        "UPDATE (epoch)": ["house"],
    }
    for right in ("INSERT", "UPDATE", "DELETE"):
        serve_rights[right].append("totals")
    serve_rights["UPDATE"].append("totals_state")
    if is_sharded(connection):
        everything += layout.metadata.tables
        serve_rights["INSERT"].append("shard_queue")
        serve_rights["DELETE"].append("shard_queue")
        serve_rights["UPDATE"] += ["shard_marks", "log_marks"]
    existing = set(connection.execute(text("SELECT rolname FROM pg_roles")).scalars())
    granted = []
    for named, default, rights in (
        (serve_role, f"{prefix}_serve", serve_rights),
        (audit_role, f"{prefix}_audit", {"SELECT": everything}),
    ):
        if (role := named or default) in existing:
            quoted = connection.dialect.identifier_preparer.quote_identifier(role)
            if name := schema_of(connection):
                _let_in(connection, name, role, quoted)
            for right, tables in rights.items():
                connection.exec_driver_sql(f"GRANT {right} ON {', '.join(tables)} TO {quoted}")
            granted.append(role)
        elif named:
            raise StoreError(f"the role {named} does not exist; deploy/roles.sql shows how to make it")
    return tuple(granted)


def _let_in(connection: Connection, name: str, role: str, quoted: str) -> None:
    statement = f'GRANT USAGE ON SCHEMA "{name}" TO {quoted}'
    # From anyone but the schema's owner, this only warns.
    connection.exec_driver_sql(statement)
    query = text("SELECT has_schema_privilege(:role, :name, 'USAGE')")
    if not connection.execute(query, {"role": role, "name": name}).scalar():
        raise StoreError(f"the role {role} may not use the schema {name}; as the schema's owner, run: {statement}")
