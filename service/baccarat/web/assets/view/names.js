/** What the service says only in English, in the player's language: it is looked up by the ids that come with it. */

import { readGame, showName } from "../client/api/tables.js";
import { knows, say } from "../words/speak.js";

/**
 * @typedef {import("../client/api/messages.js").Table} Table
 * @typedef {import("../words/speak.js").Key} Key
 */

/** @type {Map<string, Key>} The names that the service gives. Any other is the operator's own. */
const TABLE_NAMES = new Map([
  ["Three-card baccarat", "game.three-card"],
  ["Punto banco", "game.punto-banco"],
  ["Punto banco with side bets", "game.with_side_bets"],
  ["Punto banco without commission", "game.without_commission"],
  ["Punto banco for practice euros", "game.for_practice_euros"],
]);
/** @type {Record<import("../client/game/rules.js").Game, Key[]>} */
const RULES = {
  "three-card": ["rule.three_cards", "rule.points", "rule.three_faces", "rule.faces", "rule.ties"],
  "punto-banco": ["rule.two_cards", "rule.points", "rule.natural", "rule.player_stood", "rule.player_drew", "rule.ties"],
};
/** @type {Partial<Record<Key, string[]>>} Reasons that mean the same to a player. Each other has its own phrase. */
const ALIKE = {
  "refusal.not_signed_in": ["CREDENTIAL_MISSING", "CREDENTIAL_INVALID"],
  "refusal.not_allowed": ["NOT_ALLOWED", "SITE_NOT_ALLOWED"],
  "refusal.bad_request": [
    ...["MESSAGE_MALFORMED", "COMMITMENT_INVALID", "SPOT_REPEATED", "PAGE_TOKEN_INVALID", "FIELD_INVALID"],
    ...["REQUEST_ID_REUSED", "LOG_TOO_SHORT", "RECORD_TOO_LONG", "NOT_REFUNDABLE"],
  ],
  "refusal.bad_stake": ["STAKE_NOT_POSITIVE", "STAKE_BELOW_MINIMUM", "STAKE_ABOVE_MAXIMUM", "STAKE_OFF_STEP"],
  "refusal.too_little": ["CREDITS_TOO_FEW", "NOT_ENOUGH_MONEY"],
  "refusal.not_answering": ["UNANSWERED", "OUTCOME_UNKNOWN", "SHUTTING_DOWN"],
  "refusal.out_of_order": ["SEED_KEY_MISSING", "LOG_HALTED", "LOG_REWOUND", "RECORD_DAMAGED", "INTERNAL_ERROR"],
};

/** @param {Pick<Table, "name">} table */
export function tableName({ name }) {
  const key = TABLE_NAMES.get(name);
  return key ? say(key) : name;
}

/** @param {Table} table */
export function howToPlay(table) {
  return RULES[readGame(table)]?.map((key) => say(key)) ?? table.howToPlay;
}

/** @param {string} spot */
export function spotName(spot) {
  return sayOr(`spot.${spot}`, showName(spot));
}

/**
 * One character, as on a road.
 * @param {import("../client/game/rules.js").Spot} winner
 */
export function spotInitial(winner) {
  return say(`initial.${winner}`);
}

/**
 * When a bet on the spot wins.
 * @param {{spotId: string, description: string}} offered
 */
export function describeSpot({ spotId, description }) {
  return sayOr(`about.${spotId}`, description);
}

/**
 * Empty for a line whose name says no more than its result does.
 * @param {string | null | undefined} line
 */
export function lineName(line) {
  return !line || line === "win" || line === "push" ? "" : sayOr(`line.${line}`, showName(line));
}

/**
 * Such as "24 hours".
 * @param {string} period
 */
export function periodName(period) {
  return sayOr(`period.${period}`, period);
}

/**
 * One sentence for any refusal. It does not say what became of the stakes.
 * @param {{reason: string, because?: string}} refusal With the `because` of a wallet's refusal, or a wager's.
 */
export function explainRefusal({ reason, because = "" }) {
  const keys = [because, reason].flatMap((id) => [
    `refusal.${id}`,
    Object.entries(ALIKE).find(([, reasons]) => reasons.includes(id))?.[0] ?? "",
  ]);
  return say(keys.find(knows) ?? "refusal.other");
}

/**
 * A doctored record, or a later service, may hold an id that has no phrase.
 * @param {string} key
 * @param {string} otherwise
 */
function sayOr(key, otherwise) {
  return knows(key) ? say(key) : otherwise;
}
