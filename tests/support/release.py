"""A past release, taken from git's history, and the working tree behind the same interface.

A release runs on this environment's dependencies, so it needs no package index. Those lack `dateparser`, which past
releases import only to read a time in words, such as "yesterday": give them dates.
"""

import functools
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.forks import Variant
from tests.support.programs import CHECKOUT, find_program
from tests.support.server import Server, environment, run

COMMITS = {"1.0": "e3ac9e84cf814adc83b23bb3b01c817af14e9672", "1.1": "6c1a18dc7e860031cb8c2daf1aad49e9c3e924bb"}
CACHE = CHECKOUT / ".tools" / "releases"
TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Release:
    """The code in `folder`, which is laid out as the repository is."""

    folder: Path

    @property
    def python(self):
        # PYTHONPATH comes ahead of the editable installation, in child processes too.
        return ["env", f"PYTHONPATH={self.folder / 'service'}", sys.executable]

    @property
    def command(self):
        return [*self.python, "-m", "baccarat"]

    @property
    def _forked(self):
        """Quicker to start than `command`."""
        return Variant(code=None if self.folder == CHECKOUT else self.folder / "service")

    def run(self, *args, **options):
        """Run a `baccarat` command to its end, and check its exit code."""
        return run(*args, command=self._forked, **options)

    def serve(self, *args, **options):
        return Server(*args, command=self._forked, **options)

    def run_python(self, *args, env=None, cwd=None):
        """What Python prints, given these arguments. It must exit 0."""
        done = subprocess.run(
            [*self.python, *map(str, args)],
            capture_output=True,
            encoding="utf-8",
            stdin=subprocess.DEVNULL,
            env=environment(env),
            cwd=cwd,
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done.stdout


HEAD = Release(CHECKOUT)


@functools.cache
def released(version):
    """That release, unpacked on first use."""
    release = Release(CACHE / COMMITS[version])
    if not release.folder.exists():
        unpack(COMMITS[version], release.folder)
    imported = Path(release.run_python("-c", "import baccarat; print(baccarat.__file__)").strip())
    assert imported.is_relative_to(release.folder), f"release {version} would run {imported}, which is not its code"
    return release


def unpack(commit, folder, repository=CHECKOUT):
    archive = subprocess.run(
        [find_program("git"), "archive", commit], cwd=repository, capture_output=True, timeout=TIMEOUT_SECONDS
    )
    if archive.returncode != 0:
        raise RuntimeError(
            f"these tests run the release at commit {commit}, which git cannot find here: "
            f"{archive.stderr.decode().strip()}. In a shallow clone, run `git fetch --unshallow`."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Test processes race to do this, so the folder appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "release")
        draft.mkdir()
        subprocess.run(["tar", "-xf", "-"], input=archive.stdout, cwd=draft, check=True, timeout=TIMEOUT_SECONDS)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise
