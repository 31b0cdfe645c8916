"""A host's own database, and brands that move into it."""

from baccarat.store.migrate import migrate
from tests.support.programs import CHECKOUT
from tests.support.site import Site

ROLES = ("migrate", "serve", "audit")
_HOSTS_OWN = (
    "CREATE TABLE players AS SELECT 'ann' AS player_id",
    "CREATE TABLE rounds AS SELECT 7 AS round_id",
    "CREATE TABLE alembic_version AS SELECT '0001' AS version_num",
    "CREATE FUNCTION incarnation_v1() RETURNS text LANGUAGE sql AS 'SELECT 1 / 0'",
)


class Host:
    """Its owner is no superuser."""

    def __init__(self, postgres, folder):
        self.postgres, self.folder = postgres, folder
        self.name = postgres.create_database()
        Site(folder, postgres.url()).sql(
            f"CREATE ROLE {self.name} LOGIN CREATEROLE", f"ALTER DATABASE {self.name} OWNER TO {self.name}"
        )
        self.owner = self.site(self.name)
        self.owner.sql(*_HOSTS_OWN)

    def site(self, role, schema=None):
        return Site(self.folder / (schema or "host"), self.postgres.url(self.name, role), schema)

    def run_roles_sql(self, schema, *, check=True):
        script = self.postgres.data_dir.parent / "roles.sql"
        script.write_text((CHECKOUT / "deploy" / "roles.sql").read_text())
        variables = "-v", f"database={self.name}", "-v", f"schema={schema}"
        return self.postgres.run("psql", self.postgres.url(user=self.name), "-f", script, *variables, check=check)

    def add_brand(self, name):
        """The migrated brand as each of its roles. Roles outlive a database, so the schema is named after this one."""
        schema = f"{name}_{self.name}"
        self.run_roles_sql(schema)
        sites = [self.site(f"{schema}_{role}", schema) for role in ROLES]
        assert migrate(sites[0].location).granted_roles == (f"{schema}_serve", f"{schema}_audit")
        return sites

    def dump(self, *options):
        """Definitions, rights and rows. Newer releases of pg_dump add a random line."""
        lines = self.postgres.run("pg_dump", *options, self.name).stdout.splitlines()
        return [line for line in lines if not line.startswith(("\\restrict", "\\unrestrict"))]
