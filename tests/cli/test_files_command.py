"""`baccarat files`, from the checkout. tests/packaging runs it from the wheel."""

import json

from tests.support.programs import CHECKOUT
from tests.support.server import run


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_writes_the_protos_and_the_roles_and_can_be_repeated(tmp_path):
    folder = tmp_path / "new/folder"
    expected = {f"proto/{name}": data for name, data in contents(CHECKOUT / "proto").items()}
    expected["roles.sql"] = (CHECKOUT / "deploy/roles.sql").read_bytes()
    assert sorted(run("files", folder).stdout.splitlines()) == sorted(str(folder / name) for name in expected)
    assert contents(folder) == expected
    (folder / "proto/buf.yaml").unlink()
    assert str(folder / "roles.sql") in json.loads(run("files", folder, "--json").stdout)["files"]
    assert contents(folder) == expected


def test_a_file_that_differs_is_kept_and_nothing_is_written(tmp_path):
    (tmp_path / "proto").mkdir()
    (tmp_path / "proto/buf.yaml").write_text("mine")
    assert "proto/buf.yaml differs" in run("files", tmp_path, expect=2).stderr
    assert contents(tmp_path) == {"proto/buf.yaml": b"mine"}
    assert "Not a directory" in run("files", tmp_path / "proto/buf.yaml/inside", expect=2).stderr
