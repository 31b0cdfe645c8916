"""Tables: what one is, what it must be to be served, and the built-in ones. Each refusal says what would work."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_author, count, quote
from baccarat.game.games.lines import PUSH, WIN, show_price
from baccarat.game.games.registry import GAMES, Game
from baccarat.game.money import CODE_PATTERN, MAX_DECIMALS, MONEY_LIMIT, Currency, read_code
from baccarat.game.odds.exact import best_return, spot_odds
from baccarat.game.slip import MAX_SPOTS, SPOTS, spot_named
from baccarat.game.terms import BASIS_POINTS, MAX_DECKS, SpotTerms, Terms, Wallet

MAX_STAKE = 10**12
MAX_PAYS = 1_000
# The largest denominator of a price in lowest terms.
MAX_DENOMINATOR = 10_000
MAX_CHIPS = 12
MAX_INTERVAL_MS = 3_600_000
DEFAULT_CHIPS = (20, 100, 200, 1000)
DEFAULT_DECKS = 1
DEFAULT_LIMITS = {"min_stake": 20, "max_stake": 1000, "stake_step": 20}


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    """`changed_by` and `change_reason` go into the log when these rules are first served.

    `game_code` is what a wallet over HTTP knows the table as, if not its id.
    """

    table_id: str
    name: str
    rules: Terms
    chips: tuple[int, ...]
    min_interval_ms: int = 0
    changed_by: str = ""
    change_reason: str = ""
    game_code: str = ""

    @property
    def terms(self) -> Terms:
        return self.rules

    def check(self) -> None:
        """Raise `TableError` unless the table may be served."""
        try:
            check_author(self.changed_by, self.change_reason, needs_reason=False)
        except Refusal as refusal:
            raise TableError(self.table_id, "changed_by or change_reason", str(refusal)) from None
        _check_range(self.table_id, "min_interval_ms", self.min_interval_ms, 0, MAX_INTERVAL_MS)
        _check_terms(self.table_id, self.rules)
        if not 1 <= len(set(self.chips)) == len(self.chips) <= MAX_CHIPS:
            raise TableError(self.table_id, "chips", f"give 1 to {MAX_CHIPS} different chips")
        for chip in self.chips:
            _check_range(self.table_id, "chips", chip, 1, self.rules.max_stake)
            if chip % (step := self.rules.stake_step):
                raise TableError(self.table_id, "chips", f"{chip} is not a multiple of stake_step ({step})")


class TableError(ValueError):
    """A table that must not be served. The message names the table and the key."""

    def __init__(self, table_id: str, key: str, fault: str) -> None:
        super().__init__(f"table {quote(table_id)}, key {key}: {fault}")
        self.table_id, self.key = table_id, key


def is_offered(table_id: str, table_ids: Collection[str]) -> bool:
    """A player token that names `table_ids` is kept to those."""
    return not table_ids or table_id in table_ids


def outside_tables(table_id: str) -> Refusal:
    return Refusal(Cause.NOT_ALLOWED, f"table {quote(table_id)} is not among the token's table_ids", "table_id")


def _check_range(table_id: str, key: str, value: int | Fraction, least: int, most: int) -> None:
    if not least <= value <= most:
        raise TableError(table_id, key, f"{value} is outside {least:,} to {most:,}")


def check_limits(table_id: str, prefix: str, *, min_stake: int, max_stake: int, stake_step: int) -> None:
    _check_range(table_id, f"{prefix}stake_step", stake_step, 1, MAX_STAKE)
    _check_range(table_id, f"{prefix}min_stake", min_stake, 1, MAX_STAKE)
    _check_range(table_id, f"{prefix}max_stake", max_stake, min_stake, MAX_STAKE)
    for key, stake in (("min_stake", min_stake), ("max_stake", max_stake)):
        if stake % stake_step:
            raise TableError(table_id, prefix + key, f"{stake} is not a multiple of stake_step ({stake_step})")


def _check_terms(table_id: str, terms: Terms) -> None:
    """Raise `TableError` unless every legal slip settles in whole minor units, with a house edge."""
    _check_range(table_id, "decks", terms.decks, 1, MAX_DECKS)
    if not 1 <= len(terms.by_spot) == len(terms.spots) <= MAX_SPOTS:
        raise TableError(table_id, "paytable", f"give 1 to {MAX_SPOTS} different spots")
    _check_currency(table_id, terms)
    for spot in terms.spots:
        key = f"paytable.{spot.spot}"
        check_limits(table_id, f"{key}.", **spot.limits)
        if terms.plain:
            _check_range(table_id, f"{key}.pays", spot.pays, 1, MAX_PAYS)
        _check_range(table_id, f"{key}.commission_bps", spot.commission_bps, 0, BASIS_POINTS - 1)
        _check_prices(table_id, key, terms, spot)
        _check_edge(table_id, key, terms, spot)
    if best_return(terms, {each.spot: each.max_stake for each in terms.spots}) >= MONEY_LIMIT:
        raise TableError(table_id, "max_stake", "a round could return 2^53, past what JSON holds exactly; lower it")


def _check_currency(table_id: str, terms: Terms) -> None:
    if currency := terms.currency:
        if not re.fullmatch(CODE_PATTERN, currency.code) or currency.code != read_code(currency.code):
            fault = 'is not three capitals, such as "EUR", or up to 8 letters and digits, such as "USDT"'
            raise TableError(table_id, "currency", f"{quote(currency.code)} {fault}")
        if terms.wallet is Wallet.CREDITS:
            raise TableError(table_id, "currency", "credits have no currency; remove it, or change the wallet")
        _check_range(table_id, "decimals", currency.decimals, 0, MAX_DECIMALS)
    elif terms.wallet is Wallet.OPERATOR:
        raise TableError(table_id, "currency", 'the operator\'s wallet needs one; add a line such as currency = "EUR"')


def _check_prices(table_id: str, key: str, terms: Terms, spot: SpotTerms) -> None:
    amounts = []
    for line in spot.lines:
        price_key = f"{key}.pays" if line.name == WIN else f"{key}.lines.{line.name}"
        if not 0 <= line.price <= MAX_PAYS or line.price.denominator > MAX_DENOMINATOR:
            fault = f"give at most {MAX_PAYS:,} to 1, with at most four decimal places"
            raise TableError(table_id, price_key, f"{show_price(line.price)} is out of range; {fault}")
        amounts.append((price_key, f"the win at {show_price(line.price)} on a", "price", line.price))
        kept = line.price * Fraction(spot.commission_bps, BASIS_POINTS)
        amounts.append((key, "the commission on a winning", "commission", kept))
    step = math.lcm(*(share.denominator for *_, share in amounts))
    # If the two lowest stakes pay whole units, so does every step above them.
    for stake in (spot.min_stake, min(spot.min_stake + spot.stake_step, spot.max_stake)):
        for at_fault, what, setting, share in amounts:
            if (stake * share).denominator > 1:
                unit, finer = ("minor units", ", which more decimals make finer") if terms.currency else ("credits", "")
                raise TableError(
                    table_id,
                    at_fault,
                    f"{what} stake of {stake} is {float(stake * share):.15g}, not a whole number of {unit}; "
                    f"change the {setting} or stake_step: stakes in multiples of {step} would work{finer}",
                )


def _check_edge(table_id: str, key: str, terms: Terms, spot: SpotTerms) -> None:
    odds = spot_odds(terms, spot.spot)
    if not odds.win_chance:
        if not any(line.price for line in spot.lines):
            raise TableError(table_id, key, "cannot win, since every line is a push; give one of them a price")
        raise TableError(table_id, key, f"cannot win with {count(terms.decks, 'deck')}; add decks, or remove the spot")
    if odds.expected_return < 1:
        return
    chance_at: Counter[Fraction] = Counter()
    for line in spot.lines:
        chance_at[line.price] += odds.line_deals[line.name]
    usual = {line.name: line.price for line in GAMES[terms.game].spots[spot.spot].lines}
    raised = {line.price for line in spot.lines if line.price > usual.get(line.name, 0) and chance_at[line.price]}
    # Of the prices that were raised, or else of all, the one that costs most, and where it would break even.
    price, deals = max(chance_at.items(), key=lambda item: (item[0] in raised, item[0] * item[1]))
    share_paid = Fraction(deals, odds.deals) * (1 - Fraction(spot.commission_bps, BASIS_POINTS))
    even = price + odds.house_edge / share_paid
    highest = math.ceil(even) - 1 if even > 2 else (math.ceil(even * 100) - 1) / 100
    names = ", ".join(line.name for line in spot.lines if line.price == price)
    advice = f"a price of at most {highest:g} for {names} would work" if highest > 0 else "lower several of its prices"
    fault = f"returns {float(odds.expected_return):.2%} of stakes; it must return under 100%: {advice}"
    raise TableError(table_id, key, fault)


def check_currencies_agree(tables: Iterable[Table], recorded: Mapping[str, int]) -> None:
    """A currency has one spelling and one number of decimals for ever, or its amounts could not be added up."""
    fixed = {code.upper(): (code, decimals, "this database's earlier tables") for code, decimals in recorded.items()}
    for table in tables:
        if currency := table.terms.currency:
            here = currency.code, currency.decimals, f"table {quote(table.table_id)}"
            code, decimals, where = fixed.setdefault(currency.code.upper(), here)
            if code != currency.code:
                fault = f"{currency.code} differs only by case from {code} at {where}; spell both alike"
                raise TableError(table.table_id, "currency", fault)
            if decimals != currency.decimals:
                fault = f"{code} has {decimals} at {where}, and one value for ever; set decimals = {decimals}"
                raise TableError(table.table_id, "decimals", fault)


def offer(
    game: Game, spot: str, prices: Mapping[str, Fraction], limits: Mapping[str, int] = DEFAULT_LIMITS
) -> SpotTerms:
    """One of the game's spots. A line that `prices` leaves out pays as its `win`, or else as it usually does."""
    kind = GAMES[game].spots[spot]
    lines = (
        line if line.name == PUSH else replace(line, price=prices.get(line.name, prices.get(WIN, line.price)))
        for line in kind.lines
    )
    return SpotTerms(spot=spot_named(spot), commission_bps=kind.commission_bps, lines=tuple(lines), **limits)


