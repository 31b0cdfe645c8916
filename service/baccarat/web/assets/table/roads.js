/** The bead plate and the big road of a player's latest rounds at one table. */

import { readGame } from "../client/api/tables.js";
import { SIDES } from "../client/game/rules.js";
import { ROAD_ROWS, beadPlate, bigRoad } from "../client/index.js";
import { HISTORY_LENGTH } from "../client/table/state.js";
import { byId, element, svg } from "../view/dom.js";
import { spotInitial, spotName } from "../view/names.js";
import { figure } from "../view/words.js";
import { list, say } from "../words/speak.js";
import { isStale, write } from "./drawing.js";

/**
 * @typedef {import("../client/index.js").Round} Round
 * @typedef {import("../client/index.js").Bead} Bead
 * @typedef {import("../client/index.js").RoadCell} RoadCell
 * @typedef {Map<string, import("../client/game/rules.js").Side[]>} Pairs The sides that had one, by round number.
 */

/** In the drawing's own units. styles/roads.css scales it. */
const CELL = 24;
/** As on a casino's board: Banker's pair at the top left, and Player's at the bottom right. */
const PAIR_OFFSETS = { banker: -11.5, player: 3.5 };

/**
 * @param {Round[]} rounds Newest first.
 * @param {import("../client/index.js").Table} table
 */
export function drawRoads(rounds, table) {
  if (!isStale(byId("roads"), rounds.map(({ roundId }) => roundId))) return;
  const shown = inWholeColumns(rounds);
  const [beads, road] = [beadPlate(shown), bigRoad(shown)];
  const pairs = new Map(readGame(table) === "punto-banco" ? shown.map((round) => [round.number, pairsOf(round)]) : []);
  draw("bead-plate", beads, drawBead, pairs, say("table.roads.bead_plate"), tellBeads(beads, pairs));
  draw("big-road", road, drawRing, pairs, say("table.roads.big_road"), tellStreaks(road));
  const totals = [...SIDES, "tie"].map(
    (side) => `${spotName(side)} ${figure(beads.filter(({ winner }) => winner === side).length)}`,
  );
  write("road-totals", totals.join(" · "));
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

/** @param {Round} round */
function pairsOf(round) {
  return SIDES.filter((side) => {
    const [[first], [second]] = round[`${side}Hand`].cards;
    return first === second;
  });
}

/**
 * @template {Bead} Cell
 * @param {string} id
 * @param {Cell[]} cells
 * @param {(cell: Cell) => SVGElement[]} drawCell Around the cell's centre.
 * @param {Pairs} pairs
 * @param {string} road Its name.
 * @param {string[]} told For a screen reader.
 */
function draw(id, cells, drawCell, pairs, road, told) {
  const columns = Math.max(1, ...cells.map(({ column }) => column + 1));
  const marks = cells.map((cell) => {
    const transform = `translate(${(cell.column + 0.5) * CELL} ${(cell.row + 0.5) * CELL})`;
    const dots = (pairs.get(cell.number) ?? []).map(drawPair);
    return svg("g", { transform, "data-spot": cell.winner }, ...drawCell(cell), ...dots);
  });
  const sheet = element("div", {}, svg("svg", { viewBox: `0 0 ${columns * CELL} ${ROAD_ROWS * CELL}` }, ...marks));
  sheet.style.setProperty("--columns", String(columns));
  const [paper, rounds] = [byId(id), list(told, "unit") || say("table.roads.no_rounds")];
  paper.setAttribute("aria-label", say("table.roads.told", { road, rounds }));
  paper.replaceChildren(sheet);
  paper.scrollLeft = 0;
}

/** @param {Bead} bead */
function drawBead({ winner }) {
  return [svg("circle", { r: "10.5" }), svg("text", {}, spotInitial(winner))];
}

/**
 * The letter is for those who cannot tell the colours apart.
 * @param {RoadCell} cell
 */
function drawRing({ winner, ties, leadingTies }) {
  const tied = ties + leadingTies;
  const parts = [svg("circle", { r: "9" }), svg("text", {}, spotInitial(winner))];
  if (tied) parts.push(svg("path", { d: "M-10 10-5 5M5-5 10-10" }));
  if (tied > 1) parts.push(svg("text", { class: "ties", x: "8", y: "-6" }, figure(tied)));
  return parts;
}

/** @param {import("../client/game/rules.js").Side} side */
function drawPair(side) {
  const offset = String(PAIR_OFFSETS[side]);
  return svg("rect", { class: "pair", "data-spot": side, x: offset, y: offset, width: "8", height: "8", rx: "4" });
}

/**
 * @param {Bead[]} beads
 * @param {Pairs} pairs
 */
function tellBeads(beads, pairs) {
  return beads.map(({ winner, number }) => {
    const extra = list((pairs.get(number) ?? []).map((side) => spotName(`${side}_pair`)));
    return extra ? say("table.roads.with", { result: spotName(winner), extra }) : spotName(winner);
  });
}

/** @param {RoadCell[]} road */
function tellStreaks(road) {
  /** @type {RoadCell[][]} */
  const streaks = [];
  for (const [index, cell] of road.entries()) {
    if (cell.winner !== road[index - 1]?.winner) streaks.push([]);
    streaks[streaks.length - 1].push(cell);
  }
  const tellTies = (/** @type {number} */ count) => (count ? say("table.roads.ties", { count }) : "");
  const told = streaks.flatMap((streak) => {
    const [{ winner, leadingTies }] = streak;
    const result = say("table.roads.wins", { count: streak.length, side: spotName(winner) });
    const extra = tellTies(streak.reduce((sum, cell) => sum + cell.ties, 0));
    return [tellTies(leadingTies), winner === "tie" ? "" : extra ? say("table.roads.with", { result, extra }) : result];
  });
  return told.filter(Boolean);
}
