"""The working tree as a wheel, installed away from the checkout, as a user would have it."""

import atexit
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path

from tests.support.programs import CHECKOUT, find_program

COMMAND_TIMEOUT_SECONDS = 600
LOCKED = ("--constraint", CHECKOUT / "requirements.lock")


@cache
def source() -> Path:
    """A new git repository of the working tree as it stands, less what .gitignore names."""
    folder, git = _scratch_folder(), find_program("git")
    run(git, "init", cwd=folder)
    run(git, "--git-dir", folder / ".git", "--work-tree", CHECKOUT, "add", "--all", cwd=CHECKOUT)
    run(git, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Test", cwd=folder)
    run(git, "checkout", "--", ".", cwd=folder)
    return folder


@cache
def wheel() -> Path:
    """Built once a process, by way of the source distribution, so that a file missing from either shows."""
    folder = _scratch_folder()
    uv("build", "--no-build-isolation", "--python", sys.executable, "--out-dir", folder, source(), cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@cache
def installed(*also: str) -> Path:
    """The bin folder of an environment with the wheel and `also`, at the locked versions. Tests share it."""
    return install(_scratch_folder(), *LOCKED, wheel(), *also)


def install(folder: Path, *arguments: str | Path) -> Path:
    """Install into a new virtual environment in `folder`, and return its bin folder."""
    programs = folder / "venv" / "bin"
    uv("venv", "--python", sys.executable, programs.parent, cwd=folder)
    uv("pip", "install", "--python", programs / "python", *arguments, cwd=folder)
    _lend_bytecode(Path(sysconfig.get_path("purelib", vars={"base": programs.parent})))
    return programs


def _lend_bytecode(libraries: Path) -> None:
    """uv links the same files into every environment, so ours has compiled most. Python ignores what is stale."""
    ours = Path(sysconfig.get_path("purelib"))
    for name in {*os.listdir(libraries)} & {*os.listdir(ours)} - {"baccarat"}:
        for compiled in (ours / name).glob("**/__pycache__/*.pyc"):
            copy = libraries / compiled.relative_to(ours)
            if copy.parent.parent.is_dir():
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(compiled, copy)


def uv(*arguments: str | Path, cwd: Path) -> None:
    run(sys.executable, "-m", "uv", "--system-certs", *arguments, cwd=cwd)


def outside_environment() -> dict[str, str]:
    """Without the variables that could lead a program back to the checkout."""
    leads_back = ("BACCARAT_", "GIT_", "PYTHONPATH", "PYTEST_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(leads_back)}
    return inherited | {"GIT_CONFIG_GLOBAL": os.devnull}


def run(*command: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
    """Run a command that must succeed, and give its output."""
    result = subprocess.run(
        command,
        cwd=cwd,
        env=outside_environment() | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=COMMAND_TIMEOUT_SECONDS,
    )
    assert result.returncode == 0, f"{command} exited {result.returncode}:\n{result.stdout}{result.stderr}"
    return result.stdout


def _scratch_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="baccarat-wheel-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
