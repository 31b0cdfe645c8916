"""Installs the programs that the named make targets need, where they are missing."""

import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.support.programs import (
    CHECKOUT,
    NEWEST_POSTGRES,
    WITNESS_MODULE,
    MissingProgramError,
    find_program,
    go_build,
)

TOOLS = CHECKOUT / ".tools"
APT_LOCK_TIMEOUT_SECONDS = 300
OLDEST_NODE = 20
# What the stock witnesses ask for.
OLDEST_GO = (1, 25)


@dataclass(frozen=True)
class Need:
    """Programs, and the packages that hold them under each package manager, all separated by spaces."""

    programs: str
    apt: str = ""
    dnf: str = ""
    brew: str = ""
    conda: str = ""
    # A Go module whose tools they are.
    go_module: Path | None = None

    def missing(self) -> list[str]:
        return [program for program in self.programs.split() if not is_installed(program)]


BUF = Need("buf", conda="buf", brew="buf")
# It costs under half the CPU of the whole browser, which draws its own windows even when headless.
CHROMIUM = Need("chromium-headless-shell", apt="chromium-headless-shell")
# Without a font, Chromium draws no text. macOS has its own.
FONT = Need("/usr/share/fonts/*/**/DejaVuSans.ttf", apt="fonts-dejavu-core")

NEEDS = {
    "lint": [BUF],
    # Not from apt: Debian 12 and Ubuntu 24.04 have Node 18.
    "node-programs": [BUF, Need("node npm", conda=f"nodejs>={OLDEST_NODE}", brew="node")],
    "test": [
        Need("git", apt="git", dnf="git", brew="git", conda="git"),
        Need(
            "postgres initdb createdb psql pg_dump pg_restore pg_basebackup pg_ctl",
            apt="postgresql",
            dnf="postgresql-server",
            brew="postgresql@17",
            conda="postgresql",
        ),
    ],
    "test-interop": [
        BUF,
        Need("curl", apt="curl", dnf="curl", brew="curl", conda="curl"),
        Need("grpcurl", conda="grpcurl", brew="grpcurl"),
        # Not from apt, whose Go is too old. Go's own source has a copy of x/mod.
        Need("go", conda="go-nocgo>={}.{}".format(*OLDEST_GO), brew="go"),
        Need("ssh-agent ssh-add ssh-keygen", apt="openssh-client", dnf="openssh-clients", conda="openssh"),
        Need("litewitness witnessctl sigsum-witness", go_module=WITNESS_MODULE),
    ],
    "test-browser": [CHROMIUM, *([FONT] if sys.platform == "linux" else [])],
    "test-other-browsers": [
        Need("firefox-esr", apt="firefox-esr"),
        Need("geckodriver", conda="geckodriver", brew="geckodriver"),
        Need("WebKitWebDriver", apt="webkit2gtk-driver"),
        # WebKitGTK has no headless mode.
        Need("xvfb-run xauth", apt="xvfb xauth"),
        FONT,
    ],
    "test-deploy": [
        Need("kube-apiserver kube-controller-manager", conda="kubernetes-server"),
        Need("etcd", conda="etcd"),
        Need("helm", conda="kubernetes-helm"),
        # conda-forge's prometheus has no promtool.
        Need("promtool", apt="prometheus", brew="prometheus"),
        Need("docker-compose", conda="docker-compose"),
        Need("buildah debootstrap", apt="buildah debootstrap"),
    ],
    "test-faults": [Need("pgbouncer", apt="pgbouncer", dnf="pgbouncer", brew="pgbouncer")],
}


def main(targets: list[str]) -> None:
    if os.environ.get("POSTGRES") == "newest" and not (NEWEST_POSTGRES / "bin" / "postgres").exists():
        if not shutil.which("micromamba"):
            sys.exit("POSTGRES=newest takes PostgreSQL from conda-forge. Install micromamba and try again.")
        create_environment(NEWEST_POSTGRES, "postgresql")
    needs = [need for target in targets for need in NEEDS[target] if need.missing()]
    # apt takes seconds to start, so it is asked once.
    if packages := [need.apt for need in needs if installer_of(need) is with_apt]:
        with_apt(Need("", apt=" ".join(packages)))
    for need in needs:
        if need.missing():
            installer_of(need)(need)
            if missing := need.missing():
                sys.exit(f"Still missing after the installation: {', '.join(missing)}")


def is_installed(program: str) -> bool:
    """An absolute path or pattern stands for a package that holds no program, such as a library."""
    if os.path.isabs(program):
        return bool(glob.glob(program, recursive=True))
    try:
        path = find_program(program)
    except MissingProgramError:
        return False
    if program == "node":
        version = subprocess.run([path, "--version"], stdout=subprocess.PIPE, text=True, check=True).stdout
        return int(version.removeprefix("v").partition(".")[0]) >= OLDEST_NODE
    if program == "go":
        version = subprocess.run([path, "version"], stdout=subprocess.PIPE, text=True, check=True).stdout
        return tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GO
    return True


def installer_of(need: Need) -> Callable[[Need], None]:
    """Prefer what asks for no password: the system's packages for root, micromamba or brew for others."""
    if need.go_module:
        return with_go
    system = [("apt-get", need.apt, with_apt), ("dnf", need.dnf, with_dnf)]
    personal = [("micromamba", need.conda, with_micromamba), ("brew", need.brew, with_brew)]
    managers = system + personal if os.geteuid() == 0 else personal + system
    for manager, packages, install_with in managers:
        if packages and shutil.which(manager):
            return install_with
    options = " or ".join(manager for manager, packages, _ in managers if packages)
    sys.exit(f"Missing: {', '.join(need.missing())}. Put that on PATH, or install {options} and try again.")


def with_go(need: Need) -> None:
    print(f"Building {need.programs}", flush=True)
    go_build("-o", f"{TOOLS / 'bin'}/", "tool", cwd=need.go_module)


def with_apt(need: Need) -> None:
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    apt += ["-o", f"DPkg::Lock::Timeout={APT_LOCK_TIMEOUT_SECONDS}"]
    run_as_root(*apt, "update")
    run_as_root(*apt, "install", "--yes", "--no-install-recommends", *need.apt.split())


def with_dnf(need: Need) -> None:
    run_as_root("dnf", "install", "--assumeyes", *need.dnf.split())


def with_brew(need: Need) -> None:
    run("brew", "install", *need.brew.split())


def with_micromamba(need: Need) -> None:
    # An environment each, so that no two needs have to agree on their libraries.
    programs = need.programs.split()
    prefix = TOOLS / "conda" / programs[0]
    create_environment(prefix, *need.conda.split())
    (TOOLS / "bin").mkdir(exist_ok=True)
    for program in programs:
        link = TOOLS / "bin" / program
        link.unlink(missing_ok=True)
        link.symlink_to(prefix / "bin" / program)


def create_environment(prefix: Path, *packages: str) -> None:
    options = ["--yes", "--quiet", "--prefix", str(prefix), "--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", *options, *packages)


def run_as_root(*command: str) -> None:
    if os.geteuid() == 0:
        run(*command)
    elif not shutil.which("sudo"):
        sys.exit(f"Run this as root, then try again: {shlex.join(command)}")
    elif sys.stdin is not None and sys.stdin.isatty():
        run("sudo", *command)
    else:
        run("sudo", "-n", *command)


def run(*command: str) -> None:
    print(shlex.join(command), flush=True)
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode != 0:
        sys.exit(f"Failed: {shlex.join(command)}")


if __name__ == "__main__":
    main(sys.argv[1:])
