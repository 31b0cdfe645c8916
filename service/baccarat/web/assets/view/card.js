/** A playing card, drawn in SVG so that it needs no font or image. */

import { isFace } from "../client/game/cards.js";
import { element, svg } from "./dom.js";
import { cardName } from "./words.js";

/** @type {Record<string, string>} Each is 20 units across, about the origin. */
const SUIT_PATHS = {
  D: "M0-10Q3.5-4.5 8 0Q3.5 4.5 0 10Q-3.5 4.5-8 0Q-3.5-4.5 0-10Z",
  H: "M0 9.5C-3 5-9.5 1-9.5-4A5 5 0 0 1 0-5.5A5 5 0 0 1 9.5-4C9.5 1 3 5 0 9.5Z",
  S: "M0-10C3-5.5 9-2.5 9 2.2A4.3 4.3 0 0 1 1 4.3Q1.3 8 3.5 10H-3.5Q-1.3 8-1 4.3A4.3 4.3 0 0 1-9 2.2C-9-2.5-3-5.5 0-10Z",
  C: "M-3.2-2A4.6 4.6 0 1 1 3.2-2A4.6 4.6 0 1 1 1 4Q1.3 8 3.5 10H-3.5Q-1.3 8-1 4A4.6 4.6 0 1 1-3.2-2Z",
};
/** @type {Record<string, string>} A crown, a tiara and a coronet. */
const HEADDRESS_PATHS = {
  K: "M-14 6L-17-9L-7-2L0-14L7-2L17-9L14 6ZM-14 8H14V11H-14Z",
  Q: "M-13 6L-17-5L-10-1L-8-10L-3-3L0-13L3-3L8-10L10-1L17-5L13 6ZM-13 8H13V10H-13Z",
  J: "M-12 6L-15-3L-6 0L0-5L6 0L15-3L12 6ZM-12 8H12V10H-12ZM0-15L3-11L0-7L-3-11Z",
};
/** @type {Record<string, [number[], number[]]>} The heights of the pips: in pairs, and down the middle. */
const PIP_ROWS = {
  2: [[], [40, 100]],
  3: [[], [40, 70, 100]],
  4: [[40, 100], []],
  5: [[40, 100], [70]],
  6: [[40, 70, 100], []],
  7: [[40, 70, 100], [55]],
  8: [
    [40, 70, 100],
    [55, 85],
  ],
  9: [[36, 58, 82, 104], [70]],
  T: [
    [36, 58, 82, 104],
    [47, 93],
  ],
};

/** @param {string} card */
export function drawCard(card) {
  const [rank, suit] = card;
  const letter = rank === "T" ? "10" : rank;
  const corner = (/** @type {number} */ degrees) =>
    svg(
      "g",
      { transform: `rotate(${degrees} 50 70)` },
      svg("text", { x: "15", y: "24", class: "card-index" }, letter),
      pip(suit, 15, 36, 0.66),
    );
  const face = svg("svg", { viewBox: "0 0 100 140", "aria-hidden": "true" }, corner(0), corner(180), ...middle(card));
  return element("div", { class: "card", role: "img", "aria-label": cardName(card), "data-card": card }, face);
}

/** @param {string} card */
function middle(card) {
  const [rank, suit] = card;
  if (rank === "A") return [pip(suit, 50, 70, 2.2)];
  if (isFace(card)) {
    return [
      svg("rect", { x: "27", y: "27", width: "46", height: "86", rx: "23", class: "card-court" }),
      svg("path", { d: HEADDRESS_PATHS[rank], transform: "translate(50 57)", class: "card-headdress" }),
      pip(suit, 50, 87, 1.25),
    ];
  }
  const [pairs, singles] = PIP_ROWS[rank];
  const places = [...pairs.flatMap((y) => [35, 65].map((x) => [x, y])), ...singles.map((y) => [50, y])];
  return places.map(([x, y]) => pip(suit, x, y, y > 70 ? -0.8 : 0.8));
}

/**
 * @param {string} suit
 * @param {number} x
 * @param {number} y
 * @param {number} scale Negative for upside down.
 */
function pip(suit, x, y, scale) {
  return svg("path", { d: SUIT_PATHS[suit], transform: `translate(${x} ${y}) scale(${scale})` });
}
