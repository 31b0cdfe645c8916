"""The pages under docs/ say what the product does."""

import hmac
import re
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from typing import get_origin

import pytest
import typer
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from baccarat import Cause, Spot, load_tables
from baccarat.api.dispatch import CALLS, REHEARSAL_CALLS
from baccarat.api.errors import CODES
from baccarat.cli.main import build_app
from baccarat.evidence.records import RECORD_TYPES, ROUNDS, RULES, RULES_V2, WIDE_TWINS
from baccarat.game import tables_file
from baccarat.game.games import punto_banco
from baccarat.game.odds.exact import spot_odds
from baccarat.game.tables import DEFAULT_TABLES
from tests.docs.pages import FENCE, PAGES, anchors, blocks, read
from tests.support.openapi import declarations
from tests.support.programs import CHECKOUT, find_program
from tests.support.server import Server, environment, run
from tests.support.site import vector


@pytest.fixture(scope="module")
def comments(tmp_path_factory):
    """The comment on each declaration in the protos, by its full name."""
    described = tmp_path_factory.mktemp("protos") / "api"
    protos = sorted(path.relative_to(CHECKOUT) for path in CHECKOUT.glob("proto/**/*.proto"))
    options = ["--proto_path=proto", "--include_source_info", f"--descriptor_set_out={described}"]
    protoc, generator = [sys.executable, "-m", "grpc_tools.protoc"], {"PYTHONPATH": f"{sys.prefix}/generator"}
    subprocess.run([*protoc, *options, *protos], cwd=CHECKOUT, env=generator, check=True, timeout=60)
    found = {}
    for file in FileDescriptorSet.FromString(described.read_bytes()).file:
        at = {tuple(place.path): place.leading_comments.strip() for place in file.source_code_info.location}
        found |= {name: at[path] for name, path in declarations(file, (), file.package)}
    return found


def test_every_reason_is_listed_with_its_code(comments):
    listed = {name: comment.partition(":")[0] for name, comment in comments.items() if ".ErrorReason." in name}
    del listed["baccarat.v1.ErrorReason.ERROR_REASON_UNSPECIFIED"]
    assert listed == {f"baccarat.v1.ErrorReason.{cause.name}": CODES[cause].name for cause in Cause}


def test_every_call_is_listed_with_its_roles(comments):
    listed = {name: re.search(r"Roles: (.+)\.$", comment) for name, comment in comments.items()}
    assert {name: set(roles[1].split(", ")) for name, roles in listed.items() if roles} == {
        f"{call.service}.{call.name}": call.roles or {"anyone"} for call in CALLS + REHEARSAL_CALLS
    }


@pytest.mark.parametrize(
    "example",
    [each for page in ("front-end/python", "operator/wallet") for each in blocks(f"docs/{page}.md", "python")],
    ids=lambda _: "example",
)
def test_the_python_examples_run(example, tmp_path):
    with Server("--data-dir", tmp_path / "server") if "Client" in example else nullcontext() as server:
        env = environment(server and {"BACCARAT_SERVER": server.address})
        done = subprocess.run(
            [sys.executable, "-c", example], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60
        )
    assert done.returncode == 0, done.stderr
    assert done.stdout


def fields_of(record_type):
    shape = RECORD_TYPES[record_type].shape
    return set((get_origin(shape) or shape).__annotations__)


def test_every_record_type_is_listed_with_its_fields():
    section = read("docs/support/fairness.md").partition("## Record types")[2]
    rows = re.findall(r"^\| `([a-z-]+)` \| (`.+) \|$", section, re.MULTILINE)
    shared = {"type", "origin", "record_id", "recorded_at"}
    assert {
        f"baccarat.{name}.v1": set(re.findall(r"`(\w+)`", re.sub(r"\(.*\)", "", fields))) | shared
        for name, fields in rows
    } == {name: fields_of(name) for name in RECORD_TYPES if name.endswith(".v1") and name not in ROUNDS}
    assert fields_of(RULES) == fields_of(RULES_V2)
    assert all(fields_of(narrow) == fields_of(wide) for narrow, wide in WIDE_TWINS.items())


