/** Numbers, times and outcomes in the page's language. */

import { formatAmount } from "../client/game/money.js";
import { knows, locales, say } from "../words/speak.js";
import { spotName } from "./names.js";

/**
 * @typedef {import("../client/game/rules.js").Outcome} Outcome
 * @typedef {import("../client/game/money.js").Money} Money
 */

/**
 * @param {bigint | number | string} amount A whole number.
 * @param {Money} money
 */
export function figure(amount, money = {}) {
  return formatAmount(amount, money, locales.numbers);
}

/**
 * Such as "€10.00" or "500 credits".
 * @param {bigint | string} amount
 * @param {Money} money
 */
export function sum(amount, money) {
  return money.currency ? figure(amount, money) : say("count.credits", { count: BigInt(amount) });
}

/**
 * @param {bigint} amount
 * @param {Money} money
 * @param {(amount: bigint, money: Money) => string} show
 */
export function signed(amount, money, show = figure) {
  return amount < 0n ? `−${show(-amount, money)}` : `${amount ? "+" : ""}${show(amount, money)}`;
}

/**
 * Such as "12 minutes".
 * @param {number} number
 * @param {string} unit One that `Intl` knows.
 */
export function quantity(number, unit) {
  return number.toLocaleString(locales.numbers, { style: "unit", unit, unitDisplay: "long" });
}

/** @param {number} share */
export function percent(share, leastDecimals = 2) {
  return share.toLocaleString(locales.numbers, {
    style: "percent",
    minimumFractionDigits: leastDecimals,
    maximumFractionDigits: 2,
  });
}

/**
 * Only for the desk, which is in English. The other pages say a phrase.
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
  return localMoment(timestamp, "UTC");
}

/**
 * In the reader's own zone, which it names.
 * @param {string} timestamp
 * @param {string} [timeZone]
 */
export function localMoment(timestamp, timeZone) {
  return new Date(timestamp).toLocaleString(locales.times, { dateStyle: "medium", timeStyle: "long", timeZone });
}

/** @param {string} fragment In English, as the service and the verifier write. */
export function sentence(fragment) {
  return `${fragment.charAt(0).toUpperCase()}${fragment.slice(1)}${fragment.endsWith(".") ? "" : "."}`;
}

/** @param {string} card */
export function cardName([rank, suit]) {
  const [named, suited] = [`rank.${rank}`, /** @type {"C" | "D" | "H" | "S"} */ (suit)];
  return say(`card.${suited}`, { rank: knows(named) ? say(named) : rank.replace("T", "10") });
}

/**
 * Who won and why: apart, for a heading and a line under it, and as one sentence.
 * @param {Outcome} outcome
 */
export function decision({ player, banker, winner, reason }) {
  const [winning, losing] = winner === "banker" ? [banker, player] : [player, banker];
  const measure = reason === "faces" ? "faces" : "points";
  const points = say("count.points", { count: winning.points });
  const key = reason === "tie" && winning.threeFaces ? "why.tie_on_three_faces" : /** @type {const} */ (`why.${reason}`);
  const why = say(key, { high: winning[measure], low: losing[measure], points });
  const who = winner === "tie" ? say("outcome.tie") : say("outcome.wins", { side: spotName(winner) });
  return { who, why, whole: say("outcome.whole", { who, why }) };
}
