/** The betting layout: the three spots and the rack of chips. */

import { readSpot } from "../client/api/messages.js";
import { byId, element, enable, onPress } from "../view/dom.js";
import { SPOT_NAMES, figure, price, signed } from "../view/words.js";

/**
 * @typedef {import("../client/game/rules.js").Spot} Spot
 * @typedef {import("../client/game/rules.js").Payout} Payout
 */

/** @type {Spot[]} */
const SPOTS_LEFT_TO_RIGHT = ["player", "tie", "banker"];
const CHIP_COLOURS = 6;
const MAX_CHIPS_STACKED = 5;
const SHORT_NUMBER = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export class Layout {
  #rack = byId("rack");
  #spots;
  /** @type {bigint[]} */
  #chips = [];
  #chosen = 0n;

  /** @param {(spot: Spot, chip: bigint) => void} onChip */
  constructor(onChip) {
    this.#spots = SPOTS_LEFT_TO_RIGHT.map(drawSpot);
    for (const { spot, button } of this.#spots) onPress(button, () => onChip(spot, this.#chosen));
    byId("spots").append(...this.#spots.map(({ button }) => button));
  }

  /** @param {import("../client/api/messages.js").Table} table */
  setTable(table) {
    for (const { spot, terms } of this.#spots) {
      const found = table.spots.find((each) => readSpot(each.spot) === spot);
      terms.textContent = found ? price(found.pays, found.commissionBps) : "";
    }
    if (this.#chips.join() === table.chips.join()) return;
    this.#chips = table.chips.map(BigInt);
    if (!this.#chips.includes(this.#chosen)) this.#chosen = this.#chips[0];
    this.#rack.replaceChildren(...this.#chips.map((chip) => this.#drawChoice(chip)));
  }

  /**
   * @param {import("../client/index.js").StakedSpot[]} bets
   * @param {{winner: Spot, payouts: Payout[]} | null} settled Shown in place of the bets.
   * @param {boolean} takesChips
   */
  show(bets, settled, takesChips) {
    for (const { spot, button, stack, amount, note } of this.#spots) {
      const payout = settled?.payouts.find((each) => each.spot === spot);
      const stake = (settled ? payout : bets.find((bet) => bet.spot === spot))?.stake ?? 0n;
      enable(button, takesChips);
      button.dataset.result = payout?.result ?? "";
      button.classList.toggle("won", settled?.winner === spot);
      amount.textContent = payout ? signed(payout.returned - stake) : stake ? figure(stake) : "";
      note.textContent = payout ? describe(payout) : "";
      // Drawing the stack again would drop its top chip again.
      if (stack.dataset.stake === String(stake)) continue;
      stack.dataset.stake = String(stake);
      stack.replaceChildren(...this.#stackOf(stake).map((chip) => this.#drawChip(chip)));
    }
  }

  /** @param {bigint} stake */
  #stackOf(stake) {
    const stack = [];
    for (const chip of [...this.#chips].reverse()) {
      for (; stake >= chip && stack.length < MAX_CHIPS_STACKED; stake -= chip) stack.push(chip);
    }
    return stack;
  }

  /** @param {bigint} chip */
  #drawChip(chip) {
    const colour = String(this.#chips.indexOf(chip) % CHIP_COLOURS);
    return element("span", { class: "chip", "data-colour": colour, "aria-hidden": "true" }, SHORT_NUMBER.format(chip));
  }

  /** @param {bigint} chip */
  #drawChoice(chip) {
    const input = element("input", { type: "radio", name: "chip", "aria-label": figure(chip) });
    input.checked = chip === this.#chosen;
    input.addEventListener("change", () => (this.#chosen = chip));
    return element("label", { title: figure(chip) }, input, this.#drawChip(chip));
  }
}

/** @param {Spot} spot */
function drawSpot(spot) {
  const [name, terms, stack, amount, note] = ["name", "terms", "stack", "amount", "note"].map((part) =>
    element("span", { class: `spot-${part}` }),
  );
  name.textContent = SPOT_NAMES[spot];
  const stake = element("span", { class: "spot-stake" }, stack, amount);
  const button = element("button", { type: "button", class: "spot", "data-spot": spot }, name, terms, stake, note);
  return { spot, button, terms, stack, amount, note };
}

/** @param {Payout} payout */
function describe({ result, commission, returned }) {
  if (result === "lose") return "Lost";
  if (result === "push") return `${figure(returned)} handed back`;
  return `${figure(returned)} returned${commission ? ` after ${figure(commission)} commission` : ""}`;
}
