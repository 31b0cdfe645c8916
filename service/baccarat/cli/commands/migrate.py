"""`baccarat migrate` and `distribute`."""

from dataclasses import asdict
from typing import Annotated

import typer

from baccarat.base.text import count
from baccarat.cli.options import Database, DatabaseUrl, Schema, locate_database, setting
from baccarat.cli.output import answer, say
from baccarat.store import migrate as store
from baccarat.store.citus import distribute as citus

ServeRole = Annotated[str | None, setting("--serve-role", "Who serves, if not baccarat_serve or SCHEMA_serve.")]
AuditRole = Annotated[str | None, setting("--audit-role", "Who audits, if not baccarat_audit or SCHEMA_audit.")]


def migrate(
    location: Database,
    serve_role: ServeRole = None,
    audit_role: AuditRole = None,
    index_deals: Annotated[
        bool, typer.Option("--index-deals", help="Build the index that finds a round by its cards. Play goes on.")
    ] = False,
) -> None:
    """Bring the database's schema up to date. Safe to repeat, and to run several times at once."""
    done = store.migrate(location, serve_role, audit_role, index_deals=index_deals)
    text = [f"The {location} {'is already at' if done.before == done.after else 'is now at'} revision {done.after}."]
    if done.granted_roles:
        text.append(f"Granted {' and '.join(done.granted_roles)} their rights.")
    if not done.deals_indexed:
        text.append("A search by cards alone reads every round. To build its index at any time, add --index-deals.")
    answer(asdict(done), text)


def distribute(
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    shards: Annotated[
        int, setting("--shards", "How many, for good: the most workers that can be used.", min=1, max=citus.MAX_SHARDS)
    ] = citus.DEFAULT_SHARDS,
    serve_role: ServeRole = None,
    audit_role: AuditRole = None,
) -> None:
    """With every replica stopped, shard the database by player over Citus's workers. Safe to repeat."""
    location = locate_database(database_url, schema)
    changed, workers = citus.distribute(location, shards, serve_role, audit_role, lambda table: say(f"Moving {table}"))
    text = [f"The {location} {'is now' if changed else 'was already'} distributed. Replicas must reach each worker:"]
    text += [f"  {node} has {count(number, 'shard')}" for node, number in workers.items()]
    answer({"changed": changed, "shards": {str(node): number for node, number in workers.items()}}, text)
