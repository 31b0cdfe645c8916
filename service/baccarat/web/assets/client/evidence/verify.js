/** Checking evidence, and saying separately what held. The checks are named as in `baccarat verify`. */

import { Unsupported } from "../game/crypto.js";
import { checkWitnessed } from "../witnesses/vouching.js";
import { BadEvidence, Unreadable, quote } from "./faults.js";
import { checkReceiptSignature, findKey, renameKeys } from "./keys.js";
import { checkCheckpointSignature, checkInclusion, signaturesOf } from "./proofs.js";
import { announcedBy, isLater } from "./receipts.js";
import { cardFaults, commitmentFaults, payoutFaults } from "./replay.js";
import { contradictions } from "./replies.js";

/**
 * @typedef {import("./keys.js").Key} Key
 * @typedef {import("./receipts.js").Receipt} Receipt
 * @typedef {import("./receipts.js").RoundRecord} RoundRecord
 * @typedef {import("./documents.js").Evidence} Evidence
 * @typedef {import("../witnesses/policy.js").Policy} Policy
 * @typedef {"held" | "failed" | "not checked" | "not yet"} Status Only witnesses can be "not yet".
 * @typedef {{
 *   name: string, status: Status, detail: string, cause?: string, facts?: Record<string, string | number>,
 *   witnesses?: string[], existedBy?: string, dueBy?: string, noQuorum?: boolean,
 * }} Check One that lacked its input is "not checked", with a `cause` such as "no_proof". `detail` is in English, and
 *   `facts` has its values for a check that held. A witness policy adds one named "witnessed", which is:
 *   - "held" if a quorum cosigned. `witnesses` names them, and `existedBy` is when it was complete, in ISO 8601.
 *   - "not yet" if there is no quorum, and the round is within the deadline, `dueBy`, by this device's clock.
 *   - "failed" if the deadline has passed, a cosignature is forged, or the policy does not name the checkpoint's origin
 *     line, as after a recovery.
 *   - "not checked" if no proof holds, this device's clock is behind the cosignatures, or the quorum needs an ML-DSA-44
 *     witness and this WebCrypto lacks that algorithm.
 *
 *   With `noQuorum`, all that is wrong is too few cosignatures, as in a file saved without a policy: fetch it again.
 * @typedef {{commitment?: string, clientSeed?: string}} Kept What the player saw and chose before the deal.
 */

// Longer than any client seed.
const MAX_SEED_SHOWN = 200;
const LACKS = {
  no_key: "there is no public key to trust",
  no_proof: "no proof came with the receipt",
  no_sound_proof: "needs a proof that holds",
  no_announcement: "needs the record that gave out the commitment",
  later_type: "needs a release that can read both records",
  two_checkpoints: "needs a proof of both records under one checkpoint",
  nothing_kept: "needs the commitment and the client seed that the player kept",
  empty_seed: "with an empty client seed, the server alone chose the cards",
};

/** Something that a check needs was not given. */
class Missing extends Error {
  /** @param {keyof typeof LACKS} cause */
  constructor(cause) {
    super(LACKS[cause], { cause });
  }
}

/**
 * @param {Evidence} evidence
 * @param {Key[]} keys The only keys that are trusted; nothing in the evidence can add to them.
 * @param {Kept} kept
 * @param {Policy} [policy]
 * @returns {Promise<Check[]>}
 */
