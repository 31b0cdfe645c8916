"""The sample replies verify, cover every state that a screen draws, and can be made again."""

import base64
import json
import re
import subprocess
import sys
from itertools import product

import pytest
from google.protobuf import json_format
from google.rpc import error_details_pb2

from baccarat import Cause
from baccarat.api.errors import CODES
from baccarat.evidence.verify import verify
from baccarat.v1 import game_pb2
from tests.docs.pages import read
from tests.support.programs import CHECKOUT
from tests.support.server import environment

EXAMPLES = CHECKOUT / "docs/examples"
SIDES = ("player", "banker")
SCREEN_REASONS = {
    *("STAKE_BELOW_MINIMUM", "STAKE_ABOVE_MAXIMUM", "STAKE_OFF_STEP", "CREDITS_TOO_FEW", "TOO_SOON"),
    *("COMMITMENT_STALE", "RULES_STALE", "TABLE_CLOSED", "PLAYER_SUSPENDED", "TOKEN_EXPIRED"),
    *("REQUEST_CANCELLED", "REQUEST_ID_REUSED", "PLAYER_EXCLUDED", "LOSS_LIMIT_REACHED"),
}
STATES = {
    *product(["three-card"], SIDES, ["points", "faces", "three_faces"]),
    *product(["punto-banco"], SIDES, ["points", "natural"]),
    *product(["three-card", "punto-banco"], ["tie"], ["tie"]),
    *product(["three-card", "punto-banco"], ["zero points", "commission"]),
    *product(["cards"], [2, 3], [2, 3]),
    *product(["naturals"], [True, False], [True, False]),
    *product(SIDES, ["win", "lose", "push"]),
    *product(["tie"], ["win", "lose"]),
    *product(["spots"], [1, 2, 3]),
    *product(["net"], [-1, 0, 1]),
    *product(["balance", "repeated"], [True, False]),
    ("banker_six", "win"),
    ("player_pair", "lose"),
    "natural tie",
}


def load(folder):
    return {path.relative_to(folder).as_posix(): json.loads(path.read_bytes()) for path in folder.rglob("*.json")}


@pytest.fixture(scope="module", params=["committed", "made again"])
def samples(request, tmp_path_factory):
    if request.param == "committed":
        return load(EXAMPLES / "samples")
    folder = tmp_path_factory.mktemp("samples")
    command = [sys.executable, EXAMPLES / "make_samples.py", folder]
    subprocess.run(command, env=environment({"PYTHONPATH": str(CHECKOUT)}), check=True, timeout=300)
    return load(folder)


def under(folder, samples):
    return {name: reply for name, reply in samples.items() if name.startswith(f"{folder}/")}


def word(enum_name):
    return enum_name.partition("_")[2].lower()


def states_of(reply):
    played = reply["round"]
    game = json.loads(played["receipt"])["record"]["rules"]["game"]
    hands, net = [played["playerHand"], played["bankerHand"]], int(played["net"])
    yield game, word(played["winner"]), word(played["reason"])
    yield "cards", *(len(hand["cards"]) for hand in hands)
    yield "naturals", *(hand["natural"] for hand in hands)
    yield from ((game, "zero points") for hand in hands if hand["points"] == 0 and not hand["threeFaces"])
    yield from ((game, "commission") for payout in played["payouts"] if payout["commission"] != "0")
    yield from ((payout["spotId"], word(payout["result"])) for payout in played["payouts"])
    yield "spots", len(played["payouts"])
    yield "net", (net > 0) - (net < 0)
    yield "balance", "balance" in played
    yield "repeated", reply["repeated"]
    if played["winner"] == "WINNER_TIE" and hands[0]["natural"]:
        yield "natural tie"


def test_the_rounds_cover_every_state(samples):
    assert STATES - {state for reply in under("rounds", samples).values() for state in states_of(reply)} == set()


def test_every_signed_sample_verifies(samples):
    keys = [key["verifierKey"] for key in samples["keys.json"]["keys"]]
    signed = {name: samples[name] for name in ("seat.json", "cancelled.json", *under("rounds", samples))}
    assert [name for name, reply in signed.items() if not verify(json.dumps(reply), keys).verified] == []


def test_the_samples_are_messages_of_this_api(samples):
    kinds = dict.fromkeys(under("rounds", samples), game_pb2.PlayRoundResponse) | {
        "tables.json": game_pb2.ListTablesResponse,
        "seat.json": game_pb2.SeatPlayerResponse,
        "cancelled.json": game_pb2.CancelRequestResponse,
    }
    for name, kind in kinds.items():
        assert json_format.MessageToDict(json_format.ParseDict(samples[name], kind())) == samples[name], name


def test_each_error_has_its_reason_in_both_forms(samples):
    reasons = set()
    for name, reply in under("errors", samples).items():
        [detail] = [each for each in reply["details"] if each["type"] == "google.rpc.ErrorInfo"]
        info = error_details_pb2.ErrorInfo.FromString(base64.b64decode(detail["value"] + "=="))
        assert json_format.MessageToDict(info) == detail["debug"]
        assert name == f"errors/{info.reason.lower().replace('_', '-')}.json"
        assert reply["code"] == CODES[Cause[info.reason]].name.lower()
        reasons.add(info.reason)
    assert reasons == SCREEN_REASONS


def test_the_guide_links_every_sample_or_its_folder(samples):
    linked = re.findall(r"\]\(\.\./examples/samples/(.+?)\)", read("docs/front-end/browser.md"))
    assert set(linked) == {"rounds" if name.startswith("rounds/") else name for name in samples}
