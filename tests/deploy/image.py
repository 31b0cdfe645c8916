"""deploy/Dockerfile, built and run by buildah with no container engine and no registry. It needs root on Debian."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.programs import CHECKOUT, find_program

TIMEOUT_SECONDS = 600
# Delete it to take up newer packages.
BASE = CHECKOUT / ".tools/image-base"
BASE_PACKAGES = "python3-pip,python-is-python3"
# Each stage copies the whole base. In a container, debootstrap makes /proc a link, over which buildah cannot mount.
LEFT_OUT = (
    *("debootstrap", "dev", "proc", "var/*/apt"),
    *(f"usr/share/{name}" for name in ("doc", "info", "locale", "man", "perl*", "zoneinfo")),
)
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def base() -> Path:
    """This machine's Debian with Python and pip, in place of the official Python image. It is made on first use."""
    if not BASE.exists():
        sources = output_of("apt-get", "indextargets", "--format=$(REPO_URI) $(CODENAME)", "Label: Debian")
        assert sources, "apt knows of no Debian mirror: run `apt-get update`, on Debian"
        mirror, suite = sources.split()[:2]
        with tempfile.TemporaryDirectory(dir=BASE.parent) as scratch:
            root = Path(scratch, "root")
            # Configuring the packages would take most of the time, and Python runs without it.
            options = ("--foreign", "--variant=minbase", f"--include={BASE_PACKAGES}", f"--cache-dir={scratch}")
            output_of(find_program("debootstrap"), *options, suite, root, mirror)
            unpack = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink --skip-old-files -C "$2"'
            for package in Path(scratch).glob("*.deb"):
                output_of("bash", "-o", "pipefail", "-c", unpack, "bash", package, root)
            output_of("rm", "-r", *(path for pattern in LEFT_OUT for path in root.glob(pattern)))
            root.rename(BASE)
    return BASE


def pip_volumes(folder: Path) -> list[str]:
    """Give the build this machine's pip settings, and the files that they name. None of it stays in the image."""
    settings = {"cert": CERTIFICATES}
    # The environment's settings outrank those of files, and are listed first.
    for line in reversed(output_of(sys.executable, "-m", "pip", "config", "list").splitlines()):
        name, _, value = line.partition("=")
        settings[name.partition(".")[2]] = ast.literal_eval(value)
    (folder / "pip.conf").write_text("\n".join(["[global]", *map(" = ".join, settings.items())]))
    paths = [
        path for value in settings.values() for path in value.split() if os.path.isabs(path) and os.path.exists(path)
    ]
    return [f"--volume={folder / 'pip.conf'}:/etc/pip.conf:ro", *(f"--volume={path}:{path}:ro" for path in paths)]


class Container:
    """Of a newly built image. All that buildah stores is in `folder`."""

    def __init__(self, folder: Path) -> None:
        assert os.geteuid() == 0, "debootstrap, and buildah without an engine, need root"
        self._buildah = [
            find_program("buildah"),
            "--storage-driver=vfs",
            f"--root={folder}/store",
            f"--runroot={folder}/run",
        ]
        scratch = self._ask("from", "scratch")
        self._ask("add", "--quiet", scratch, base(), "/")
        self._ask("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", scratch)
        self._ask("commit", "--quiet", "--rm", scratch, "localhost/base")
        recipe = (f"--file={CHECKOUT / 'deploy/Dockerfile'}", "--build-arg=PYTHON_IMAGE=localhost/base")
        self._ask(
            "build", "--isolation=chroot", "--pull-never", *pip_volumes(folder), *recipe, "--tag=baccarat", CHECKOUT
        )
        self._name = self._ask("from", "--pull-never", "localhost/baccarat")
        self.config = json.loads(self._ask("inspect", self._name))["OCIv1"]["config"]
        self.root = Path(self._ask("mount", self._name))

    def command(self, *words: str) -> list[str | Path]:
        """What runs them as the image's user, in its folder, with its variables."""
        return [*self._buildah, "run", "--isolation=chroot", self._name, "--", *words]

    def _ask(self, *arguments: str | Path) -> str:
        return output_of(*self._buildah, *arguments)
