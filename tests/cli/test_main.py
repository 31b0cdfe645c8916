"""What holds for every command: repeated flags, and output that nobody reads."""

import os
import subprocess
import sys

import pytest
from typer.main import get_command

from baccarat.cli.main import build_app
from tests.evidence.samples import EXPORT, KEYS
from tests.support.server import BACCARAT, Server, pipe, run, start


@pytest.fixture
def verify(tmp_path):
    def arguments(content):
        (tmp_path / "export").write_text(content, encoding="utf-8")
        return ["verify", tmp_path / "export", f"--key={KEYS[0]}"]

    return arguments


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


def test_every_flag_that_drops_a_value_says_so_without_showing_it(capsys):
    warned = set()
    for command in commands(get_command(build_app())):
        for option in command.params:
            if option.param_type_name == "option" and not option.is_flag:
                flag = max(option.opts, key=len)
                command.make_context(command.name, [flag, "secret", f"{flag}=secret"], resilient_parsing=True)
                warning = f"baccarat: {flag} takes one value, but was given 2 times; the last one counts\n"
                assert capsys.readouterr().err == ("" if option.multiple else warning)
                warned |= set() if option.multiple else {(command.name, flag)}
    assert {("close", "--table"), ("init", "--origin"), ("report", "--api-key")} <= warned
    assert ("report", "--table") not in warned


@pytest.mark.parametrize(
    ("args", "spared"),
    [
        (["--version"], {"grpc", "sqlalchemy", "cryptography", "baccarat.cli.commands.play"}),
        (["--help"], {"grpc", "sqlalchemy", "cryptography", "baccarat.cli.commands.play"}),
        (["play", "--help"], {"sqlalchemy", "jinja2", "baccarat.machine"}),
        (["verify", "--help"], {"grpc", "sqlalchemy", "jinja2"}),
    ],
)
def test_a_command_imports_only_what_it_needs(args, spared):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from baccarat.cli.main import main; main()"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, *args], text=True, timeout=60).split()
    assert "typer" in modules and not spared & set(modules)


def test_the_help_tells_of_each_command_what_that_says_itself():
    listed, whole = (get_command(build_app(wanted)).commands for wanted in ("", None))
    assert {name: each.help for name, each in listed.items()} == {name: each.help for name, each in whole.items()}
    assert all(each.help for each in listed.values())


def test_the_last_value_wins(tmp_path):
    done = run("keys", "init", "--data-dir", tmp_path, "--origin", "first.example", "--origin", "last.example")
    assert "Public key: last.example+" in done.stdout
    assert "--origin takes one value" in done.stderr


def exit_code_unread(args):
    with pipe() as (reader, writer):
        reader.close()
        return start(args, writer, writer).wait(60)


def test_a_closed_pipe_changes_no_exit_code(verify):
    good = "".join(EXPORT)
    for content, code in ((good, 0), (good.replace("slip-2", "slip-9"), 1), (good[:-300], 2)):
        assert [exit_code_unread([*verify(content), *flags]) for flags in ([], ["--json"])] == [code, code]
    assert [exit_code_unread(args) for args in (["--help"], ["verify", "--no-such-flag"])] == [0, 2]


def test_a_closed_pipe_stops_no_work(sqlite_site, tmp_path):
    with Server(*sqlite_site.flags) as server:
        play = ["play", "--server", server.address, "--player", "alice", "--bet", "banker=100"]
        assert exit_code_unread([*play, "--receipt", tmp_path / "receipt"]) == 0
    assert run("verify", tmp_path / "receipt", "--key", server.verifier_key).stdout.endswith("Verified.\n")


def test_streams_that_the_shell_closed_change_no_exit_code(verify):
    run(*verify("".join(EXPORT)), command=["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *BACCARAT])


def test_output_that_cannot_be_saved_is_not_done(verify):
    with open(os.devnull) as unwritable, pipe() as (reader, writer):
        process = start([*verify("".join(EXPORT)), "--json"], unwritable, writer)
        writer.close()
        assert (process.wait(60), reader.read()) == (2, "baccarat: standard output: Bad file descriptor\n")
