"""Tables: a named set of rules that slips are played at."""

from dataclasses import dataclass

from baccarat.base.refusals import Refusal
from baccarat.base.text import check_author, quote
from baccarat.game.odds.exact import spot_odds
from baccarat.game.rules import BASIS_POINTS, MAX_DECKS, Game, Paytable, Price, Rules, Wallet
from baccarat.game.slip import SPOTS

MAX_STAKE = 10**12
MAX_PAYS = 1_000
MAX_CHIPS = 12
MAX_INTERVAL_MS = 3_600_000


class TableError(ValueError):
    """A table that must not be served. The message names the table and the key."""

    def __init__(self, table_id: str, key: str, fault: str) -> None:
        super().__init__(f"table {quote(table_id)}, key {key}: {fault}")
        self.table_id, self.key = table_id, key


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    """`changed_by` and `change_reason` go into the log when these rules are first served."""

    table_id: str
    name: str
    rules: Rules
    chips: tuple[int, ...]
    min_interval_ms: int = 0
    changed_by: str = ""
    change_reason: str = ""

    def check(self) -> None:
        """Raise `TableError` unless every legal slip settles in whole credits, with a house edge."""
        try:
            check_author(self.changed_by, self.change_reason, needs_reason=False)
        except Refusal as refusal:
            raise TableError(self.table_id, "changed_by or change_reason", str(refusal)) from None
        self._check_limits()
        self._check_chips()
        self._check_paytable()

    def _check_range(self, key: str, value: int, least: int, most: int) -> None:
        if not least <= value <= most:
            raise TableError(self.table_id, key, f"{value} is outside {least:,} to {most:,}")

    def _check_limits(self) -> None:
        rules = self.rules
        self._check_range("decks", rules.decks, 1, MAX_DECKS)
        self._check_range("min_interval_ms", self.min_interval_ms, 0, MAX_INTERVAL_MS)
        self._check_range("stake_step", rules.stake_step, 1, MAX_STAKE)
        self._check_range("min_stake", rules.min_stake, 1, MAX_STAKE)
        self._check_range("max_stake", rules.max_stake, rules.min_stake, MAX_STAKE)
        for key, stake in (("min_stake", rules.min_stake), ("max_stake", rules.max_stake)):
            if stake % rules.stake_step:
                raise TableError(self.table_id, key, f"{stake} is not a multiple of stake_step ({rules.stake_step})")

    def _check_chips(self) -> None:
        if not 1 <= len(set(self.chips)) == len(self.chips) <= MAX_CHIPS:
            raise TableError(self.table_id, "chips", f"give 1 to {MAX_CHIPS} different chips")
        for chip in self.chips:
            self._check_range("chips", chip, 1, self.rules.max_stake)
            if chip % self.rules.stake_step:
                raise TableError(
                    self.table_id,
                    "chips",
                    f"{chip} is not a multiple of stake_step ({self.rules.stake_step})",
                )

    def _check_paytable(self) -> None:
        rules = self.rules
        for spot in SPOTS:
            key, price = f"paytable.{spot}", rules.paytable[spot]
            self._check_range(f"{key}.pays", price.pays, 1, MAX_PAYS)
            self._check_range(f"{key}.commission_bps", price.commission_bps, 0, BASIS_POINTS - 1)
            # If the two lowest stakes pay whole credits, so does every step above them.
            for stake in (rules.min_stake, min(rules.min_stake + rules.stake_step, rules.max_stake)):
                commission = stake * price.pays * price.commission_bps
                if commission % BASIS_POINTS:
                    raise TableError(
                        self.table_id,
                        key,
                        f"the commission on a winning stake of {stake} is {commission / BASIS_POINTS:g}, "
                        "not a whole number of credits; change the commission or stake_step",
                    )
            if (returned := spot_odds(rules, spot).expected_return) >= 1:
                raise TableError(
                    self.table_id, key, f"returns {float(returned):.2%} of stakes; it must return under 100%"
                )


def default_table(game: Game) -> Table:
    less_five_percent = Price(1, 500)
    name, paytable = {
        Game.THREE_CARD: ("Three-card baccarat", Paytable(less_five_percent, less_five_percent, Price(25))),
        Game.PUNTO_BANCO: ("Punto banco", Paytable(Price(1), less_five_percent, Price(8))),
    }[game]
    rules = Rules(
        game=game, decks=1, wallet=Wallet.HOST, min_stake=20, max_stake=1000, stake_step=20, paytable=paytable
    )
    return Table(table_id=game.value, name=name, rules=rules, chips=(20, 100, 200, 1000))


DEFAULT_TABLES = tuple(default_table(game) for game in Game)
