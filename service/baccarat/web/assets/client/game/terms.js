/** Spots as data: a bet is settled by the first of its spot's lines whose facts the round has. */

import { SPOTS } from "./rules.js";

/**
 * @typedef {import("./rules.js").Game} Game
 * @typedef {"win" | "lose" | "push"} Result
 * @typedef {Record<string, string | number | boolean>} Facts
 * @typedef {{line: string, when: Facts, pays: number, to: number}} Line If `pays` is 0, it is a push.
 * @typedef {{min_stake: number, max_stake: number, stake_step: number}} Stakes
 * @typedef {Stakes & {spot: string, commission_bps: number, lines: Line[]}} SpotRules
 * @typedef {{
 *   game: Game, decks: number, wallet: string, currency: string | null, decimals: number, spots: SpotRules[],
 * }} Terms The `rules` of a version 2 record.
 * @typedef {Stakes & {
 *   game: Game, decks: number, wallet: string, paytable: Record<string, {pays: number, commission_bps: number}>,
 * }} PlainRules Those of version 1.
 * @typedef {{spot: string, stake: bigint, line: string | null, result: Result, commission: bigint, returned: bigint}}
 *   Payout
 */

const BASIS_POINTS = 10_000n;

/**
 * Either version's rules as spots and lines.
 * @param {PlainRules | Terms} rules
 * @returns {Terms}
 */
export function termsOf(rules) {
  if ("spots" in rules) return rules;
  const { game, decks, wallet, min_stake, max_stake, stake_step, paytable } = rules;
  const spots = SPOTS.map((spot) => {
    const { pays, commission_bps } = paytable[spot];
    return { spot, min_stake, max_stake, stake_step, commission_bps, lines: plainLines(spot, pays) };
  });
  return { game, decks, wallet, currency: null, decimals: 0, spots };
}

/**
 * @param {string} spot Player, Banker or Tie.
 * @param {number} pays
 * @returns {Line[]}
 */
export function plainLines(spot, pays) {
  const win = { line: "win", when: { winner: spot }, pays, to: 1 };
  return spot === "tie" ? [win] : [win, { line: "push", when: { winner: "tie" }, pays: 0, to: 1 }];
}

/**
 * What a line can ask of a round. A fact of the other game never matches.
 * @param {Game} game
 * @param {import("./rules.js").Outcome} outcome
 * @returns {Facts}
 */
export function factsOf(game, { player, banker, winner }) {
  const shared = { winner, player_points: player.points, banker_points: banker.points };
  if (game === "three-card") return { ...shared, player_faces: player.faces, banker_faces: banker.faces };
  const hands = [player.cards, banker.cards];
  const [player_pair, banker_pair] = hands.map(([first, second]) => first?.[0] === second?.[0]);
  return {
    ...shared,
    margin: Math.abs(player.points - banker.points),
    player_card_count: player.cards.length,
    banker_card_count: banker.cards.length,
    natural: player.natural || banker.natural,
    player_pair,
    banker_pair,
    either_pair: player_pair || banker_pair,
    perfect_pair: hands.some(([first, second]) => first === second),
  };
}

/**
 * The line that settles a bet. With none, it loses.
 * @param {SpotRules} rules
 * @param {Facts} facts
 */
export function findLine({ lines }, facts) {
  return lines.find(({ when }) => Object.entries(when).every(([name, value]) => facts[name] === value));
}

/**
 * The spot's rules, if the table offers it and it takes that stake.
 * @param {SpotRules[]} spots
 * @param {string} spot
 * @param {number} stake
 */
export function findTaker(spots, spot, stake) {
  const rules = spots.find((each) => each.spot === spot);
  return rules && stake >= rules.min_stake && stake <= rules.max_stake && stake % rules.stake_step === 0 ? rules : null;
}

/**
 * What one bet returns, stake included. Null if the spots do not take it, or could pay it only by rounding.
 * @param {SpotRules[]} spots
 * @param {string} spot
 * @param {bigint} stake
 * @param {Facts} facts
 * @returns {Payout | null}
 */
export function pay(spots, spot, stake, facts) {
  const rules = findTaker(spots, spot, Number(stake));
  if (!rules) return null;
  const found = findLine(rules, facts);
  if (!found) return { spot, stake, line: null, result: "lose", commission: 0n, returned: 0n };
  if (!found.to || (stake * BigInt(found.pays)) % BigInt(found.to)) return null;
  const won = (stake * BigInt(found.pays)) / BigInt(found.to);
  const share = won * BigInt(rules.commission_bps);
  if (share % BASIS_POINTS) return null;
  const commission = share / BASIS_POINTS;
  const result = won ? "win" : "push";
  return { spot, stake, line: found.line, result, commission, returned: stake + won - commission };
}
