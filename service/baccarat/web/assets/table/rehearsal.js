/** In a rehearsal, the picker that chooses how the next round ends. */

import { readGame } from "../client/api/tables.js";
import { byId, element } from "../view/dom.js";
import { lineName, spotName } from "../view/names.js";
import { say } from "../words/speak.js";
import { isStale } from "./drawing.js";

const WINNERS = ["player", "banker", "tie"];
const REASONS = /** @type {const} */ ({ "punto-banco": ["natural"], "three-card": ["three_faces", "faces"] });

export class Rehearsal {
  #picker = byId("outcome", HTMLSelectElement);
  #asked = "";

  /** @param {import("../client/index.js").Table} table */
  draw(table) {
    if (!isStale(this.#picker, table.rulesId)) return;
    this.#picker.replaceChildren(
      drawOption("", say("table.rehearsal.any")),
      ...WINNERS.map((winner) => drawOption(winner, winner === "tie" ? say("outcome.tie") : nameWin(winner))),
      ...REASONS[readGame(table)].map((reason) => drawOption(reason, say(`table.rehearsal.${reason}`))),
      ...table.terms.flatMap(drawGroup),
    );
  }

  /** What to deal with. The round is left to chance while the picker is hidden. */
  ask() {
    this.#asked = this.#picker.value;
    return { outcome: this.#asked || undefined };
  }

  /** A choice serves one round. Another may have been picked while the slip was on its way. */
  spend() {
    if (this.#picker.value === this.#asked) this.#picker.value = "";
  }
}

/**
 * The outcomes of one spot that a winner does not already give.
 * @param {import("../client/index.js").OfferedSpot} offered
 */
function drawGroup({ spotId, lines }) {
  const [spot, isMain] = [spotName(spotId), WINNERS.includes(spotId)];
  const options = lines
    .filter(({ line, chance }) => chance.value && line !== "win" && !(isMain && line === "push"))
    .map(({ line }) => {
      const name = (lineName(line) || say("result.push")).toLowerCase();
      return drawOption(`${spotId}.${line}`, say("table.rehearsal.line", { spot, line: name }));
    });
  if (!isMain) options.unshift(drawOption(spotId, nameWin(spotId)));
  return options.length ? [element("optgroup", { label: spot }, ...options)] : [];
}

/** @param {string} spot */
function nameWin(spot) {
  return say("table.rehearsal.wins", { spot: spotName(spot) });
}

/**
 * @param {string} value
 * @param {string} name
 */
function drawOption(value, name) {
  return element("option", { value }, name);
}
