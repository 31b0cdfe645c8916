/** The checks on one piece of evidence, summed up for its reader. No DOM. */

import { differsFromKept, needsUpgrade, statusOf } from "../client/evidence/verify.js";
import { count, sentence } from "../view/words.js";

/**
 * @typedef {import("../client/evidence/verify.js").Check} Check
 * @typedef {import("../client/evidence/verify.js").Status} Status
 * @typedef {import("./link.js").Opened} Opened
 *
 * @typedef {object} Verdict
 * @property {Status} status Its colour.
 * @property {string} title
 * @property {string} text
 * @property {boolean} [isForged] The record itself failed, so its figures may be false.
 * @property {boolean} [lacksCosignatures] The service may have them by now.
 */

const FETCH_AGAIN =
  "Witnesses cosign later, and evidence that was saved without a policy has no cosignatures. " +
  "Fetch it again under this policy; if the service's own copy has no quorum in time, it fails.";
const KEEP_IT = "Save the evidence, and show it to the operator or its regulator.";
/** @type {Record<import("./link.js").Match, Status>} */
const STATUS_OF_MATCH = {
  same: "held",
  differs: "failed",
  missing: "failed",
  unknown: "not checked",
  damaged: "not checked",
};
const MEANINGS = new Map([
  ["commitment", "It gives out the commitment to a player's next round."],
  ["key", "It records that a key came into use."],
  ["transfer", "It records credits moved outside a round: a buy-in, a cash-out or a correction."],
  ["refund", "It gives back what a player lost on one round. Its amount is in credits or minor units."],
  ["cancellation", "It promises that a request id has played no round, and never will."],
  ["rules", "It records the rules that a table is played under."],
  ["table-status", "It records that a table, or all play, was closed or opened."],
  ["player-status", "It records that a player was suspended, or let back in."],
  ["exclusion", "It bars a player from all tables until a time, and nothing can lift it."],
  ["loss-limit", "It sets or lifts a limit on a player's losses. Its amount is in credits or minor units."],
  ["recovery", "It records that the service's database was restored."],
  ["loss", "It keeps the receipt of a round that a restore lost."],
]);

/**
 * @param {Opened | null} opened Null if it is too malformed to show.
 * @param {Check[]} checks
 * @returns {Verdict}
 */
export function sumUp(opened, checks) {
  const [status, listed] = [statusOf(checks), withComparison(opened, checks)];
  const tally = (/** @type {Status} */ wanted) => listed.filter((each) => each.status === wanted).length;
  const isSigned = checks.some((check) => check.name === "signature" && check.status === "held");
  const witnessed = checks.find(({ name }) => name === "witnessed");
  // A saved copy says nothing of what the witnesses have cosigned since.
  const lacksCosignatures = Boolean(
    isSigned && witnessed && !opened?.isFetched && !opened?.stored && (witnessed.noQuorum || !opened?.evidence.proof),
  );
  const onRecord = checks.filter((check) => !(lacksCosignatures && check === witnessed));
  const isKeptWrong = differsFromKept(onRecord);
  if (statusOf(onRecord) === "failed" && !isKeptWrong) {
    const text = `${count(tally("failed"), "check")} failed. Do not rely on what this record says.`;
    return { status, title: "Failed verification", text, isForged: true };
  }
  const holds = isSigned ? "The receipt in the link is signed, but" : "The link's receipt could not be checked, and";
  if (opened?.stored?.match === "differs") {
    const text = `${holds} ${opened.stored.detail}. ${KEEP_IT}`;
    return { status: "failed", title: "Differs from the stored round", text };
  }
  if (opened?.stored?.match === "missing") {
    const text = `${holds} ${opened.stored.detail}, as after a restore from a backup. ${KEEP_IT}`;
    return { status: "failed", title: "Missing from the service", text };
  }
  if (isKeptWrong) {
    const text =
      "The record holds. Compare the two values under Fairness for a slip in copying; " +
      "if there is none, this is not the round that the player asked for.";
    return { status: "not checked", title: "Differs from what was kept", text };
  }
  if (needsUpgrade(onRecord)) {
    const text = "No check failed, but a record is of a later type than this page can read.";
    return { status: "not checked", title: "Cannot check; upgrade", text };
  }
  const advice = lacksCosignatures ? ` ${FETCH_AGAIN}` : "";
  if (status === "failed") {
    const text = `The record holds, but this copy lacks a quorum's cosignatures.${advice}`;
    return { status: "not yet", title: "Not witnessed in this copy", text, lacksCosignatures };
  }
  if (status === "not yet") {
    const text = `No check failed, but no quorum of witnesses has cosigned this yet.${advice}`;
    return { status, title: "Not yet witnessed", text, lacksCosignatures };
  }
  if (status !== "held" && isSigned) {
    const text = `The signature holds, but the witnesses were not checked: ${witnessed?.detail}.${advice}`;
    return { status, title: "Not checked", text, lacksCosignatures };
  }
  const receipt = opened?.evidence.receipt;
  const kind = receipt && !receipt.round ? `${describeType(receipt.record.type)} ` : "";
  if (status !== "held") {
    const text = `${kind}The signature could not be checked, so anyone could have written this.`;
    return { status, title: "Not checked", text };
  }
  if (opened?.stored?.match === "damaged") {
    const text = `This is the round that the service stores, and it holds. ${sentence(opened.stored.detail)}`;
    return { status: "not yet", title: "The link is damaged", text };
  }
  const skipped = tally("not checked") ? `; ${tally("not checked")} could not be made` : "";
  return { status, title: "Verified", text: `${kind}${count(tally("held"), "check")} held in this browser${skipped}.` };
}

/**
 * The checks, and for a link with a receipt one more, which the service's word decides.
 * @param {Opened | null} opened
 * @param {Check[]} checks
 * @returns {Check[]}
 */
export function withComparison(opened, checks) {
  if (!opened?.stored) return checks;
  const { match, detail } = opened.stored;
  return [...checks, { name: "stored", status: STATUS_OF_MATCH[match], detail }];
}

/** @param {string} type */
function describeType(type) {
  const kind = /^baccarat\.([a-z_-]{1,40})\.v\d+$/.exec(type)?.[1] ?? "";
  return `This is a ${kind.replace(/[_-]/g, " ")} record, not a round. ${MEANINGS.get(kind) ?? ""}`.trim();
}
