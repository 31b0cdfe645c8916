"""`baccarat distribute`."""

from typing import Annotated

from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.text import count
from baccarat.cli.commands.migrate import AuditRole, ServeRole
from baccarat.cli.options import DatabaseUrl, Schema, setting
from baccarat.cli.output import answer, say, wants_json
from baccarat.store.citus import distribute as store
from baccarat.store.location import locate


def distribute(
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    shards: Annotated[
        int, setting("--shards", "How many, for good: the most workers that can be used.", min=1, max=store.MAX_SHARDS)
    ] = store.DEFAULT_SHARDS,
    serve_role: ServeRole = None,
    audit_role: AuditRole = None,
) -> None:
    """With every replica stopped, shard the database by player over Citus's workers. Safe to repeat."""
    location = locate(database_url, DEFAULT_DATA_DIR, schema)
    tell = (lambda _: None) if wants_json.get() else (lambda table: say(f"Moving {table}"))
    changed, workers = store.distribute(location, shards, serve_role, audit_role, tell)
    text = [f"The {location} {'is now' if changed else 'was already'} distributed. Replicas must reach each worker:"]
    text += [f"  {node} has {count(number, 'shard')}" for node, number in workers.items()]
    answer({"changed": changed, "shards": {str(node): number for node, number in workers.items()}}, text)
