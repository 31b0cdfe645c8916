/** Opening a link: the round that the service stores, held against the receipt that the link carries. */

import { ApiError } from "../client/api/errors.js";
import { readDocument } from "../client/evidence/documents.js";
import { BadEvidence, Unreadable, quote } from "../client/evidence/faults.js";
import { canonical } from "../client/evidence/json.js";
import { borrowToken } from "../session.js";
import { paragraph, say } from "../words/speak.js";
import { Problem, explain } from "./problems.js";
import { fetchRound, hasAuditKey, isShutOut, maySee } from "./service.js";

/**
 * @typedef {import("../client/evidence/documents.js").Evidence} Evidence
 * @typedef {import("../client/evidence/receipts.js").Receipt} Receipt
 * @typedef {import("../client/witnesses/policy.js").Policy} Policy
 * @typedef {"same" | "differs" | "missing" | "unknown" | "damaged"} Match Of a link's receipt with the stored round.
 *
 * @typedef {object} Opened
 * @property {Evidence} evidence
 * @property {boolean} [isFetched] The service has just given it, so asking again would add nothing.
 * @property {string} [note] Why the service, though it was asked, gave no proofs or no round.
 * @property {{match: Match, detail?: string}} [stored] Only for a link with a receipt. The detail is in English.
 */

const MAX_FIELDS_NAMED = 8;

/**
 * Unless the service stores that very receipt, the evidence is the link's, since that is what its reader was sent.
 * @param {string} roundId
 * @param {string | null} receipt
 * @param {Policy} [policy]
 * @returns {Promise<Opened>}
 */
export async function openLink(roundId, receipt, policy) {
  if (!receipt) return fetchOrBorrow(roundId, policy);
  let evidence;
  try {
    evidence = readDocument(receipt);
    if (evidence.receipt.record.round_id !== roundId) throw new Unreadable("it is of another round");
  } catch (error) {
    if (!(error instanceof Unreadable || error instanceof BadEvidence)) throw error;
    const detail = error.message;
    const fetched = await fetchOrBorrow(roundId, policy).catch((failure) => {
      if (!(failure instanceof ApiError)) throw failure;
      throw new Problem(paragraph(explain(failure, hasAuditKey()).text, say("unchecked.damaged")), detail);
    });
    return { ...fetched, stored: { match: "damaged", detail } };
  }
  try {
    const fetched = await fetchOrBorrow(roundId, policy);
    const fields = differences(evidence.receipt, fetched.evidence.receipt);
    if (!fields.length) return { ...fetched, stored: { match: "same" } };
    const named = fields.slice(0, MAX_FIELDS_NAMED).map(quote).join(", ");
    const detail = `the stored record differs in ${named}`;
    return { evidence, stored: { match: "differs", detail } };
  } catch (error) {
    return { evidence, ...(await judgeFailure(error, evidence.receipt)) };
  }
}

/**
 * A new tab has no token, so it borrows one from an open table.
 * @param {string} roundId
 * @param {Policy} [policy]
 * @returns {Promise<Opened>}
 */
async function fetchOrBorrow(roundId, policy) {
  try {
    return await fetchRound(roundId, policy);
  } catch (error) {
    const mayBorrow = error instanceof ApiError && isShutOut(error) && !hasAuditKey();
    if (mayBorrow && (await borrowToken(roundId))) return fetchRound(roundId, policy);
    throw error;
  }
}

/**
 * What it says of a receipt that the service did not give its round.
 * @param {unknown} error
 * @param {Receipt} receipt
 * @returns {Promise<Pick<Opened, "stored" | "note">>}
 */
async function judgeFailure(error, receipt) {
  if (error instanceof BadEvidence || (error instanceof ApiError && error.reason === "RECORD_DAMAGED")) {
    return { stored: { match: "differs", detail: `the service's own record is unsound: ${error.message}` } };
  }
  if (!(error instanceof ApiError || error instanceof Unreadable)) throw error;
  // The service says the same of a round that is someone else's.
  if (error instanceof ApiError && error.reason === "ROUND_NOT_FOUND" && (await maySee(receipt))) {
    return { stored: { match: "missing" } };
  }
  const note = paragraph(say("verdict.only_the_link"), explain(error, hasAuditKey()).text);
  return { stored: { match: "unknown" }, note };
}

/**
 * The names of the fields in which two receipts differ.
 * @param {...Receipt} receipts
 */
function differences(...receipts) {
  const [one, other] = receipts.map(
    ({ record, keyId, signature }) => new Map([...Object.entries(record), ["key_id", keyId], ["signature", signature]]),
  );
  const names = new Set([...one.keys(), ...other.keys()]);
  return [...names].filter(
    (name) => one.has(name) !== other.has(name) || canonical(one.get(name)) !== canonical(other.get(name)),
  );
}
