/** The betting layout: the table's spots and the rack of chips. */

import { readOutcome, readPayouts } from "../client/api/messages.js";
import { readGame, readSpotRules } from "../client/api/tables.js";
import { formatAmount } from "../client/game/money.js";
import { factsOf, findLine } from "../client/game/terms.js";
import { byId, element, enable, onPress } from "../view/dom.js";
import { lineName, pricedApart, summarisePrices } from "../view/prices.js";
import { figure, signed } from "../view/words.js";

/**
 * @typedef {import("../client/api/messages.js").Table} Table
 * @typedef {import("../client/api/messages.js").OfferedSpot} OfferedSpot
 * @typedef {import("../client/game/money.js").Money} Money
 */

const MAIN_SPOTS = ["player", "tie", "banker"];
const CHIP_COLOURS = 6;
const MAX_CHIPS_STACKED = 5;
/** @type {Intl.NumberFormatOptions} What fits on a chip. */
const SHORT_NUMBER = { style: "decimal", notation: "compact", maximumSignificantDigits: 3 };

export class Layout {
  #rack = byId("rack");
  /** @type {ReturnType<typeof drawSpot>[]} */
  #spots = [];
  /** @type {Table | null} */
  #table = null;
  /** @type {bigint[]} */
  #chips = [];
  #chosen = 0n;
  #onChip;

  /** @param {(spot: string, chip: bigint) => void} onChip */
  constructor(onChip) {
    this.#onChip = onChip;
  }

  /** @param {Table} table */
  setTable(table) {
    const before = this.#table;
    this.#table = table;
    // Drawing the same layout again would take the keyboard's focus from it.
    if (before?.rulesId === table.rulesId && before.chips.join() === table.chips.join()) return;
    const leftToRight = [...table.terms].sort((one, other) => placeOf(one) - placeOf(other));
    this.#spots = leftToRight.map((offered) => drawSpot(offered, table));
    for (const id of ["side-bets", "spots"]) byId(id).replaceChildren();
    for (const { spot, button, isMain } of this.#spots) {
      onPress(button, () => this.#onChip(spot, this.#chosen));
      byId(isMain ? "spots" : "side-bets").append(button);
    }
    this.#chips = table.chips.map(BigInt);
    // The same number is another amount at another table.
    if (before?.tableId !== table.tableId || !this.#chips.includes(this.#chosen)) this.#chosen = this.#chips[0];
    this.#rack.replaceChildren(...this.#chips.map((chip) => this.#drawChoice(chip)));
  }

  get #money() {
    return this.#table ?? {};
  }

  /**
   * @param {import("../client/index.js").StakedSpot[]} bets
   * @param {import("../client/index.js").Round | null} settled Its payouts are shown in place of the bets.
   * @param {boolean} takesChips
   */
  show(bets, settled, takesChips) {
    const [payouts, money] = [settled ? readPayouts(settled) : [], settled ?? this.#money];
    const facts = settled && this.#table && factsOf(readGame(this.#table), readOutcome(settled));
    for (const { spot, rules, isMain, button, stack, amount, note } of this.#spots) {
      const payout = payouts.find((each) => each.spot === spot);
      const stake = (settled ? payout : bets.find((bet) => bet.spot === spot))?.stake ?? 0n;
      enable(button, takesChips);
      button.dataset.result = payout?.result ?? "";
      button.classList.toggle("won", Boolean(facts && findLine(rules, facts)?.pays));
      amount.textContent = payout ? signed(payout.returned - stake, money) : stake ? figure(stake, money) : "";
      note.textContent = !payout ? "" : isMain ? describe(payout, rules, money) : describeBriefly(payout);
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
    const label = formatAmount(chip, this.#money, "en", SHORT_NUMBER);
    return element("span", { class: "chip", "data-colour": colour, "aria-hidden": "true" }, label);
  }

  /** @param {bigint} chip */
  #drawChoice(chip) {
    const input = element("input", { type: "radio", name: "chip", "aria-label": figure(chip, this.#money) });
    input.checked = chip === this.#chosen;
    input.addEventListener("change", () => (this.#chosen = chip));
    return element("label", { title: figure(chip, this.#money) }, input, this.#drawChip(chip));
  }
}

/**
 * Bets on Player's hand lie on its side of the felt, and those on Banker's on the other.
 * @param {OfferedSpot} offered
 */
function placeOf({ spotId }) {
  return Number(spotId.startsWith("banker")) - Number(spotId.startsWith("player"));
}

/**
 * @param {OfferedSpot} offered
 * @param {Money} money
 */
function drawSpot(offered, money) {
  const [spot, rules] = [offered.spotId, readSpotRules(offered)];
  const [name, terms, limits, stack, amount, note] = ["name", "terms", "limits", "stack", "amount", "note"].map(
    (part) => element("span", { class: `spot-${part}` }),
  );
  name.textContent = offered.name;
  terms.textContent = summarisePrices(rules);
  limits.textContent = `${figure(offered.minStake, money)}–${figure(offered.maxStake, money)}`;
  const stake = element("span", { class: "spot-stake" }, stack, amount);
  const attributes = { type: "button", class: "spot", "data-spot": spot, title: offered.description };
  const button = element("button", attributes, name, terms, limits, stake, note);
  return { spot, rules, isMain: MAIN_SPOTS.includes(spot), button, stack, amount, note };
}

/**
 * @param {import("../client/game/terms.js").Payout} payout
 * @param {import("../client/game/terms.js").SpotRules} rules
 * @param {Money} money
 */
function describe({ line, result, commission, returned }, rules, money) {
  if (result === "lose") return "Lost";
  const kept = commission ? ` after ${figure(commission, money)} commission` : "";
  const paid = `${figure(returned, money)} ${result === "push" ? "handed back" : "returned"}${kept}`;
  return pricedApart(rules).others.some((each) => each.line === line) ? `${lineName(line)}: ${paid}` : paid;
}

/** @param {import("../client/game/terms.js").Payout} payout */
function describeBriefly({ line, result }) {
  return { win: lineName(line) || "Won", lose: "Lost", push: "Handed back" }[result];
}
