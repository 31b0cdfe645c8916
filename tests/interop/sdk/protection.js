import assert from "node:assert/strict";
import { test } from "node:test";

import { BadEvidence, parseAmount, verify } from "baccarat-client";
import { keys, visit } from "./setup.js";

const EUR = { currency: "EUR", decimals: 2 };
const inDays = (days) => new Date(Date.now() + days * 86_400_000);

test("a limit holds at once, and a higher one or none waits", async () => {
  const { house, playerId } = await visit();
  const limit = { playerId, period: "week", currency: "EUR" };
  assert.deepEqual((await house.getPlayer({ playerId })).limits, []);
  const set = await house.setLossLimit({ ...limit, amount: 0n });
  assert.deepEqual([set.changed, set.verified, (await verify(set.receipt, { keys })).verified], [true, true, true]);
  const slip = { playerId, tableId: "euros", bets: { tie: 20 } };
  await assert.rejects(house.play(slip), { reason: "LOSS_LIMIT_REACHED" });
  for (const amount of [5000, null]) {
    for (const changed of [true, false]) {
      const { player, ...change } = await house.setLossLimit({ ...limit, amount });
      const [{ left, nextAt, nextAmount }] = player.limits;
      assert.deepEqual([change.changed, change.verified], [changed, changed]);
      assert.deepEqual([left, nextAmount], ["0", amount?.toString()]);
      assert.ok(new Date(nextAt) > inDays(0.9));
    }
  }
  for (const wrong of [{}, { amount: -1 }, { amount: 0.5 }, { amount: "5" }, { amount: 5, period: "year" }]) {
    await assert.rejects(house.setLossLimit({ ...limit, ...wrong }), TypeError);
  }
});

test("an exclusion stops play, and a lost answer is no failure", async () => {
  const { house, playerId, network } = await visit();
  const first = await house.exclude({ playerId, until: inDays(1) });
  assert.equal((await verify(first.receipt, { keys })).verified, true);
  network.ExcludePlayer = async (deliver) => {
    delete network.ExcludePlayer;
    await deliver();
    throw new TypeError("lost");
  };
  const until = inDays(7);
  const { changed, player } = await house.exclude({ playerId, until });
  assert.deepEqual([first.verified, changed, new Date(player.excludedUntil)], [true, false, until]);
  await assert.rejects(house.play({ playerId, tableId: "euros", bets: { tie: 20 } }), { reason: "PLAYER_EXCLUDED" });
  await assert.rejects(house.exclude({ playerId, until: new Date("soon") }), TypeError);
});

test("a change that is neither signed as asked nor shown is bad evidence", async () => {
  const [{ house, playerId, network }, other] = [await visit(), await visit()];
  const soon = inDays(1).getTime();
  const changes = {
    ExcludePlayer: (client, id, more) => client.exclude({ playerId: id, until: new Date(soon + more) }),
    SetLossLimit: (client, id, amount) => client.setLossLimit({ playerId: id, period: "day", amount }),
  };
  for (const [method, change] of Object.entries(changes)) {
    const [earlier, foreign] = [await change(house, playerId, 100), await change(other.house, other.playerId, 200)];
    const forged = { ...foreign, receipt: foreign.receipt.replace(other.playerId, playerId) };
    for (const answer of [earlier, foreign, forged, { player: earlier.player }, { ...foreign, receipt: "" }]) {
      network[method] = () => answer;
      await assert.rejects(change(house, playerId, 200), BadEvidence);
    }
  }
});

test("a typed amount is read exactly or refused", () => {
  const KWD = { currency: "KWD", decimals: 3 };
  const read = { 50: 5000n, " 0.29 ": 29n, "12,5": 1250n, "1,250.50": 125050n, "1,000": 100000n, "５": 500n };
  for (const [text, amount] of Object.entries(read)) assert.equal(parseAmount(text, EUR), amount);
  assert.equal(parseAmount("90071992547409.91", EUR), 2n ** 53n - 1n);
  assert.equal(parseAmount("1,000.5", KWD), 1000500n);
  for (const text of ["", "-5", "1e3", "1.000", "0,500", "1.000,50", "1,00,0", "€5", "90071992547409.92"]) {
    assert.throws(() => parseAmount(text, EUR), RangeError, text);
  }
  assert.throws(() => parseAmount("1,000", KWD), RangeError);
  assert.throws(() => parseAmount("1.5", {}), /whole number/);
});
