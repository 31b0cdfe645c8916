/** The shuffle `baccarat-deal-v1`. */

import { hmacSha256, utf8 } from "./crypto.js";
import { DECK } from "./cards.js";

export const DEAL_VERSION = "baccarat-deal-v1";
const MAX_CARDS_DEALT = 6;
const WORD_RANGE = 65536;

/**
 * The top `count` cards of the shuffled shoe.
 * @param {import("./crypto.js").Bytes} serverSeed
 * @param {string} clientSeed
 * @param {number} decks
 */
export async function shuffle(serverSeed, clientSeed, decks, count = MAX_CARDS_DEALT) {
  const shoe = Array.from({ length: decks }, () => DECK).flat();
  const words = streamWords(serverSeed, clientSeed);
  for (let position = 0; position < Math.min(count, shoe.length - 1); position++) {
    const left = shoe.length - position;
    let word;
    // The highest words would favour the first cards.
    do word = (await words.next()).value;
    while (word >= WORD_RANGE - (WORD_RANGE % left));
    const other = position + (word % left);
    [shoe[position], shoe[other]] = [shoe[other], shoe[position]];
  }
  return shoe.slice(0, count);
}

/**
 * @param {import("./crypto.js").Bytes} serverSeed
 * @param {string} clientSeed
 * @returns {AsyncGenerator<number, never>}
 */
async function* streamWords(serverSeed, clientSeed) {
  for (let block = 0; ; block++) {
    const bytes = await hmacSha256(serverSeed, utf8(`${DEAL_VERSION}:${block}:${clientSeed}`));
    for (let offset = 0; offset < bytes.length; offset += 2) yield bytes[offset] * 256 + bytes[offset + 1];
  }
}
