/** Numbers, times and outcomes in English. */

import { formatAmount } from "../client/game/money.js";

/**
 * @typedef {import("../client/game/rules.js").Outcome} Outcome
 * @typedef {import("../client/game/money.js").Money} Money
 */

export const SPOT_NAMES = { player: "Player", banker: "Banker", tie: "Tie" };
/** @type {Record<string, string>} */
export const PERIOD_NAMES = { day: "24 hours", week: "7 days", month: "30 days" };

/** @type {Record<string, string>} */
const RANK_NAMES = { A: "ace", T: "10", J: "jack", Q: "queen", K: "king" };
/** @type {Record<string, string>} */
const SUIT_NAMES = { C: "clubs", D: "diamonds", H: "hearts", S: "spades" };
const TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long", timeZone: "UTC" });
const LOCAL_TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

/**
 * @param {bigint | number | string} amount A whole number.
 * @param {Money} money
 */
export function figure(amount, money = {}) {
  return formatAmount(amount, money);
}

/**
 * Such as "€10.00" or "500 credits".
 * @param {bigint | string} amount
 * @param {Money} money
 */
export function sum(amount, money) {
  return `${figure(amount, money)}${money.currency ? "" : " credits"}`;
}

/**
 * @param {bigint} amount
 * @param {Money} money
 */
export function signed(amount, money) {
  return amount < 0n ? `−${figure(-amount, money)}` : `${amount ? "+" : ""}${figure(amount, money)}`;
}

/** @param {number} share */
export function percent(share, leastDecimals = 2) {
  return share.toLocaleString("en", {
    style: "percent",
    minimumFractionDigits: leastDecimals,
    maximumFractionDigits: 2,
  });
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * In UTC, so that a screenshot means the same to whoever reads it.
 * @param {string} timestamp
 */
export function moment(timestamp) {
  return TIME.format(new Date(timestamp));
}

/**
 * In the reader's own zone, which it names.
 * @param {string} timestamp
 */
export function localMoment(timestamp) {
  return LOCAL_TIME.format(new Date(timestamp));
}

/** @param {string} fragment */
export function sentence(fragment) {
  return `${fragment.charAt(0).toUpperCase()}${fragment.slice(1)}${fragment.endsWith(".") ? "" : "."}`;
}

/** @param {string} card */
export function cardName([rank, suit]) {
  return `${RANK_NAMES[rank] ?? rank} of ${SUIT_NAMES[suit]}`;
}

/**
 * Who won, and why.
 * @param {Outcome} outcome
 */
export function decision({ player, banker, winner, reason }) {
  const [winning, losing] = winner === "banker" ? [banker, player] : [player, banker];
  const points = count(winning.points, "point");
  const why = {
    points: `on points, ${winning.points} to ${losing.points}`,
    natural: `with a natural, ${winning.points} to ${losing.points}`,
    faces: `on faces, ${winning.faces} to ${losing.faces}, with ${points} each`,
    three_faces: "with three faces",
    tie: `with ${winning.threeFaces ? "three faces" : points} each`,
  };
  return { who: winner === "tie" ? "Tie" : `${SPOT_NAMES[winner]} wins`, why: why[reason] };
}
