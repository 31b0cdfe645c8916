import pytest
from casino import TABLE_ID, create_app

from baccarat import SyncHouse, verify


@pytest.mark.parametrize("outcome", ["tie", "banker"])
def test_a_winning_bet_raises_the_balance(baccarat_house: SyncHouse, outcome: str) -> None:
    browser = create_app(baccarat_house, "a secret for tests").test_client()
    seat = browser.post("/seat").get_json()
    assert seat["balance"] == 10_000
    found = baccarat_house.find_client_seed(seat["player_id"], TABLE_ID, outcome)

    seeds = {"commitment": found.commitment, "client_seed": found.client_seed}
    reply = browser.post("/play", json={"request_id": "first", "bets": {outcome: 100}, **seeds})

    assert reply.get_json()["winner"] == f"WINNER_{outcome.upper()}"
    assert int(reply.get_json()["balance"]) > seat["balance"]
    assert verify(reply.text, baccarat_house.verifier_keys).verified
