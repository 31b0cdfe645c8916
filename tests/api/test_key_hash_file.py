"""`--api-key-hash-file`."""

import os

import grpc
import pytest

from baccarat import Refusal
from baccarat.api.access import Role, new_api_key
from baccarat.api.key_hash_file import MAX_FILE_BYTES, KeyHashFile
from baccarat.client.connection import CallError, Connection
from baccarat.v1 import audit_pb2
from tests.support.calls import play_request
from tests.support.ports import PROTOCOLS, ask
from tests.support.server import Server
from tests.support.waiting import wait_until

ROLES = {"shop": Role.PLAY, "ann": Role.SUPPORT, "zoë": Role.SUPERVISOR, "feed": Role.AUDIT}
KEYS = {name: new_api_key(role, name) for name, role in ROLES.items()}
SHOP, ANN, ZOE, FEED = (key_hash for _, key_hash in KEYS.values())


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "hashes.txt").write_text(f"{ANN}\n{ZOE}\n", "utf-8")
    return path


def admitted(file):
    names = []
    for key in ("unknown", *(key for key, _ in KEYS.values())):
        try:
            names.append(file.access.identify(f"Bearer {key}", None).name)
        except Refusal:
            continue
    return names


@pytest.mark.parametrize(
    "saved",
    [
        f"{ANN}\n{ZOE}".encode(),
        f"{ANN}\r\n{ZOE}\r\n".encode("utf-8-sig"),
        f"{ANN}\r\n{ZOE}\r\n".encode("utf-16"),
        f"{ANN}\r{ZOE}\r".encode("utf-16-be"),
        f"{ANN}\n".encode("utf-8-sig") + f"{ZOE}\n".encode("utf-8-sig"),
        f"# Days\n\n  {ANN}\t# since May\n\u00a0{ZOE} \n{ANN}\n# {FEED}\n#\u2028{SHOP}".encode(),
        "# Café\n".encode("cp1252") + f"{ANN}\n{ZOE}\n".encode(),
    ],
    ids=range(7),
)
def test_it_reads_as_people_save_it(path, saved):
    path.write_bytes(saved)
    assert admitted(KeyHashFile(path, [])) == ["ann", "zoë"]


@pytest.mark.parametrize(
    ("spoil", "complaint", "left"),
    [
        (f"{ANN[1:]}\n{ZOE}", "line 1 is not .* ROLE is one of play, audit, admin, support", ["zoë"]),
        (f"{ZOE}\n{KEYS['ann'][0]}", "line 2 is not .* give the hash, never the key", ["zoë"]),
        (f"{ZOE}\n{ANN}\u200b", "line 2 is not .* a zero width space", ["zoë"]),
        (f"{ANN}{FEED}\n{ZOE}", "line 1 is not", ["zoë"]),
        (f"{ZOE}\n{ANN}\n{ZOE.replace('supervisor', 'support')}", "line 3 gives an earlier line's hash", ["ann"]),
        (f"{ZOE}\n{SHOP}", "line 2 is also in --api-key-hash", ["zoë"]),
        (lambda path: path.write_text(f"{ANN}\n".ljust(MAX_FILE_BYTES + 1)), "larger than the limit of 256 KiB", []),
        (os.remove, "No such file", []),
        (lambda path: (path.unlink(), os.mkfifo(path)), "not a plain file", []),
    ],
    ids=range(9),
)
async def test_a_fault_stops_a_start_and_never_keeps_a_key_alive(path, caplog, spoil, complaint, left):
    file, whole = KeyHashFile(path, [SHOP]), path.read_bytes()
    if callable(spoil):
        spoil(path)
    else:
        path.write_text(spoil, "utf-8")
    with pytest.raises(ValueError, match=f"hashes.txt: .*{complaint}") as at_start:
        KeyHashFile(path, [SHOP])
    for _ in range(4):
        await file.reload()
    assert admitted(file) == ["shop", *left]
    assert [each.message for each in caplog.records if each.levelname == "ERROR"] == [str(at_start.value)]
    assert KEYS["ann"][0] not in caplog.text
    path.unlink(missing_ok=True)
    path.write_bytes(whole)
    for _ in range(2):
        await file.reload()
    assert admitted(file) == ["shop", "ann", "zoë"]


async def test_an_empty_file_admits_nobody_unless_it_was_only_being_saved(path):
    file, whole, seen = KeyHashFile(path, []), path.read_bytes(), []
    for content in (b"", whole, whole[:-3], whole, b"", b"# Nobody\n"):
        path.write_bytes(content)
        await file.reload()
        seen.append(admitted(file))
    assert seen == [["ann", "zoë"]] * 5 + [[]]
    with pytest.raises(ValueError, match="holds no hash"):
        KeyHashFile(path, [])
    assert admitted(KeyHashFile(path, [SHOP])) == ["shop"]


def test_a_running_server_revokes_a_key_and_ends_its_feed(sqlite_site, path, tmp_path):
    def reasons(name):
        return {ask(server, protocol, "ListTables", {}, KEYS[name][0]).reason for protocol in PROTOCOLS}

    # Kubernetes changes a mounted file by pointing a link elsewhere.
    (before := tmp_path / "before.txt").write_text(f"{FEED}\n")
    (link := tmp_path / "link").symlink_to(before)
    with (
        Server(*sqlite_site.flags, "--api-key-hash", SHOP, "--api-key-hash-file", link) as server,
        Connection(server.address, api_key=KEYS["feed"][0]) as auditor,
        Connection(server.address, api_key=KEYS["shop"][0]) as shop,
    ):
        assert (reasons("feed"), reasons("ann")) == ({None}, {"CREDENTIAL_INVALID"})
        following = audit_pb2.StreamRecordsRequest(follow=True)
        feed = auditor.audit.StreamRecords(following, metadata=auditor.metadata, timeout=60)
        receipts = [each.receipt for each in next(feed).records]
        (tmp_path / "next").symlink_to(path)
        os.replace(tmp_path / "next", link)
        wait_until(lambda: "revoked: feed" in server.log())
        assert (reasons("feed"), reasons("ann")) == ({"CREDENTIAL_INVALID"}, {None})
        shop.call(shop.game.PlayRound, play_request(player_id="later"))
        with pytest.raises(grpc.RpcError) as ended:
            receipts.extend(each.receipt for page in feed for each in page.records)
    assert CallError(ended.value).reason == "CREDENTIAL_INVALID"
    assert receipts and not [each for each in receipts if "later" in each]
