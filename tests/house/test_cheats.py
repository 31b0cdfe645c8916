"""A house that holds the keys signs a log that breaks the rules. A database, a mirror and an export all show it."""

import shutil
from dataclasses import replace

import pytest

from baccarat import Receipt
from baccarat.audit.audit import AuditState
from baccarat.audit.database import DatabaseAudit
from baccarat.audit.export import verify_export
from baccarat.audit.mirror import MirrorAudit
from baccarat.base.clock import format_time, new_id, now_us, parse_time
from baccarat.evidence.files.exports import end_line, header_line
from baccarat.evidence.files.mirrors import Mirror
from baccarat.evidence.findings import name_receipt
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.records import (
    CANCELLATION,
    COMMITMENT,
    EXCLUSION,
    LOSS_LIMIT,
    LOST_RECORD,
    PLAYER_STATUS,
    RECOVERY,
    REFUND,
    TRANSFER,
)
from baccarat.game.protection import DAY_US
from baccarat.house.keys.rotation import register_keys
from baccarat.machine.refunds import payment_id_of
from baccarat.store.location import connect, transaction
from baccarat.store.migrate import migrate
from baccarat.store.queries import log, records
from tests.evidence.samples import played, seated
from tests.support.mirrors import sign_log, write_mirror
from tests.support.site import ORIGIN, Site

START_US = now_us() - 40 * DAY_US
# With this client seed, each of alice's first three rounds loses the 120 that it stakes.
LOSING = next(
    seed
    for seed in map(str, range(1000))
    if all(played("alice", number, client_seed=seed).record["winner"] == "player" for number in (1, 2, 3))
)


def at(day):
    return format_time(START_US + round(day * DAY_US))


def round_(number, **changes):
    return played("alice", number, client_seed=LOSING).record | {"played_at": at(0)} | changes


FIRST_ID = new_id(START_US)
CREDITS = round_(1)["rules"] | {"wallet": "credits"}


def event(record_type, **fields):
    return {"type": record_type, "player_id": "alice", **fields}


def cancel(request_id):
    return event(CANCELLATION, request_id=request_id, actor="")


def lose(request_id):
    return event(LOST_RECORD, request_id=request_id, lost_record_id=new_id(0), receipt="")


def transfer(request_id, balance):
    fields = {"kind": "buy-in", "change": 500, "corrected_round_id": None, "actor": "", "reason": ""}
    return event(TRANSFER, request_id=request_id, balance=balance, **fields)


def refund(**changes):
    """Of alice's first round, which was at a host's table."""
    facts = {"request_id": "slip-1", "refunded_round_id": FIRST_ID, "table_id": "t", "wallet": "host", "amount": 120}
    paid = {"currency": None, "decimals": 0, "payer": "operator", "balance": None, "actor": "", "reason": ""}
    record = event(REFUND, **facts | paid | changes)
    return {"payment_id": payment_id_of(record | {"origin": ORIGIN})} | record


def suspend(suspended=True):
    return event(PLAYER_STATUS, suspended=suspended, actor="", reason="")


def exclude(until, next_number=2):
    return event(EXCLUSION, next_number=next_number, until=until, actor="", reason="")


def limit(amount, day=0, effective=None, period="day"):
    fields = {"recorded_at": at(day), "effective_at": at(day if effective is None else effective), "actor": ""}
    return event(LOSS_LIMIT, next_number=2, period=period, currency=None, amount=amount, **fields)


def retire(commitment):
    return event(COMMITMENT, number=2, commitment="1" * 64, retired_commitment=commitment)


RESTORE = {"type": RECOVERY, "abandoned": [], "lost_records": 0, "actor": "", "reason": ""}
# What follows alice's first round, which is on day 0, and the one fault of the last record. None is an honest log.
CHEATS = {
    "a cancelled id plays": ([cancel("slip-2"), round_(2)], "is barred by cancellation"),
    "a played id is cancelled": ([cancel("slip-1")], "is barred by cancellation"),
    "a lost id plays": ([lose("slip-2"), round_(2)], "is barred by loss"),
    "a played id is lost": ([lose("slip-1")], "is barred by loss"),
    "an id plays twice": ([round_(2, request_id="slip-1")], "repeats the request id of round"),
    "a transfer twice": ([transfer("t", 500), transfer("t", 1000)], "repeats the request id of transfer"),
    "a transfer under a round's id": ([transfer("slip-1", 500)], None),
    "a refund": ([refund()], None),
    "a refund twice": ([refund(), refund()], "repeats the request id of refund"),
    "a refund of more than was lost": ([refund(amount=121)], f"is not what round {FIRST_ID} lost"),
    "a refund in other money": ([refund(wallet="credits", payer="credits", balance=120)], "is not what round"),
    "a refund that mints credits": ([refund(balance=120)], "is not paid in its round's money"),
    "a refund under another id": ([refund(payment_id=FIRST_ID)], "the id that follows from the round"),
    "a refund of no round": ([refund(refunded_round_id=new_id(0))], "which its player has not played"),
    "a refund of a lost round": ([RESTORE, refund(refunded_round_id=new_id(0))], None),
    "a corrected round's refund": ([transfer("t", 500) | {"corrected_round_id": FIRST_ID}, refund()], "had put right"),
    "suspended": ([suspend(), round_(2)], "was played while its player was suspended"),
    "reinstated": ([suspend(), suspend(False), round_(2)], None),
    "excluded": ([exclude(at(7)), round_(2, played_at=at(6.9))], "was played while its player was excluded"),
    "an exclusion has ended": ([exclude(at(7)), round_(2, played_at=at(7))], None),
    "an exclusion is logged late": ([round_(2), exclude(at(7))], "holds from round 2, but"),
    "an exclusion to no date": ([exclude("2030-13-01T00:00:00.000000Z")], "gives a time that no calendar has"),
    "past a limit": ([limit(239), round_(2, played_at=at(0.9))], "put 240 at risk in a day, past"),
    "at a limit": ([limit(240), round_(2, played_at=at(0.9))], None),
    "a loss has left the window": ([limit(240), round_(2, played_at=at(0.9)), round_(3, played_at=at(1))], None),
    "past a month's limit": (
        [limit(359, period="month"), round_(2, played_at=at(20)), round_(3, played_at=at(29.9))],
        "put 360 at risk in a month, past its player's limit of 359",
    ),
    "past a limit as it rises": (
        [limit(100), limit(900, 0.5, 1.5), round_(2, played_at=at(1.4))],
        "put 120 at risk in a day, past its player's limit of 100",
    ),
    "a limit rises early": ([limit(100), limit(900, 0.5)], f"takes effect at {at(0.5)}, not at {at(1.5)}"),
    "a number is skipped": ([round_(3)], 'round 2 of player "alice" is missing'),
    "a number again": ([round_(1, request_id="other")], 'number 1 of player "alice" comes after their round 1'),
    "an unannounced commitment": ([retire(round_(2)["commitment"]), round_(2)], "is not the one that was announced"),
    "a stray commitment is retired": ([retire("2" * 64)], "is not the one that was announced"),
    "a transfer's balance": ([transfer("t", 600)], "has 100 credits, but their records add up to 0"),
    "a round's balance": ([transfer("t", 500), round_(2, balance=379, rules=CREDITS)], "has 499 credits, but"),
    "another seed is dealt": ([round_(2, commitment="3" * 64)], "commitment"),
}


