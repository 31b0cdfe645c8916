"""Packs the npm package `baccarat-client`. `python -m tests.support.sdk FOLDER` writes the tarball there."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from functools import cache
from pathlib import Path

from tests.support.programs import CHECKOUT, find_program

SOURCE = CHECKOUT / "service/baccarat/web/assets/client"
NODE_TOOLS = CHECKOUT / "tests/interop/node/node_modules/.bin"


def run_node(program, *args, cwd):
    """What `node`, `npm` or one of NODE_TOOLS prints. It must succeed."""
    path = NODE_TOOLS / program if (NODE_TOOLS / program).exists() else find_program(program)
    env = os.environ | {"PATH": f"{find_program('node').parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run([path, *args], cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=120)
    if done.returncode:
        raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def pack(folder: Path) -> Path:
    """The source as it is, with the service's version and the types that its JSDoc gives."""
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        package = shutil.copytree(SOURCE, Path(scratch, "package"))
        manifest = json.loads((package / "package.json").read_text(encoding="utf-8")) | {"version": version}
        (package / "package.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        flags = (
            "--allowJs --declaration --emitDeclarationOnly --strict --skipLibCheck --target es2022 --module nodenext"
        )
        run_node("tsc", *flags.split(), "index.js", cwd=package)
        name = run_node("npm", "pack", "--silent", "--pack-destination", folder.resolve(), cwd=package)
    return folder / name.strip()


@cache
def tarball() -> Path:
    """Packed once for each test process."""
    folder = tempfile.mkdtemp(prefix="baccarat-client-")
    atexit.register(shutil.rmtree, folder)
    return pack(Path(folder))


if __name__ == "__main__":
    print(pack(Path(sys.argv[1])))
