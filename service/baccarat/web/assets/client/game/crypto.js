/** Bytes, and the little of WebCrypto that the pages use. */

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/** This browser cannot make a check. That says nothing about the evidence. */
export class Unsupported extends Error {}

/** @param {string} text */
export function utf8(text) {
  return new TextEncoder().encode(text);
}

/** @param {Bytes} bytes */
export function toHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} hex */
export function fromHex(hex) {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/**
 * Unlike `crypto.randomUUID`, this works over plain HTTP too.
 * @param {number} byteCount
 */
export function randomHex(byteCount) {
  return toHex(crypto.getRandomValues(new Uint8Array(byteCount)));
}

/** @param {...(Bytes | number[])} parts */
export async function sha256(...parts) {
  return new Uint8Array(await subtle().digest("SHA-256", Uint8Array.from(parts.flatMap((part) => [...part]))));
}

/**
 * @param {Bytes} secret
 * @param {Bytes} message
 */
export async function hmacSha256(secret, message) {
  const key = await subtle().importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  return new Uint8Array(await subtle().sign("HMAC", key, message));
}

/**
 * @param {Bytes} publicKey
 * @param {Bytes} message
 * @param {Bytes} signature
 */
export function ed25519Verifies(publicKey, message, signature) {
  return verifies("Ed25519", "raw", publicKey, message, signature);
}

/** @type {typeof ed25519Verifies} */
export function mlDsa44Verifies(publicKey, message, signature) {
  return verifies("ML-DSA-44", "raw-public", publicKey, message, signature);
}

/**
 * @param {string} algorithm
 * @param {any} format The DOM's types lack "raw-public".
 * @param {Bytes} publicKey
 * @param {Bytes} message
 * @param {Bytes} signature
 */
async function verifies(algorithm, format, publicKey, message, signature) {
  try {
    const key = await subtle().importKey(format, publicKey, algorithm, false, ["verify"]);
    return await subtle().verify(algorithm, key, signature, message);
  } catch (error) {
    // A format that the browser does not know is a TypeError.
    if (!(error instanceof DOMException || error instanceof TypeError)) throw error;
    if (error.name === "DataError") return false;
    throw new Unsupported(`this browser cannot check ${algorithm} signatures; try a newer one`);
  }
}

function subtle() {
  if (!crypto.subtle) throw new Unsupported("this browser offers no WebCrypto here; open the page over HTTPS");
  return crypto.subtle;
}
