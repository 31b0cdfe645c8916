/** Receipts, evidence files and API replies, read from files as people save them. */

import { BadEvidence, Unreadable, quote } from "./faults.js";
import { isObject, parseJson } from "./json.js";
import { parseProof } from "./proofs.js";
import { isLater, readReceipt, receiptToJson } from "./receipts.js";
import { inSnakeCase } from "./replies.js";

/**
 * A receipt, and what came with it.
 * @typedef {object} Evidence
 * @property {import("./receipts.js").Receipt} receipt
 * @property {import("./proofs.js").Proof} [proof]
 * @property {import("./receipts.js").Receipt} [announcement] The record that gave out the round's commitment.
 * @property {import("./proofs.js").Proof} [announcementProof]
 * @property {Record<string, unknown>} [reply] The API's unsigned object that the receipt came in.
 * @property {boolean} [isWhole] The reply is straight from the service, so its round may lack no field.
 */

export const MAX_DOCUMENT_BYTES = 1024 * 1024;
const EVIDENCE_FORMAT = "baccarat.evidence.v1";
const EVIDENCE_KEYS = ["format", "receipt", "proof", "announcement", "announcement_proof"];
const CODE_FENCE = /^```(?:\w+[ \t\r]*\n)?([^]*)```$/;
const EXPORT_HEADER = /^\{\s*"format":\s*"baccarat\.export\./;

/** @param {Uint8Array | string} data */
export function readDocument(data) {
  if (data.length > MAX_DOCUMENT_BYTES) {
    throw new Unreadable(`a receipt or evidence file is at most ${MAX_DOCUMENT_BYTES / 1024 / 1024} MiB`);
  }
  // To trim(), a byte order mark is white space.
  const text = (typeof data === "string" ? data : decode(data)).trim();
  if (EXPORT_HEADER.test(text)) {
    throw new Unreadable("this is an export; give one line of it, or check it whole with “baccarat verify”");
  }
  // Text from a chat or a ticket often comes in its Markdown fence.
  return readEvidence(parseJson(CODE_FENCE.exec(text)?.[1] ?? text));
}

/**
 * @param {unknown} value
 * @returns {Evidence}
 */
export function readEvidence(value) {
  if (Array.isArray(value)) throw new Unreadable("the JSON is a list; give one receipt");
  if (!isObject(value)) return { receipt: readReceipt(value) };
  const round = isObject(value.round) && "receipt" in value.round ? value.round : null;
  if (!round && !("receipt" in value)) return { receipt: readReceipt(value) };
  const beside = round && Object.keys(inSnakeCase(value)).find((key) => [...EVIDENCE_KEYS, "record"].includes(key));
  if (beside) throw new BadEvidence(`the reply has the key ${quote(beside)} beside its round, as no reply does`);

  const fields = inSnakeCase(round ?? value);
  if ("format" in fields && fields.format !== EVIDENCE_FORMAT) {
    throw new Unreadable(`the format ${quote(fields.format)} is not ${EVIDENCE_FORMAT}; try a newer release`);
  }
  const unsigned = Object.keys(fields).filter((key) => !EVIDENCE_KEYS.includes(key));
  // A later release may add fields to a reply, but to an evidence file only under a new format.
  const stray = unsigned.find((key) => "format" in fields || key === "record");
  if (stray !== undefined) throw new BadEvidence(`the file has the key ${quote(stray)}, which no signature covers`);

  const evidence = {
    receipt: readReceipt(fields.receipt),
    proof: readProof(fields.proof),
    announcement: isAbsent(fields.announcement) ? undefined : readReceipt(fields.announcement),
    announcementProof: readProof(fields.announcement_proof),
    reply: round || unsigned.length ? value : undefined,
  };
  if (evidence.announcementProof && !evidence.announcement) {
    throw new BadEvidence("there is a proof of an announcement, but no announcement");
  }
  if (evidence.announcement && !evidence.receipt.round && !isLater(evidence.receipt)) {
    throw new BadEvidence("there is an announcement, but the receipt is not a round's");
  }
  return evidence;
}

/**
 * The text of an evidence file, which `baccarat verify` checks too.
 * @param {Evidence} evidence
 */
export function writeDocument({ receipt, proof, announcement, announcementProof }) {
  const file = {
    format: EVIDENCE_FORMAT,
    receipt: receiptToJson(receipt),
    proof: proof?.text,
    announcement: announcement && receiptToJson(announcement),
    announcement_proof: announcementProof?.text,
  };
  return `${JSON.stringify(file, null, 2)}\n`;
}

/** @param {Uint8Array} bytes */
function decode(bytes) {
  // JSON starts with ASCII, so UTF-16 shows by its mark or by a zero byte.
  const [first, second] = bytes;
  let encoding = "utf-8";
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) encoding = "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) encoding = "utf-16be";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Unreadable(`the file is not ${encoding.toUpperCase()} text; save it as UTF-8`);
  }
}

/** @param {unknown} value */
function readProof(value) {
  return isAbsent(value) ? undefined : parseProof(typeof value === "string" ? value : "");
}

/** @param {unknown} value */
function isAbsent(value) {
  return value === undefined || value === null || value === "";
}
