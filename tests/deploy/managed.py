"""PostgreSQL as a cloud provider gives it: only TLS and passwords, and an administrator who is no superuser."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager

from tests.deploy.helm import DEPLOY
from tests.support.postgres import Postgres
from tests.support.programs import find_program

# With what a URL would have to escape.
PASSWORDS = {role: f"{secrets.token_hex(8)} @/:'%" for role in ("migrate", "serve", "audit")}


@contextmanager
def managed_postgres(authority, scripts=(DEPLOY / "roles.sql", DEPLOY / "passwords.sql"), environment=None):
    with Postgres() as postgres:
        postgres.run("psql", "-c", "CREATE ROLE administrator LOGIN CREATEROLE CREATEDB PASSWORD 'first'")
        postgres.stop()
        owner = postgres.data_dir.stat()
        for source, name in zip(authority.issue("postgres"), ("server.crt", "server.key"), strict=True):
            copy = shutil.copy(source, postgres.data_dir / name)
            os.chown(copy, owner.st_uid, owner.st_gid)
            os.chmod(copy, 0o600)
        (postgres.data_dir / "pg_hba.conf").write_text(
            "host all postgres 127.0.0.1/32 reject\nhostssl all all 127.0.0.1/32 scram-sha-256\n"
        )
        postgres.settings["ssl"] = "on"
        postgres.start()
        url = f"{postgres.url(user='administrator')}?sslmode=verify-full&sslrootcert={authority.cert}"
        variables = {f"{role.upper()}_PASSWORD": password for role, password in PASSWORDS.items()}
        psql = find_program("postgres").resolve().with_name("psql")
        subprocess.run(
            [psql, "-X", *(f"--file={script}" for script in scripts), url],
            env={"PGPASSWORD": "first", **variables, **(environment or {})},
            check=True,
            timeout=60,
        )
        yield postgres
