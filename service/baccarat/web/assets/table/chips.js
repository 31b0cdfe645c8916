/** The table's chips: the rack that they are picked from, their stacks, and their slides across the felt. */

import { formatAmount } from "../client/index.js";
import { byId, element, wantsStillness } from "../view/dom.js";
import { figure } from "../view/words.js";
import { locales } from "../words/speak.js";
import { isStale } from "./drawing.js";

const COLOURS = 6;
const MAX_ACROSS = 6;
const MAX_STACKED = 5;
const SLIDE_MS = 320;
/** @type {Intl.NumberFormatOptions} What fits on a chip. */
const SHORT_NUMBER = { style: "decimal", notation: "compact", maximumSignificantDigits: 4 };

export class Rack {
  chosen = 0n;
  #root = byId("rack");
  /** @type {import("../client/index.js").Table | null} */
  #table = null;
  /** @type {bigint[]} */
  #chips = [];

  /** @param {import("../client/index.js").Table} table */
  draw(table) {
    if (!isStale(this.#root, table.tableId, table.rulesId, table.chips)) return;
    this.#chips = table.chips.map(BigInt);
    // The same number is another amount at another table.
    if (this.#table?.tableId !== table.tableId || !this.#chips.includes(this.chosen)) this.chosen = this.#chips[0];
    this.#table = table;
    const rows = Math.ceil(this.#chips.length / MAX_ACROSS);
    this.#root.style.setProperty("--across", String(Math.ceil(this.#chips.length / rows)));
    this.#root.style.setProperty("--rows", String(rows));
    this.#root.replaceChildren(...this.#chips.map((chip) => this.#drawChoice(chip)));
  }

  /**
   * The first few chips that make up an amount, largest at the bottom.
   * @param {bigint} amount
   */
  drawStack(amount) {
    return this.#change(amount).map((chip, place) => {
      const drawn = this.#drawChip(chip);
      drawn.style.setProperty("--place", String(place));
      return drawn;
    });
  }

  /**
   * Slide an amount's largest chip. It is only for show: what it stands for is already drawn.
   * @param {bigint} amount
   * @param {Element | "rack"} from
   * @param {Element | "rack"} to
   */
  slide(amount, from, to) {
    const [chip] = this.#change(amount);
    if (!chip || wantsStillness()) return;
    const [start, end] = [from, to].map((place) => {
      const node = place === "rack" ? this.#root.children[this.#chips.indexOf(chip)] : place;
      const { x, y, width, height } = node.getBoundingClientRect();
      return `${x + width / 2}px ${y + height / 2}px`;
    });
    const drawn = this.#drawChip(chip);
    drawn.classList.add("sliding");
    document.body.append(drawn);
    const frames = [{ translate: start }, { opacity: 1, offset: 0.9 }, { translate: end, opacity: 0 }];
    drawn.animate(frames, { duration: SLIDE_MS, easing: "ease-out" }).onfinish = () => drawn.remove();
  }

  /** @param {bigint} amount */
  #change(amount) {
    const chips = [];
    for (const chip of [...this.#chips].reverse()) {
      for (; amount >= chip && chips.length < MAX_STACKED; amount -= chip) chips.push(chip);
    }
    return chips;
  }

  /** @param {bigint} chip */
  #drawChip(chip) {
    const lines = formatAmount(chip, this.#table ?? {}, locales.numbers, SHORT_NUMBER).split(/\s/);
    const attributes = { class: "chip", "data-colour": String(this.#chips.indexOf(chip) % COLOURS) };
    const drawn = element("span", { ...attributes, "aria-hidden": "true" }, element("span", {}, lines.join("\n")));
    drawn.style.setProperty("--letters", String(Math.max(...lines.map((line) => line.length))));
    return drawn;
  }

  /** @param {bigint} chip */
  #drawChoice(chip) {
    const amount = figure(chip, this.#table ?? {});
    const input = element("input", { type: "radio", name: "chip", "aria-label": amount });
    input.checked = chip === this.chosen;
    input.addEventListener("change", () => (this.chosen = chip));
    return element("label", { title: amount }, input, this.#drawChip(chip));
  }
}
