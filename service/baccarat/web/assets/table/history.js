/** The list of a player's latest rounds at one table, and the dialog that shows one without leaving the table. */

import { readPayouts, readSpot } from "../client/api/messages.js";
import { drawChecks } from "../view/checks.js";
import { byId, element, onPress } from "../view/dom.js";
import { Hands } from "../view/hands.js";
import { lineName, spotInitial, spotName } from "../view/names.js";
import { figure, signed } from "../view/words.js";
import { say } from "../words/speak.js";
import { isStale, write } from "./drawing.js";
import { nameVerdict, replayLink, saveReceipt } from "./fairness.js";
import { drawIdentity, drawResult, showHands } from "./felt.js";

/**
 * @typedef {import("../client/index.js").Round} Round
 * @typedef {import("../client/index.js").Table} Table
 */

const AMOUNTS = /** @type {const} */ (["stake", "commission", "returned"]);

export class History {
  #list = byId("history");
  #dialog = byId("past", HTMLDialogElement);
  #house;
  /** @type {Round | undefined} */
  #opened;

  /** @param {import("../client/index.js").House} house */
  constructor(house) {
    this.#house = house;
    onPress(byId("save-past"), () => this.#opened && saveReceipt(this.#opened));
    this.#dialog.addEventListener("close", () => this.#dialog.open || byId("past-round").replaceChildren());
  }

  /**
   * @param {Round[]} rounds Newest first.
   * @param {Table} table
   */
  draw(rounds, table) {
    byId("history-empty").hidden = rounds.length > 0;
    if (!isStale(this.#list, rounds.map(({ roundId }) => roundId))) return;
    this.#list.replaceChildren(...rounds.map((round) => drawEntry(round, () => this.#open(round, table))));
  }

  /**
   * @param {Round} round
   * @param {Table} table
   */
  async #open(round, table) {
    const [hands, checks] = [element("div", { class: "hands" }), element("div", { role: "status" })];
    const result = element("p", { class: "result-line" }, ...drawResult(round));
    const identity = element("p", { class: "identity" }, ...drawIdentity(round));
    showHands(new Hands(hands), round, table);
    this.#opened = round;
    write("past-title", say("table.round", { number: BigInt(round.number) }));
    byId("replay-past", HTMLAnchorElement).href = replayLink(round);
    const felt = element("div", { class: "felt" }, hands, result, identity);
    byId("past-round").replaceChildren(felt, drawPayouts(round), checks);
    this.#dialog.showModal();
    const verdict = await this.#house.check(round);
    checks.append(element("h3", { id: "past-verdict", "data-status": verdict.status }, nameVerdict(verdict)));
    checks.after(element("ul", { class: "checks" }, ...drawChecks(verdict.checks)));
  }
}

/**
 * @param {Round} round
 * @param {() => void} open
 */
function drawEntry(round, open) {
  const [winner, number, amount] = [readSpot(round.winner), BigInt(round.number), signed(BigInt(round.net), round)];
  const bead = { class: "bead", "data-spot": winner, role: "img", "aria-label": spotName(winner) };
  const button = element(
    "button",
    { type: "button" },
    element("span", bead, spotInitial(winner)),
    say("table.round", { number }),
    element("strong", {}, amount),
  );
  onPress(button, open);
  return element("li", {}, button);
}

/** @param {Round} round */
function drawPayouts(round) {
  const bets = readPayouts(round).map((payout) => {
    const { spot, line, result } = payout;
    const fate = [spotName(spot), say(`result.${result}`), lineName(line)].filter(Boolean).join(" · ");
    const amounts = AMOUNTS.filter((name) => name !== "commission" || payout.commission).map((name) =>
      element("span", {}, element("small", {}, say(`payout.${name}`)), ` ${figure(payout[name], round)}`),
    );
    return element("li", { "data-spot": spot }, element("strong", {}, fate), ...amounts);
  });
  return element("ul", { class: "paid" }, ...bets);
}
