/** Cards and what they count. A card is its rank then its suit: "AS", "TD". */

const RANKS = "A23456789TJQK";
const SUITS = "CDHS";

export const DECK = [...SUITS].flatMap((suit) => [...RANKS].map((rank) => rank + suit));

/** @param {string} card */
export function valueOf(card) {
  return Math.min(RANKS.indexOf(card.charAt(0)) + 1, 10) % 10;
}

/** @param {string[]} cards */
export function pointsOf(cards) {
  return cards.reduce((sum, card) => sum + valueOf(card), 0) % 10;
}

/**
 * A 10 counts 0, but is not a face.
 * @param {string} card
 */
export function isFace(card) {
  return "JQK".includes(card.charAt(0));
}
