/** The fields of each version of a round's record. */

import { SPOTS } from "../game/rules.js";
import { DEAL_VERSION } from "../game/shuffle.js";
import { BadEvidence, printable } from "./faults.js";
import { isObject } from "./json.js";

/**
 * @typedef {(value: unknown) => boolean} Test
 * @typedef {{[field: string]: Shape}} Fields
 * @typedef {[item: Fields, most: number, key?: string]} List No two of its items may have the same `key`.
 * @typedef {Test | Fields | List} Shape
 */

/** @type {(pattern: RegExp) => Test} */
const matching = (pattern) => (value) => typeof value === "string" && pattern.test(value);
/** @type {(least: number, most?: number) => Test} */
const whole = (least, most) => (value) =>
  Number.isSafeInteger(value) && Number(value) >= least && Number(value) <= (most ?? Infinity);
/** @type {(test: Test) => Test} */
const orNull = (test) => (value) => value === null || test(value);
/** @type {(...allowed: unknown[]) => Test} */
function oneOf(...allowed) {
  return (value) => allowed.includes(value);
}

export const text = matching(/^[^]{0,4096}$/u);
const name = matching(/^[a-z][a-z0-9_]{0,31}$/);
const hash = matching(/^[0-9a-f]{64}$/);
const card = matching(/^[A2-9TJQK][CDHS]$/);
const flag = oneOf(true, false);
const digit = whole(0, 9);
/** @type {Test} */
const hand = (value) => Array.isArray(value) && [2, 3].includes(value.length) && value.every(card);
/** @type {Test} */
const time = (value) =>
  matching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/)(value) &&
  // Date rolls 30 February over into March, so the time must also survive the trip back.
  new Date(String(value)).toJSON()?.slice(0, 19) === String(value).slice(0, 19);

/** @type {Record<string, Test>} */
const FACTS = {
  winner: oneOf(...SPOTS),
  player_points: digit,
  banker_points: digit,
  player_faces: digit,
  banker_faces: digit,
  margin: digit,
  player_card_count: digit,
  banker_card_count: digit,
  natural: flag,
  player_pair: flag,
  banker_pair: flag,
  either_pair: flag,
  perfect_pair: flag,
};
/** @type {Test} */
const facts = (value) =>
  isObject(value) && Object.entries(value).every(([fact, each]) => Object.hasOwn(FACTS, fact) && FACTS[fact](each));

const DEAL = { game: oneOf("three-card", "punto-banco"), deal: oneOf(DEAL_VERSION), decks: whole(1, 8) };
const STAKES = { min_stake: whole(1), max_stake: whole(1), stake_step: whole(1) };
const PRICE = { pays: whole(1), commission_bps: whole(0, 9999) };
const PAYTABLE = { player: PRICE, banker: PRICE, tie: PRICE };
const PAID = { stake: whole(1), result: oneOf("win", "lose", "push"), commission: whole(0), returned: whole(0) };

/** @type {Fields} */
export const ROUND_V1_SHAPE = {
  type: text,
  origin: text,
  round_id: matching(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/),
  player_id: text,
  number: whole(1),
  request_id: text,
  played_at: time,
  table_id: text,
  rules: { ...DEAL, wallet: oneOf("host", "credits"), ...STAKES, paytable: PAYTABLE },
  commitment: hash,
  pinned: flag,
  server_seed: hash,
  client_seed: text,
  next_commitment: hash,
  player_cards: hand,
  banker_cards: hand,
  winner: oneOf(...SPOTS),
  payouts: [{ spot: oneOf(...SPOTS), ...PAID }, 3],
  balance: orNull(whole(0)),
};

/** @type {List} */
const LINES = [{ line: name, when: facts, pays: whole(0), to: whole(1) }, 16];

/**
 * Versions 2 and 3 differ only in the codes that a currency may have.
 * @type {(code: RegExp) => Fields}
 */
const roundWithTerms = (code) => ({
  ...ROUND_V1_SHAPE,
  rules: {
    ...DEAL,
    wallet: oneOf("host", "credits", "operator"),
    currency: orNull(matching(code)),
    decimals: whole(0, 8),
    spots: [{ spot: name, ...STAKES, commission_bps: whole(0, 9999), lines: LINES }, 12, "spot"],
  },
  payouts: [{ spot: name, line: orNull(name), ...PAID }, 12],
});
export const ROUND_V2_SHAPE = roundWithTerms(/^[A-Z]{3}$/);
export const ROUND_V3_SHAPE = roundWithTerms(/^[A-Za-z0-9]{3,8}$/);

/**
 * @param {unknown} value
 * @param {Shape} shape
 * @param {string} path
 */
export function checkShape(value, shape, path) {
  /** @type {(field: string, fault: string) => BadEvidence} */
  const bad = (field, fault) => new BadEvidence(`the record's field ${printable(field).slice(0, 100)} is ${fault}`);
  if (typeof shape === "function") {
    if (!shape(value)) throw bad(path, "malformed");
  } else if (Array.isArray(shape)) {
    const [fields, most, key] = shape;
    if (!Array.isArray(value) || value.length < 1 || value.length > most) throw bad(path, "malformed");
    value.forEach((item, index) => checkShape(item, fields, `${path}[${index}]`));
    if (key && new Set(value.map((item) => item[key])).size < value.length) throw bad(path, `given a ${key} twice`);
  } else {
    if (!isObject(value)) throw bad(path, "malformed");
    for (const key of new Set([...Object.keys(shape), ...Object.keys(value)])) {
      const field = path ? `${path}.${key}` : key;
      if (!Object.hasOwn(shape, key)) throw bad(field, "not one that a round has");
      if (!Object.hasOwn(value, key)) throw bad(field, "missing");
      checkShape(value[key], shape[key], field);
    }
  }
}
