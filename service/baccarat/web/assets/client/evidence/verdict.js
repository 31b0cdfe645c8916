/** Verifying a document offline, in one call. */

import { readPolicy } from "../witnesses/policy.js";
import { readDocument } from "./documents.js";
import { BadEvidence } from "./faults.js";
import { isObject } from "./json.js";
import { parseKeys } from "./keys.js";
import { isRehearsal } from "./receipts.js";
import { malformed, statusOf, verify as runChecks } from "./verify.js";

/**
 * @typedef {object} Verdict
 * @property {boolean} verified A trusted key signed the record, no check failed, and any witness policy is met.
 * @property {import("./verify.js").Status} status
 * @property {import("./verify.js").Check[]} checks
 * @property {boolean} rehearsal A test record: the player could choose the outcome.
 * @property {Record<string, unknown> | null} record Null if it is malformed.
 */

/**
 * Check a receipt, an API reply that holds one, an evidence file or what `play` gave. Anything else is `Unreadable`.
 * @param {string | Uint8Array | object} document
 * @param {{keys: string | string[], commitment?: string, clientSeed?: string}
 *   & import("../witnesses/policy.js").WitnessOptions} trusted The only keys that are trusted, and what the player
 *   kept from before the deal.
 * @returns {Promise<Verdict>}
 */
export async function verify(document, trusted) {
  const keys = await parseKeys(joinKeys(trusted?.keys));
  const policy = await readPolicy(trusted);
  // What `play` gives is no reply: its `commitment` is the player's own, where a reply's is the next round's.
  const given = isObject(document) && document.round && document.checks ? { round: document.round } : document;
  const isRaw = typeof document === "string" || document instanceof Uint8Array;
  try {
    const evidence = readDocument(isRaw ? document : JSON.stringify(given ?? null));
    return verdictOf(await runChecks(evidence, keys, trusted, policy), evidence.receipt);
  } catch (error) {
    if (error instanceof BadEvidence) return verdictOf(malformed(error));
    throw error;
  }
}

/**
 * @param {import("./verify.js").Check[]} checks
 * @param {import("./receipts.js").Receipt} [receipt]
 * @returns {Verdict}
 */
export function verdictOf(checks, receipt) {
  const status = statusOf(checks);
  const rehearsal = Boolean(receipt && isRehearsal(receipt));
  return { verified: status === "held", status, checks, rehearsal, record: receipt?.record ?? null };
}

/**
 * An empty setting is refused, so that it never quietly means trusting the service.
 * @param {string | string[]} keys
 */
export function joinKeys(keys) {
  const text = [keys].flat().join(" ");
  if (!text.trim()) throw new TypeError("keys must hold the service's verifier key, which reads origin+key id+base64");
  return text;
}
