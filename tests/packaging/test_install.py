"""The distribution works away from the checkout, however it was installed."""

import json
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.support.postgres import Postgres
from tests.support.server import Server
from tests.support.wheel import LOCKED, install, installed, run, source, wheel


def test_the_wheel_holds_the_package_its_migrations_the_protos_and_the_roles() -> None:
    beside = {f"baccarat/{folder}/{name}" for folder in ("migrations", "proto") for name in files_in(source() / folder)}
    expected = files_in(source() / "service") | beside | {"baccarat/deploy/roles.sql"}
    with zipfile.ZipFile(wheel()) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_installed_from_a_wheel_it_plays(cluster: Postgres, tmp_path: Path) -> None:
    migrate_serve_and_play(installed() / "baccarat", cluster, tmp_path)


def test_installed_from_a_wheel_it_writes_the_protos_and_the_roles(tmp_path: Path) -> None:
    run(installed() / "baccarat", "files", ".", cwd=tmp_path)
    assert files_in(tmp_path) == {"roles.sql", *(f"proto/{name}" for name in files_in(source() / "proto"))}
    assert (tmp_path / "roles.sql").read_bytes() == (source() / "deploy/roles.sql").read_bytes()


def test_installed_from_a_git_url_it_plays(cluster: Postgres, tmp_path: Path) -> None:
    programs = install(tmp_path, *LOCKED, f"git+{source().as_uri()}")
    migrate_serve_and_play(programs / "baccarat", cluster, tmp_path)


def test_at_the_lowest_versions_it_imports_and_plays(cluster: Postgres, tmp_path: Path) -> None:
    # uv lowers only what it is asked for directly, so it gets the dependencies as well as the wheel.
    project = source() / "pyproject.toml"
    extras = ("--extra=simulate", "--extra=traces")
    programs = install(
        tmp_path, "--resolution=lowest-direct", "--only-binary=:all:", "-r", project, *extras, wheel(), "pytest>=8"
    )

    # Alembic is pure Python: its lowest release installs everywhere, which shows that uv did go low.
    dependencies = map(Requirement, tomllib.loads(project.read_text("utf-8"))["project"]["dependencies"])
    (bound,) = next(dependency.specifier for dependency in dependencies if dependency.name == "alembic")
    lowest = run(programs / "python", "-c", "import alembic; print(alembic.__version__)", cwd=tmp_path)
    assert Version(lowest) == Version(bound.version)

    modules = modules_in(wheel())
    assert "baccarat.cli.main" in modules
    run(programs / "python", "-c", f"import {', '.join(modules)}", cwd=tmp_path)
    migrate_serve_and_play(programs / "baccarat", cluster, tmp_path)


def migrate_serve_and_play(baccarat: Path, cluster: Postgres, folder: Path) -> None:
    url = cluster.url(cluster.create_database())
    data_dir = str(folder / "data")
    run(baccarat, "keys", "init", "--origin", "packaging.test", "--data-dir", data_dir, cwd=folder)
    run(baccarat, "migrate", "--database-url", url, cwd=folder)
    options = ("--database-url", url, "--data-dir", data_dir)
    with Server(*options, command=[baccarat], env={"PYTHONPATH": ""}) as server:
        slip = ("--player", "alice", "--table", "three-card", "--bet", "banker=100")
        answer = run(baccarat, "play", "--server", server.address, *slip, "--json", cwd=folder)

    played = json.loads(answer)["round"]
    assert (played["player_id"], int(played["total_staked"])) == ("alice", 100)
    stored = cluster.run("psql", url, "-At", "-c", "SELECT round_id FROM rounds").stdout
    assert stored.split() == [played["round_id"]]


@pytest.fixture(scope="module")
def cluster() -> Iterator[Postgres]:
    with Postgres() as postgres:
        yield postgres


def files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def modules_in(wheel: Path) -> list[str]:
    """All but the migrations, which only Alembic can load, and `__main__`, which would run the command."""
    with zipfile.ZipFile(wheel) as archive:
        return [
            name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            for name in archive.namelist()
            if name.endswith(".py") and "/migrations/" not in name and not name.endswith("/__main__.py")
        ]
