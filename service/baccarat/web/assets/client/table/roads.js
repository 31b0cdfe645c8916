/** The two scoreboards of a baccarat table, as cells to draw. Columns and rows count from 0, at the top left. */

import { readSpot } from "../api/messages.js";

/**
 * @typedef {Pick<import("../api/messages.js").Round, "number" | "winner">} Scored
 * @typedef {{column: number, row: number, winner: "player" | "banker" | "tie", number: string}} Bead
 *   `number` is its round's.
 * @typedef {Bead & {ties: number, leadingTies: number}} RoadCell
 *   `ties` followed this win. `leadingTies` came before any win, so only the first cell has them.
 */

export const ROAD_ROWS = 6;

/**
 * A cell for each round, oldest first, down one column and then the next.
 * @param {readonly Scored[]} rounds One player's, in any order.
 * @returns {Bead[]}
 */
export function beadPlate(rounds) {
  return [...rounds]
    .sort((one, other) => Number(one.number) - Number(other.number))
    .map(({ number, winner }, index) => ({
      column: Math.floor(index / ROAD_ROWS),
      row: index % ROAD_ROWS,
      winner: readSpot(winner),
      number,
    }));
}

/**
 * A cell for each win, oldest first, and a column for each streak. While there are only ties, one cell holds them,
 * and its winner is "tie".
 * @param {readonly Scored[]} rounds One player's, in any order.
 * @returns {RoadCell[]}
 */
export function bigRoad(rounds) {
  const beads = beadPlate(rounds);
  const leadingTies = beads.findIndex(({ winner }) => winner !== "tie");
  if (leadingTies < 0) return beads.slice(0, 1).map((bead) => ({ ...bead, ties: 0, leadingTies: beads.length }));

  /** @type {RoadCell[]} */
  const cells = [];
  const taken = new Set();
  /** @type {(column: number, row: number) => boolean} */
  const isFree = (column, row) => row < ROAD_ROWS && !taken.has(column * ROAD_ROWS + row);
  let [head, column, row] = [0, 0, 0];
  for (const bead of beads.slice(leadingTies)) {
    const last = cells[cells.length - 1];
    if (bead.winner === "tie") {
      last.ties++;
      continue;
    }
    if (bead.winner !== last?.winner) {
      while (!isFree(head, 0)) head++;
      [column, row] = [head, 0];
    } else if (column === head && isFree(column, row + 1)) {
      row++;
    } else {
      // A dragon tail: a streak that meets the bottom or an older tail turns right, and never down again.
      column++;
    }
    taken.add(column * ROAD_ROWS + row);
    cells.push({ ...bead, column, row, ties: 0, leadingTies: last ? 0 : leadingTies });
  }
  return cells;
}
