/** An API reply repeats its receipt's facts unsigned. People read those, so they must agree with it. */

import { toHex } from "../game/crypto.js";
import { SPOTS, judge } from "../game/rules.js";
import { termsOf } from "../game/terms.js";
import { BadEvidence, quote } from "./faults.js";
import { isObject } from "./json.js";
import { leafHash } from "./proofs.js";
import { CANCELLATION, REFUND, ROUND_V1, announcedBy } from "./receipts.js";

/** @typedef {(shown: unknown) => boolean} Spelling A fact that JSON can give in more than one way. */

// In the order of the protobuf enums, which count from 1.
const ENUMS = {
  spot: SPOTS,
  winner: SPOTS,
  result: ["win", "lose", "push"],
  reason: ["points", "natural", "faces", "three_faces", "tie"],
};
// Only a round's receipt can bear these out.
const ROUND_FIELDS = "round round_id player_hand banker_hand winner payouts net fairness currency decimals".split(" ");

/**
 * The reply's fields that say otherwise. Those that it lacks are passed over, as are those that no record has.
 * @param {Record<string, unknown>} reply
 * @param {import("./receipts.js").Receipt} receipt
 * @param {boolean} isWhole Its round must lack no field, since a program would read a missing one as nothing.
 */
export async function contradictions(reply, receipt, isWhole = false) {
  const announced = announcedBy(receipt);
  const round = receipt.round && roundFacts(receipt.round);
  /** @type {Record<string, unknown>} */
  const facts = {
    ...Object.fromEntries(ROUND_FIELDS.map((field) => [field, () => false])),
    ...(round ? { ...round, round, matches: true, differences: [] } : receipt.record),
    ...(announced && { commitment: announced.commitment, next_number: announced.number }),
    ...(receipt.record.type === REFUND && { refund: refundFacts(receipt.record) }),
    cancelled: receipt.record.type === CANCELLATION,
    leaf_hash: toHex(await leafHash(receipt.body)),
  };
  // SeatPlayer gives the balance of that moment, which a transfer may have moved since the receipt.
  if ("commitment" in reply && !("fairness" in reply)) delete facts.balance;
  return [...compare("", reply, facts), ...(isWhole ? omissions("round", reply.round, round) : [])];
}

/**
 * @param {string} path
 * @param {unknown} shown
 * @param {unknown} signed
 * @returns {string[]}
 */
function omissions(path, shown, signed) {
  const mayLack = signed === null || isSpellingOf(undefined, signed);
  if (shown === undefined) return mayLack ? [] : [`the reply leaves out ${path}`];
  if (!(isObject(signed) || Array.isArray(signed)) || !(isObject(shown) || Array.isArray(shown))) return [];
  const fields = inSnakeCase({ ...shown });
  return Object.entries(signed).flatMap(([name, value]) => omissions(`${path}.${name}`, fields[name], value));
}

/**
 * Protobuf's JSON spells a field either way.
 * @param {Record<string, unknown>} message
 */
export function inSnakeCase(message) {
  const entries = Object.entries(message).map(([name, value]) => [snakeCase(name), value]);
  /** @type {Record<string, unknown>} */
  const fields = Object.fromEntries(entries);
  if (Object.keys(fields).length !== entries.length) throw new BadEvidence("a key is given twice, in two spellings");
  return fields;
}

/** @param {string} name */
function snakeCase(name) {
  return name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}

/** @param {import("./receipts.js").AnyRecord} record */
function refundFacts({ refunded_round_id, player_id, amount, currency, decimals, payment_id, balance }) {
  const money = { amount, currency: currency ?? orUnset(null, ""), decimals, balance };
  return { round_id: refunded_round_id, player_id, payment_id, ...money };
}

