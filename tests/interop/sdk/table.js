// The slip builder and the roads.

import assert from "node:assert/strict";
import { test } from "node:test";

import { SlipBuilder, beadPlate, bigRoad } from "baccarat-client";
import { visit } from "./setup.js";

const { house, playerId } = await visit();
const table = (await house.tables()).find(({ tableId }) => tableId === "shoe");
const empty = new SlipBuilder(table);

test("a slip adds, clears and undoes, and leaves the builder that it came from alone", () => {
  const slip = empty.add("tie", 20).add("banker", "100").add("tie", 200n);
  assert.deepEqual([slip.bets, slip.total, slip.canUndo], [{ banker: 100n, tie: 220n }, 320n, true]);
  assert.deepEqual(slip.spots[2], { spot: "tie", stake: 220n, minStake: 100n, maxStake: 1000n, stakeStep: 20n });
  assert.deepEqual(slip.clear().bets, {});
  assert.deepEqual(slip.clear().clear().undo().undo().bets, { banker: 100n, tie: 20n });
  assert.deepEqual([empty.bets, empty.canUndo, empty.undo().bets], [{}, false, {}]);
});

test("a chip past the maximum or the balance is refused, and leaves nothing to undo", () => {
  const slip = empty.add("player", 1000, 1000);
  const [over, broke] = [slip.add("player", 20), slip.add("tie", 20, "1000")];
  assert.deepEqual([slip.refused, over.bets, broke.bets, over.undo().bets], [null, slip.bets, slip.bets, {}]);
  assert.deepEqual([over.refused.message, over.refused.spot], ["player takes at most 1,000", "player"]);
  assert.deepEqual([broke.refused.reason, broke.refused.limit], ["CREDITS_TOO_FEW", 1000n]);
  assert.equal(over.add("tie", 20).refused, null);
});

test("its problem is the refusal that the service gives", async () => {
  for (const stake of [20, 99, 100, 110, 1000, 1001, 1020]) {
    const slip = new SlipBuilder(table, { player: 100, tie: stake });
    const { reason } = await house.play({ playerId, tableId: "shoe", bets: slip.bets }).catch((error) => error);
    assert.equal(slip.problem()?.reason, reason);
  }
});

test("a rebet replaces the stakes, and new terms keep them", async () => {
  const { round } = await house.play({ playerId, tableId: "shoe", bets: { banker: 200, tie: 100 } });
  const slip = empty.add("player", 100).rebet(round);
  assert.deepEqual([slip.bets, slip.undo().bets], [{ banker: 200n, tie: 100n }, { player: 100n }]);
  assert.equal(empty.rebet(round, 299).refused.reason, "CREDITS_TOO_FEW");
  const lowered = slip.at({ ...table, terms: table.terms.map((each) => ({ ...each, maxStake: "100" })) });
  assert.deepEqual([lowered.problem().spot, lowered.undo().problem(), lowered.clear().total], ["banker", null, 0n]);
});

test("the spots are the table's, whatever their ids", () => {
  const ids = ["player_pair", "constructor", "__proto__"];
  const slip = new SlipBuilder({ ...table, terms: ids.map((spotId) => ({ ...table.terms[0], spotId })) });
  for (const id of ids) assert.deepEqual(Object.entries(slip.add(id, 20).add(id, 20).bets), [[id, 40n]]);
  assert.throws(() => slip.add("banker", 20), /no spot "banker"/);
});

test("an amount must be whole, and only the last 200 changes can be undone", () => {
  for (const bad of [-20, 0.5, NaN, "", "1e3", 1e17, null, undefined]) {
    assert.throws(() => empty.add("tie", bad), /must be a whole number/);
  }
  let slip = empty;
  for (let chip = 0; chip < 250; chip++) slip = slip.add("tie", 1);
  while (slip.canUndo) slip = slip.undo();
  assert.equal(slip.total, 50n);
});

const WINNERS = { P: "WINNER_PLAYER", B: "WINNER_BANKER", T: "WINNER_TIE" };

/** Newest first, as `history` gives them. */
function rounds(letters) {
  return [...letters].map((letter, index) => ({ number: String(index + 1), winner: WINNERS[letter] })).reverse();
}

/** The rows, with a slash between them. */
function drawn(cells) {
  const rows = [];
  for (const { row, column, winner } of cells) (rows[row] ??= [])[column] = winner[0].toUpperCase();
  return rows.map((row) => Array.from(row, (letter) => letter ?? ".").join("")).join("/");
}

test("the bead plate fills columns of six, oldest first", () => {
  const given = Object.freeze(rounds("PBTPPBBTPPPBT"));
  assert.equal(drawn(beadPlate(given)), "PBT/BT/TP/PP/PP/BB");
  assert.deepEqual(beadPlate(given.toReversed()), beadPlate(given));
  assert.deepEqual([beadPlate([]), bigRoad([])], [[], []]);
});

test("the big road gives a streak a column, and a tail where it runs out of room", () => {
  const [P, B] = ["P", "B"].map((letter) => (length) => letter.repeat(length));
  assert.equal(drawn(bigRoad(rounds("PPTPBTP"))), "PBP/P/P");
  assert.equal(drawn(bigRoad(rounds(B(8) + P(1)))), "BP/B/B/B/B/BBB");
  // The second tail runs along the first, and stays in its row past the end of it.
  assert.equal(drawn(bigRoad(rounds(B(7) + P(8) + B(5)))), "BPB/BPB/BPB/BPBB/BPPPP/BB");
  // The sixth tail runs along the top, so the next streak starts beyond it.
  const stacked = B(11) + P(9) + B(7) + P(5) + B(3) + P(3) + B(2);
  assert.equal(drawn(bigRoad(rounds(stacked))), "BPBPBPPPB/BPBPBB..B/BPBPPP/BPBBBB/BPPPPP/BBBBBB");
});

test("ties mark the win before them, and leading ties the first cell", () => {
  const ties = (letters) => bigRoad(rounds(letters)).map((cell) => [cell.winner, cell.leadingTies, cell.ties]);
  assert.deepEqual(ties("TT"), [["tie", 2, 0]]);
  assert.deepEqual(ties("TTBT"), [["banker", 2, 1]]);
  assert.deepEqual(ties("TPPTTT"), [["player", 1, 0], ["player", 0, 3]]);
});

test("no run of streaks loses a round or puts two in one cell", () => {
  const lengths = [1, 3, 6, 7, 13];
  for (let code = 0; code < lengths.length ** 7; code += 31) {
    const digits = [...code.toString(lengths.length).padStart(7, "0")];
    const letters = digits.map((digit, index) => "PB"[index % 2].repeat(lengths[digit])).join("T");
    const road = bigRoad(rounds(letters));
    assert.equal(road.reduce((sum, { ties }) => sum + 1 + ties, 0), letters.length);
    assert.equal(drawn(road).replace(/[./]/g, "").length, road.length);
    assert.ok(road.every(({ row }) => row < 6));
  }
});
