import assert from "node:assert/strict";
import { test } from "node:test";

import { post, visit } from "./setup.js";

const tableId = "main";
// Whoever wins, this loses something, unless it is a tie.
const bets = { player: 100, banker: 100, tie: 20 };

test("a token pages through its player's statement, and each round is verified", async () => {
  const { house, playerId, reload } = await visit();
  const rounds = [];
  while (!(rounds.at(-1)?.net < 0)) rounds.push((await house.play({ playerId, tableId, bets })).round);
  const lost = rounds.at(-1);
  await post("SupportService/RefundRound", { roundId: lost.roundId, reason: "for staff alone" });
  await house.setLossLimit({ playerId, period: "day", amount: 500 });

  const events = [];
  let pageToken = "";
  do {
    const page = await reload().statement({ playerId, pageSize: 2, pageToken });
    assert.ok(page.events.length <= 2);
    events.push(...page.events);
    pageToken = page.nextPageToken;
  } while (pageToken);

  const kinds = ["limit", "refund", ...rounds.map(() => "round"), "transfer"];
  assert.deepEqual(events.map(({ kind }) => kind), kinds.map((kind) => `EVENT_KIND_${kind.toUpperCase()}`));
  assert.deepEqual(events.map(({ verdict }) => verdict?.verified), kinds.map((kind) => kind === "round" || undefined));
  assert.deepEqual(events.slice(2, -1).map(({ round }) => round), rounds.toReversed());
  assert.equal(events[2].verdict.checks.find(({ name }) => name === "fairness").status, "held");
  const amounts = [events[0].amount, events[1].refund.amount, events.at(-1).amount];
  assert.deepEqual(amounts, ["500", `${-lost.net}`, "100000"]);
  assert.doesNotMatch(JSON.stringify(events), /for staff alone/);

  const longAgo = await house.statement({ playerId, endTime: "2020-01-01T00:00:00Z" });
  assert.deepEqual(longAgo, { events: [], nextPageToken: "" });
  await assert.rejects(house.statement({ playerId: "someone-else" }), { reason: "NOT_ALLOWED" });
  await assert.rejects(house.statement({}), TypeError);
});

test("a round that its receipt does not bear out fails, and the rest of the page still comes", async () => {
  const [{ house, playerId, network }, other] = [await visit(), await visit()];
  await house.play({ playerId, tableId, bets });
  await other.house.play({ playerId: other.playerId, tableId, bets });
  const [foreign] = (await other.house.statement({ playerId: other.playerId })).events;
  const forgeries = [
    (event) => ({ ...event, round: { ...event.round, net: "7777" } }),
    (event) => JSON.parse(JSON.stringify(event).replaceAll('\\"stake\\":20', '\\"stake\\":40')),
    (event) => ({ ...event, receipt: foreign.receipt }),
    (event) => ({ ...event, time: "2020-01-01T00:00:00Z" }),
    (event) => ({ ...event, round: undefined }),
    () => foreign,
  ];
  network.ListEvents = async (deliver) => {
    const [event] = (await deliver()).events;
    return { events: [...forgeries.map((forge) => forge(event)), event] };
  };
  const { events } = await house.statement({ playerId });
  assert.deepEqual(events.map(({ verdict }) => verdict.status), [...forgeries.map(() => "failed"), "held"]);
});
