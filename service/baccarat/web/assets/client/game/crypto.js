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
export async function ed25519Verifies(publicKey, message, signature) {
  try {
    const key = await subtle().importKey("raw", publicKey, "Ed25519", false, ["verify"]);
    return await subtle().verify("Ed25519", key, signature, message);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    if (error.name === "DataError") return false;
    throw new Unsupported("this browser cannot check Ed25519 signatures; try a newer one");
  }
}

function subtle() {
  if (!crypto.subtle) throw new Unsupported("this browser offers no WebCrypto here; open the page over HTTPS");
  return crypto.subtle;
}
