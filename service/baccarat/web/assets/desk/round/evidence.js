/** Fetching a round's evidence, and checking it in this browser. */

import { ApiError } from "../../client/api/errors.js";
import { readEvidence, writeDocument } from "../../client/evidence/documents.js";
import { BadEvidence, Unreadable } from "../../client/evidence/faults.js";
import { isRehearsal } from "../../client/evidence/receipts.js";
import { differsFromKept, malformed, needsUpgrade, statusOf, verify } from "../../client/evidence/verify.js";
import { askFor, readPolicy } from "../../client/witnesses/policy.js";
import { chooseKeys, describeTrust } from "../../view/trust.js";
import { count } from "../../view/words.js";
import { call } from "../service.js";

/**
 * @typedef {import("../../client/evidence/verify.js").Check} Check
 * @typedef {import("../parts.js").Finding} Finding
 *
 * @typedef {object} Examined
 * @property {import("../../client/evidence/receipts.js").RoundRecord | null} round Null if it cannot be read.
 * @property {Check[]} checks
 * @property {Finding} verdict Fit for the player to read.
 * @property {string} trust Whose keys were trusted.
 * @property {string} file The evidence file's text.
 */

/**
 * @param {string} roundId
 * @param {Record<string, string | undefined>} kept What the agent typed, all of it optional.
 * @returns {Promise<Examined>}
 */
export async function examine(roundId, { commitment, clientSeed, keys = "", witnessPolicy } = {}) {
  const policy = await readPolicy({ witnessPolicy: witnessPolicy?.trim() ? witnessPolicy : undefined });
  const [reply, trust] = await Promise.all([fetchProof(roundId, policy), chooseKeys(keys)]);
  let evidence;
  try {
    evidence = readEvidence(reply);
  } catch (error) {
    if (!(error instanceof BadEvidence)) throw error;
    const checks = malformed(error);
    return { round: null, checks, verdict: judge(checks), trust: "", file: JSON.stringify({ receipt: reply.receipt }) };
  }
  const { receipt, announcement } = evidence;
  if (receipt.record.round_id !== roundId) throw new Unreadable("the service answered with another round");
  // The file goes to the player, so it must hold nothing of anyone else.
  if (announcement?.record.player_id !== receipt.record.player_id) {
    evidence.announcement = evidence.announcementProof = undefined;
  }
  const given = { commitment: commitment?.trim() || undefined, clientSeed: clientSeed || undefined };
  const checks = await verify(evidence, trust.keys, given, policy);
  const verdict = judge(checks);
  if (isRehearsal(receipt)) verdict.text += " It is a rehearsal: a test round, whose outcome the player could choose.";
  return { round: receipt.round, checks, verdict, trust: describeTrust(trust), file: writeDocument(evidence) };
}

/**
 * A round that the log cannot prove just now still has a receipt.
 * @param {string} roundId
 * @param {import("../../client/witnesses/policy.js").Policy} [policy]
 * @returns {Promise<import("../messages.js").Proof>}
 */
async function fetchProof(roundId, policy) {
  try {
    // With any cosignatures, so that the saved file can later be held against a witness policy.
    return await call("AuditService/GetProof", { roundId, witnessed: { ...askFor(policy), earliest: true } });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { receipt: (await call("GameService/GetRound", { roundId })).round.receipt };
  }
}

/**
 * @param {Check[]} checks
 * @returns {Finding}
 */
function judge(checks) {
  const status = statusOf(checks);
  const held = (/** @type {string} */ wanted) => checks.some((each) => each.name === wanted && each.status === "held");
  if (differsFromKept(checks)) {
    const text =
      "The record holds. Compare the values under Fairness for a slip in copying; if there is none, this is not the round that the player asked for.";
    return { status: "not yet", title: "Differs from what the player kept", text };
  }
  if (status === "failed") {
    const failed = count(checks.filter((each) => each.status === "failed").length, "check");
    return {
      status,
      title: "Failed verification",
      text: `${failed} failed, so the record may not be what was played.`,
    };
  }
  if (needsUpgrade(checks)) {
    return {
      status,
      title: "Cannot check",
      text: "No check failed, but a record is of a later type than this page can read.",
    };
  }
  if (status === "not yet") {
    return {
      status,
      title: "Not yet witnessed",
      text: "No check failed, but too few witnesses have vouched for it so far.",
    };
  }
  if (status !== "held" || !held("inclusion") || !held("announced")) {
    return {
      status: "not yet",
      title: "The evidence is incomplete",
      text: "No check failed, but not all could be made.",
    };
  }
  const fair = held("fairness") ? " It matches the commitment and the client seed that the player kept." : "";
  const text = `The record is signed and in the log. Its seeds deal these cards, and its paytable gives these payouts.${fair}`;
  return { status, title: "Verified", text };
}
