"""Receipts, evidence files and API replies as people send them, and as forgers do."""

import json

import pytest
from google.protobuf.json_format import MessageToJson

from baccarat import Unreadable, verify
from baccarat.evidence.files.documents import MAX_DOCUMENT_BYTES, read_document
from tests.evidence.samples import DOCUMENTS, EVIDENCE, KEYS, LOG, RECEIPT, REPLIES, changed, having, nodes

ROUND_REPLY, SEAT_REPLY, EVIDENCE_FILE = DOCUMENTS["Round"], DOCUMENTS["SeatPlayer, new"], DOCUMENTS["evidence"]


def check(value):
    return verify(json.dumps(value), KEYS)


def other_values(value):
    if isinstance(value, bool):
        return [not value, int(value), None]
    if isinstance(value, int):
        return [value + 1, value + 0.5, 1e300, bool(value), None]
    if isinstance(value, str):
        middle = len(value) // 2
        return [value + "0", value[:middle] + ("1" if value[middle] == "0" else "0") + value[middle + 1 :]]
    if isinstance(value, list):
        return [value[1:], value + value[:1], value[::-1]]
    return [0]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_file_verifies_however_it_was_saved(name):
    value = DOCUMENTS[name]
    for text in (
        json.dumps(value, separators=(",", ":")),
        json.dumps(value, indent="\t", sort_keys=True, ensure_ascii=False),
        "\r\n" + json.dumps(dict(reversed(value.items())), indent=4).replace("\n", " \r\n") + "\r\n",
        f"```json\r\n{json.dumps(value, indent=2)}\r\n```\r\n",
        f"```{json.dumps(value)}```",
        json.dumps(json.loads(json.dumps(value), parse_int=float)),
    ):
        assert verify(text, KEYS).verified
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
            assert verify(text.encode(encoding), KEYS).verified


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_verifies_with_numbered_enums_and_empty_fields(name):
    text = MessageToJson(REPLIES[name], use_integers_for_enums=True, always_print_fields_with_no_presence=True)
    assert verify(text, KEYS).verified


@pytest.mark.parametrize(
    ("field", "value", "agrees"),
    [
        ("number", 2, True),
        ("aFieldOfALaterRelease", "anything", True),
        ("playedAt", "2026-08-14T13:20:00.120000000+02:00", True),
        ("playedAt", {"seconds": "1786706400", "nanos": 120_000_000}, True),
        ("playedAt", {"seconds": "1786706400"}, False),
        ("playedAt", "2026-08-14T11:20:00.120000001Z", False),
        ("playedAt", "2026-08-14T11:20:00.120", False),
        ("balance", "0", False),
    ],
)
def test_a_replys_field_may_be_spelled_otherwise_but_not_say_otherwise(field, value, agrees):
    assert check({**ROUND_REPLY, field: value})["reply"].status == ("held" if agrees else "failed")


def test_a_seats_balance_is_not_the_receipts():
    assert check({**DOCUMENTS["SeatPlayer, again"], "balance": "500"}).verified


@pytest.mark.parametrize("name", DOCUMENTS)
def test_any_changed_value_fails(name):
    for path, value in nodes(DOCUMENTS[name]):
        # No record says whether an answer was a repeat.
        for other in other_values(value) if path != ("repeated",) else ():
            try:
                assert check(changed(DOCUMENTS[name], path, other)).failed, (path, other)
            except Unreadable:
                assert path[-1] in ("format", "round", "receipt", "announcement", "record", "type")


@pytest.mark.parametrize("name", ["receipt", "evidence", "ReplayRound", "GetProof"])
def test_any_key_given_twice_fails(name):
    for path, value in nodes(DOCUMENTS[name]):
        if isinstance(path[-1], str):
            twice = f"{json.dumps(value)}, {json.dumps(path[-1])}: {json.dumps(value)}"
            text = json.dumps(changed(DOCUMENTS[name], path, "HERE")).replace('"HERE"', twice)
            assert "given twice" in verify(text, KEYS)["format"].detail


FORGERIES = {
    "a key in both spellings": ({**ROUND_REPLY, "total_staked": "120"}, "format"),
    "an inner key in both spellings": (
        changed(ROUND_REPLY, ("fairness", "client_seed"), "lucky"),
        "reply",
    ),
    "a key twice inside the receipt's text": (
        {"receipt": str(RECEIPT).replace('"number":2', '"number":9,"number":2')},
        "format",
    ),
    "an empty proof to hide a change": ({**ROUND_REPLY, "net": "9000", "proof": ""}, "reply"),
    "a round told around a seat's receipt": ({**ROUND_REPLY, "receipt": SEAT_REPLY["receipt"]}, "reply"),
    "a seat told around a key's receipt": ({**SEAT_REPLY, "receipt": str(LOG.receipts[0])}, "reply"),
    "differences that there are not": ({**DOCUMENTS["ReplayRound"], "differences": [{"field": "winner"}]}, "reply"),
    "a second receipt beside the round": ({"round": ROUND_REPLY, "receipt": "forged"}, "format"),
    "a forged record beside a real receipt": ({"record": {"winner": "tie"}, "receipt": str(RECEIPT)}, "format"),
    "a note in a receipt": ({**DOCUMENTS["receipt"], "owed": 9000}, "format"),
    "a note in an evidence file": ({**EVIDENCE_FILE, "owed": 9000}, "format"),
    "an announcement's proof alone": ({**EVIDENCE_FILE, "announcement": None}, "format"),
    "an announcement of no round": ({**EVIDENCE_FILE, "receipt": SEAT_REPLY["receipt"], "proof": None}, "format"),
    "a day that there is not": (
        changed(DOCUMENTS["receipt"], ("record", "played_at"), "2026-02-30T11:20:00.120000Z"),
        "format",
    ),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_nothing_unchecked_rides_along_with_a_real_receipt(name):
    value, fails = FORGERIES[name]
    assert having(check(value), "failed") == [fails]


@pytest.mark.parametrize("name", ["receipt", "evidence"])
def test_a_file_cut_off_anywhere_accuses_nobody(name):
    text = json.dumps(DOCUMENTS[name], indent=1)
    for length in range(len(text)):
        with pytest.raises(Unreadable, match=r"cut off|not JSON"):
            verify(text[:length], KEYS)


def test_the_size_limit():
    text = json.dumps(DOCUMENTS["receipt"]).ljust(MAX_DOCUMENT_BYTES)
    assert verify(text, KEYS).verified
    with pytest.raises(Unreadable, match="at most 1,024 KiB"):
        verify(text + " ", KEYS)


def test_an_evidence_file_is_the_get_proof_reply():
    for name in ("evidence", "GetProof", "GetProof, snake"):
        assert read_document(json.dumps(DOCUMENTS[name])) == EVIDENCE
