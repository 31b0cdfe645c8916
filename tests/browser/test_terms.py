"""Version 2 records: the browser settles and judges them as Python does."""

import contextlib
import json

import pytest
from google.protobuf.json_format import ParseDict

from baccarat.client.receipts import broken_terms, shown_terms, signed_terms
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.formats.round_v2 import write_terms
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.rounds import Round
from baccarat.game.games.registry import GAMES
from baccarat.game.slip import SPOTS
from baccarat.game.tables import offer
from baccarat.game.terms import Terms, Wallet
from baccarat.v1.table_pb2 import Table
from tests.browser.verifiers import TEST_KEY, VECTOR, agreed, edits, in_browser
from tests.support.site import vector

# Nothing else in a record can contradict these, so they rest on the signature.
OPERATORS_WORD = {"round_id", "player_id", "number", "request_id", "played_at", "table_id", "pinned", "next_commitment"}


@pytest.fixture
def page(shared_page):
    return shared_page


def play_every_spot(casino, player_id, table_id, **more):
    return casino.play(player_id, table_id, [each["spotId"] for each in casino.table(table_id)["terms"]], **more)


@pytest.fixture(scope="module")
def played(casino):
    return play_every_spot(casino, "zoë", "euro", clientSeed="kept")


@pytest.fixture
def record(played):
    return json.loads(played["receipt"])["record"] | {"origin": "baccarat.example/log"}


def test_the_worked_rounds_settle_on_their_lines(page):
    script = """async ([cases, terms]) => {
        const { play } = await import("./assets/client/game/rules.js");
        const { factsOf, pay } = await import("./assets/client/game/terms.js");
        return cases.map(({ game, top_of_deck }) => {
            const [outcome, { spots }] = [play(game, top_of_deck.split(" ")), terms[game]];
            const paid = spots.map(({ spot }) => pay(spots, spot, 100n, factsOf(game, outcome)));
            return paid.map(({ spot, line, returned }) => [spot, line, Number(returned)]);
        });
    }"""
    cases, terms = vector("side_bets")["rounds"], {}
    for game, kind in GAMES.items():
        spots = tuple(offer(game, spot, {}) for spot in kind.spots)
        terms[game] = Terms(game=game, decks=8, wallet=Wallet.HOST, currency=None, spots=spots)
    settled = page.evaluate(script, [cases, {str(game): write_terms(each) for game, each in terms.items()}])
    for case, payouts in zip(cases, settled, strict=True):
        # The vectors name no line of Tie, nor of Player or Banker in three-card.
        unnamed = SPOTS if case["game"] == "three-card" else ["tie"]
        assert {spot: line for spot, line, _ in payouts if line and spot not in unnamed} == case["lines"], case["about"]
        offered, outcome = terms[case["game"]], GAMES[case["game"]].deal(case["top_of_deck"].split())
        in_python = offered.settle(dict.fromkeys(offered.by_spot, 100), outcome)
        assert payouts == [[paid.spot, paid.line, paid.returned] for paid in in_python], case["about"]


def test_one_chain_of_both_versions_verifies(page, casino):
    player_id, rounds, seats = casino.new_player(100_000), [], []
    for turn, table_id in enumerate(["sides", "main", "euro", "yen"] * 5):
        rounds.append(play_every_spot(casino, player_id, table_id))
        # After a version 2 round, this writes a record that repeats its announcement.
        if turn % 3 == 0:
            seats.append(casino.call("GameService/SeatPlayer", playerId=player_id))
    proofs = [casino.proof(each) for each in rounds]
    assert set(agreed(page, [*rounds, *seats, *proofs], casino.verifier_key)) == {"held"}
    assert {verdict["announced"] for verdict in in_browser(page, proofs, casino.verifier_key)} == {"held"}


def test_every_edit_of_a_receipt_fails(page, casino, played):
    receipt = json.loads(played["receipt"])
    files = [receipt | {"record": edited} for edited in edits(receipt["record"])]
    outcomes = agreed(page, files, casino.verifier_key)
    # A record whose type is not text is no record.
    assert (outcomes.count("unreadable"), outcomes.count("failed")) == (1, len(files) - 1)


def test_an_edit_that_the_operator_signs_fails_or_belies_the_terms_that_were_shown(page, casino, record):
    receipts = []
    for edited in edits(record):
        # Only whole numbers below 2^53 can be signed.
        with contextlib.suppress(BadEvidence):
            receipts.append(Receipt.sign(edited, TEST_KEY))
    receipts = [each for each in receipts if each.record["type"] == record["type"]]
    outcomes = agreed(page, list(map(str, receipts)), VECTOR["verifier_key"])
    held = [each for each, outcome in zip(receipts, outcomes, strict=True) if outcome != "failed"]
    assert {name for each in held for name in record if each.record[name] != record[name]} <= {*OPERATORS_WORD, "rules"}

    script = """async ([table, text]) => {
        const { findBrokenTerm } = await import("./assets/client/play/shown.js");
        return JSON.parse(text).map((rules) => Boolean(findBrokenTerm(table, rules)));
    }"""
    table = casino.table("euro")
    shown = shown_terms(ParseDict(table, Table()))
    is_changed = [each.record["rules"] != record["rules"] for each in held]
    assert 50 < sum(is_changed) < len(held)
    assert page.evaluate(script, [table, json.dumps([each.record["rules"] for each in held])]) == is_changed
    assert [any(broken_terms(shown, signed_terms(Round.from_receipt(each)))) for each in held] == is_changed


def test_a_misshapen_round_fails_even_if_the_operator_signed_it(page, record):
    payouts, rules = record["payouts"], record["rules"]
    first, *others = rules["spots"]

    def with_line(**change):
        return {"rules": rules | {"spots": [first | {"lines": [first["lines"][0] | change]}, *others]}}

    wrong = [
        {"payouts": payouts[::-1]},
        {"payouts": payouts[:1] * 2},
        {"payouts": [payouts[0] | {"spot": "constructor"}]},
        {"payouts": [{name: value for name, value in payouts[0].items() if name != "line"}]},
        {"rules": rules | {"spots": others}},
        {"rules": rules | {"spots": [first, first, *others]}},
        {"rules": rules | {"spots": [first, *others, *(first | {"spot": f"extra_{n}"} for n in range(8))]}},
        {"rules": rules | {"wallet": "credits"}},
        {"rules": VECTOR["receipt"]["record"]["rules"]},
        with_line(when={"constructor": True}),
        with_line(when={"natural": 1}),
        with_line(when={}, pays=1, to=3),
        with_line(to=0),
    ]
    files = [str(Receipt.sign(record | change, TEST_KEY)) for change in [{}, *wrong]]
    assert agreed(page, files, VECTOR["verifier_key"]) == ["held", *["failed"] * len(wrong)]


def test_a_round_at_the_operators_wallet_has_no_balance(page, record):
    record["rules"]["wallet"] = "operator"
    files = [str(Receipt.sign(record | {"balance": balance}, TEST_KEY)) for balance in (None, 10**6)]
    assert [verdict["payouts"] for verdict in in_browser(page, files, VECTOR["verifier_key"])] == ["held", "failed"]


def test_every_edit_of_a_reply_is_judged_alike(page, casino, played):
    files = [{"round": edited | {"receipt": played["receipt"]}} for edited in edits(played | {"receipt": {}})]
    assert agreed(page, files, casino.verifier_key).count("failed") > 150
