// Playing, reading and verifying, at an honest service with API keys.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

import { ApiError, Unreadable, connect, verify } from "baccarat-client";
import { given, keys, post, refusal, url, visit } from "./setup.js";

const SLIP = { tableId: "main", bets: { banker: 100 } };
const statusOf = ({ checks }, wanted) => checks.find(({ name }) => name === wanted).status;

test("a round is fair, takes one call, and verifies offline with its proofs", async () => {
  const { house, playerId, sent } = await visit();
  const seat = await house.seat({ playerId });
  const played = await house.play({ playerId, tableId: "main", bets: { banker: 100, tie: 20n, player: 0 } });
  const { round, clientSeed, commitment } = played;
  assert.deepEqual([played.fair, played.rehearsal, played.tally.unplayed], [true, false, 0]);
  assert.deepEqual([commitment, clientSeed], [seat.commitment, round.fairness.clientSeed]);
  assert.deepEqual([round.totalStaked, BigInt(round.balance)], ["120", BigInt(seat.balance) + BigInt(round.net)]);
  sent.length = 0;
  assert.ok((await house.play({ playerId, ...SLIP })).fair);
  assert.deepEqual(sent, ["PlayRound"]);

  const evidence = await house.evidence(round);
  assert.deepEqual(new Set(evidence.checks.map(({ status }) => status)), new Set(["held"]));
  writeFileSync("evidence.json", evidence.file);
  const saved = Buffer.from(`\ufeff${evidence.file.replaceAll("\n", "\r\n")}`, "utf16le");
  for (const document of [round.receipt, round, { round }, played, evidence.file, saved]) {
    const verdict = await verify(document, { keys, commitment, clientSeed });
    assert.deepEqual([verdict.verified, statusOf(verdict, "fairness")], [true, "held"]);
  }
  const failures = {
    reply: [{ ...round, net: "1" }, { keys }],
    signature: [round.receipt, { keys: given.otherKey }],
    fairness: [round.receipt, { keys, commitment, clientSeed: "another" }],
    inclusion: [evidence.file.replace(/index (\d+)/, (_, index) => `index ${index - 1}`), { keys }],
    format: [round.receipt.replace('"winner"', '"loser"'), { keys }],
  };
  for (const [check, args] of Object.entries(failures)) {
    const verdict = await verify(...args);
    assert.deepEqual([verdict.verified, statusOf(verdict, check)], [false, "failed"], check);
  }
  await assert.rejects(verify("not JSON", { keys }), Unreadable);
  await assert.rejects(verify(round.receipt, {}), /keys must hold/);
});

test("a seed that the caller gives is played, and is not called fair", async () => {
  const { house, playerId } = await visit();
  const { round, verified, fair, clientSeed } = await house.play({ playerId, ...SLIP, clientSeed: "zoë" });
  assert.deepEqual([verified, fair, clientSeed, round.fairness.clientSeed], [true, false, "zoë", "zoë"]);
});

test("the history comes in pages, whose rounds can be checked after a reload", async () => {
  const { house, playerId, reload } = await visit();
  for (let count = 0; count < 5; count++) await house.play({ playerId, ...SLIP });
  const pages = [];
  let pageToken;
  do {
    const page = await house.history({ playerId, pageSize: 2, pageToken });
    pages.push(page.rounds);
    pageToken = page.nextPageToken;
  } while (pageToken);
  assert.equal(pages.map((rounds) => rounds.map(({ number }) => number)).join(" "), "5,4 3,2 1");
  assert.equal(statusOf(await reload().check(pages[2][0]), "fairness"), "held");
  assert.equal(statusOf(await reload({ storage: undefined }).check(pages[2][0]), "fairness"), "not checked");
});

test("a refusal is typed, and a stake that the table forbids is not held against the house", async () => {
  const { house, playerId } = await visit();
  const error = await house.play({ playerId, ...SLIP, bets: { banker: 101 } }).catch((thrown) => thrown);
  assert.ok(error instanceof ApiError);
  assert.deepEqual([error.code, error.reason, error.field], ["invalid_argument", "STAKE_OFF_STEP", "bets[0].stake"]);
  assert.deepEqual([house.pending({ playerId }), house.tally({ playerId }).unplayed], [null, 0]);
  await assert.rejects(house.play({ playerId, ...SLIP, bets: { dragon: 100 } }), { reason: "SPOT_UNKNOWN", message: /dragon/ });
  await assert.rejects(house.rehearse({ playerId, tableId: "main", outcome: "tie" }), /started with --rehearsal/);
  assert.equal(house.pending({ playerId }), null);
});

test("bad input is refused before a slip is sent", async () => {
  const { house, playerId, sent, reload } = await visit();
  for (const stake of [1.5, -20, "100", NaN, null, 2 ** 53, 2n ** 64n]) {
    await assert.rejects(house.play({ playerId, ...SLIP, bets: { tie: stake } }), /stake on "tie" must be a whole/);
  }
  for (const bets of [undefined, {}, { tie: 0 }, [{ spot: "tie", stake: 20 }]]) {
    await assert.rejects(house.play({ playerId, ...SLIP, bets }), /bets must give a stake by spot/);
  }
  await assert.rejects(house.play(SLIP), /playerId is needed/);
  await assert.rejects(house.play({ playerId, ...SLIP, clientSeed: 7 }), /clientSeed must be text/);
  await assert.rejects(house.play({ playerId, ...SLIP, tableId: "mian" }), { reason: "TABLE_NOT_FOUND", message: /main/ });
  await assert.rejects(house.play({ playerId, ...SLIP, commitment: "0".repeat(64) }), { reason: "COMMITMENT_STALE" });
  await assert.rejects(reload({ keys: keys.slice(0, -4) }).play({ playerId, ...SLIP }), Unreadable);
  await assert.rejects(reload({ keys: given.otherKey }).play({ playerId, ...SLIP }), { name: "BadEvidence" });
  assert.ok(!sent.includes("PlayRound"));
  for (const bad of [undefined, "", "localhost:8080", "/baccarat"]) assert.throws(() => connect({ url: bad }), /url must/);
  for (const none of ["", [], null]) assert.throws(() => connect({ url, keys: none }), /keys must hold/);
  assert.throws(() => connect({ url, storage: new Map() }), /storage needs/);
});

test("a token function is asked again when its token has expired", async () => {
  const { playerId, token, network, reload } = await visit();
  const house = reload({ token: async ({ expired }) => (expired ? token : "old") });
  network.SeatPlayer = () => delete network.SeatPlayer && refusal("unauthenticated", "TOKEN_EXPIRED");
  assert.equal((await house.seat({ playerId })).balance, "100000");
  const failing = reload({ token: () => Promise.reject(new Error("logged out")) });
  await assert.rejects(failing.tables(), /the token function failed: Error: logged out/);
});

test("a backend's key plays for several players at once, at a host table", async () => {
  const house = connect({ url, token: given.adminKey });
  const players = ["ann", "bo", "cy"];
  const played = await Promise.all(players.map((playerId) => house.play({ playerId, ...SLIP, tableId: "hosted" })));
  assert.deepEqual(
    played.map(({ round, fair }) => [round.playerId, fair, round.balance]),
    players.map((playerId) => [playerId, true, undefined]),
  );
  assert.equal((await post("GameService/ListRounds", { playerId: "bo" })).rounds.length, 1);
});
