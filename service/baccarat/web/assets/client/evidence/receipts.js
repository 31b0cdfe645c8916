/** A receipt: one record and its signature. */

import { utf8 } from "../game/crypto.js";
import { BadEvidence, Unreadable, quote } from "./faults.js";
import { canonical, isObject, parseJson } from "./json.js";
import { ROUND_V1_SHAPE, ROUND_V2_SHAPE, ROUND_V3_SHAPE, checkShape, text } from "./shapes.js";

/**
 * @typedef {import("../game/rules.js").Spot} Spot
 * @typedef {import("../game/terms.js").PlainRules | import("../game/terms.js").Terms} Rules
 * @typedef {{
 *   spot: string, stake: number, line?: string | null, result: import("../game/terms.js").Result, commission: number,
 *   returned: number,
 * }} RecordedPayout Only version 2 names the line.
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
 */

export const ROUND_V1 = "baccarat.round.v1";
const ROUND_SHAPES = new Map([
  [ROUND_V1, ROUND_V1_SHAPE],
  ["baccarat.round.v2", ROUND_V2_SHAPE],
  ["baccarat.round.v3", ROUND_V3_SHAPE],
]);
export const COMMITMENT = "baccarat.commitment.v1";
export const CANCELLATION = "baccarat.cancellation.v1";
export const EXCLUSION = "baccarat.exclusion.v1";
export const LOSS_LIMIT = "baccarat.loss-limit.v1";
export const LOSS_LIMIT_V2 = "baccarat.loss-limit.v2";
export const REFUND = "baccarat.refund.v1";
const EVENT_KINDS = "commitment key transfer cancellation rules table-status player-status recovery loss".split(" ");
const KNOWN_TYPES = [
  ...ROUND_SHAPES.keys(),
  ...EVENT_KINDS.map((kind) => `baccarat.${kind}.v1`),
  "baccarat.rules.v2",
  "baccarat.rules.v3",
  REFUND,
  EXCLUSION,
  LOSS_LIMIT,
  LOSS_LIMIT_V2,
];
const RECEIPT_KEYS = ["record", "key_id", "signature"];
const REHEARSAL_ORIGIN = "rehearsal.invalid/";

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
  const shape = ROUND_SHAPES.get(record.type);
  if (shape) checkShape(record, shape, "");
  return {
    record: /** @type {AnyRecord} */ (record),
    round: shape ? /** @type {RoundRecord} */ (record) : null,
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