export async function verify(evidence, keys, kept = {}, policy = undefined) {
  const { receipt, proof, announcement, reply } = evidence;
  const { round } = receipt;
  const commitment = kept.commitment?.trim().toLowerCase();
  // A slip of the hand in what was kept must not read as the operator's cheating.
  if (commitment !== undefined && !/^[0-9a-f]{64}$/.test(commitment)) {
    throw new Unreadable("the commitment that was kept is not 64 hex digits; copy it again");
  }
  const checks = [await run("signature", () => signature(receipt, keys))];
  const later = [receipt, announcement].find((each) => each && isLater(each));
  if (later) {
    const detail = `cannot check a record of type ${quote(later.record.type)} with this release; upgrade baccarat`;
    checks.unshift({ name: "format", status: "not checked", detail, cause: "later_type" });
  }
  if (round) {
    checks.push(
      await replayed("commitment", commitmentFaults(round), "the revealed seed hashes to the commitment"),
      await replayed("cards", cardFaults(round), "the two seeds deal these cards and this winner"),
      await replayed("payouts", payoutFaults(round), "the paytable gives these payouts"),
    );
  }
  // Only a sound record gives facts to hold a reply against.
  if (reply && !isLater(receipt) && statusOf(checks) !== "failed") {
    const prose = "account" in reply ? "; the sentences of its account are not compared" : "";
    const meaning = `the fields around the receipt agree with it${prose}`;
    checks.push(await replayed("reply", contradictions(reply, receipt, evidence.isWhole), meaning));
  }
  const included = await run("inclusion", () => inclusion(receipt, proof, keys));
  checks.push(included);
  if (policy) checks.push(await run("witnessed", () => witnessed(policy, evidence, included)));
  if (round || announcement) checks.push(await run("announced", () => announced(later ? null : round, evidence, keys)));
  if (round) checks.push(await run("fairness", async () => fairness(round, { ...kept, commitment }, checks)));
  return checks;
}

/**
 * Evidence holds only if nothing failed, a trusted key signed it, this release could read it, and any policy is met.
 * @param {Check[]} checks
 * @returns {Status}
 */
export function statusOf(checks) {
  if (checks.some(({ status }) => status === "failed")) return "failed";
  if (needsUpgrade(checks)) return "not checked";
  const find = (/** @type {string} */ wanted) => checks.find(({ name }) => name === wanted)?.status;
  return find("signature") === "held" ? (find("witnessed") ?? "held") : "not checked";
}

/**
 * Nothing failed, but a record is of a later release's type.
 * @param {Check[]} checks
 */
export function needsUpgrade(checks) {
  return checks.some(({ name }) => name === "format") && checks.every(({ status }) => status !== "failed");
}

/**
 * The signed record holds, and all that failed is its match with what the player kept, or mistyped.
 * @param {Check[]} checks
 */
export function differsFromKept(checks) {
  const failed = checks.filter(({ status }) => status === "failed").map(({ name }) => name);
  return failed.join() === "fairness" && checks.some(({ name, status }) => name === "signature" && status === "held");
}

/**
 * The verdict on evidence that is too malformed to check any further.
 * @param {BadEvidence} bad
 * @returns {Check[]}
 */
export function malformed(bad) {
  return [{ name: "format", status: "failed", detail: bad.message }];
}

/**
 * @param {string} name
 * @param {() => Promise<string | Omit<Check, "name">>} check Says what held, or throws.
 * @returns {Promise<Check>}
 */
async function run(name, check) {
  try {
    const found = await check();
    return typeof found === "string" ? { name, status: "held", detail: found } : { name, ...found };
  } catch (error) {
    if (error instanceof BadEvidence) return { name, status: "failed", detail: error.message };
    if (!(error instanceof Missing || error instanceof Unsupported)) throw error;
    const cause = error instanceof Missing ? String(error.cause) : "unsupported";
    return { name, status: "not checked", detail: error.message, cause };
  }
}

/**
 * @param {string} name
 * @param {Promise<string[]>} finding
 * @param {string} meaning
 */
function replayed(name, finding, meaning) {
  return run(name, async () => {
    const faults = await finding;
    if (faults.length) throw new BadEvidence(faults.join("; "));
    return meaning;
  });
}

/**
 * @param {Receipt} receipt
 * @param {Key[]} keys
 */
async function signature(receipt, keys) {
  if (!keys.length) throw new Missing("no_key");
  await checkReceiptSignature(receipt, keys);
  const facts = { key: receipt.keyId, origin: String(receipt.record.origin) };
  return { status: /** @type {Status} */ ("held"), detail: `signed by key ${facts.key} of ${facts.origin}`, facts };
}

/**
 * @param {Receipt} receipt
 * @param {Evidence["proof"]} proof
 * @param {Key[]} keys
 */
