/** What the cosignatures on a checkpoint show under a policy: who vouched for a record, and by when it existed. */

import { BadEvidence, printable, quote } from "../evidence/faults.js";
import { checkCheckpointSignature, signaturesOf } from "../evidence/proofs.js";
import { Unsupported } from "../game/crypto.js";
import { checkCosignature } from "./cosignatures.js";
import { NO_QUORUM, firstMet } from "./policy.js";

/**
 * @typedef {import("../evidence/proofs.js").Checkpoint} Checkpoint
 * @typedef {import("./policy.js").Policy} Policy
 */

// A cosignature that is dated further ahead than this says nothing of when, so it does not count.
const MAX_CLOCK_SKEW_SECONDS = 300;

/**
 * Throws `BadEvidence` for a forged cosignature, or another log.
 * @param {Policy} policy
 * @param {Checkpoint} checkpoint One that covers the record.
 * @param {import("../evidence/receipts.js").Receipt} receipt
 * @returns {Promise<Omit<import("../evidence/verify.js").Check, "name">>}
 */
export async function checkWitnessed(policy, checkpoint, { record, round }) {
  const now = Date.now() / 1000;
  const { times, ahead, unsupported } = await readTimes(policy, checkpoint, now);
  await checkOriginLine(policy, checkpoint, record.origin, times.size + ahead.size > 0 || policy.quorum === NO_QUORUM);
  if (policy.quorum === NO_QUORUM) return { status: "held", detail: "the policy asks for no witness" };
  const witnesses = [...times.keys()];
  const who = new Intl.ListFormat("en-GB").format(witnesses.map(printable));
  const met = firstMet(policy, times);
  if (met !== undefined) {
    const vouch = times.size === 1 ? `witness ${who} vouches` : `witnesses ${who} vouch`;
    const claim = `the ${vouch} that the ${round ? "round" : "record"} existed by`;
    const existedBy = new Date(met * 1000).toISOString();
    return { status: "held", detail: `${claim} ${showTime(met)}`, witnesses, existedBy };
  }
  // The quorum may rest on a cosignature that only another browser can check.
  if (unsupported) throw unsupported;
  const lack = times.size ? `only ${who} cosigned, which is no quorum` : "no witness of the policy cosigned";
  // A record with no true time counts as old, and a date far ahead must not buy time.
  const made = Date.parse(String(record.played_at ?? record.recorded_at)) / 1000 || 0;
  const isInTime = Math.abs(now - made) <= policy.deadlineSeconds;
  // One fast witness proves nothing. The record or a quorum must agree with it, or a failure hang on it.
  const isAgreed = made > now + MAX_CLOCK_SKEW_SECONDS || firstMet(policy, ahead) !== undefined;
  const isDecisive = firstMet(policy, new Map([...times, ...ahead])) !== undefined;
  if (ahead.size && (isAgreed || (isDecisive && !isInTime))) {
    const doubt = `this device's clock seems slow: it reads ${showTime(now)}, before a witness cosigned`;
    return { status: "not checked", detail: `${doubt}; set it right and check again`, cause: "slow_clock" };
  }
  if (isInTime) {
    const due = made + policy.deadlineSeconds;
    const detail = `${lack}; the witnesses have until ${showTime(due)}`;
    return { status: "not yet", detail, dueBy: new Date(due * 1000).toISOString(), noQuorum: true };
  }
  const deadline = `the deadline of ${policy.deadlineSeconds.toLocaleString("en")} seconds`;
  const byClock = `if this device's clock is right at ${showTime(now)}`;
  const detail = `${lack}; it dates from ${showTime(made)}, which is outside ${deadline} ${byClock}`;
  return { status: "failed", detail, noQuorum: true };
}

/**
 * When each of the policy's witnesses cosigned, in the policy's order. `ahead` has the times that `now` is short of.
 * @param {Policy} policy
 * @param {Checkpoint} checkpoint
 * @param {number} now
 */
async function readTimes(policy, checkpoint, now) {
  const signatures = signaturesOf(checkpoint);
  /** @type {Map<string, number>[]} */
  const [times, ahead] = [new Map(), new Map()];
  let unsupported;
  for (const [name, key] of policy.witnesses) {
    for (const { data } of signatures.filter((each) => each.name === key.name && each.keyId === key.keyId)) {
      try {
        const seconds = await checkCosignature(key, checkpoint, data);
        const found = seconds <= now + MAX_CLOCK_SKEW_SECONDS ? times : ahead;
        if (seconds > 0 && !found.has(name)) found.set(name, seconds);
      } catch (error) {
        if (!(error instanceof Unsupported)) throw error;
        unsupported = error;
      }
    }
  }
  return { times, ahead, unsupported };
}

/**
 * After a recovery, witnesses get the log under a new origin line, which the policy must name.
 * @param {Policy} policy
 * @param {Checkpoint} checkpoint
 * @param {string} origin That of the records. Its own plain checkpoint is never a fault, but counts for nothing.
 * @param {boolean} mayCount
 */
async function checkOriginLine({ logs }, checkpoint, origin, mayCount) {
  const lines = logs.length ? logs.map((key) => key.origin) : [origin];
  if (!lines.includes(checkpoint.origin)) {
    if (!mayCount && checkpoint.origin === origin) return;
    throw new BadEvidence(
      `the checkpoint is under the origin line ${quote(checkpoint.origin)}, which the policy does not name; ` +
        "a new line starts a new history, so ask the operator why before you name it",
    );
  }
  if (!logs.length || !mayCount) return;
  await checkCheckpointSignature(checkpoint, logs).catch((error) => {
    if (!(error instanceof BadEvidence)) throw error;
    throw new BadEvidence("no key of the policy's log lines signed the checkpoint");
  });
}

/** @param {number} seconds */
function showTime(seconds) {
  return `${new Date(seconds * 1000).toISOString().slice(0, -5).replace("T", " ")} UTC`;
}