def default_table(game: Game) -> Table:
    spots = tuple(offer(game, spot, {}) for spot in SPOTS)
    terms = Terms(game=game, decks=DEFAULT_DECKS, wallet=Wallet.HOST, currency=None, spots=spots, plain=True)
    return Table(table_id=game.value, name=GAMES[game].name, rules=terms, chips=DEFAULT_CHIPS)


def with_credits(tables: Iterable[Table]) -> tuple[Table, ...]:
    """The same tables, for play money. Each still writes the same version of record."""
    return tuple(replace(each, rules=replace(each.rules, wallet=Wallet.CREDITS, currency=None)) for each in tables)


def _demo_table(table_id: str, name: str, spots: Iterable[SpotTerms]) -> Table:
    terms = Terms(game=Game.PUNTO_BANCO, decks=8, wallet=Wallet.CREDITS, currency=None, spots=tuple(spots))
    return Table(table_id=table_id, name=name, rules=terms, chips=DEFAULT_CHIPS)


def _demo_tables() -> tuple[Table, Table]:
    game = Game.PUNTO_BANCO
    player, banker, tie, *side_bets = (offer(game, spot, {}) for spot in GAMES[game].spots)
    side_bets = [replace(each, max_stake=200) for each in side_bets]
    six_pays_half = replace(offer(game, "banker", {"six": Fraction(1, 2)}), commission_bps=0)
    return (
        _demo_table("side-bets", "Punto banco with side bets", (player, banker, tie, *side_bets)),
        _demo_table("no-commission", "Punto banco without commission", (player, six_pays_half, tie)),
    )


DEFAULT_TABLES = tuple(default_table(game) for game in Game)
DEMO_TABLES = (*with_credits(DEFAULT_TABLES), *_demo_tables())
_EUROS = replace(default_table(Game.PUNTO_BANCO).rules, wallet=Wallet.OPERATOR, currency=Currency("EUR", 2))
REHEARSAL_TABLES = (
    *DEMO_TABLES,
    Table(table_id="euros", name="Punto banco for practice euros", rules=_EUROS, chips=DEFAULT_CHIPS),
)
