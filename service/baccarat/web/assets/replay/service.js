/** What the replay page asks of the service, under the best credential that it has. */

import { Connection } from "../client/api/connect.js";
import { ApiError } from "../client/api/errors.js";
import { readDocument, readEvidence } from "../client/evidence/documents.js";
import { Unreadable } from "../client/evidence/faults.js";
import { askFor } from "../client/witnesses/policy.js";
import { SERVICE, Session, borrowToken, fetchConfig } from "../session.js";
import { byId } from "../view/dom.js";
import { sentence } from "../view/words.js";

/**
 * @typedef {import("../client/api/messages.js").Calls} Calls
 * @typedef {import("../client/witnesses/policy.js").Policy} Policy
 * @typedef {Omit<import("../client/api/messages.js").Search, "pageSize">} Filters
 */

const PAGE_SIZE = 20;
const REASONS_TO_SHUT_OUT = ["CREDENTIAL_MISSING", "NOT_ALLOWED", "TOKEN_EXPIRED", "ROUND_NOT_FOUND"];

/**
 * The round that a link names. A new tab has no token, so it borrows one, or makes do with the link's receipt.
 * @param {string} roundId
 * @param {string | null} receipt
 * @param {Policy} [policy]
 * @returns {Promise<{evidence: import("../client/evidence/documents.js").Evidence, note?: string}>}
 */
export async function openRound(roundId, receipt, policy) {
  try {
    return { evidence: await fetchEvidence(roundId, policy) };
  } catch (error) {
    if (!(error instanceof ApiError && REASONS_TO_SHUT_OUT.includes(error.reason)) || readAuditKey()) throw error;
    if (await borrowToken(roundId)) return { evidence: await fetchEvidence(roundId, policy) };
    const evidence = receipt ? readDocument(receipt) : null;
    if (evidence?.receipt.round?.round_id !== roundId) throw error;
    return { evidence, note: "The service did not give this tab the round, so this is the receipt in the link." };
  }
}

/**
 * A round's receipt with its proofs; or without them, if the log cannot give them just now.
 * @param {string} roundId
 * @param {Policy} [policy]
 */
async function fetchEvidence(roundId, policy) {
  let reply;
  try {
    reply = await ask("AuditService/GetProof", { roundId, witnessed: askFor(policy) });
  } catch (error) {
    if (!(error instanceof ApiError && ["NOT_SEALED_YET", "LOG_HALTED"].includes(error.reason))) throw error;
    reply = await ask("GameService/GetRound", { roundId });
  }
  const evidence = readEvidence(reply);
  if (evidence.receipt.round?.round_id !== roundId) throw new Unreadable("the service answered with another round");
  return evidence;
}

/** @param {Filters} filters */
export function listRounds(filters) {
  return ask("GameService/ListRounds", { ...filters, pageSize: PAGE_SIZE });
}

/** @param {ApiError | Unreadable} error */
export function explain(error) {
  if (!(error instanceof ApiError)) return sentence(error.message);
  switch (error.reason) {
    case "CREDENTIAL_MISSING":
    case "NOT_ALLOWED":
      return "That needs an audit key. A player can open their own rounds from the table's history.";
    case "CREDENTIAL_INVALID":
      return "The service does not accept that key.";
    case "TOKEN_EXPIRED":
      return "Your session has expired. Open the table again, or give an audit key.";
    case "ROUND_NOT_FOUND":
      return "No such round was found. Another player's round needs an audit key.";
    case "SEARCH_TOO_BROAD":
      return "That search would take too long. Give a player id, or a shorter time.";
    default:
      if (error.isUnanswered) return "The service is not answering. Try again in a moment.";
      // The service names a field as the API spells it.
      return sentence(error.message.replace(/^[a-z]+(_[a-z]+)+/, (field) => `the ${field.replaceAll("_", " ")}`));
  }
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Calls[Name][0]} request
 */
async function ask(name, request) {
  const auditKey = readAuditKey();
  if (auditKey) return new Connection(SERVICE, auditKey).call(name, request);
  const config = await fetchConfig();
  const session = config.open ? null : await Session.open(config);
  return new Connection(SERVICE, session?.token).call(name, request);
}

/** The key reaches every player, so it lives in its field and is never stored. */
function readAuditKey() {
  const auditKey = byId("audit-key", HTMLInputElement).value.trim();
  if (/[^!-~]/.test(auditKey)) throw new Unreadable("that is not an audit key; copy it again");
  return auditKey;
}
