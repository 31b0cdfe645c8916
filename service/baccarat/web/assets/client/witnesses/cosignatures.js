/** A witness's key, and its timestamped signature on a checkpoint (C2SP tlog-cosignature). */

import { BadEvidence, Unreadable, quote } from "../evidence/faults.js";
import { hasKeyId } from "../evidence/keys.js";
import { ed25519Verifies, fromHex, mlDsa44Verifies, utf8 } from "../game/crypto.js";

/**
 * @typedef {import("../game/crypto.js").Bytes} Bytes
 * @typedef {import("../evidence/proofs.js").Checkpoint} Checkpoint
 * @typedef {{name: string, keyId: string, algorithm: number, publicKey: Bytes}} WitnessKey
 */

const ED25519 = 4;
const ML_DSA_44 = 6;
/** @type {Record<number, number>} */
const KEY_BYTES = { [ED25519]: 32, [ML_DSA_44]: 1312 };
const MAX_NAME_BYTES = 255;
const TIME_BYTES = 8;
const KEY = /^([^\s+]+)\+([0-9a-f]{8})\+((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/]|=)=)?)$/;

/**
 * @param {string} text
 * @returns {Promise<WitnessKey>}
 */
export async function parseWitnessKey(text) {
  const [, name, keyId, encoded] = KEY.exec(text) ?? [];
  if (!name || utf8(name).length > MAX_NAME_BYTES) {
    throw new Unreadable("this is not a witness's key, which reads name+key id+base64");
  }
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  if (!(await hasKeyId(name, bytes, keyId))) {
    throw new Unreadable("the witness's key does not match its own key id; copy it again");
  }
  if (KEY_BYTES[bytes[0]] !== bytes.length - 1) {
    throw new Unreadable("that key does not cosign: a witness's is of type 4 (Ed25519) or 6 (ML-DSA-44)");
  }
  return { name, keyId, algorithm: bytes[0], publicKey: bytes.slice(1) };
}

/**
 * The time at which the witness cosigned, in seconds since 1970.
 * @param {WitnessKey} key
 * @param {Checkpoint} checkpoint
 * @param {Bytes} data
 */
export async function checkCosignature({ name, algorithm, publicKey }, checkpoint, data) {
  const seconds = data.slice(0, TIME_BYTES).reduce((sum, byte) => sum * 256n + BigInt(byte), 0n);
  const signature = data.slice(TIME_BYTES);
  const holds =
    algorithm === ED25519
      ? await ed25519Verifies(publicKey, utf8(`cosignature/v1\ntime ${seconds}\n${checkpoint.body}`), signature)
      : await mlDsa44Verifies(publicKey, subtreeMessage(name, seconds, checkpoint), signature);
  if (!holds || seconds >= 2n ** 63n) {
    throw new BadEvidence(`the cosignature of ${quote(name)} is forged: it does not match the checkpoint`);
  }
  return Number(seconds);
}

/**
 * @param {string} name
 * @param {bigint} seconds
 * @param {Checkpoint} checkpoint
 */
function subtreeMessage(name, seconds, { origin, size, root }) {
  if (utf8(origin).length > MAX_NAME_BYTES) {
    throw new BadEvidence(`an origin line of over ${MAX_NAME_BYTES} bytes cannot be cosigned`);
  }
  const counted = (/** @type {string} */ text) => [utf8(text).length, ...utf8(text)];
  const wide = (/** @type {bigint} */ number) => fromHex(number.toString(16).padStart(2 * TIME_BYTES, "0"));
  const parts = [utf8("subtree/v1\n\0"), counted(name), wide(seconds), counted(origin), wide(0n), wide(size)];
  return Uint8Array.from([...parts, fromHex(root)].flatMap((part) => [...part]));
}
