"""The checklist's commands, in one shell, against a PostgreSQL that asks for passwords."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.docs.pages import blocks, read
from tests.support.postgres import Postgres
from tests.support.programs import find_program, free_port
from tests.support.wheel import outside_environment

PAGE = "docs/going-live.md"
# What the page has its reader do in a browser.
AT_THE_DESK = """
curl -fs {desk} > desk.html
curl -fs {site}/baccarat.v1.SupportService/Find -H 'content-type: application/json' -d '{{"text": "alice"}}' \\
  -H "authorization: Bearer $(awk '/^Key/ {{print $NF}}' staff-1.key)" > found.json
"""


def run_in_one_shell(script, folder):
    programs = [Path(sys.executable).parent, find_program("psql").parent, os.environ["PATH"]]
    env = {name: value for name, value in outside_environment().items() if not name.startswith("PG")}
    env |= {"PATH": os.pathsep.join(map(str, programs)), "PSQLRC": os.devnull, "no_proxy": "127.0.0.1"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["sh", "-ec", script], cwd=folder, env=env, start_new_session=True, **pipes) as shell:
        try:
            output = shell.communicate(timeout=120)[0].decode()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, "\n".join([output, *(log.read_text() for log in folder.glob("*.log"))])
    return output


def test_the_checklist_leads_to_two_replicas_a_table_in_euros_and_the_desk(tmp_path):
    # tests/packaging installs the wheel. Here this run's environment stands in for it.
    _install, _own_server, *steps, stop = blocks(PAGE, "sh")
    desk, site = re.search(r"<((http://\S+)/desk)>", read(PAGE)).groups()
    # A newcomer may run a step twice. That must neither revoke the keys nor lose track of the replicas.
    steps = [step * 2 if "keys api" in step or "replica first" in step else step for step in steps]
    script = "".join([*steps, AT_THE_DESK.format(desk=desk, site=site), stop, "wait\n"])
    ports = {port: str(free_port()) for port in ("50051", "50052", "8080", "8081", "9090", "9091")}
    script = re.sub("|".join(ports), lambda found: ports[found[0]], script)

    # A cluster of its own: the checklist makes roles, which every database of a shared one would see.
    with Postgres() as postgres:
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (postgres.data_dir / "pg_hba.conf").write_text(rules)
        postgres.run("psql", "-c", "CREATE ROLE administrator LOGIN CREATEROLE CREATEDB PASSWORD 'secret'")
        postgres.run("psql", "-c", "SELECT pg_reload_conf()")
        own_server = f"DATABASE=127.0.0.1:{postgres.port}\n"
        own_server += "ADMINISTRATOR=postgresql://administrator:secret@$DATABASE/postgres\n"
        output = run_in_one_shell(own_server + script, tmp_path)
        stored = postgres.run("psql", "-Atc", "SELECT round_id FROM rounds", postgres.url("baccarat")).stdout

    [round_id] = re.findall(r"^Round (\S+)$", output, re.MULTILINE)
    assert stored.split() == [round_id]
    assert (output.splitlines().count("ready"), output.count("is already running")) == (4, 2)
    assert "€5.00 staked" in output
    assert re.search(rf"^{round_id} .* euros ", output, re.MULTILINE)
    assert '"ListRounds"' in (tmp_path / "second.log").read_text()
    assert "desk/main.js" in (tmp_path / "desk.html").read_text()
    assert '"alice"' in (tmp_path / "found.json").read_text()
    for secret in ("pgpass", "keys.json", "backend.key", "staff-1.key"):
        assert (tmp_path / secret).stat().st_mode & 0o077 == 0
