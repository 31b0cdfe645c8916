"""`buf generate` needs nothing but the files in proto/."""

import os
import shutil
import subprocess

from tests.support.programs import CHECKOUT, find_program


def test_a_copy_of_proto_generates_typescript(tmp_path):
    proto = shutil.copytree(CHECKOUT / "proto", tmp_path / "proto")
    env = {**os.environ, "PATH": f"{find_program('npx').parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([find_program("buf"), "generate"], cwd=proto, env=env, check=True, timeout=120)
    generated = tmp_path / "dist/gen/baccarat/v1"
    assert {each.name for each in generated.iterdir()} == {f"{each.stem}_pb.ts" for each in proto.rglob("*.proto")}
    assert "export const GameService" in (generated / "game_pb.ts").read_text(encoding="utf-8")
