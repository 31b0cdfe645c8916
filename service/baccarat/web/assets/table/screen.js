/** The table on the screen: each press goes to the seat, and each part is drawn from the seat's state. */

import { printable } from "../client/evidence/faults.js";
import { allowed, usesWallet } from "../client/index.js";
import { byId, element, enable, onPress } from "../view/dom.js";
import { tableName } from "../view/names.js";
import { figure, quantity, signed, sum } from "../view/words.js";
import { list, say } from "../words/speak.js";
import { Rack } from "./chips.js";
import { fitText, isStale, write } from "./drawing.js";
import { Fairness } from "./fairness.js";
import { Felt } from "./felt.js";
import { History } from "./history.js";
import { Layout } from "./layout.js";
import { drawNotice } from "./notice.js";
import { Protection } from "./protection.js";
import { Rehearsal } from "./rehearsal.js";
import { drawRoads } from "./roads.js";
import { showRules } from "./rules.js";

/**
 * @typedef {import("../client/index.js").State} State
 * @typedef {import("../client/index.js").Table} Table
 */

/** @type {[id: string, action: keyof import("../client/index.js").Allowed][]} */
const BUTTONS = [
  ["undo", "undo"],
  ["clear", "clear"],
  ["double", "double"],
  ["rebet", "rebet"],
  ["rebet-and-deal", "rebetAndDeal"],
  ["deal", "deal"],
];
const MINUTE_MS = 60_000;
const TICK_MS = 10_000;

export class Screen {
  rehearsal = new Rehearsal();
  #picker = byId("tables", HTMLSelectElement);
  #rack = new Rack();
  #felt = new Felt();
  #fairness = new Fairness();
  #seat;
  #isGuest;
  #layout;
  #history;
  #protection;
  /** @type {Table | null} */
  #drawnTable = null;

  /**
   * @param {import("../client/index.js").Seat} seat
   * @param {boolean} isGuest
   * @param {(tableId: string) => void} moveTo
   */
  constructor(seat, isGuest, moveTo) {
    this.#seat = seat;
    this.#isGuest = isGuest;
    this.#layout = new Layout(this.#rack, seat.add);
    this.#history = new History(seat.house);
    this.#protection = new Protection(seat);
    const presses = {
      undo: seat.undo,
      clear: seat.clear,
      double: seat.double,
      rebet: seat.rebet,
      "rebet-and-deal": () => seat.rebetAndDeal(this.rehearsal.ask()),
      deal: () => seat.deal(this.rehearsal.ask()),
      "open-rules": () => this.#drawnTable && showRules(this.#drawnTable, { haveChanged: false }),
      "open-board": () => this.#showBoard(!byId("table").classList.contains("shows-board")),
    };
    for (const [id, action] of Object.entries(presses)) onPress(byId(id), action);
    this.#picker.addEventListener("change", () => moveTo(this.#picker.value));
    addEventListener("resize", fitText);
    setInterval(() => drawSitting(seat.getState()), TICK_MS);
  }

  /**
   * @param {import("../client/index.js").Round} round
   * @param {Table} table
   */
  reveal(round, table) {
    return this.#felt.reveal(round, table);
  }

  draw() {
    const state = this.#seat.getState();
    const [{ table, slip, bet }, before, may] = [state, this.#drawnTable, allowed(state)];
    if (!table || !slip) return;
    this.#drawnTable = table;
    if (before?.tableId !== table.tableId) this.#showBoard(false);
    else if (before.rulesId !== table.rulesId) showRules(table, { haveChanged: true });

    byId("table").setAttribute("aria-busy", String(state.isLoading || Boolean(bet && bet.stage !== "unknown")));
    for (const [id, action] of BUTTONS) enable(byId(id), may[action]);
    write("total", slip.total ? figure(slip.total, table) : "");
    write("player", printable(state.playerId));
    this.#drawPicker(state, table, may.moveTo);
    this.#drawBalance(state, table);
    this.rehearsal.draw(table);
    this.#rack.draw(table);
    this.#felt.draw(state, may.add);
    this.#layout.draw(table, slip, state.felt, may.add);
    this.#fairness.draw(state);
    this.#history.draw(state.rounds, table);
    this.#protection.draw(state);
    drawNotice(state, this.#seat, this.#isGuest);
    drawRoads(state.rounds, table);
    drawSitting(state);
    fitText();
  }

  /**
   * @param {State} state
   * @param {Table} table
   * @param {boolean} mayMove
   */
  #drawPicker({ tables, isLoading }, table, mayMove) {
    // A table that is withdrawn is no longer listed, but the player is still at it.
    const names = new Map([...(tables ?? []), table].map((each) => [each.tableId, tableName(each)]));
    if (isStale(this.#picker, [...names])) {
      this.#picker.replaceChildren(...[...names].map(([value, name]) => element("option", { value }, name)));
    }
    if (!isLoading) this.#picker.value = table.tableId;
    // Disabling it while its own choice loads would take the keyboard's focus from it.
    this.#picker.disabled = !mayMove && !isLoading;
    write("table-name", tableName(table));
  }

  /**
   * @param {State} state
   * @param {Table} table
   */
  #drawBalance({ balance, walletTrouble }, table) {
    const credits = this.#isGuest ? "table.play_credits" : "table.credits";
    write("balance-name", say(usesWallet(table) ? "table.balance" : credits));
    write("balance", balance !== null ? figure(balance, table) : walletTrouble ? say("table.balance_unknown") : "…");
  }

  /** @param {boolean} isShown */
  #showBoard(isShown) {
    byId("table").classList.toggle("shows-board", isShown);
    byId("open-board").setAttribute("aria-expanded", String(isShown));
    fitText();
  }
}

/** @param {State} state */
function drawSitting({ sitting }) {
  if (!sitting) return;
  const minutes = Math.max(0, Math.floor((Date.now() - sitting.startedAt) / MINUTE_MS));
  const hours = minutes < 60 ? "" : `${quantity(Math.floor(minutes / 60), "hour")} `;
  const nets = sitting.nets.map((each) => signed(each.net, each, sum));
  write("time-played", hours + quantity(minutes % 60, "minute"));
  write("net-result", list(nets, "unit") || say("table.roads.no_rounds"));
}
