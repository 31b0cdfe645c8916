/** What the replay page asks of the service, under the best credential that it has. */

import { Connection } from "../client/api/connect.js";
import { ApiError } from "../client/api/errors.js";
import { readEvidence } from "../client/evidence/documents.js";
import { BadEvidence } from "../client/evidence/faults.js";
import { termsOf } from "../client/game/terms.js";
import { askFor } from "../client/witnesses/policy.js";
import { SERVICE, Session, fetchConfig } from "../session.js";
import { byId } from "../view/dom.js";
import { paragraph, say } from "../words/speak.js";
import { Problem, explain } from "./problems.js";

/**
 * @typedef {import("../client/witnesses/policy.js").Policy} Policy
 * @typedef {Omit<import("../client/api/messages.js").Search, "pageSize" | "playerId">} Filters
 */

const PAGE_SIZE = 20;

/**
 * A round's receipt with its proofs; or without them, if the log cannot give them just now.
 * @param {string} roundId
 * @param {Policy} [policy]
 * @returns {Promise<import("./link.js").Opened>}
 */
export async function fetchRound(roundId, policy) {
  const { connection } = await openCaller();
  let reply, note;
  try {
    reply = await connection.call("AuditService/GetProof", { roundId, witnessed: askFor(policy) });
  } catch (error) {
    if (!(error instanceof ApiError) || isShutOut(error)) throw error;
    reply = await connection.call("GameService/GetRound", { roundId });
    note = paragraph(say("verdict.no_proof"), explain(error, hasAuditKey()).text);
  }
  const evidence = readEvidence(reply);
  if (evidence.receipt.record.round_id !== roundId) throw new BadEvidence("the service answered with another round");
  return { evidence, note, isFetched: true };
}

/**
 * No call will give the round to this caller, though another might get it.
 * @param {ApiError} error
 */
export function isShutOut({ code }) {
  return ["unauthenticated", "permission_denied", "not_found"].includes(code);
}

/**
 * Whether the service would give this tab that round, if it had it.
 * @param {import("../client/evidence/receipts.js").Receipt} receipt
 */
export async function maySee({ round }) {
  const caller = await openCaller().catch(() => null);
  if (!caller?.playerId) return Boolean(caller);
  return round?.player_id === caller.playerId && termsOf(round.rules).wallet !== "host";
}

/**
 * A page of the rounds of this tab's own player. Staff search at the desk, so no key is sent.
 * @param {Filters} filters
 */
export async function listOwnRounds(filters) {
  const session = await Session.open(await fetchConfig());
  if (!session) throw new Problem(say("problem.no_session"));
  const search = { ...filters, playerId: session.playerId, pageSize: PAGE_SIZE };
  return new Connection(SERVICE, session.token).call("GameService/ListRounds", search);
}

export function hasAuditKey() {
  return Boolean(readAuditKey());
}

/** With no `playerId`, the caller is not held to one player's rounds. */
async function openCaller() {
  const auditKey = readAuditKey();
  if (/[^!-~]/.test(auditKey)) throw new Problem(say("problem.not_a_key"));
  // What was pasted may be a player's token.
  const session = auditKey ? new Session({ token: auditKey }) : await openSession();
  return { connection: new Connection(SERVICE, session?.token), playerId: session?.playerId };
}

async function openSession() {
  const config = await fetchConfig();
  return config.open ? null : Session.open(config);
}

/** The key reaches every player, so it lives in its field and is never stored. */
function readAuditKey() {
  return byId("audit-key", HTMLInputElement).value.trim();
}
