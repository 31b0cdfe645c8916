import assert from "node:assert/strict";
import { test } from "node:test";

import { refusal, visit } from "./setup.js";

const OPENING_BALANCE = 100_000n;
const tableId = "euros";

test("a reload after the wallet was debited gives the same round, and debits once", async () => {
  const { house, playerId, network, reload } = await visit();
  const first = await new Promise((resolve) => {
    network.PlayRound = (deliver) => new Promise(() => deliver().then(resolve));
    house.play({ playerId, tableId, bets: { banker: 100 } });
  });
  delete network.PlayRound;
  const { round, repeated, fair } = await reload().resume({ playerId });
  assert.deepEqual([round.roundId, repeated, fair], [first.round.roundId, true, true]);
  assert.equal(BigInt(await house.walletBalance({ playerId, tableId })), OPENING_BALANCE + BigInt(round.net));
});

test("an open wager is waited for, under the same request id", async () => {
  const { house, playerId, network } = await visit();
  const ids = [];
  network.PlayRound = (_, slip) => (ids.push(slip.requestId) > 1 ? null : refusal("failed_precondition", "WAGER_OPEN"));
  const { round, tally } = await house.play({ playerId, tableId, bets: { banker: 100 } });
  assert.deepEqual([ids, tally.unplayed], [[round.requestId, round.requestId], 0]);
});

test("the wallet's other refusals end the slip, and count as unplayed", async () => {
  const { house, playerId, network } = await visit();
  const reasons = ["WALLET_REFUSED", "WALLET_FAILED", "WAGER_CANCELLED", "WALLET_UNAVAILABLE"];
  const ids = [];
  for (const reason of reasons) {
    network.PlayRound = (_, slip) => ids.push(slip.requestId) && refusal("failed_precondition", reason);
    await assert.rejects(house.play({ playerId, tableId, bets: { banker: 100 } }), { name: "ApiError", reason });
  }
  assert.deepEqual([ids.length, new Set(ids).size, house.tally({ playerId }).unplayed], [4, 4, 4]);
});
