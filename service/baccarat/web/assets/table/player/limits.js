/** A player's loss limits, in words. */

import { enumValue } from "../../client/index.js";
import { element, onPress } from "../../view/dom.js";
import { PERIOD_NAMES, localMoment, sum } from "../../view/words.js";

/** @typedef {import("../../client/index.js").Limit["period"]} Period */

/**
 * @param {import("../../client/index.js").LossLimit} limit
 * @param {(period: Period) => void} lift
 */
export function drawLimit(limit, lift) {
  const { amount, left, nextAt, nextAmount } = limit;
  const period = /** @type {Period} */ (enumValue(limit.period));
  const name = `${sum(amount, limit)} in any ${PERIOD_NAMES[period]}`;
  const next = nextAmount === undefined ? "Ends on" : `Rises to ${sum(nextAmount, limit)} on`;
  const waiting = nextAt ? ` ${next} ${localMoment(nextAt)}.` : "";
  const button = element("button", { type: "button", class: "button small", "aria-label": `Lift ${name}` }, "Lift");
  button.hidden = Boolean(nextAt) && nextAmount === undefined;
  onPress(button, () => lift(period));
  const detail = element("span", { class: "fine" }, `${sum(left, limit)} left.${waiting}`);
  return element("li", {}, element("div", {}, element("strong", {}, name), " ", detail), button);
}

/** @param {import("../../client/index.js").LossLimit | undefined} limit One that has just been set or lifted. */
export function explainLimit(limit) {
  if (!limit) return "You have no such limit.";
  const holds = `Your limit of ${sum(limit.amount, limit)} holds`;
  return limit.nextAt ? `${holds} until ${localMoment(limit.nextAt)}, when the change takes over.` : `${holds} now.`;
}
