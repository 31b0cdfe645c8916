import json

from baccarat.api.access import Role, new_api_key
from tests.support.server import Server, run


def test_an_operator_runs_the_tables_and_moves_credits(sqlite_site):
    key, key_hash = new_api_key(Role.ADMIN, "ops")
    with Server(*sqlite_site.flags, "--demo", "--api-key-hash", key_hash) as server:
        env = {"BACCARAT_SERVER": server.address, "BACCARAT_API_KEY": key, "BACCARAT_ACTOR": "night shift"}

        def say(*args, expect=0):
            done = run(*args, env=env, expect=expect)
            return done.stdout + done.stderr

        alice, why, bet = ["--player", "alice"], ["--reason", "a test"], ["--bet", "tie=20"]
        assert say("close", "--table", "three-card", *why) == 'Table "three-card" is now closed.\n'
        assert [line.split()[-1] for line in say("tables").splitlines()[:5]] == ["Status", "closed", *["open"] * 3]
        assert "TABLE_CLOSED" in say("play", *alice, *bet, expect=2)
        assert 'was already open.\nbaccarat: still closed: "three-card"' in say("open", "--all", *why)
        assert "either --table ID or --all" in say("close", *why, expect=2)
        say("open", "--table", "three-card", *why)
        assert "is now suspended" in say("suspend", *alice, *why)
        assert "is now active" in say("reinstate", *alice, *why)

        cash_out = ["transfer", *alice, "--kind", "cash-out", "--amount", "400", "--request-id", "1"]
        assert "now has 9,600 credits" in say(*cash_out)
        assert "had already made the transfer" in say(*cash_out)
        assert "reason is empty" in say("transfer", *alice, "--kind", "correction", "--amount", "-5", expect=2)

        env["BACCARAT_API_KEY"] = say("token", *alice).strip()
        played = json.loads(run("play", *alice, *bet, "--request-id", "2", "--json", env=env).stdout)["round"]
        assert (played["fairness"]["pinned"], int(played["balance"]) - int(played["net"])) == (True, 9600)
        assert played["round_id"] in say("cancel", *alice, "--request-id", "2")
        assert "has never played" not in say("cancel", *alice, "--request-id", "3")
        assert "has never played" in say("cancel", "--player", "Alice", "--request-id", "2", "--api-key", key)
        assert "never will" in say("cancel", *alice, "--request-id", "3")
    assert sqlite_site.sql("SELECT DISTINCT actor, reason FROM table_statuses") == [("night shift (ops)", "a test")]
