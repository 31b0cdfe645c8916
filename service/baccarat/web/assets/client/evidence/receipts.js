/** A receipt: one record and its signature. */

import { utf8 } from "../game/crypto.js";
import { SPOTS } from "../game/rules.js";
import { DEAL_VERSION } from "../game/shuffle.js";
import { BadEvidence, Unreadable, printable, quote } from "./faults.js";
import { canonical, isObject, parseJson } from "./json.js";

/**
 * @typedef {import("../game/rules.js").Spot} Spot
 * @typedef {{
 *   game: import("../game/rules.js").Game, deal: string, decks: number, wallet: "host" | "credits",
 *   min_stake: number, max_stake: number, stake_step: number,
 *   paytable: Record<Spot, {pays: number, commission_bps: number}>,
 * }} Rules
 * @typedef {{
 *   spot: Spot, stake: number, result: import("../game/rules.js").Result, commission: number, returned: number,
 * }} RecordedPayout
 * @typedef {{
 *   type: string, origin: string, round_id: string, player_id: string, number: number, request_id: string,
 *   played_at: string, table_id: string, rules: Rules, commitment: string, pinned: boolean, server_seed: string,
 *   client_seed: string, next_commitment: string, player_cards: string[], banker_cards: string[], winner: Spot,
 *   payouts: RecordedPayout[], balance: number | null,
 * }} RoundRecord
 * @typedef {{type: string, origin: string} & Record<string, unknown>} AnyRecord
 *
 * @typedef {object} Receipt
 * @property {AnyRecord} record
 * @property {RoundRecord | null} round The same record, if it is a round's.
 * @property {import("../game/crypto.js").Bytes} body What is signed, and the log's leaf.
 * @property {string} keyId
 * @property {string} signature
 *
 * @typedef {(value: unknown) => boolean} Test
 * @typedef {{[field: string]: Shape}} Fields
 * @typedef {Test | Fields | Fields[]} Shape
 */

export const ROUND = "baccarat.round.v1";
export const COMMITMENT = "baccarat.commitment.v1";
export const CANCELLATION = "baccarat.cancellation.v1";
const EVENT_KINDS = "commitment key transfer cancellation rules table-status player-status recovery loss".split(" ");
const KNOWN_TYPES = [ROUND, ...EVENT_KINDS.map((kind) => `baccarat.${kind}.v1`)];
const RECEIPT_KEYS = ["record", "key_id", "signature"];
const MAX_LIST_LENGTH = 3;
const REHEARSAL_ORIGIN = "rehearsal.invalid/";

/** @type {(pattern: RegExp) => Test} */
const matching = (pattern) => (value) => typeof value === "string" && pattern.test(value);
/** @type {(least: number, most?: number) => Test} */
const whole = (least, most) => (value) =>
  Number.isSafeInteger(value) && Number(value) >= least && Number(value) <= (most ?? Infinity);
/** @type {(...allowed: unknown[]) => Test} */
function oneOf(...allowed) {
  return (value) => allowed.includes(value);
}

const text = matching(/^[^]{0,4096}$/u);
const hash = matching(/^[0-9a-f]{64}$/);
const card = matching(/^[A2-9TJQK][CDHS]$/);
/** @type {Test} */
const hand = (value) => Array.isArray(value) && [2, 3].includes(value.length) && value.every(card);
/** @type {Test} */
const time = (value) =>
  matching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/)(value) &&
  // Date rolls 30 February over into March, so the time must also survive the trip back.
  new Date(String(value)).toJSON()?.slice(0, 19) === String(value).slice(0, 19);
const price = { pays: whole(1), commission_bps: whole(0, 9999) };

