/** A spot's prices in words. */

import { say } from "../words/speak.js";
import { lineName } from "./names.js";
import { percent } from "./words.js";

/**
 * @typedef {import("../client/game/terms.js").Line} Line
 * @typedef {import("../client/game/terms.js").SpotRules} SpotRules
 */

/**
 * @param {Line} line
 * @param {number} commissionBps
 */
export function price({ pays, to }, commissionBps = 0) {
  if (!pays) return say("result.push");
  const odds = say("price.odds", { pays, to });
  return commissionBps ? say("price.less", { odds, share: percent(commissionBps / 10_000, 0) }) : odds;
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
    return best?.pays ? say("price.up_to", { price: price(best, rules.commission_bps) }) : "";
  }
  return others.reduce(
    (usual, each) => {
      const line = lineName(each.line).toLowerCase();
      return say(each.pays ? "price.but_pays" : "price.but_pushes", { usual, line, price: price(each) });
    },
    price(win, rules.commission_bps),
  );
}
