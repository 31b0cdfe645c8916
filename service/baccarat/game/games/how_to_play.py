"""The rules of each game in a player's words."""

from baccarat.game.rules import Game

_POINTS = (
    "An ace counts 1, 2 to 9 their number, and 10, J, Q and K count 0. A hand's points are the last digit of its sum."
)
_TIES = "When the hands tie, stakes on Player and Banker are handed back."

HOW_TO_PLAY: dict[Game, tuple[str, ...]] = {
    Game.THREE_CARD: (
        "Player and Banker get three cards each from a freshly shuffled shoe. Nobody draws.",
        _POINTS,
        "Three faces (any three of J, Q and K) beat everything else, and tie each other.",
        "Otherwise more points win. On equal points, more faces win; a 10 is not a face.",
        _TIES,
    ),
    Game.PUNTO_BANCO: (
        "Player and Banker get two cards each from a freshly shuffled shoe. More points win.",
        _POINTS,
        "If either side has 8 or 9, a natural, both stand. Otherwise Player draws a third card on 0 to 5.",
        "If Player stood, Banker draws on 0 to 5.",
        "If Player drew, Banker goes by that card: always drawing on 0 to 2, on 3 against anything but 8, "
        "on 4 against 2 to 7, on 5 against 4 to 7, on 6 against 6 or 7, and never on 7.",
        _TIES,
    ),
}
