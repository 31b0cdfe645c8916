"""The browser's verifier agrees with the vectors, and with the Python verifier check by check."""

import codecs
import itertools
import json

import pytest

from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint, Proof
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.rounds import rules_to_json
from baccarat.game.games import punto_banco, three_card
from baccarat.game.tables import DEFAULT_TABLES
from baccarat.house.keys.keyring import Keyring
from tests.browser.verifiers import TEST_KEY, VECTOR, agreed, edits, in_browser
from tests.evidence import samples
from tests.support.programs import CHECKOUT
from tests.support.site import vector


@pytest.fixture
def page(shared_page):
    return shared_page


@pytest.fixture(scope="module")
def played(casino):
    player_id = casino.new_player()
    casino.play(player_id)
    return casino.play(player_id, "shoe", clientSeed='é\u2028"\\🂡')


def test_both_verifiers_ask_for_an_upgrade_only_of_a_true_later_record(page):
    true = samples.later(samples.played("zoë", 1))
    for receipt, outcome in ((true, "held"), (samples.forged(true), "failed")):
        log = samples.Log([samples.seated("zoë"), receipt, samples.played("zoë", 2)])
        files = [str(receipt), {"round": {"receipt": str(receipt), "net": "5"}}]
        files += [log.evidence(1, 0).to_json(), log.evidence(2, 1).to_json()]
        assert agreed(page, files, *samples.KEYS) == [outcome] * len(files)
        assert {verdict["format"] for verdict in in_browser(page, files, *samples.KEYS)} == {"not checked"}


def test_the_shuffle_gives_the_vectors(page):
    script = """async (cases) => {
        const { fromHex } = await import("./assets/client/game/crypto.js");
        const { shuffle } = await import("./assets/client/game/shuffle.js");
        return Promise.all(cases.map((each) => shuffle(fromHex(each.server_seed), each.client_seed, each.decks, 999)));
    }"""
    cases = vector("shuffles")
    assert page.evaluate(script, cases) == [case["shuffled"].split() for case in cases]


def test_the_rules_give_the_vectors(page):
    script = """async ([cases, rules]) => {
        const { play } = await import("./assets/client/game/rules.js");
        const { pay, termsOf } = await import("./assets/client/game/terms.js");
        return cases.map((each) => {
            const { player, banker, winner } = play(each.game, each.top_of_deck.split(" "));
            const bets = each.bets.map(({ spot, stake }) => {
                const { commission, returned } = pay(termsOf(rules[each.game]).spots, spot, BigInt(stake), { winner });
                return { spot, stake, commission: Number(commission), returned: Number(returned) };
            });
            const hands = { player: player.cards.join(" "), banker: banker.cards.join(" ") };
            return { ...each, ...hands, player_points: player.points, banker_points: banker.points, winner, bets };
        });
    }"""
    rules = {table.table_id: rules_to_json(table.rules) for table in DEFAULT_TABLES}
    assert page.evaluate(script, [vector("rounds"), rules]) == vector("rounds")


def test_every_drawing_rule_and_ranking_is_the_services(page):
    script = """async (text) => {
        const { play } = await import("./assets/client/game/rules.js");
        return JSON.stringify(JSON.parse(text).map(([game, shoe]) => {
            const { player, banker, winner, reason } = play(game, shoe);
            return [player.cards, banker.cards, winner, reason];
        }));
    }"""
    values = [f"{rank}S" for rank in "TA23456789"]
    hands = list(itertools.combinations_with_replacement(["KH", "TH", "4H", "5H", "9H"], 3))
    cases = [("punto-banco", ["KD", "QD", *cards, "2C"]) for cards in itertools.product(values, repeat=3)]
    cases += [("three-card", [*itertools.chain(*zip(*pair, strict=True))]) for pair in itertools.product(hands, hands)]
    outcomes = [(three_card if game == "three-card" else punto_banco).deal(shoe) for game, shoe in cases]
    assert json.loads(page.evaluate(script, json.dumps(cases))) == [
        [list(each.player_hand.cards), list(each.banker_hand.cards), each.winner, each.reason] for each in outcomes
    ]


