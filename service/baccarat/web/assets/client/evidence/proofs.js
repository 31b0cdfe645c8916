/** Inclusion proofs (C2SP tlog-proof, RFC 6962) and the signed checkpoints that they lead to. */

import { ed25519Verifies, sha256, toHex, utf8 } from "../game/crypto.js";
import { BadEvidence, quote } from "./faults.js";
import { fromBase64 } from "./json.js";
import { findKey } from "./keys.js";

/**
 * @typedef {import("../game/crypto.js").Bytes} Bytes
 * @typedef {{origin: string, size: bigint, root: string, body: string, signatures: string[]}} Checkpoint
 * @typedef {{index: bigint, hashes: Bytes[], checkpoint: Checkpoint, text: string}} Proof
 */

const PROOF = /^c2sp\.org\/tlog-proof@v1\n(?:extra [^\n]*\n)?index (0|[1-9]\d{0,17})\n((?:[^\n]+\n){0,64})\n/;
const NOTE = /^(([^\s+]+)\n(0|[1-9]\d{0,17})\n([^\n]+)\n(?:[^\n]+\n)*)\n((?:— [^\s+]+ \S+\n){1,100})$/;
const NOT_IN_NOTES = /[\0-\t\v-\x1f\p{Surrogate}]/u;
// Room for 16 signatures of 5 kB in base64, as signed-note asks.
const MAX_NOTE_CHARACTERS = 128 * 1024;
const HASH_BYTES = 32;
const KEY_ID_BYTES = 4;

/**
 * @param {string} text
 * @returns {Proof}
 */
export function parseProof(text) {
  const proof = !NOT_IN_NOTES.test(text) && PROOF.exec(text.slice(0, MAX_NOTE_CHARACTERS));
  if (proof && text.length - proof[0].length > MAX_NOTE_CHARACTERS) {
    throw new BadEvidence("a checkpoint is at most 128 KiB");
  }
  const note = proof && NOTE.exec(text.slice(proof[0].length));
  if (!proof || !note) throw new BadEvidence("the proof is garbled: it needs an index, hashes and a signed checkpoint");
  const [, body, origin, size, root, signatures] = note;
  return {
    text,
    index: BigInt(proof[1]),
    hashes: linesOf(proof[2]).map((line) => fromBase64(line, "a hash of the proof", HASH_BYTES)),
    checkpoint: {
      origin,
      size: BigInt(size),
      root: toHex(fromBase64(root, "the checkpoint's hash", HASH_BYTES)),
      body,
      signatures: linesOf(signatures),
    },
  };
}

/** @param {Bytes} body */
export function leafHash(body) {
  return sha256([0], body);
}

/**
 * That the proof leads from this record to its checkpoint, whose signature is checked apart.
 * @param {Proof} proof
 * @param {import("./receipts.js").Receipt} receipt
 * @param {string} origin The origin line that the checkpoint must have.
 */
export async function checkInclusion({ index, hashes, checkpoint }, { body }, origin) {
  if (checkpoint.origin !== origin) {
    throw new BadEvidence(`the proof is for another log, ${quote(checkpoint.origin)}`);
  }
  const siblingIsLeft = [];
  for (let node = index, last = checkpoint.size - 1n; last > 0n; node /= 2n, last /= 2n) {
    // The last node of a level may have no sibling, and then goes up as it is.
    if (node % 2n === 1n || node < last) siblingIsLeft.push(node % 2n === 1n);
  }
  if (index >= checkpoint.size || hashes.length !== siblingIsLeft.length) {
    throw new BadEvidence(`the proof does not fit record ${index} of a log of ${checkpoint.size}`);
  }
  let top = await leafHash(body);
  for (const [level, sibling] of hashes.entries()) {
    top = await (siblingIsLeft[level] ? sha256([1], sibling, top) : sha256([1], top, sibling));
  }
  if (toHex(top) !== checkpoint.root) {
    throw new BadEvidence("the proof does not lead from this record to the checkpoint");
  }
}

/**
 * A trusted key must have signed it, and none wrongly. Other signers, such as witnesses, are passed over.
 * @param {Checkpoint} checkpoint
 * @param {import("./keys.js").Key[]} keys
 */
export async function checkCheckpointSignature(checkpoint, keys) {
  const { origin, body } = checkpoint;
  let signed = false;
  for (const { name, keyId, data } of signaturesOf(checkpoint)) {
    const key = name === origin && findKey(keys, origin, keyId);
    if (!key) continue;
    if (!(await ed25519Verifies(key.publicKey, utf8(body), data))) {
      throw new BadEvidence(`the checkpoint's signature does not match its content under key ${key.keyId}`);
    }
    signed = true;
  }
  if (!signed) throw new BadEvidence(`the checkpoint of ${quote(origin)} is not signed by a trusted key`);
}

/** @param {Checkpoint} checkpoint */
export function signaturesOf({ signatures }) {
  return signatures.map((line) => {
    const [, name, encoded] = line.split(" ");
    const bytes = fromBase64(encoded, "a signature of the checkpoint");
    if (bytes.length <= KEY_ID_BYTES) throw new BadEvidence("a signature of the checkpoint is cut off");
    return { name, keyId: toHex(bytes.slice(0, KEY_ID_BYTES)), data: bytes.slice(KEY_ID_BYTES) };
  });
}

/** @param {string} text */
function linesOf(text) {
  return text.split("\n").slice(0, -1);
}
