/** In a rehearsal, the picker that chooses how the next round ends. */

import { readGame } from "../client/api/messages.js";
import { byId, element } from "../view/dom.js";

const WINNERS = { "": "Any result", player: "Player wins", banker: "Banker wins", tie: "Tie" };
/** @type {Record<import("../client/game/rules.js").Game, Record<string, string>>} */
const REASONS = {
  "punto-banco": { natural: "A natural" },
  "three-card": { three_faces: "Three faces", faces: "A win on faces" },
};

export class Rehearsal {
  #picker = byId("outcome", HTMLSelectElement);

  /** Empty if the round is left to chance, as it always is while the picker is hidden. */
  get outcome() {
    return this.#picker.value;
  }

  /** @param {import("../client/index.js").Table} table */
  setTable(table) {
    const game = readGame(table);
    if (this.#picker.dataset.game === game) return;
    this.#picker.dataset.game = game;
    const outcomes = Object.entries({ ...WINNERS, ...REASONS[game] });
    this.#picker.replaceChildren(...outcomes.map(([value, name]) => element("option", { value }, name)));
  }

  /** @param {string} outcome The one that was dealt. Another may have been picked while the slip was on its way. */
  spend(outcome) {
    if (this.outcome === outcome) this.#picker.value = "";
  }
}
