"""`baccarat migrate`."""

from dataclasses import asdict
from typing import Annotated

import typer

from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.cli.options import DatabaseUrl, DataDir, Schema, setting
from baccarat.cli.output import answer
from baccarat.store import migrate as store
from baccarat.store.location import locate

ServeRole = Annotated[
    str | None, setting("--serve-role", "The role that serves, if not baccarat_serve or SCHEMA_serve.")
]
AuditRole = Annotated[
    str | None, setting("--audit-role", "The role that audits, if not baccarat_audit or SCHEMA_audit.")
]


def migrate(
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    serve_role: ServeRole = None,
    audit_role: AuditRole = None,
    index_deals: Annotated[
        bool, typer.Option("--index-deals", help="Build the index that finds a round by its cards. Play goes on.")
    ] = False,
) -> None:
    """Bring the database's schema up to date. Safe to repeat, and to run several times at once."""
    location = locate(database_url, data_dir, schema)
    done = store.migrate(location, serve_role, audit_role, index_deals=index_deals)
    text = [f"The {location} {'is already at' if done.before == done.after else 'is now at'} revision {done.after}."]
    if done.granted_roles:
        text.append(f"Granted {' and '.join(done.granted_roles)} their rights.")
    if not done.deals_indexed:
        text.append("A search by cards alone reads every round. To build its index at any time, add --index-deals.")
    answer(asdict(done), text)
