/** The two games, written apart from the service's so that each checks the other. */

import { isFace, pointsOf, valueOf } from "./cards.js";

/**
 * @typedef {"three-card" | "punto-banco"} Game
 * @typedef {"player" | "banker"} Side
 * @typedef {Side | "tie"} Spot
 * @typedef {"points" | "natural" | "faces" | "three_faces" | "tie"} Reason
 * @typedef {{cards: string[], points: number, faces: number, threeFaces: boolean, natural: boolean}} Hand
 * @typedef {{player: Hand, banker: Hand, winner: Spot, reason: Reason}} Outcome
 */

/** @type {Side[]} */
export const SIDES = ["player", "banker"];
/** @type {Spot[]} */
export const SPOTS = ["player", "banker", "tie"];

/** By Banker's points, the values of Player's third card against which Banker draws. */
export const BANKER_DRAWS_AGAINST = [
  [0, 1, 2, 3, 4, 5, 6, 7, 8, 9],
  [0, 1, 2, 3, 4, 5, 6, 7, 8, 9],
  [0, 1, 2, 3, 4, 5, 6, 7, 8, 9],
  [0, 1, 2, 3, 4, 5, 6, 7, 9],
  [2, 3, 4, 5, 6, 7],
  [4, 5, 6, 7],
  [6, 7],
  [],
];

/**
 * Deal from the top of the shoe, alternately, Player first.
 * @param {Game} game
 * @param {string[]} shoe
 */
export function play(game, shoe) {
  const player = [shoe[0], shoe[2]];
  const banker = [shoe[1], shoe[3]];
  const rest = shoe.slice(4);
  if (game === "three-card") return judge(game, [...player, rest[0]], [...banker, rest[1]]);
  if (pointsOf(player) >= 8 || pointsOf(banker) >= 8) return judge(game, player, banker);

  const playerDraws = pointsOf(player) <= 5;
  const bankerDraws = playerDraws
    ? BANKER_DRAWS_AGAINST[pointsOf(banker)].includes(valueOf(rest[0]))
    : pointsOf(banker) <= 5;
  if (playerDraws) player.push(rest[0]);
  if (bankerDraws) banker.push(rest[playerDraws ? 1 : 0]);
  return judge(game, player, banker);
}

/**
 * @param {Game} game
 * @param {string[]} cards
 * @returns {Hand}
 */
export function handOf(game, cards) {
  const points = pointsOf(cards);
  const faces = cards.filter(isFace).length;
  const threeFaces = game === "three-card" && faces === 3;
  return { cards, points, faces, threeFaces, natural: game === "punto-banco" && cards.length === 2 && points >= 8 };
}

/**
 * @param {Game} game
 * @param {string[]} playerCards
 * @param {string[]} bankerCards
 * @returns {Outcome}
 */
export function judge(game, playerCards, bankerCards) {
  const player = handOf(game, playerCards);
  const banker = handOf(game, bankerCards);
  /** @type {[Reason, number][]} Player's lead by each measure; the first that is not zero decides. */
  const leads =
    game === "three-card"
      ? [
          ["three_faces", Number(player.threeFaces) - Number(banker.threeFaces)],
          ["points", player.points - banker.points],
          ["faces", player.faces - banker.faces],
        ]
      : [[player.natural || banker.natural ? "natural" : "points", player.points - banker.points]];
  const [reason, lead] = leads.find(([, lead]) => lead !== 0) ?? ["tie", 0];
  return { player, banker, reason, winner: lead === 0 ? "tie" : lead > 0 ? "player" : "banker" };
}

/**
 * Each card of two finished hands, in the order that it left the shoe.
 * @param {Record<Side, {cards: string[]}>} hands
 */
export function dealingOrder(hands) {
  return [0, 1, 2].flatMap((index) =>
    SIDES.filter((side) => index < hands[side].cards.length).map((side) => ({ side, card: hands[side].cards[index] })),
  );
}
