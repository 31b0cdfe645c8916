"""Finds the outside programs and the ports that tests need. A missing program fails; it never skips."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

# Debian, the PostgreSQL project's RPMs and Homebrew keep the server's programs off PATH.
POSTGRES_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
)
# Root's tests run the server as nobody, who may not be let into the checkout.
NEWEST_POSTGRES = (
    Path("/opt/baccarat-newest-postgres") if os.geteuid() == 0 else CHECKOUT / ".tools/conda/newest-postgres"
)
# Where Debian and Fedora put the source of Go libraries.
SYSTEM_GO_LIBRARIES = Path("/usr/share/gocode/src")

WITNESS_MODULE = CHECKOUT / "tests/interop/go/witnessed"
# These programs run for a moment, so optimising them would cost more than it saves. One set of flags shares one cache.
GO_SETTINGS = {
    "CGO_ENABLED": "0",
    "GOFLAGS": "-buildvcs=false '-gcflags=all=-N -l -dwarf=false' '-ldflags=-s -w'",
    "GOGC": "400",
    # Otherwise buf starts its plugins together, and each compiles the same packages.
    "GOMAXPROCS": "1",
}


class MissingProgramError(RuntimeError):
    pass


def find_program(name: str) -> Path:
    """Look in .tools/bin, on PATH, in /usr/sbin, then in PostgreSQL's own folders, newest release first."""
    folders = [CHECKOUT / ".tools" / "bin", *os.get_exec_path(), "/usr/sbin", *_postgres_folders()]
    if os.environ.get("POSTGRES") == "newest" and name.startswith(("postgres", "pg_", "psql", "initdb", "createdb")):
        folders = [NEWEST_POSTGRES / "bin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None:
        raise MissingProgramError(f"{name} is not installed: the make target that runs these tests installs it")
    return Path(found)


def find_go_libraries() -> Path:
    """A folder that holds golang.org/x/mod: the system's, or else the one that Go's own commands are built from."""
    asked = subprocess.run([find_program("go"), "env", "GOROOT"], stdout=subprocess.PIPE, text=True, check=True)
    for folder in (SYSTEM_GO_LIBRARIES, Path(asked.stdout.strip(), "src/cmd/vendor")):
        if (folder / "golang.org/x/mod/sumdb/tlog").is_dir():
            return folder
    raise MissingProgramError("golang.org/x/mod is not installed: on Debian, it is golang-golang-x-mod-dev")


def build_go(source: str, folder: Path) -> Path:
    """Build a program of tests/interop/go that needs only golang.org/x/mod."""
    if not (folder / "src").exists():
        (folder / "src").symlink_to(find_go_libraries())
    program = folder / source.replace("/", "-").removesuffix(".go")
    # GOPATH mode fetches nothing.
    go_build("-o", program, CHECKOUT / "tests/interop/go" / source, GO111MODULE="off", GOPATH=str(folder))
    return program


def go_build(*args: str | Path, cwd: Path | None = None, **settings: str) -> None:
    env = {**os.environ, **GO_SETTINGS, **settings}
    subprocess.run([find_program("go"), "build", *args], cwd=cwd, env=env, check=True, timeout=600)


def free_port() -> int:
    """A loopback TCP port that nothing was listening on a moment ago."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _postgres_folders() -> list[Path]:
    folders = [folder for pattern in POSTGRES_FOLDERS for folder in Path("/").glob(pattern)]
    return sorted(folders, key=lambda folder: [int(n) for n in re.findall(r"\d+", str(folder))], reverse=True)
