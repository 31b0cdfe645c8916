"""Protecting a player through one server: by command, by the Python client and by their own token."""

import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from baccarat import BadEvidence, CallError, Client, Connection, Currency, Period
from baccarat.api.access import Role, new_api_key
from baccarat.cli.read.amounts import read_amount
from baccarat.v1 import player_pb2
from tests.support.server import Server, run
from tests.support.site import Site
from tests.support.tables import write_tables

EURO = Currency("EUR", 2)


def after(**length):
    return datetime.now(UTC) + timedelta(**length)


@pytest.fixture(scope="module")
def casino(tmp_path_factory):
    site, keys = Site(tmp_path_factory.mktemp("data")), {role: new_api_key(role) for role in Role}
    hashes = ",".join(key_hash for _, key_hash in keys.values())
    with Server(*site.flags, "--tables", write_tables(site.data_dir), "--api-key-hash", hashes) as server:

        def say(*args, expect=0, role=Role.ADMIN):
            done = run(*args, env={"BACCARAT_SERVER": server.address, "BACCARAT_API_KEY": keys[role][0]}, expect=expect)
            return done.stdout + done.stderr

        yield SimpleNamespace(site=site, say=say, address=server.address, play_key=keys[Role.PLAY][0])


def test_support_sets_a_limit_and_excludes_and_no_reinstatement_ends_it(casino):
    say, alice = casino.say, ["--player", "alice"]
    assert say("player", *alice).splitlines() == [
        'Player "alice" is neither suspended nor excluded.',
        "They have no loss limit.",
        'baccarat: player "alice" has never played',
    ]
    limit = ["limit", *alice, "--period", "week", "--currency"]
    assert "could be 50.00 or 0.50 EUR" in say(*limit, "EUR", "--amount", "50", expect=2)
    assert "leave --currency out or give --currency EUR" in say(*limit, "EUT", "--lift", expect=2)
    assert say(*limit, "eur", "--amount", "0.5", role=Role.PLAY).splitlines()[2].split() == [
        "week",
        "EUR",
        "€0.50",
        "€0.00",
        "€0.50",
    ]
    assert re.search(r"€0.50  no limit from \d{4}", say(*limit, "EUR", "--lift"))
    assert "the same slip can play from" in say("play", *alice, "--table", "eur", "--bet", "tie=100", expect=2)

    say("play", *alice, "--bet", "tie=20")
    exclude = ["exclude", *alice, "--until", "1 June 2999", "--zone", "Europe/Berlin", "--reason", "asked by phone"]
    assert "add --yes" in say(*exclude, expect=2)
    assert casino.site.sql("SELECT 1 FROM exclusions WHERE player_id = 'alice'") == []
    assert "excluded until 2999-06-02 00:00:00 +02:00. Reason: asked by phone" in say(*exclude, "--yes")
    assert "can only be lengthened" in say("exclude", *alice, "--for", "6 months", "--yes")
    assert "is not 1 to 999 hours" in say("exclude", *alice, "--for", "6m", "--yes", expect=2)
    say("suspend", *alice, "--reason", "a fraud check")
    assert "suspended. Reason: a fraud check" in say("player", *alice, "--data-dir", casino.site.data_dir)
    say("reinstate", *alice, "--reason", "cleared")
    assert "PLAYER_EXCLUDED" in say("play", *alice, "--bet", "tie=20", expect=2)
    assert json.loads(say("player", *alice, "--json", role=Role.AUDIT))["excluded_until"] == "2999-06-01T22:00:00Z"


@pytest.mark.parametrize(
    ("text", "currency", "amount"),
    [
        *(("50.00", EURO, 5000), (" 1,250.5 ", EURO, 125_050), ("0", EURO, 0), ("1,000", None, 1000)),
        *((text, EURO, None) for text in ("50", "1,000", "50,00", "1.000", "-1.00", "1e3", "", "9" * 15 + ".00")),
        *(("1.000", None, None), ("0,500", None, None), ("5000", Currency("JPY", 0), 5000)),
    ],
)
def test_an_amount_means_one_thing_or_is_refused(text, currency, amount):
    if amount is None:
        with pytest.raises(ValueError, match="--amount"):
            read_amount(text, currency, "--amount")
    else:
        assert read_amount(text, currency, "--amount") == amount