/** @param {import("./receipts.js").RoundRecord} round */
function roundFacts(round) {
  const { round_id, player_id, number, request_id, table_id, balance, payouts } = round;
  const { commitment, pinned, server_seed, client_seed, next_commitment } = round;
  const { player, banker, reason } = judge(round.rules.game, round.player_cards, round.banker_cards);
  const { currency, decimals } = termsOf(round.rules);
  const staked = payouts.reduce((sum, { stake }) => sum + stake, 0);
  const returned = payouts.reduce((sum, { returned }) => sum + returned, 0);
  return {
    ...{ round_id, player_id, number, request_id, table_id, balance },
    played_at: moment(round.played_at),
    player_hand: inSnakeCase(player),
    banker_hand: inSnakeCase(banker),
    winner: member("winner", round.winner),
    reason: member("reason", reason),
    payouts: payouts.map((paid) => payoutFacts(paid, round.type === ROUND_V1)),
    total_staked: staked,
    total_returned: returned,
    net: returned - staked,
    fairness: { commitment, pinned, server_seed, client_seed, next_commitment },
    currency: currency ?? orUnset(null, ""),
    decimals: currency ? decimals : orUnset(null, 0),
  };
}

/**
 * @param {import("./receipts.js").RecordedPayout} paid
 * @param {boolean} isVersion1 Then a line is named as its result is, and a reply saved from 1.0 lacks both ids.
 */
function payoutFacts(paid, isVersion1) {
  const { spot, result } = paid;
  const line = isVersion1 ? result !== "lose" && result : paid.line;
  return {
    ...paid,
    spot: SPOTS.some((each) => each === spot) ? member("spot", spot) : orUnset(null, 0, "SPOT_UNSPECIFIED"),
    spot_id: isVersion1 ? orUnset(spot, "") : spot,
    line: isVersion1 || !line ? orUnset(line || null, "") : line,
    result: member("result", result),
  };
}

/**
 * A field that may be left out, or be any of these.
 * @param {...unknown} allowed
 * @returns {Spelling}
 */
function orUnset(...allowed) {
  return (shown) => shown === undefined || allowed.includes(shown);
}

/**
 * @param {keyof typeof ENUMS} name
 * @param {string} value
 * @returns {Spelling}
 */
function member(name, value) {
  const number = ENUMS[name].findIndex((each) => each === value) + 1;
  return (shown) => shown === `${name}_${value}`.toUpperCase() || shown === number;
}

/**
 * @param {string} signed
 * @returns {Spelling}
 */
function moment(signed) {
  const seconds = Date.parse(`${signed.slice(0, 19)}Z`) / 1000;
  const nanos = Number(signed.slice(20, 26)) * 1000;
  return (shown) => {
    // Clients that print a message without protobuf's JSON mapping show a Timestamp's own fields.
    if (isObject(shown)) return isSpellingOf(shown.seconds, seconds) && isSpellingOf(shown.nanos ?? 0, nanos);
    const parts = typeof shown === "string" && /^(.{19})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/.exec(shown);
    if (!parts) return false;
    const [, clock, fraction = "", zone] = parts;
    return Date.parse(clock + zone) / 1000 === seconds && Number(fraction.padEnd(9, "0")) === nanos;
  };
}

/**
 * @param {string} path
 * @param {unknown} shown
 * @param {unknown} signed
 * @returns {string[]}
 */
function compare(path, shown, signed) {
  if (isObject(shown) && isObject(signed)) {
    return Object.entries(inSnakeCase(shown))
      .filter(([name]) => Object.hasOwn(signed, name))
      .flatMap(([name, value]) => compare(path ? `${path}.${name}` : name, value, signed[name]));
  }
  if (Array.isArray(shown) && Array.isArray(signed) && shown.length === signed.length) {
    return shown.flatMap((item, index) => compare(`${path}[${index}]`, item, signed[index]));
  }
  return isSpellingOf(shown, signed) ? [] : [`${path} shows ${quote(shown)}, which is not what was signed`];
}

/**
 * @param {unknown} shown
 * @param {unknown} signed
 */
function isSpellingOf(shown, signed) {
  if (typeof signed === "function") return Boolean(signed(shown));
  return shown === signed || (typeof signed === "number" && shown === String(signed));
}
