/** A spot's prices in English. */

import { showName } from "../client/api/tables.js";
import { figure, percent } from "./words.js";

/**
 * @typedef {import("../client/game/terms.js").Line} Line
 * @typedef {import("../client/game/terms.js").SpotRules} SpotRules
 */

/**
 * @param {Line} line
 * @param {number} commissionBps
 */
export function price({ pays, to }, commissionBps = 0) {
  if (!pays) return "Handed back";
  const less = commissionBps ? `, less\u00a0${percent(commissionBps / 10_000, 0)}` : "";
  return `${figure(pays)}\u00a0to\u00a0${figure(to)}${less}`;
}

/**
 * The lines that a paytable must list. One that pays as `win` does is part of it.
 * @param {SpotRules} rules
 */
export function pricedApart({ lines }) {
  const win = lines.find(({ line }) => line === "win");
  const paysAsWin = (/** @type {Line} */ each) => each.pays === win?.pays && each.to === win.to;
  return { win, others: lines.filter((each) => each.line !== "push" && !paysAsWin(each)) };
}

/**
 * All of a spot's prices in a few words, such as "1 to 1; six pays 1 to 2" or "Up to 30 to 1".
 * @param {SpotRules} rules
 */
export function summarisePrices(rules) {
  const { win, others } = pricedApart(rules);
  if (!win) {
    const [best] = [...others].sort((one, other) => other.pays / other.to - one.pays / one.to);
    return best?.pays ? `Up to ${price(best, rules.commission_bps)}` : "";
  }
  const exceptions = others.map(
    (each) => `${showName(each.line).toLowerCase()} ${each.pays ? `pays ${price(each)}` : "pushes"}`,
  );
  return [price(win, rules.commission_bps), ...exceptions].join("; ");
}

/**
 * Empty for a line whose name says no more than its result does.
 * @param {string | null | undefined} line
 */
export function lineName(line) {
  return !line || line === "win" || line === "push" ? "" : showName(line);
}
