/** Public keys, written as in C2SP signed-note: `<origin>+<key id>+<base64>`. */

import { Unsupported, ed25519Verifies, sha256, toHex, utf8 } from "../game/crypto.js";
import { BadEvidence, Unreadable, quote } from "./faults.js";
import { fromBase64 } from "./json.js";

/** @typedef {{origin: string, keyId: string, publicKey: import("../game/crypto.js").Bytes, text: string}} Key */

const KEY = /^([^\s+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})$/;
const ED25519 = 1;
const SIGNATURE_BYTES = 64;
const MAX_KEYS = 1000;

/**
 * @param {string} text Verifier keys, apart by white space.
 * @returns {Promise<Key[]>}
 */
export async function parseKeys(text) {
  const words = text.split(/\s+/).filter(Boolean);
  if (words.length > MAX_KEYS) throw new Unreadable(`give at most ${MAX_KEYS} keys`);
  return Promise.all(words.map(parseKey));
}

/**
 * @param {Key[]} keys
 * @param {string} origin
 * @param {string} keyId
 */
export function findKey(keys, origin, keyId) {
  return keys.find((key) => key.origin === origin && key.keyId === keyId);
}

/**
 * @param {import("./receipts.js").Receipt} receipt
 * @param {Key[]} keys
 */
export async function checkReceiptSignature({ record, body, keyId, signature }, keys) {
  const bytes = fromBase64(signature, "the signature", SIGNATURE_BYTES);
  const key = findKey(keys, record.origin, keyId);
  if (!key) {
    throw new BadEvidence(`it names key ${quote(keyId)} of ${quote(record.origin)}, which is not a trusted key`);
  }
  if (!(await ed25519Verifies(key.publicKey, body, bytes))) {
    throw new BadEvidence(`the signature does not match the content under key ${keyId}`);
  }
}

/**
 * The keys of `origin`, as they are called when they sign its tree under another origin line.
 * @param {Key[]} keys
 * @param {string} origin
 * @param {string} line
 */
export function renameKeys(keys, origin, line) {
  const renamed = keys
    .filter((key) => key.origin === origin)
    .map(async (key) => ({ ...key, origin: line, keyId: await keyIdOf(line, [ED25519, ...key.publicKey]) }));
  return Promise.all(renamed);
}

/**
 * @param {string} name
 * @param {import("../game/crypto.js").Bytes} bytes A key's type, and then the key.
 * @param {string} keyId
 */
export async function hasKeyId(name, bytes, keyId) {
  try {
    return (await keyIdOf(name, [...bytes])) === keyId;
  } catch (error) {
    // Without WebCrypto the key checks nothing, and each check will say so.
    if (error instanceof Unsupported) return true;
    throw error;
  }
}

/**
 * @param {string} name
 * @param {number[]} bytes
 */
async function keyIdOf(name, bytes) {
  return toHex(await sha256(utf8(`${name}\n`), bytes)).slice(0, 8);
}

/** @param {string} text */
async function parseKey(text) {
  const [, origin, keyId, encoded] = KEY.exec(text) ?? [];
  // The message never repeats the text: people paste secrets in the wrong place.
  if (!origin) throw new Unreadable("this is not a verifier key, which reads origin+key id+base64");
  const bytes = fromBase64(encoded, "the key");
  if (bytes[0] !== ED25519 || !(await hasKeyId(origin, bytes, keyId))) {
    throw new Unreadable("the verifier key does not match its own key id; copy it again");
  }
  return { origin, keyId, publicKey: bytes.slice(1), text };
}
