/** Checking the service's answers as they come, against the slip that was sent and the service's published keys. */

import { readEvidence } from "../evidence/documents.js";
import { BadEvidence, Unreadable } from "../evidence/faults.js";
import { isObject } from "../evidence/json.js";
import { findKey, parseKeys } from "../evidence/keys.js";
import { endsCommitment, isLater, readReceipt } from "../evidence/receipts.js";
import { malformed, statusOf, verify } from "../evidence/verify.js";
import { SPOTS } from "../game/rules.js";
import { ApiError, call } from "./connect.js";
import { readSpot, readTerms } from "./messages.js";
import { learnFrom, markUnproved } from "./unplayed.js";
import { keptFor } from "./wagers.js";

/**
 * @typedef {import("../evidence/verify.js").Check} Check
 * @typedef {import("./wagers.js").Wager} Wager
 */

// These need the log's proofs, which the replay page fetches.
const LOG_CHECKS = ["inclusion", "announced"];
/** @type {import("../evidence/keys.js").Key[]} */
let publishedKeys = [];

/**
 * @param {import("./messages.js").Round} round
 * @param {Wager} [wager] Unknown for a round from an earlier visit.
 * @returns {Promise<Check[]>}
 */
export async function auditRound(round, wager) {
  try {
    const evidence = { ...readEvidence({ round }), isWhole: true };
    const record = evidence.receipt.round;
    if (!record && !isLater(evidence.receipt)) throw new BadEvidence("the receipt is not a round's");
    const checks = await verify(evidence, await keysFor(evidence.receipt), wager?.slip ?? keptFor(round.roundId));
    if (record && statusOf(checks) === "held") await learnFrom(record);
    const own = record && wager ? [checkSlip(record, wager)] : [];
    return [...checks.filter(({ name }) => !LOG_CHECKS.includes(name)), ...own];
  } catch (error) {
    if (error instanceof BadEvidence || error instanceof Unreadable) return malformed(error);
    throw error;
  }
}

/**
 * Whether a signed record plays or retires the commitment of a slip that was refused as stale. If the service has
 * none to show, that is held against it.
 * @param {import("./session.js").Session} session
 * @param {import("./messages.js").Slip} slip
 * @param {string} number Of the round that the commitment was for.
 * @param {import("./messages.js").Seated} seated Fetched since the refusal. Most often its receipt is the record.
 */
export async function proveStale(session, slip, number, seated) {
  const { playerId, commitment } = slip;
  const sources = [async () => seated.receipt, () => fetchEnding(session, { playerId, number, commitment })];
  for (const source of seated.commitment === commitment ? [] : sources) {
    try {
      const receipt = readReceipt(await source());
      if (!endsCommitment(receipt, playerId, commitment) && !isLater(receipt)) continue;
      const status = statusOf(await verify({ receipt }, await keysFor(receipt)));
      if (status === "failed") continue;
      if (status === "held" && receipt.round) await learnFrom(receipt.round);
      return status === "held";
    } catch (error) {
      if (!(error instanceof BadEvidence || error instanceof Unreadable)) throw error;
    }
  }
  markUnproved(slip);
  return false;
}

/**
 * @param {import("./session.js").Session} session
 * @param {{playerId: string, number: string, commitment: string}} wanted
 */
async function fetchEnding(session, wanted) {
  try {
    return (await session.call("GameService/GetCommitment", wanted)).receipt;
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "unimplemented")) throw error;
    // A 1.0 service lacks that call, but can list the round.
    const search = { playerId: wanted.playerId, number: wanted.number, pageSize: 1 };
    return (await session.call("GameService/ListRounds", search)).rounds?.[0].receipt;
  }
}

/**
 * The keys are fetched again when a receipt names a new one, as after a rotation.
 * @param {import("../evidence/receipts.js").Receipt} receipt
 */
async function keysFor({ record, keyId }) {
  if (findKey(publishedKeys, record.origin, keyId)) return publishedKeys;
  try {
    const { keys = [] } = await call("AuditService/ListKeys", {});
    publishedKeys = await parseKeys(keys.map(({ verifierKey }) => verifierKey).join(" "));
    return publishedKeys;
  } catch (error) {
    if (error instanceof ApiError) return [];
    throw error;
  }
}

/**
 * @param {import("../evidence/receipts.js").RoundRecord} record
 * @param {Wager} wager
 * @returns {Check}
 */
function checkSlip({ request_id, player_id, table_id, rules, payouts }, { slip, table }) {
  const agreement = {
    ids: request_id === slip.requestId && player_id === slip.playerId && table_id === slip.tableId,
    stakes:
      payouts.length === slip.bets.length &&
      slip.bets.every((bet) =>
        payouts.some(({ spot, stake }) => spot === readSpot(bet.spot) && `${stake}` === bet.stake),
      ),
    // A spot that is listed twice could show one price and pay the other.
    rules: table.spots.length === SPOTS.length && isSame({ ...readTerms(table), deal: rules.deal }, rules),
  };
  const wrong = Object.entries(agreement).flatMap(([part, agrees]) => (agrees ? [] : [part]));
  return wrong.length
    ? { name: "slip", status: "failed", detail: `the receipt's ${wrong.join(" and ")} are not those of your slip` }
    : { name: "slip", status: "held", detail: "the receipt has the stakes that you sent and the rules that you saw" };
}

/**
 * @param {unknown} shown
 * @param {unknown} signed
 * @returns {boolean}
 */
function isSame(shown, signed) {
  if (!isObject(shown) || !isObject(signed)) return shown === signed;
  return Object.keys({ ...shown, ...signed }).every((name) => isSame(shown[name], signed[name]));
}
