// A slip plays once, over a network that loses calls.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { BadEvidence, OutcomeUnknown, SlipPending } from "baccarat-client";
import { post, visit } from "./setup.js";

const SLIP = { tableId: "main", bets: { banker: 100 } };
const cutOff = () => Promise.reject(new TypeError("fetch failed"));

/** The page closes with a slip on its way. `deliver` lets the slip arrive. */
async function visitAndVanish() {
  const page = await visit();
  const deliver = await new Promise((resolve) => {
    page.network.PlayRound = (deliver) => new Promise(() => resolve(deliver));
    page.house.play({ playerId: page.playerId, ...SLIP });
  });
  delete page.network.PlayRound;
  return { ...page, house: page.reload(), deliver };
}

const countRounds = async ({ house, playerId }) => (await house.history({ playerId })).rounds.length;

describe("retries", { concurrency: true }, () => {
  test("a lost reply is asked for again", async () => {
    const page = await visit();
    page.network.PlayRound = (deliver) => delete page.network.PlayRound && deliver().then(cutOff);
    const { fair, repeated } = await page.house.play({ playerId: page.playerId, ...SLIP });
    assert.deepEqual([fair, repeated, await countRounds(page)], [true, true, 1]);
  });

  test("a long silence leaves the slip pending, and no other is sent", async () => {
    const { house, playerId, network } = await visit();
    network.PlayRound = (deliver) => deliver().then(cutOff);
    const error = await house.play({ playerId, ...SLIP }).catch((thrown) => thrown);
    assert.ok(error instanceof OutcomeUnknown);
    const { requestId, bets } = house.pending({ playerId });
    assert.deepEqual([requestId, bets, house.tally({ playerId }).unplayed], [error.requestId, { banker: 100n }, 0]);
    await assert.rejects(house.play({ playerId, ...SLIP }), SlipPending);
    const { round, tally } = await house.cancel({ playerId });
    assert.deepEqual([round.requestId, round.number, tally.unplayed], [requestId, "1", 0]);
  });

  test("a double click plays once", async () => {
    const page = await visit();
    const both = await Promise.allSettled([1, 2].map(() => page.house.play({ playerId: page.playerId, ...SLIP })));
    assert.deepEqual([both[0].value.fair, both[1].reason.name, await countRounds(page)], [true, "SlipPending", 1]);
  });

  test("a reload finds the round of a lost reply, though a bad token comes in between", async () => {
    const { house, playerId, reload, deliver } = await visitAndVanish();
    const { round } = await deliver();
    const shutOut = { name: "OutcomeUnknown", reason: "CREDENTIAL_INVALID" };
    await assert.rejects(reload({ token: "stale" }).resume({ playerId }), shutOut);
    const played = await house.resume({ playerId });
    assert.deepEqual([played.round, played.fair, played.clientSeed], [round, true, round.fairness.clientSeed]);
    assert.deepEqual([house.pending({ playerId }), await house.resume({ playerId })], [null, null]);
  });

  test("a reload plays a lost slip, and only for its own player and storage", async () => {
    const { house, playerId, reload } = await visitAndVanish();
    assert.equal(await house.resume({ playerId: "another" }), null);
    assert.equal(reload({ storage: undefined }).pending({ playerId }), null);
    assert.equal((await house.resume({ playerId })).round.number, "1");
  });

  test("a refused retry is made final", async () => {
    const { house, playerId, deliver } = await visitAndVanish();
    const bets = [{ spot: "SPOT_TIE", stake: 20 }];
    await post("GameService/PlayRound", { playerId, requestId: "other-tab", tableId: "main", bets });
    assert.equal(await house.resume({ playerId }), null);
    assert.equal((await deliver()).details[0].debug.reason, "REQUEST_CANCELLED");
  });

  test("only the slip's own signed cancellation ends it", async () => {
    const { house, playerId, network, sent, deliver } = await visitAndVanish();
    const other = await post("GameService/CancelRequest", { playerId, requestId: "other" });
    const forged = other.receipt.replace('"other"', `"${house.pending({ playerId }).requestId}"`);
    sent.length = 0;
    for (const receipt of [undefined, other.receipt, forged]) {
      network.CancelRequest = () => ({ cancelled: true, receipt });
      await assert.rejects(house.cancel({ playerId }), BadEvidence);
      assert.ok(house.pending({ playerId }).withdrawn);
    }
    delete network.CancelRequest;
    assert.equal(await house.resume({ playerId }), null);
    assert.deepEqual([house.pending({ playerId }), sent.includes("PlayRound")], [null, false]);
    assert.equal((await deliver()).details[0].debug.reason, "REQUEST_CANCELLED");
  });
});
