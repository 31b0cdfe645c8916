/** The bead plate and the big road of a player's latest rounds at one table. */

import { ROAD_ROWS, beadPlate, bigRoad } from "../client/index.js";
import { byId, svg } from "../view/dom.js";
import { SPOT_NAMES, count } from "../view/words.js";
import { HISTORY_LENGTH } from "./history.js";

/**
 * @typedef {import("../client/index.js").Round} Round
 * @typedef {import("../client/index.js").Bead} Bead
 * @typedef {import("../client/index.js").RoadCell} RoadCell
 */

/** In pixels. styles/roads.css rules the paper to match. */
const CELL = 24;

/** @param {Round[]} rounds Newest first. */
export function showRoads(rounds) {
  const [panel, ids] = [byId("roads"), rounds.map(({ roundId }) => roundId).join()];
  // Drawing the same roads again would scroll them back.
  if (panel.dataset.ids === ids) return;
  panel.dataset.ids = ids;
  const shown = inWholeColumns(rounds);
  const [beads, road] = [beadPlate(shown), bigRoad(shown)];
  draw("bead-plate", beads, drawBead, `Bead plate, oldest first: ${tellBeads(beads) || "no rounds yet"}`);
  draw("big-road", road, drawRing, `Big road, oldest first: ${tellStreaks(road) || "no rounds yet"}`);
  const totals = Object.entries(SPOT_NAMES).map(
    ([side, name]) => `${name} ${beads.filter(({ winner }) => winner === side).length}`,
  );
  byId("road-totals").textContent = totals.join(" · ");
}

/**
 * Once the history is full, old rounds leave a column at a time, so that the beads do not move with every deal.
 * @param {Round[]} rounds
 */
function inWholeColumns(rounds) {
  if (rounds.length < HISTORY_LENGTH) return rounds;
  const oldest = Number(rounds[rounds.length - 1].number);
  const first = Math.ceil((oldest - 1) / ROAD_ROWS) * ROAD_ROWS + 1;
  return rounds.filter(({ number }) => Number(number) >= first);
}

/**
 * @template {Bead} Cell
 * @param {string} id
 * @param {Cell[]} cells
 * @param {(cell: Cell) => SVGElement[]} drawCell Around the cell's centre.
 * @param {string} label
 */
function draw(id, cells, drawCell, label) {
  const columns = Math.max(0, ...cells.map(({ column }) => column + 1));
  const marks = cells.map((cell) => {
    const transform = `translate(${(cell.column + 0.5) * CELL} ${(cell.row + 0.5) * CELL})`;
    return svg("g", { transform, "data-spot": cell.winner }, ...drawCell(cell));
  });
  const paper = byId(id);
  paper.setAttribute("aria-label", label);
  paper.replaceChildren(svg("svg", { width: `${columns * CELL}`, height: `${ROAD_ROWS * CELL}` }, ...marks));
  paper.scrollLeft = ((cells.at(-1)?.column ?? 0) + 2) * CELL - paper.clientWidth;
}

/** @param {Bead} bead */
function drawBead({ winner }) {
  return [svg("circle", { r: "10" }), svg("text", {}, SPOT_NAMES[winner].charAt(0))];
}

/**
 * The letter is for those who cannot tell the colours apart.
 * @param {RoadCell} cell
 */
function drawRing({ winner, ties, leadingTies }) {
  const tied = ties + leadingTies;
  const parts = [svg("circle", { r: "8.5" }), svg("text", {}, SPOT_NAMES[winner].charAt(0))];
  if (tied) parts.push(svg("path", { d: "M-10 10-5 5M5-5 10-10" }));
  if (tied > 1) parts.push(svg("text", { class: "ties", x: "8", y: "7" }, String(tied)));
  return parts;
}

/** @param {Bead[]} beads */
function tellBeads(beads) {
  return beads.map(({ winner }) => SPOT_NAMES[winner]).join(", ");
}

/** @param {RoadCell[]} road */
function tellStreaks(road) {
  /** @type {RoadCell[][]} */
  const streaks = [];
  for (const [index, cell] of road.entries()) {
    if (cell.winner !== road[index - 1]?.winner) streaks.push([]);
    streaks[streaks.length - 1].push(cell);
  }
  const told = streaks.map((streak) => {
    const [{ winner, leadingTies }] = streak;
    const ties = streak.reduce((sum, cell) => sum + cell.ties, 0);
    const wins = count(streak.length, `${SPOT_NAMES[winner]} win`) + (ties ? ` with ${count(ties, "tie")}` : "");
    return [leadingTies && count(leadingTies, "tie"), winner !== "tie" && wins];
  });
  return told.flat().filter(Boolean).join(", ");
}
