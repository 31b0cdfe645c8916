/** What the player presses and reads around the felt: the picker, the spots and the buttons. */

import { byId, element, enable, onPress } from "../view/dom.js";
import { figure } from "../view/words.js";
import { showHistory } from "./history.js";
import { Layout } from "./layout.js";
import { Rehearsal } from "./rehearsal.js";
import { showRoads } from "./roads.js";

/**
 * @typedef {import("../client/api/messages.js").Table} Table
 *
 * @typedef {object} Standing Where the player stands.
 * @property {import("./seat.js").Seat} seat
 * @property {Table} table
 * @property {import("../client/index.js").SlipBuilder} slip
 * @property {import("../client/api/messages.js").Round | null} settled
 * @property {import("../client/index.js").Pending | null} unfinished
 * @property {string | undefined} excludedUntil
 * @property {boolean} isBusy
 * @property {boolean} isPaced
 */

export class Controls {
  rehearsal = new Rehearsal();
  #picker = byId("tables", HTMLSelectElement);
  #layout;

  /**
   * @param {Record<string, () => void>} buttons By their ids.
   * @param {(spot: string, chip: bigint) => void} onChip
   * @param {(tableId: string) => void} onTable
   */
  constructor(buttons, onChip, onTable) {
    this.#layout = new Layout(onChip);
    for (const [id, action] of Object.entries(buttons)) onPress(byId(id), action);
    this.#picker.addEventListener("change", () => onTable(this.#picker.value));
  }

  /**
   * @param {Table} table
   * @param {Table[]} tables
   */
  setTable(table, tables) {
    this.#picker.replaceChildren(...tables.map((each) => element("option", { value: each.tableId }, each.name)));
    this.#picker.value = table.tableId;
    this.#layout.setTable(table);
    this.rehearsal.setTable(table);
  }

  /** @param {Standing} standing */
  show({ seat, table, slip, settled, unfinished, excludedUntil, isBusy, isPaced }) {
    const { total } = slip;
    const takesChips = !isBusy && !unfinished && !excludedUntil && table.open;
    this.#layout.show(slip.spots, settled, takesChips);
    if (!isBusy) this.#picker.value = table.tableId;
    this.#picker.disabled = unfinished !== null;
    showRoads(seat.rounds);
    showHistory(seat.rounds);
    byId("table").setAttribute("aria-busy", String(isBusy));
    byId("total").textContent = total ? figure(total, table) : "";
    enable(byId("undo"), takesChips && slip.canUndo);
    enable(byId("clear"), takesChips && total > 0n);
    enable(byId("rebet"), takesChips && seat.rounds.length > 0);
    enable(byId("deal"), takesChips && total > 0n && !isPaced);
  }
}
