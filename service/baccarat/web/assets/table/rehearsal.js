/** In a rehearsal, the picker that chooses how the next round ends. */

import { readGame, showName } from "../client/api/tables.js";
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
    if (this.#picker.dataset.rulesId === table.rulesId) return;
    this.#picker.dataset.rulesId = table.rulesId;
    const outcomes = Object.entries({ ...WINNERS, ...REASONS[readGame(table)] }).map(drawOption);
    this.#picker.replaceChildren(...outcomes, ...table.terms.flatMap(drawGroup));
  }

  /** @param {string} outcome The one that was dealt. Another may have been picked while the slip was on its way. */
  spend(outcome) {
    if (this.outcome === outcome) this.#picker.value = "";
  }
}

/**
 * The outcomes of one spot that a winner does not already give.
 * @param {import("../client/index.js").OfferedSpot} offered
 */
function drawGroup({ spotId, name, lines }) {
  const isMain = Object.hasOwn(WINNERS, spotId);
  const outcomes = lines
    .filter(({ line, chance }) => chance.value && line !== "win" && !(isMain && line === "push"))
    .map(({ line }) => [`${spotId}.${line}`, `${name}: ${showName(line).toLowerCase()}`]);
  if (!isMain) outcomes.unshift([spotId, `${name} wins`]);
  return outcomes.length ? [element("optgroup", { label: name }, ...outcomes.map(drawOption))] : [];
}

/** @param {string[]} outcome Its value and its name. */
function drawOption([value, name]) {
  return element("option", { value }, name);
}
