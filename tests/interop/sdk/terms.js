// Side bets, currencies, and what a table shows of them.

import assert from "node:assert/strict";
import { test } from "node:test";

import { SlipBuilder, formatAmount } from "baccarat-client";
import { given, post, refusal, visit } from "./setup.js";

const SIDES = { tableId: "sides", bets: { banker: 100, player_pair: 20, player_bonus: 40 } };
const failed = ({ played }) => played.checks.filter(({ status }) => status === "failed").map(({ name }) => name);

test("a player moves between both versions, and rebets side bets", async () => {
  const { house, playerId, reload } = await visit();
  const { round } = await house.play({ playerId, ...SIDES });
  // A new client is seated with that version 2 round as its receipt.
  assert.ok((await reload().play({ playerId, tableId: "main", bets: { tie: 20 } })).fair);
  const table = (await house.tables()).find(({ tableId }) => tableId === "sides");
  const slip = new SlipBuilder(table).rebet(round);
  assert.deepEqual(slip.bets, { banker: 100n, player_pair: 20n, player_bonus: 40n });
  assert.equal(slip.add("player_pair", 200).refused.message, "player pair takes at most 200");
  assert.ok((await house.play({ playerId, tableId: "sides", bets: slip.bets })).fair);
});

test("a refused slip is replayed when another tab's round reveals the seed", async () => {
  const { house, playerId, network } = await visit();
  const nets = [];
  for (let turn = 0; turn < 8; turn++) {
    // The other tab plays the very same slip, so its net is what the refused one would have made.
    network.PlayRound = async (_, slip) => {
      delete network.PlayRound;
      nets.push(Number((await post("GameService/PlayRound", { ...slip, requestId: `tab-${turn}` })).round.net));
      return refusal("failed_precondition", "COMMITMENT_STALE");
    };
    assert.ok((await house.play({ playerId, ...SIDES })).redrawn);
  }
  const { replayed, won, lost } = house.tally({ playerId });
  assert.deepEqual([replayed, won, lost], [8, ...[1, -1].map((sign) => nets.filter((net) => net * sign > 0).length)]);
});

test("terms that are shown otherwise than they are signed fail the slip", async () => {
  const { house, playerId } = await visit();
  const lies = [
    ["sides", (table) => (table.terms[1].lines[0].to = "1")],
    ["sides", (table) => delete table.terms[4].lines[1].when.margin],
    ["sides", (table) => table.terms[4].lines.reverse()],
    ["sides", (table) => table.terms.push(table.terms[0])],
    ["sides", (table) => (table.maxStake = "2000")],
    ["main", (table) => (table.terms[2].lines[0].pays = "9")],
    ["main", (table) => (table.spots[2].pays = "9")],
  ];
  for (const [tableId, lie] of lies) {
    const table = (await house.tables()).find((each) => each.tableId === tableId);
    lie(table);
    const error = await house.play({ playerId, tableId, table, bets: { tie: 20 } }).catch((thrown) => thrown);
    assert.deepEqual(failed(error), ["slip"], String(lie));
  }
});

test("a reply may not leave out a round's currency or a payout's spot", async () => {
  const { playerId, network, reload } = await visit();
  const house = reload({ token: given.adminKey });
  const play = () => house.play({ playerId, tableId: "euro", bets: { either_pair: 100 } });
  const { round, fair } = await play();
  assert.deepEqual([fair, formatAmount(round.totalStaked, round)], [true, "€1.00"]);
  for (const omit of [(it) => delete it.currency, (it) => delete it.decimals, (it) => delete it.payouts[0].spotId]) {
    network.PlayRound = async (deliver) => {
      const reply = await deliver();
      return omit(reply.round) && reply;
    };
    assert.deepEqual(failed(await play().catch((thrown) => thrown)), ["reply"]);
  }
});

test("a plain table's two lists of prices are each held against the round", async () => {
  const { playerId, network, reload } = await visit();
  for (const lie of [(it) => (it.spots[2].pays = "99"), (it) => (it.terms[2].lines[0].pays = "99")]) {
    network.ListTables = async (deliver) => {
      const reply = await deliver();
      return lie(reply.tables.find(({ tableId }) => tableId === "main")) && reply;
    };
    const error = await reload().play({ playerId, tableId: "main", bets: { tie: 20 } }).catch((thrown) => thrown);
    assert.deepEqual(failed(error), ["slip"]);
  }
});

test("amounts are shown exactly", () => {
  const euro = { currency: "EUR", decimals: 2 };
  const shown = [
    [["123450", {}], "123,450"],
    [["123450", euro], "€1,234.50"],
    [[123450n, euro, "de"], "1.234,50\u00a0€"],
    [[123450, { currency: "JPY", decimals: 0 }], "¥123,450"],
    [[-5, { currency: "EUR", decimals: 4 }], "-€0.0005"],
    [[2 ** 53 - 1, euro], "€90,071,992,547,409.91"],
    [[10n ** 24n + 1n, euro], "€10,000,000,000,000,000,000,000.01"],
    [[5, euro, "en", { signDisplay: "always" }], "+€0.05"],
    [[1000, euro, "en", { maximumFractionDigits: 0 }], "€10"],
    [[1000, euro, "en", { minimumFractionDigits: 4 }], "€10.0000"],
    [[1050, euro, "en", { minimumFractionDigits: 0, maximumFractionDigits: undefined }], "€10.5"],
    [[7, {}, "en", { minimumFractionDigits: 2 }], "7.00"],
  ];
  const tether = { currency: "USDT", decimals: 2 };
  shown.push([[-123450, tether], "-USDT\u00a01,234.50"], [[1250, { ...tether, currency: "mBTC" }, "de"], "12,50\u00a0mBTC"]);
  for (const [args, text] of shown) assert.equal(formatAmount(...args), text);
  for (const bad of [1.5, "1,000", "", undefined]) assert.throws(() => formatAmount(bad, euro), /must be a whole/);
});
