"""The sentences of a version 1 round. A saved `ReplayRound` reply is held against them, so they are a format too."""

from baccarat.base.text import count, signed
from baccarat.game.cards import VALUE, Card, card_name, points
from baccarat.game.games import punto_banco
from baccarat.game.games.registry import Game
from baccarat.game.outcome import Hand, Outcome, Reason, Winner
from baccarat.game.terms import Payout, Result


def tell_deal(game: Game, outcome: Outcome) -> list[str]:
    return {Game.THREE_CARD: _three_card, Game.PUNTO_BANCO: _punto_banco}[game](outcome)


def tell_total(staked: int, returned: int) -> str:
    return f"In all: {staked:,} staked, {returned:,} returned, net {signed(returned - staked)}."


def tell_decision(outcome: Outcome) -> str:
    winning, losing = outcome.player_hand, outcome.banker_hand
    if outcome.winner is Winner.BANKER:
        winning, losing = losing, winning
    if outcome.winner is Winner.TIE:
        return f"Tie: both hands have {'three faces' if winning.three_faces else count(winning.points, 'point')}."
    side = outcome.winner.title()
    match outcome.reason:
        case Reason.THREE_FACES:
            return f"{side} wins with three faces, which beat any points."
        case Reason.FACES:
            return (
                f"{side} wins on faces, {winning.faces} to {losing.faces}; "
                f"both hands have {count(winning.points, 'point')}."
            )
        case Reason.NATURAL:
            return f"{side} wins with a natural, {winning.points} to {losing.points}."
        case _:
            return f"{side} wins on points, {winning.points} to {losing.points}."


def tell_payout(payout: Payout) -> str:
    bet = f"Bet on {payout.spot.title()}"
    if payout.result is Result.LOSE:
        return f"{bet} loses: {payout.stake:,} staked, {payout.returned:,} returned."
    if payout.result is Result.PUSH:
        return f"{bet} is handed back on a tie: {payout.stake:,} staked, {payout.returned:,} returned."
    commission = f" − {payout.commission:,} commission" if payout.commission else ""
    return f"{bet} wins: {payout.stake:,} staked + {payout.won:,} won{commission} = {payout.returned:,}."


def _card(card: Card) -> str:
    return f"{card_name(card)} ({card})"


def _dealt(side: str, cards: tuple[Card, ...]) -> str:
    *first, last = map(_card, cards)
    return f"{side} is dealt {', '.join(first)} and {last}: {count(points(cards), 'point')}"


def _three_card(outcome: Outcome) -> list[str]:
    hands = (("Player", outcome.player_hand), ("Banker", outcome.banker_hand))
    return [f"{_dealt(side, hand.cards)}, {count(hand.faces, 'face')}." for side, hand in hands]


def _punto_banco(outcome: Outcome) -> list[str]:
    player, banker = outcome.player_hand, outcome.banker_hand
    lines = [f"{_dealt('Player', player.cards[:2])}.", f"{_dealt('Banker', banker.cards[:2])}."]
    if player.natural or banker.natural:
        who = "Both have" if player.natural and banker.natural else "Player has" if player.natural else "Banker has"
        return [*lines, f"{who} a natural (8 or 9), so both stand."]
    lines.append(_move("Player", player, "Player draws on 0 to 5"))
    if len(player.cards) == 2:
        return [*lines, _move("Banker", banker, "when Player stands, Banker draws on 0 to 5")]
    return [*lines, _move("Banker", banker, _banker_rule(points(banker.cards[:2]), VALUE[player.cards[2]]))]


def _move(side: str, hand: Hand, rule: str) -> str:
    before = points(hand.cards[:2])
    if len(hand.cards) == 2:
        return f"{side} stands on {before} ({rule})."
    return f"{side} draws on {before} ({rule}) and gets {_card(hand.cards[2])}: {count(hand.points, 'point')}."


def _banker_rule(banker_points: int, third_card_value: int) -> str:
    against = punto_banco.BANKER_DRAWS_AGAINST.get(banker_points, frozenset())
    others = set(range(10)) - against
    if not others or not against:
        return f"on {banker_points} Banker {'always' if against else 'never'} draws"
    span = f"{min(against)} {'or' if len(against) == 2 else 'to'} {max(against)}"
    when = f"anything but {min(others)}" if len(others) == 1 else span
    return f"Player's third card counts {third_card_value}; on {banker_points} Banker draws against {when}"
