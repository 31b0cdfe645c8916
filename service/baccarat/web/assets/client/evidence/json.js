/** JSON both ways: strict reading of what people send, and the one form that is signed. */

import { BadEvidence, Unreadable, quote } from "./faults.js";

const MAX_DEPTH = 16;
// A string, with its colon if it is a key; or a bracket; or the quote of a string that never ends.
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}[\]]|"[^]*/g;
const LONE_SURROGATE = /\p{Surrogate}/u;

/**
 * Parse JSON, refusing what two readers could read differently.
 * @param {string} text
 * @returns {unknown}
 */
export function parseJson(text) {
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Unreadable(isCutOff(text) ? "the JSON is empty or cut off before its end" : "this is not JSON");
  }
  // JSON.parse silently keeps the last of two equal keys, so they are looked for in the text.
  /** @type {Set<string>[]} */
  const open = [];
  for (const [token, string, colon] of text.matchAll(TOKEN)) {
    if (token === "{" || token === "[") open.push(new Set());
    if (token === "}" || token === "]") open.pop();
    if (open.length > MAX_DEPTH) throw new Unreadable(`the JSON is nested more than ${MAX_DEPTH} levels deep`);
    if (!colon) continue;
    const [key, keys] = [JSON.parse(string), open[open.length - 1]];
    if (keys.has(key)) {
      throw new BadEvidence(`the key ${quote(key)} is given twice, so readers could disagree on its value`);
    }
    keys.add(key);
  }
  return value;
}

/**
 * The RFC 8785 form of a record.
 * @param {unknown} value
 * @returns {string}
 */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (isObject(value)) {
    const keys = Object.keys(value).sort();
    return `{${keys.map((key) => `${canonical(key)}:${canonical(value[key])}`).join(",")}}`;
  }
  if (typeof value === "number" && !Number.isSafeInteger(value)) {
    throw new BadEvidence("the record holds a number that is not a whole number below 2^53");
  }
  if (typeof value === "string" && LONE_SURROGATE.test(value)) {
    throw new BadEvidence("the record holds text that is not valid Unicode");
  }
  return JSON.stringify(value);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Decode base64, in the only spelling that the bytes have.
 * @param {string} text
 * @param {string} what
 * @param {number} [size]
 */
export function fromBase64(text, what, size) {
  const binary = /^[A-Za-z0-9+/]+={0,2}$/.test(text) && text.length % 4 === 0 ? atob(text) : "";
  if (!binary || btoa(binary) !== text || binary.length !== (size ?? binary.length)) {
    throw new BadEvidence(`${what} is not ${size ? `${size} bytes in ` : ""}base64`);
  }
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

/** @param {string} text */
function isCutOff(text) {
  if (!/^\s*([{[]|$)/.test(text)) return false;
  const tokens = Array.from(text.matchAll(TOKEN), ([token]) => token);
  const opened = tokens.filter((token) => token === "{" || token === "[").length;
  const closed = tokens.filter((token) => token === "}" || token === "]").length;
  return opened === 0 || opened > closed;
}