def test_the_help_of_serve_describes_every_flag_and_names_its_variable():
    shown = run("serve", "--help", env={"COLUMNS": "300"}).stdout
    for option in typer.main.get_command(build_app("serve")).commands["serve"].params:
        flag = option.opts[0]
        [line] = re.findall(rf"^\W+{flag} .*", shown, re.MULTILINE)
        assert option.help and option.help in line
        assert f"BACCARAT_{flag.removeprefix('--').upper().replace('-', '_')}" in line


def test_the_example_tables_file_loads_and_shows_every_key():
    plain, high_limit, euros = load_tables(CHECKOUT / "docs/examples/tables.toml")
    shown = tomllib.loads(read("docs/examples/tables.toml"))["tables"].values()
    assert {key for table in shown for key in table} == set(tables_file._TABLE_KEYS)
    [on_the_page] = blocks("docs/games.md", "toml")
    assert [table.terms for table in tables_file.parse_tables(on_the_page.encode())] == [euros.terms]
    assert plain == DEFAULT_TABLES[0]
    assert (high_limit.rules.paytable.banker.pays, high_limit.rules.paytable.banker.commission_bps) == (1, 400)
    assert euros.terms.by_spot["player_pair"].max_stake == 2000


def test_the_printed_odds_are_the_counted_ones():
    for table in DEFAULT_TABLES:
        for spot in Spot:
            price, odds = table.rules.paytable[spot], spot_odds(table.rules, spot)
            assert (
                f"| `{table.table_id}` | {spot.title()} | {price.pays} to 1 | {price.commission_bps / 100:g}% "
                f"| {float(odds.win_chance):.2%} | {float(odds.expected_return):.2%} |"
            ) in read("docs/games.md")


def test_the_printed_drawing_rules_are_the_played_ones():
    rows = re.findall(r"^\| (.+) \| 0 to (\d) \|$", read("docs/games.md"), re.MULTILINE)
    printed = {
        value: list(range(int(most) + 1))
        for values, most in rows
        for value in [*map(int, re.findall(r"\d", values))] or [None]
    }
    assert printed == {
        value: [points for points in range(8) if punto_banco.banker_draws(points, value)]
        for value in (None, *range(10))
    }


def test_the_printed_shuffle_gives_the_vectors():
    example, _ = blocks("docs/support/fairness.md", "python")
    names = {}
    exec(example, names)
    for case in vector("shuffles"):
        shoe = names["shuffle"](bytes.fromhex(case["server_seed"]), case["client_seed"], case["decks"])
        assert shoe == case["shuffled"].split(), case["about"]


def test_the_worked_example_is_the_vectors_round():
    page, record = read("docs/support/fairness.md"), vector("receipt")["receipt"]["record"]
    text = f"baccarat-deal-v1:0:{record['client_seed']}"
    block = hmac.digest(bytes.fromhex(record["server_seed"]), text.encode(), "sha256")
    for value in (record["server_seed"], record["commitment"], text, block.hex(), *record):
        assert f"`{value}`" in page
    for i in range(6):
        n, word = 52 - i, int.from_bytes(block[2 * i : 2 * i + 2])
        card = record["banker_cards" if i % 2 else "player_cards"][i // 2]
        assert f"| {i} | {n} | {65536 - 65536 % n} | {word} | {i + word % n} | `{card}` |" in page


def test_relative_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!\w+:)(.+?)\)", FENCE.sub("", read(page)))]
    assert {link for page, link in links if page == "README.md"} >= set(PAGES[1:])
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = (CHECKOUT / page).parent / path if path else CHECKOUT / page
        assert target.exists(), f"{page} links to {link}"
        if anchor:
            assert anchors(target).count(anchor) == 1, f"{page} links to {link}"


def test_every_page_that_another_file_names_exists():
    search = [find_program("git"), "grep", "-IoE", r"docs/[a-z0-9/-]+\.md(#[a-z0-9-]+)?", "--", ":!*.md"]
    found = subprocess.run(search, cwd=CHECKOUT, capture_output=True, text=True, check=True, timeout=60)
    for line in found.stdout.splitlines():
        page, _, anchor = line.partition(":")[2].partition("#")
        assert page in PAGES, line
        assert not anchor or anchor in anchors(page), line


def test_every_proto_field_has_a_comment(comments):
    assert "baccarat.v1.Bet.stake" in comments
    assert [name for name, comment in comments.items() if not comment] == []


def test_the_manual_stays_short():
    assert sum(len(read(page).split()) for page in PAGES) <= 28_000