def test_real_rounds_verify(page, casino):
    player_id = casino.new_player(100_000)
    rounds = [
        casino.play(player_id, table, clientSeed=str(n))
        for table in ("main", "shoe", "macau", "hosted")
        for n in range(10)
    ]
    files = [*rounds, *map(casino.proof, rounds)]
    assert set(agreed(page, files, casino.verifier_key)) == {"held"}
    assert set(agreed(page, files[-2:])) == {"not checked"}
    assert set(agreed(page, files[-2:], VECTOR["verifier_key"])) == {"failed"}


@pytest.mark.parametrize("table_id", ["main", "euro"])
def test_a_refunds_reply_is_held_against_its_receipt(page, casino, table_id):
    player_id = casino.new_player(100_000)
    while int((lost := casino.play(player_id, table_id))["net"]) >= 0:
        pass
    reply = casino.call("SupportService/RefundRound", roundId=lost["roundId"], reason="goodwill")
    assert agreed(page, [reply, reply["receipt"]], casino.verifier_key) == ["held", "held"]
    fields = ("roundId", "playerId", "amount", "currency", "decimals", "paymentId", "balance")
    doctored = [reply | {"refund": reply["refund"] | {field: "7"}} for field in fields]
    assert agreed(page, doctored, casino.verifier_key) == ["failed"] * len(fields)


def test_a_released_evidence_file_verifies_under_rotated_keys(page):
    frozen = CHECKOUT / "tests/frozen/1.0"
    records = [json.loads(line).get("record", {}) for line in (frozen / "export.jsonl").read_bytes().splitlines()]
    keys = [record["verifier_key"] for record in records if record.get("verifier_key")]
    assert agreed(page, [(frozen / "evidence.json").read_bytes()], *keys) == ["held"]


def test_both_verifiers_judge_a_usdt_round_alike(page):
    frozen = CHECKOUT / "tests/frozen/2.0"
    keys = map(str, Keyring.load(frozen / "postgres-test-keys.json").verifier_keys)
    receipt = json.loads((frozen / "receipt-v3.json").read_bytes())
    assert (receipt["record"]["type"], receipt["record"]["rules"]["currency"]) == ("baccarat.round.v3", "USDT")
    true, *edited = agreed(page, [receipt, *edits(receipt)], *keys)
    assert (true, set(edited)) == ("held", {"failed", "unreadable"})
    assert in_browser(page, [receipt])[0]["payouts"] == "held"


def test_every_edit_of_a_receipt_fails(page, casino, played):
    files = list(edits(json.loads(played["receipt"])))
    assert set(agreed(page, files, casino.verifier_key)) == {"failed", "unreadable"}


def test_a_wrong_round_fails_even_if_the_operator_signed_it(page):
    record = VECTOR["receipt"]["record"]
    payouts = record["payouts"]
    wrong = [
        {"winner": "banker"},
        {"player_cards": ["7D", "6H", "6C"]},
        {"server_seed": "0" * 64},
        {"payouts": payouts[::-1]},
        {"payouts": [payouts[1], payouts[1]]},
        {"payouts": [payouts[0] | {"commission": 10, "returned": 190}]},
        {"payouts": [payouts[1] | {"stake": 30}]},
        {"balance": 500},
        {"balance": 100, "rules": record["rules"] | {"wallet": "credits"}},
        {"played_at": "2026-02-30T11:20:00.120000Z"},
        {"bonus": 1},
    ]
    files = [str(Receipt.sign(record | change, TEST_KEY)) for change in [{}, *wrong]]
    assert agreed(page, files, VECTOR["verifier_key"]) == ["held", *["failed"] * len(wrong)]


