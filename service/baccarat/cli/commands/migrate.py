"""`baccarat migrate`."""

from dataclasses import asdict
from typing import Annotated

from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.cli.options import DatabaseUrl, DataDir, Json, setting
from baccarat.cli.output import say, say_json
from baccarat.store import migrate as store
from baccarat.store.location import locate


def migrate(
    database_url: DatabaseUrl = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    serve_role: Annotated[
        str | None, setting("--serve-role", f"The role that serves, if not {store.DEFAULT_SERVE_ROLE}.")
    ] = None,
    audit_role: Annotated[
        str | None, setting("--audit-role", f"The role that audits, if not {store.DEFAULT_AUDIT_ROLE}.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Bring the database's schema up to date. Safe to repeat, and to run several times at once."""
    location = locate(database_url, data_dir)
    done = store.migrate(location, serve_role, audit_role)
    if as_json:
        say_json(asdict(done))
        return
    say(f"The {location} {'is already at' if done.before == done.after else 'is now at'} revision {done.after}.")
    if done.granted_roles:
        say(f"Granted {' and '.join(done.granted_roles)} their rights.")
