/** A recorded round as the steps of its deal, each with a caption. */

import { pointsOf, valueOf } from "../client/game/cards.js";
import { BANKER_DRAWS_AGAINST, dealingOrder, judge } from "../client/game/rules.js";
import { SPOT_NAMES, cardName, count, decision } from "./words.js";

/** @typedef {{cardCount: number, caption: string}} Step */

const FIRST_CARDS = 4;

/**
 * @param {import("../client/evidence/receipts.js").RoundRecord} round
 * @param {boolean} isDoubtful Cards that the seeds do not deal get no rule to explain them.
 * @returns {Step[]}
 */
export function stepsOf(round, isDoubtful) {
  const { game, decks } = round.rules;
  const outcome = judge(game, round.player_cards, round.banker_cards);
  const cards = dealingOrder(outcome).map(({ side, card }, index) => ({
    cardCount: index + 1,
    caption: `${SPOT_NAMES[side]} gets the ${cardName(card)}.`,
  }));
  const { who, why } = decision({ ...outcome, winner: round.winner });
  const isExplained = !isDoubtful && outcome.winner === round.winner;
  return [
    { cardCount: 0, caption: `The two seeds shuffle ${count(decks, "deck")}.` },
    ...(isExplained && game === "punto-banco" ? [...cards.slice(0, FIRST_CARDS), ...thirdCards(outcome)] : cards),
    { cardCount: cards.length, caption: isExplained ? `${who} ${why}.` : `The record claims: ${who}.` },
  ];
}

/**
 * @param {import("../client/game/rules.js").Outcome} outcome
 * @returns {Step[]}
 */
function thirdCards({ player, banker }) {
  if (player.natural || banker.natural) {
    const who = player.natural && banker.natural ? "Both have" : player.natural ? "Player has" : "Banker has";
    return [{ cardCount: FIRST_CARDS, caption: `${who} a natural, so both stand.` }];
  }
  const rule = player.cards[2]
    ? bankerRule(pointsOf(banker.cards.slice(0, 2)), valueOf(player.cards[2]))
    : "When Player stands, Banker draws on 0 to 5.";
  return [
    { cardCount: player.cards.length + 2, caption: `${move("Player", player.cards)} Player draws on 0 to 5.` },
    { cardCount: player.cards.length + banker.cards.length, caption: `${move("Banker", banker.cards)} ${rule}` },
  ];
}

/**
 * @param {string} name
 * @param {string[]} cards
 */
function move(name, cards) {
  const before = pointsOf(cards.slice(0, 2));
  return cards[2] ? `${name} has ${before} and draws the ${cardName(cards[2])}.` : `${name} stands on ${before}.`;
}

/**
 * @param {number} points
 * @param {number} thirdCardValue
 */
function bankerRule(points, thirdCardValue) {
  const against = BANKER_DRAWS_AGAINST[points];
  if (points <= 2 || !against?.length) return `On ${points}, Banker ${points <= 2 ? "always" : "never"} draws.`;
  const when =
    points === 3 ? "anything but 8" : `${against[0]} ${against.length === 2 ? "or" : "to"} ${against.at(-1)}`;
  return `On ${points}, Banker draws against ${when}; Player's card counts ${thirdCardValue}.`;
}
