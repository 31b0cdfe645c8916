"""`baccarat files`."""

import filecmp
from pathlib import Path
from typing import Annotated

import typer

from baccarat.base.files import PUBLIC, shipped, write_whole
from baccarat.cli.output import answer


def files(directory: Annotated[Path, typer.Argument(help="Where to write them. It is made if need be.")]) -> None:
    """Write roles.sql, which sets up PostgreSQL, and proto/, from which buf generates clients."""
    proto = shipped("proto")
    sources = {directory / "roles.sql": shipped("deploy/roles.sql")}
    for source in sorted([*proto.glob("buf*.yaml"), *proto.rglob("*.proto")]):
        sources[directory / source.relative_to(proto.parent)] = source
    for path, source in sources.items():
        if path.exists() and not filecmp.cmp(path, source, shallow=False):
            raise ValueError(f"{path} differs from this release's, so nothing was written; name another directory")
    for path, source in sources.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, source.read_bytes(), overwrite=False, mode=PUBLIC)
    answer({"files": list(map(str, sources))}, map(str, sources))
