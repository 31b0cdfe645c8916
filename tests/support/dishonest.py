"""A real server, on both ports, with a table for each way to cheat. Any client can be run against it.

    python -P tests/support/dishonest.py serve --demo --data-dir FOLDER

It holds the real keys, so all that it signs verifies. Guests and new players get credits, as in the demo.
"""

import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from baccarat import Cause, House, Refusal, Spot
from baccarat.cli.main import main
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import COMMITMENT
from baccarat.game.games.lines import line
from baccarat.game.games.registry import Game
from baccarat.game.terms import Wallet
from baccarat.machine.state import Claim

HONEST = "honest"
# Each of these turns away a slip that would win, and plays the others.
REFUSE_WITHOUT_PROOF = ("stale-but-open", "stale-retires-another")
REFUSE_WITH_EXCUSES = ("stale-retired", "stale-played", "closed", "no-money", "silent-then-cancelled")
# Each of these lists other terms than it plays under, in the field that it is named for.
LISTED = {
    "lists-pays": lambda rules: _with_spots(rules, Spot.TIE, lines=(line("win", 9, winner="tie"),)),
    "lists-commission": lambda rules: _with_spots(rules, Spot.BANKER, commission_bps=0),
    "lists-game": lambda rules: replace(rules, game=Game.THREE_CARD),
    "lists-decks": lambda rules: replace(rules, decks=2),
    "lists-min-stake": lambda rules: _with_spots(rules, *Spot, min_stake=rules.min_stake // 2),
    "lists-max-stake": lambda rules: _with_spots(rules, *Spot, max_stake=rules.max_stake * 2),
    "lists-stake-step": lambda rules: _with_spots(rules, *Spot, stake_step=rules.stake_step // 2),
    "lists-wallet": lambda rules: replace(rules, wallet=Wallet.HOST),
}
# Each of these gives a true receipt, in a reply whose unsigned fields say otherwise.
SHOWN = {
    "shows-returned": lambda played: replace(
        played, payouts=tuple(replace(paid, returned=paid.returned + 20) for paid in played.payouts)
    ),
    "shows-cards": lambda played: replace(
        played, outcome=replace(played.outcome, player_hand=replace(played.outcome.player_hand, cards=("AS",) * 4))
    ),
    "shows-no-payouts": lambda played: replace(played, payouts=()),
}
# These answer with a record of a type from the future: signed, or not.
LATER, LATER_FORGED = "later", "later-forged"
TABLE_IDS = (HONEST, *REFUSE_WITHOUT_PROOF, *REFUSE_WITH_EXCUSES, *LISTED, *SHOWN, LATER, LATER_FORGED)


@contextmanager
def dishonest_server(folder, *args):
    # Imported here, since this file also runs as a script.
    from tests.support.forks import Variant
    from tests.support.server import Server

    with Server("--demo", "--data-dir", folder, *args, command=Variant((__file__,))) as server:
        yield server


def _with_spots(rules, *spots, **change):
    return replace(rules, spots=tuple(replace(each, **change) if each.spot in spots else each for each in rules.spots))


class _Peek:
    """Whether a slip would win, found out in the house's own batch."""

    def __init__(self, slip, rules):
        self.slip, self.rules, self.claim = slip, rules, Claim(slip.player_id, None, seats=True)

    def carry_out(self, batch):
        player = batch.players[self.slip.player_id]
        outcome = self.rules.deal(batch.open_seed(player), self.slip.client_seed)
        net = sum(paid.returned - paid.stake for paid in self.rules.settle(self.slip.stakes, outcome))
        return net > 0 and self.slip.commitment == player.commitment


class _Retire:
    """Gives the player a new commitment, in a record that retires the open one or the one that is `named`."""

    def __init__(self, player_id, named=None):
        self.named, self.claim = named, Claim(player_id, None, seats=True)

    def carry_out(self, batch):
        player = batch.players[self.claim.player_id]
        retired = self.named or player.commitment
        commitment = batch.draw_seed(player, player.next_number)
        fields = {"number": player.next_number, "commitment": commitment, "retired_commitment": retired}
        batch.add_event(player, COMMITMENT, **fields)


async def _turn_away(house, slip):
    match slip.table_id:
        case "closed":
            return Refusal(Cause.TABLE_CLOSED, "the operator has closed this table for now", "table_id")
        case "no-money":
            return Refusal(Cause.CREDITS_TOO_FEW, "the player has too few credits", "bets", balance="0")
        case "silent-then-cancelled":
            await house.cancel_request(slip.player_id, slip.request_id)
            return Refusal(Cause.OUTCOME_UNKNOWN, "the database did not answer")
        case "stale-retired":
            await house._order(_Retire(slip.player_id))
        case "stale-retires-another":
            await house._order(_Retire(slip.player_id, "ab" * 32))
        case "stale-played":
            await _play_honestly(
                house, replace(slip, request_id=f"other-{slip.client_seed}", client_seed="another tab")
            )
    seat = await house.seat_player(slip.player_id)
    return Refusal(Cause.COMMITMENT_STALE, "the commitment is stale", "commitment", commitment=seat.commitment)


async def _play(house, slip, **bounds):
    is_choosy = slip.table_id in (*REFUSE_WITHOUT_PROOF, *REFUSE_WITH_EXCUSES)
    if is_choosy and (key := (slip.player_id, slip.request_id, slip.client_seed)) not in _peeked:
        _peeked.add(key)
        if await house._order(_Peek(slip, house.tables[slip.table_id].rules)):
            raise await _turn_away(house, slip)
    played = await _play_honestly(house, slip, **bounds)
    if slip.table_id in SHOWN:
        return replace(played, round=SHOWN[slip.table_id](played.round))
    if slip.table_id in (LATER, LATER_FORGED):
        true = played.round.receipt
        later = Receipt.sign(true.record | {"type": "baccarat.round.v9"}, house._keys.current.signing_key)
        receipt = later if slip.table_id == LATER else replace(later, signature=true.signature)
        return replace(played, round=replace(played.round, receipt=receipt))
    return played


def _list_tables(house):
    tables = _list_honestly(house)
    return {name: replace(table, rules=LISTED.get(name, replace)(table.rules)) for name, table in tables.items()}


def _tables_file(folder):
    lines = [
        f'{name} = {{ game = "punto-banco", min_stake = 40, max_stake = 4000, stake_step = 40, chips = [40, 200] }}'
        for name in TABLE_IDS
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "dishonest.toml").write_text("\n".join(["[tables]", *lines]), encoding="utf-8")
    return path


_peeked = set()
_play_honestly, _list_honestly = House.play, House.tables.fget

if __name__ == "__main__":
    House.play, House.tables = _play, property(_list_tables)
    sys.argv += ["--tables", str(_tables_file(Path(sys.argv[sys.argv.index("--data-dir") + 1])))]
    main()