def sign(keyring, record):
    key, when = ("round_id", "played_at") if "round_id" in record else ("record_id", "recorded_at")
    time = record.get(when, at(0))
    is_first = key == "round_id" and (record["number"], record["request_id"]) == (1, "slip-1")
    head = {"origin": keyring.origin, key: FIRST_ID if is_first else new_id(parse_time(time)), when: time}
    return Receipt.sign(record | head, keyring.signing_key)


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    """A database whose owner has dropped the unique keys."""
    site = Site(tmp_path_factory.mktemp("blank"))
    migrate(site.location)
    for table in ("rounds", "transfers", "refunds"):
        site.sql(f"CREATE TABLE copy AS SELECT * FROM {table}", f"DROP TABLE {table}")
        site.sql(f"CREATE TABLE {table} AS SELECT * FROM copy", "DROP TABLE copy")
    with connect(site.location) as connection, transaction(connection):
        register_keys(connection, site.keyring)
        records.insert_rules(connection, round_(1)["rules"])
        records.insert_rules(connection, CREDITS)
    return site


def publish(site, folder, added):
    """Seal those records in the database, and give the keys, a mirror and an export of its log."""
    keyring, keys = site.keyring, TrustedKeys(site.keyring.verifier_keys)
    with connect(site.location) as connection, transaction(connection):
        log.add_records(connection, added)
        log.seal(connection, keyring, None, wait=True)
        leaves = [each.key for each in log.read_leaves(connection, 0, 100)]
        receipts = list(map(records.receipts_by_id(connection, keyring.origin, leaves).get, leaves))
    lines = [header_line(sign_log(receipts, keyring)), *map(str, receipts), end_line(len(receipts))]
    return keys, Mirror(write_mirror(folder, receipts, keyring)), [f"{line}\n" for line in lines]


@pytest.mark.parametrize(("story", "fault"), CHEATS.values(), ids=CHEATS)
def test_every_source_gives_the_same_finding(blank, tmp_path, story, fault):
    site = Site(shutil.copytree(blank.data_dir, tmp_path / "house"))
    *before, last = [sign(site.keyring, each) for each in (seated("alice").record, round_(1), *story)]
    keys, mirror, _ = publish(site, tmp_path / "mirror", before)
    passed = MirrorAudit(mirror=mirror, keys=keys)
    assert list(passed.run()) == []
    passed.state.save(tmp_path / "state")
    keys, mirror, export = publish(site, tmp_path / "mirror", [last])

    found = []
    verify_export(export, keys, lambda each: found.append(replace(each, subject=each.subject.partition(" on line")[0])))
    assert [fault in each.fault for each in found] == ([True] if fault else [])
    assert all(name_receipt(last) in str(each) for each in found)
    for resume in (None, AuditState.load(tmp_path / "state")):
        assert list(MirrorAudit(mirror=mirror, keys=keys, resume=resume).run()) == found
        # These records were not played, so alice has no row in players.
        in_database = DatabaseAudit(location=site.location, keys=keys, resume=resume).run()
        assert [each for each in in_database if each.subject != 'player "alice"'] == found


@pytest.mark.parametrize("spoil", [{"signature": "x"}, {"type": "baccarat.loss-limit.v9"}], ids=["unsound", "later"])
def test_a_record_that_cannot_be_followed_accuses_no_neighbour(blank, tmp_path, spoil):
    keyring = blank.keyring
    story = (seated("alice").record, round_(1), limit(100), limit(900, 0.5, 1.5), round_(2, played_at=at(2)))
    receipts = [sign(keyring, each) for each in (*story, round_(3, played_at=at(2), request_id="slip-1"))]
    raised = receipts[3]
    receipts[3] = sign(keyring, raised.record | spoil) if "type" in spoil else replace(raised, **spoil)
    audit = MirrorAudit(
        mirror=Mirror(write_mirror(tmp_path, receipts, keyring)), keys=TrustedKeys(keyring.verifier_keys)
    )
    accused = [receipts[5]] if "type" in spoil else [raised, receipts[5]]
    assert [each.subject for each in audit.run()] == list(map(name_receipt, accused))
