/** The checks on one piece of evidence, summed up for its reader. No DOM. */

import { differsFromKept, needsUpgrade, statusOf } from "../client/evidence/verify.js";
import { meaningOf } from "../view/findings.js";
import { knows, paragraph, say } from "../words/speak.js";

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

/** @type {Record<import("./link.js").Match, Status>} */
const STATUS_OF_MATCH = {
  same: "held",
  differs: "failed",
  missing: "failed",
  unknown: "not checked",
  damaged: "not checked",
};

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
    const text = say("verdict.do_not_rely", { count: tally("failed") });
    return { status, title: say("verdict.failed"), text, isForged: true };
  }
  const link = say(isSigned ? "verdict.link_signed" : "verdict.link_unchecked");
  if (opened?.stored?.match === "differs") {
    const text = paragraph(link, say("verdict.stores_another"), say("verdict.keep_it"));
    return { status: "failed", title: say("verdict.differs"), text };
  }
  if (opened?.stored?.match === "missing") {
    const text = paragraph(link, say("verdict.stores_none"), say("verdict.keep_it"));
    return { status: "failed", title: say("verdict.missing"), text };
  }
  if (isKeptWrong) return { status: "not checked", title: say("verdict.not_as_kept"), text: say("verdict.compare") };
  if (needsUpgrade(onRecord)) {
    return { status: "not checked", title: say("verdict.upgrade"), text: say("verdict.later_type") };
  }
  const advice = lacksCosignatures && say("verdict.cosigned_later");
  if (status === "failed") {
    const text = paragraph(say("verdict.lacks_quorum"), advice);
    return { status: "not yet", title: say("verdict.not_witnessed"), text, lacksCosignatures };
  }
  if (status === "not yet") {
    const text = paragraph(say("verdict.no_quorum_yet"), advice);
    return { status, title: say("verdict.not_yet"), text, lacksCosignatures };
  }
  if (status !== "held" && isSigned) {
    const text = paragraph(say("verdict.witnesses_unchecked"), witnessed && meaningOf(witnessed), advice);
    return { status, title: say("verdict.not_checked"), text, lacksCosignatures };
  }
  const receipt = opened?.evidence.receipt;
  const kind = receipt && !receipt.round && describeType(receipt.record.type);
  if (status !== "held") {
    return { status, title: say("verdict.not_checked"), text: paragraph(kind, say("verdict.unsigned")) };
  }
  if (opened?.stored?.match === "damaged") {
    const text = paragraph(say("verdict.stored_holds"), say("unchecked.damaged"));
    return { status: "not yet", title: say("verdict.damaged"), text };
  }
  const skipped = tally("not checked") > 0 && say("verdict.skipped", { count: tally("not checked") });
  const text = paragraph(kind, say("verdict.all_held", { count: tally("held") }), skipped);
  return { status, title: say("verdict.verified"), text };
}

/**
 * The checks, and for a link with a receipt one more, which the service's word decides.
 * @param {Opened | null} opened
 * @param {Check[]} checks
 * @returns {Check[]}
 */
export function withComparison(opened, checks) {
  if (!opened?.stored) return checks;
  const { match, detail = "" } = opened.stored;
  const status = STATUS_OF_MATCH[match];
  return [...checks, { name: "stored", status, detail, cause: status === "not checked" ? match : undefined }];
}

/** @param {string} type */
function describeType(type) {
  const key = `record.${/^baccarat\.([a-z_-]{1,40})\.v\d+$/.exec(type)?.[1]}`;
  return say(knows(key) ? key : "record.other");
}
