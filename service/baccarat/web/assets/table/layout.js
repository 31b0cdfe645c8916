/** The betting layout: the table's spots, and the stakes or payouts that lie on them. */

import { readOutcome, readPayouts } from "../client/api/messages.js";
import { readGame, readSpotRules } from "../client/api/tables.js";
import { factsOf, findLine } from "../client/game/terms.js";
import { formatAmount } from "../client/index.js";
import { byId, element, enable, onPress } from "../view/dom.js";
import { describeSpot, lineName, spotName } from "../view/names.js";
import { pricedApart, summarisePrices } from "../view/prices.js";
import { figure, signed } from "../view/words.js";
import { locales, say } from "../words/speak.js";
import { isStale, write } from "./drawing.js";

/**
 * @typedef {import("../client/index.js").Table} Table
 * @typedef {import("../client/index.js").OfferedSpot} OfferedSpot
 * @typedef {import("../client/game/money.js").Money} Money
 * @typedef {import("../client/game/terms.js").Payout} Payout
 * @typedef {ReturnType<typeof drawSpot>} Spot
 */

const MAIN_SPOTS = ["player", "tie", "banker"];
const SIDE_COLUMNS = 3;

export class Layout {
  /** @type {Spot[]} */
  #spots = [];
  /** @type {Map<string, {stake: bigint, payout?: Payout}>} What lay on each spot, for chips to slide from. */
  #lying = new Map();
  #rack;
  #onChip;

  /**
   * @param {import("./chips.js").Rack} rack
   * @param {(spot: string, chip: bigint) => void} onChip
   */
  constructor(rack, onChip) {
    this.#rack = rack;
    this.#onChip = onChip;
  }

  /**
   * @param {Table} table
   * @param {import("../client/index.js").SlipBuilder} slip
   * @param {import("../client/index.js").State["felt"]} felt Its payouts lie on the spots until the next chip.
   * @param {boolean} takesChips
   */
  draw(table, slip, felt, takesChips) {
    if (isStale(byId("spots"), table.tableId, table.rulesId, table.chips)) this.#lay(table);
    const settled = felt?.isSettled ? felt.round : null;
    const [payouts, money] = [settled ? readPayouts(settled) : [], settled ?? table];
    const facts = settled && factsOf(readGame(table), readOutcome(settled));
    for (const { spot, rules, isMain, button, stack, amount, note } of this.#spots) {
      const payout = payouts.find((each) => each.spot === spot);
      const stake = payout?.stake ?? slip.bets[spot] ?? 0n;
      enable(button, takesChips);
      button.dataset.result = payout?.result ?? "";
      button.classList.toggle("staked", stake > 0n);
      button.classList.toggle("won", Boolean(facts && findLine(rules, facts)?.pays));
      write(amount, payout ? signed(payout.returned - stake, money, brief) : stake ? brief(stake, money) : "");
      write(note, !payout ? "" : isMain ? describe(payout, rules, money) : describeBriefly(payout));
      if (isStale(stack, stake)) stack.replaceChildren(...this.#rack.drawStack(stake));
      this.#slide(spot, button, stake, payout);
    }
  }

  /** @param {Table} table */
  #lay(table) {
    const leftToRight = [...table.terms].sort((one, other) => placeOf(one) - placeOf(other));
    this.#spots = leftToRight.map((offered) => drawSpot(offered, table));
    this.#lying.clear();
    for (const id of ["side-bets", "spots"]) byId(id).replaceChildren();
    for (const { spot, button, isMain } of this.#spots) {
      onPress(button, () => this.#onChip(spot, this.#rack.chosen));
      byId(isMain ? "spots" : "side-bets").append(button);
    }
    const rows = Math.ceil(byId("side-bets").children.length / SIDE_COLUMNS);
    byId("table").style.setProperty("--side-rows", String(rows));
    byId("table").classList.toggle("crowded", rows > 1);
  }

  /**
   * Chips come from the rack and go back to it. The dealer takes and pays, and what is returned goes to the balance.
   * @param {string} spot
   * @param {Element} button
   * @param {bigint} stake
   * @param {Payout} [payout]
   */
  #slide(spot, button, stake, payout) {
    const [before, rack, dealer] = [this.#lying.get(spot), this.#rack, byId("hands")];
    this.#lying.set(spot, { stake, payout });
    if (!before) return;
    const staked = before.payout ? 0n : before.stake;
    if (!payout) {
      if (before.payout) rack.slide(before.payout.returned, button, byId("purse"));
      if (stake > staked) rack.slide(stake - staked, "rack", button);
      else rack.slide(staked - stake, button, "rack");
    } else if (staked) {
      if (payout.result === "lose") rack.slide(stake, button, dealer);
      else if (payout.result === "win") rack.slide(stake, dealer, button);
    }
  }
}

/**
 * Bets on Player's hand lie on its side of the felt, and those on Banker's on the other. Banker six keeps to the
 * middle, so that each pair and each bonus faces its like.
 * @param {OfferedSpot} offered
 */
function placeOf({ spotId }) {
  return spotId === "banker_six" ? 0.5 : Number(spotId.startsWith("banker")) - Number(spotId.startsWith("player"));
}

/**
 * @param {OfferedSpot} offered
 * @param {Money} money
 */
function drawSpot(offered, money) {
  const [spot, rules] = [offered.spotId, readSpotRules(offered)];
  /** @type {(part: string, ...children: (Node | string)[]) => HTMLElement} */
  const box = (part, ...children) => element("span", { class: `spot-${part} fit` }, ...children);
  const [stack, amount] = ["spot-stack", "spot-amount"].map((name) => element("span", { class: name }));
  const note = box("note");
  const limits = [offered.minStake, offered.maxStake].map((limit) => brief(limit, money, 0));
  const button = element(
    "button",
    { type: "button", class: "spot", "data-spot": spot, title: describeSpot(offered) },
    box("name", spotName(spot)),
    box("terms", summarisePrices(rules)),
    box("limits", limits.join("–")),
    box("stake", stack, amount),
    note,
  );
  return { spot, rules, isMain: MAIN_SPOTS.includes(spot), button, stack, amount, note };
}

/**
 * The exact amount, without the row of zeros that a currency of many decimals would end in.
 * @param {bigint | string} amount
 * @param {Money} money
 */
function brief(amount, money, leastDecimals = 2) {
  if ((money.decimals ?? 0) <= 3) return figure(amount, money);
  return formatAmount(amount, money, locales.numbers, { minimumFractionDigits: leastDecimals });
}

/**
 * @param {Payout} payout
 * @param {import("../client/game/terms.js").SpotRules} rules
 * @param {Money} money
 */
function describe({ line, result, commission, returned }, rules, money) {
  if (result === "lose") return say("result.lose");
  const wording = result === "push" ? "handed_back" : commission ? "less_commission" : "returned";
  const paid = say(`table.paid.${wording}`, { amount: brief(returned, money), commission: brief(commission, money) });
  const isApart = pricedApart(rules).others.some((each) => each.line === line);
  return isApart ? say("table.paid.on_line", { line: lineName(line), paid }) : paid;
}

/** @param {Payout} payout */
function describeBriefly({ line, result }) {
  return (result === "win" && lineName(line)) || say(`result.${result}`);
}