def test_a_token_protects_its_own_player_for_five_years_without_words(casino):
    casino.say("suspend", "--player", "bob", "--reason", "an inquiry")
    with Connection(casino.address, api_key=casino.say("token", "--player", "bob")) as connection:
        client = Client(connection, [casino.site.key])
        for reason, field, call in [
            ("NOT_ALLOWED", "player_id", lambda: client.get_player("alice")),
            ("NOT_ALLOWED", "player_id", lambda: client.exclude_player("alice", after(days=1))),
            ("NOT_ALLOWED", "player_id", lambda: client.set_loss_limit("alice", Period.DAY, 0)),
            ("NOT_ALLOWED", "reason", lambda: client.exclude_player("bob", after(days=1), reason="words")),
            ("NOT_ALLOWED", "actor", lambda: client.set_loss_limit("bob", Period.DAY, 0, actor="words")),
            ("FIELD_INVALID", "currency", lambda: client.set_loss_limit("bob", Period.DAY, 0, "words")),
            ("FIELD_INVALID", "until", lambda: client.exclude_player("bob", after(days=5 * 366))),
        ]:
            with pytest.raises(CallError) as caught:
                call()
            assert (caught.value.reason, caught.value.field) == (reason, field)
        assert [client.set_loss_limit("", Period.DAY, each).changed for each in (0, 0, None, None)] == [1, 0, 1, 0]
        shown = client.exclude_player("", after(days=5 * 365)).player
        assert (shown.suspended, shown.suspension_reason, shown.exclusion_reason) == (True, "", "")
    assert "Reason: self-exclusion" in casino.say("player", "--player", "bob")


def test_the_client_believes_no_receipt_of_another_change(casino):
    with Connection(casino.address, api_key=casino.play_key) as connection:
        client, until = Client(connection), after(days=1)
        excluded, limited = client.exclude_player("carol", until), client.set_loss_limit("carol", Period.DAY, 100)
        forged = player_pb2.SetLossLimitResponse(changed=True, receipt=limited.receipt.replace(":100,", ":10,"))
        for reply, fault, call in [
            (excluded, "has until", lambda: client.exclude_player("carol", after(days=2))),
            (excluded, "has player_id", lambda: client.exclude_player("dave", until)),
            (limited, "has type", lambda: client.exclude_player("carol", until)),
            (limited, "has amount", lambda: client.set_loss_limit("carol", Period.DAY, 10)),
            (limited, "has period", lambda: client.set_loss_limit("carol", Period.WEEK, 100)),
            (forged, "signature", lambda: client.set_loss_limit("carol", Period.DAY, 10)),
            (type(excluded)(), "neither signed", lambda: client.exclude_player("carol", until)),
            (type(limited)(), "neither signed", lambda: client.set_loss_limit("carol", Period.DAY, 10)),
        ]:
            connection.player.ExcludePlayer = connection.player.SetLossLimit = lambda *_, reply=reply, **__: reply
            with pytest.raises(BadEvidence, match=fault):
                call()


@pytest.mark.parametrize(
    "command",
    [["exclude", "--for=24h", "--yes"], ["limit", "--period=day", "--amount=0"], ["suspend", "--reason=a check"]],
    ids=lambda command: command[0],
)
def test_a_mistyped_id_changes_nothing_unless_it_is_meant(casino, command):
    say, real, typed = casino.say, f"erin-{command[0]}", f"Erin-{command[0]} "
    say("play", "--player", real, "--bet", "tie=20")
    named = f'player "{typed}" has never played; did you mean "{real}"?'
    assert named in say("player", "--player", typed, "--data-dir", casino.site.data_dir)
    refused = say(*command, "--player", typed, expect=2)
    assert named in refused and "nothing was changed" in refused
    assert casino.site.sql(f"SELECT 1 FROM players WHERE player_id = '{typed}'") == []
    assert "has never played\n" in say(*command, "--player", typed, "--exact-id")
    assert casino.site.sql(f"SELECT 1 FROM players WHERE player_id = '{typed}'") == [(1,)]
    assert "never played" not in say(*command, "--player", real)
    assert "has never played\n" in say(*command, "--player", f"new-{command[0]}")


def test_only_a_key_that_asks_learns_of_similar_ids(casino):
    casino.say("play", "--player", "zoe\u0308", "--bet", "tie=20")
    assert '(spelled "zoe\\u0308")?' in casino.say("player", "--player", "zo\xeb")
    token = casino.say("token", "--player", "zo\xeb")
    for key, asks, similar in ((casino.play_key, True, ["zoe\u0308"]), (casino.play_key, False, []), (token, True, [])):
        with Connection(casino.address, api_key=key) as connection:
            asked = player_pb2.GetPlayerRequest(player_id="zo\xeb", find_similar=asks)
            assert connection.call(connection.player.GetPlayer, asked).similar_player_ids == similar


def test_a_stake_with_a_point_is_in_the_tables_currency(casino):
    play = ["play", "--player", "frank", "--table", "eur", "--bet"]
    for stake in ("10.00", "10.0", "1000"):
        assert "In all: €10.00 staked" in casino.say(*play, f"banker={stake}")
    for stake, fault in (
        ("1,000", "could be 1000.00 or 10.00 EUR"),
        ("1.000", "at most 2 decimals"),
        ("50.00", "€50.00 on banker is above the table's maximum of €10.00"),
    ):
        assert fault in casino.say(*play, f"banker={stake}", expect=2)
    assert "that is whole" in casino.say("play", "--player", "frank", "--bet", "tie=20.00", expect=2)
    assert 'no table "euro"' in casino.say("play", "--player", "frank", "--table=euro", "--bet", "tie=1.00", expect=2)