def test_every_edit_of_a_reply_is_judged_alike(page, casino, played):
    files = [{"round": edited | {"receipt": played["receipt"]}} for edited in edits(played | {"receipt": {}})]
    assert agreed(page, files, casino.verifier_key).count("failed") > 100


def test_every_edit_of_a_proof_fails(page, casino, played):
    evidence, files = casino.proof(played), []
    for name in ("proof", "announcementProof"):
        lines = evidence[name].split("\n")
        for index, line in enumerate(lines[:-1]):
            place = len(line) - 1 if line.startswith("index") else len(line) * 3 // 4
            edited = line[:place] + ("2" if line[place : place + 1] == "1" else "1") + line[place + 1 :]
            files += [
                evidence | {name: "\n".join([*lines[:index], *middle, *lines[index + 1 :]])}
                for middle in ([], [edited])
            ]
    stranger = casino.proof(casino.play(casino.new_player()))
    files.append(evidence | {name: stranger[name] for name in ("announcement", "announcementProof")})
    assert set(agreed(page, files, casino.verifier_key)) == {"failed"}


def test_proofs_hold_at_every_place_in_small_logs(page):
    receipt = Receipt.sign(VECTOR["receipt"]["record"], TEST_KEY)
    files = []
    for size in range(1, 18):
        for index in range(size):
            top, hashes = merkle.leaf_hash(receipt.body), []
            for start, _ in merkle.inclusion_spans(index, size):
                hashes.append(merkle.leaf_hash(str(start).encode()))
                top = merkle.node_hash(top, hashes[-1]) if start > index else merkle.node_hash(hashes[-1], top)
            proof = Proof(index, tuple(hashes), Checkpoint.sign(size, top, [TEST_KEY]))
            files.append({"receipt": str(receipt), "proof": str(proof)})
    assert {verdict["inclusion"] for verdict in in_browser(page, files, VECTOR["verifier_key"])} == {"held"}


def test_files_as_people_save_them(page, casino, played):
    receipt = played["receipt"]
    indented = json.dumps(json.loads(receipt), indent=2, ensure_ascii=False)
    outcomes = {
        "held": [
            codecs.BOM_UTF8 + indented.encode(),
            indented.replace("\n", "\r\n"),
            *(indented.encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be")),
            codecs.BOM_UTF16_BE + indented.encode("utf-16-be"),
            f"```json\n{indented}\n```\n",
            json.dumps(receipt),
            receipt.replace('"stake":100', '"stake":100.0'),
            {"round": played, "repeated": False},
            casino.call("AuditService/ReplayRound", roundId=played["roundId"]),
            casino.call("GameService/SeatPlayer", playerId=played["playerId"]),
        ],
        "failed": [
            receipt.replace('"winner":', '"winner":"tie","winner":'),
            receipt.replace('"winner":', '"w\\u0069nner" :"tie","winner":'),
            receipt.replace('"key_id":', '"note":"won 1,000,000","key_id":'),
            receipt.replace('"winner":', '"__proto__":{},"winner":'),
            receipt.replace('"table_id":"', '"table_id":"\\ud800'),
            played | {"round_id": "another"},
            {"round": played, "proof": "beside it"},
            {"format": "baccarat.evidence.v1", "receipt": receipt, "note": ""},
        ],
        "unreadable": [
            *(receipt[:length] for length in (0, 1, 25, len(receipt) - 1)),
            receipt + " " * 1024 * 1024,
            receipt + receipt,
            "[" * 100_000 + "]" * 100_000,
            '{"' + '\\"' * 400_000,
            [json.loads(receipt)],
            {"format": "baccarat.evidence.v2", "receipt": receipt},
            "null",
            "Dear support,",
            b"\x89PNG\r\n\x1a\n",
        ],
    }
    for outcome, files in outcomes.items():
        assert agreed(page, files, casino.verifier_key) == [outcome] * len(files)