async function inclusion(receipt, proof, keys) {
  if (!proof) throw new Missing("no_proof");
  const [origin, line] = [receipt.record.origin, proof.checkpoint.origin];
  // Witnesses may know the log by another origin line, under which the same keys sign it.
  const renamed = line === origin ? [] : await renameKeys(keys, origin, line);
  const isRenamed =
    renamed.length && signaturesOf(proof.checkpoint).some(({ name, keyId }) => findKey(renamed, name, keyId));
  await checkInclusion(proof, receipt, isRenamed ? line : origin);
  if (!keys.length) throw new Missing("no_key");
  await checkCheckpointSignature(proof.checkpoint, isRenamed ? renamed : keys);
  const facts = { index: Number(proof.index), size: Number(proof.checkpoint.size) };
  const [index, size] = [facts.index, facts.size].map((number) => number.toLocaleString("en"));
  return { status: /** @type {Status} */ ("held"), detail: `at index ${index} of a signed log of ${size}`, facts };
}

/**
 * @param {Policy} policy
 * @param {Evidence} evidence
 * @param {Check} included
 */
async function witnessed(policy, { receipt, proof }, included) {
  if (!proof || included.status !== "held") throw new Missing("no_sound_proof");
  return checkWitnessed(policy, proof.checkpoint, receipt);
}

/**
 * @param {RoundRecord | null} round Null if either record is of a later type.
 * @param {Evidence} evidence
 * @param {Key[]} keys
 */
async function announced(round, { proof, announcement, announcementProof }, keys) {
  if (!announcement) throw new Missing("no_announcement");
  const inner = [
    await run("signature", () => signature(announcement, keys)),
    await run("inclusion", () => inclusion(announcement, announcementProof, keys)),
  ];
  const faults = inner.filter(({ status }) => status === "failed").map(({ detail }) => detail);
  const next = announcedBy(announcement);
  const isThisRound =
    announcement.record.origin === round?.origin &&
    next?.player_id === round.player_id &&
    next.number === round.number &&
    next.commitment === round.commitment;
  if (round && !isThisRound) faults.push("the earlier record does not announce this round's commitment");
  // Indices can be compared only within one tree.
  const inOneTree = proof && announcementProof && proof.checkpoint.size === announcementProof.checkpoint.size;
  if (inOneTree && proof.checkpoint.root !== announcementProof.checkpoint.root) {
    faults.push("the two proofs' checkpoints are of one size, but of different logs");
  }
  if (proof && announcementProof && announcementProof.index >= proof.index) {
    faults.push("the announcement does not come before the round in the log");
  }
  if (faults.length) throw new BadEvidence(faults.join("; "));
  if (!round) throw new Missing("later_type");
  if (inner[0].status !== "held") return { ...inner[0], name: "announced" };
  if (!inOneTree) throw new Missing("two_checkpoints");
  return "an earlier record in the log gave out the commitment";
}

/**
 * @param {RoundRecord} round
 * @param {Kept} kept
 * @param {Check[]} others
 */
function fairness(round, { commitment, clientSeed }, others) {
  if (commitment !== undefined && commitment !== round.commitment) {
    throw new BadEvidence(`the round was dealt under the commitment ${round.commitment}, but ${commitment} was kept`);
  }
  if (clientSeed !== undefined && clientSeed !== round.client_seed) {
    const seeds = [round.client_seed, clientSeed];
    const [dealt, typed] = seeds.map(spellOut);
    const [one, other] = seeds.map((seed) => seed.trim().split(/\s+/).join(" "));
    const spacing = one === other ? ", which differs only in white space" : "";
    throw new BadEvidence(`the round was dealt with the client seed ${dealt}, but ${typed} was kept${spacing}`);
  }
  if (commitment === undefined || clientSeed === undefined) {
    throw new Missing("nothing_kept");
  }
  if (!clientSeed) throw new Missing("empty_seed");
  const unsound = others.find(({ name, status }) => ["commitment", "cards"].includes(name) && status !== "held");
  if (unsound?.status === "failed") throw new BadEvidence(`the ${unsound.name} check failed`);
  if (unsound) return { ...unsound, name: "fairness" };
  return "the cards follow from the commitment and the client seed that the player kept";
}

/**
 * A seed whole and in ASCII, so that look-alike letters differ to the eye.
 * @param {string} seed
 */
function spellOut(seed) {
  const escape = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(seed.slice(0, MAX_SEED_SHOWN)).replace(/[^ -~]/g, escape);
}
