/** A recorded round as the steps of its deal, each with a caption. */

import { pointsOf, valueOf } from "../client/game/cards.js";
import { BANKER_DRAWS_AGAINST, dealingOrder, judge } from "../client/game/rules.js";
import { paragraph, say } from "../words/speak.js";
import { spotName } from "./names.js";
import { cardName, decision } from "./words.js";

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
    caption: say("step.gets", { side: spotName(side), card: cardName(card) }),
  }));
  const { who, whole } = decision({ ...outcome, winner: round.winner });
  const isExplained = !isDoubtful && outcome.winner === round.winner;
  return [
    { cardCount: 0, caption: say("step.shuffle", { decks: say("count.decks", { count: decks }) }) },
    ...(isExplained && game === "punto-banco" ? [...cards.slice(0, FIRST_CARDS), ...thirdCards(outcome)] : cards),
    { cardCount: cards.length, caption: isExplained ? whole : say("step.claim", { who }) },
  ];
}

/**
 * @param {import("../client/game/rules.js").Outcome} outcome
 * @returns {Step[]}
 */
function thirdCards({ player, banker }) {
  if (player.natural || banker.natural) {
    const key = player.natural && banker.natural ? "step.naturals" : "step.natural";
    return [{ cardCount: FIRST_CARDS, caption: say(key, { side: spotName(player.natural ? "player" : "banker") }) }];
  }
  const rule = player.cards[2]
    ? bankerRule(pointsOf(banker.cards.slice(0, 2)), valueOf(player.cards[2]))
    : say("step.banker_alone");
  return [
    { cardCount: player.cards.length + 2, caption: paragraph(move("player", player.cards), say("step.player_rule")) },
    { cardCount: player.cards.length + banker.cards.length, caption: paragraph(move("banker", banker.cards), rule) },
  ];
}

/**
 * @param {string} side
 * @param {string[]} cards
 */
function move(side, cards) {
  const before = { side: spotName(side), points: pointsOf(cards.slice(0, 2)) };
  return cards[2] ? say("step.draws", { ...before, card: cardName(cards[2]) }) : say("step.stands", before);
}

/**
 * @param {number} points
 * @param {number} value That of Player's third card.
 */
function bankerRule(points, value) {
  const against = BANKER_DRAWS_AGAINST[points];
  if (points <= 2 || !against?.length) return say(points <= 2 ? "step.always" : "step.never", { points });
  const key = points === 3 ? "step.but_eight" : against.length === 2 ? "step.either" : "step.range";
  const when = say(key, { low: against[0], high: against[against.length - 1] });
  return say("step.against", { points, when, value });
}