/** @type {Shape} */
const ROUND_SHAPE = {
  type: text,
  origin: text,
  round_id: matching(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/),
  player_id: text,
  number: whole(1),
  request_id: text,
  played_at: time,
  table_id: text,
  rules: {
    game: oneOf("three-card", "punto-banco"),
    deal: oneOf(DEAL_VERSION),
    decks: whole(1, 8),
    wallet: oneOf("host", "credits"),
    min_stake: whole(1),
    max_stake: whole(1),
    stake_step: whole(1),
    paytable: { player: price, banker: price, tie: price },
  },
  commitment: hash,
  pinned: oneOf(true, false),
  server_seed: hash,
  client_seed: text,
  next_commitment: hash,
  player_cards: hand,
  banker_cards: hand,
  winner: oneOf(...SPOTS),
  payouts: [
    {
      spot: oneOf(...SPOTS),
      stake: whole(1),
      result: oneOf("win", "lose", "push"),
      commission: whole(0),
      returned: whole(0),
    },
  ],
  balance: (value) => value === null || whole(0)(value),
};

/**
 * A round's record must have exactly a round's fields. Any other type is taken as it comes, since all that is
 * checked of it is who signed it. The signature is not checked here.
 * @param {unknown} given A receipt, or its JSON text, which is how the API gives it.
 * @returns {Receipt}
 */
export function readReceipt(given) {
  const value = typeof given === "string" ? parseJson(given) : given;
  if (!isObject(value) || !RECEIPT_KEYS.every((key) => key in value)) {
    throw new Unreadable("this is not a receipt: it needs the keys record, key_id and signature");
  }
  const unsigned = Object.keys(value).find((key) => !RECEIPT_KEYS.includes(key));
  if (unsigned !== undefined) {
    throw new BadEvidence(`the receipt has the key ${quote(unsigned)}, which no signature covers`);
  }
  const { record, key_id: keyId, signature } = value;
  if (!isObject(record) || typeof record.type !== "string") {
    throw new Unreadable("the record is not an object with a type");
  }
  if (typeof keyId !== "string" || typeof signature !== "string") {
    throw new BadEvidence("the receipt's key_id and signature must be text");
  }
  checkShape(record.origin, text, "origin");
  if (record.type === ROUND) checkShape(record, ROUND_SHAPE, "");
  return {
    record: /** @type {AnyRecord} */ (record),
    round: record.type === ROUND ? /** @type {RoundRecord} */ (record) : null,
    body: utf8(canonical(record)),
    keyId,
    signature,
  };
}

/** @param {Receipt} receipt */
export function receiptToJson({ record, keyId, signature }) {
  return { record, key_id: keyId, signature };
}

/**
 * Its type is unknown to this release, which can check only its signature and its place in the log.
 * @param {Receipt} receipt
 */
export function isLater({ record }) {
  return !KNOWN_TYPES.includes(record.type);
}

/**
 * It names rehearsal keys, under which a player can choose the outcome.
 * @param {Receipt} receipt
 */
export function isRehearsal({ record }) {
  return record.origin.startsWith(REHEARSAL_ORIGIN);
}

/**
 * Whether a record plays or retires that very commitment.
 * @param {Receipt} receipt
 * @param {string} playerId
 * @param {string} commitment
 */
export function endsCommitment({ record, round }, playerId, commitment) {
  const ended = round ? round.commitment : record.type === COMMITMENT && record.retired_commitment;
  return record.player_id === playerId && ended === commitment;
}

/**
 * The round that a record gives out a commitment for, if it does.
 * @param {Receipt} receipt
 */
export function announcedBy({ record, round }) {
  if (round) return { player_id: round.player_id, number: round.number + 1, commitment: round.next_commitment };
  if (record.type !== COMMITMENT) return null;
  return { player_id: record.player_id, number: record.number, commitment: record.commitment };
}

/**
 * @param {unknown} value
 * @param {Shape} shape
 * @param {string} path
 */
function checkShape(value, shape, path) {
  /** @type {(field: string, fault: string) => BadEvidence} */
  const bad = (field, fault) => new BadEvidence(`the record's field ${printable(field).slice(0, 100)} is ${fault}`);
  if (typeof shape === "function") {
    if (!shape(value)) throw bad(path, "malformed");
  } else if (Array.isArray(shape)) {
    if (!Array.isArray(value) || value.length < 1 || value.length > MAX_LIST_LENGTH) throw bad(path, "malformed");
    value.forEach((item, index) => checkShape(item, shape[0], `${path}[${index}]`));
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
