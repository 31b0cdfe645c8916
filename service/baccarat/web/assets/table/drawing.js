/** Drawing the same state twice changes nothing on the page, and text never outgrows its box. */

import { byId } from "../view/dom.js";
import { language } from "../words/speak.js";

const SCALES = ["0.9", "0.8", "0.7", "0.6", "0.5"];
/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Whether a part must be drawn again, which the caller then does. A needless drawing would take the keyboard's focus
 * from it, replay its animations, and have a screen reader say it again.
 * @param {Element} part
 * @param {...unknown} facts All that it is drawn from. They are compared as JSON.
 */
export function isStale(part, ...facts) {
  const key = JSON.stringify([language, facts], (_, value) => (typeof value === "bigint" ? String(value) : value));
  if (drawnFrom.get(part) === key) return false;
  drawnFrom.set(part, key);
  return true;
}

/**
 * @param {string | Element} part Or its id.
 * @param {string} text
 */
export function write(part, text) {
  const node = typeof part === "string" ? byId(part) : part;
  if (node.textContent !== text) node.textContent = text;
}

/** Shrink each text of the class "fit" until its box holds it. One that is still too long may break anywhere. */
export function fitText() {
  let boxes = [...byId("table").querySelectorAll(".fit")].filter((box) => box instanceof HTMLElement);
  for (const box of boxes) {
    box.style.removeProperty("--fit");
    box.classList.remove("crammed");
  }
  // All are measured before any is changed, so that each scale costs one layout.
  for (const scale of SCALES) {
    boxes = boxes.filter(overflows);
    for (const box of boxes) box.style.setProperty("--fit", scale);
  }
  for (const box of boxes.filter(overflows)) box.classList.add("crammed");
}

/** @param {HTMLElement} box Some fonts reach a pixel or two beyond their line. */
function overflows(box) {
  return box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight + 2;
}
