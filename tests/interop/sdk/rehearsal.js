import assert from "node:assert/strict";
import { test } from "node:test";

import { verify } from "baccarat-client";
import { keys, visit } from "./setup.js";

const WANTED = { tie: "punto-banco", natural: "punto-banco", three_faces: "three-card" };

test("each outcome comes on the first deal, verified and marked", async () => {
  const { house, playerId } = await visit();
  for (const [outcome, tableId] of Object.entries(WANTED)) {
    const seed = await house.rehearse({ playerId, tableId, outcome });
    const { round, verified, fair, rehearsal } = await house.play({ playerId, tableId, bets: { tie: 20 }, ...seed });
    assert.deepEqual([round.reason, verified, fair, rehearsal], [`REASON_${outcome.toUpperCase()}`, true, false, true]);
    assert.equal((await verify(round.receipt, { keys })).rehearsal, true);
    // Under the next commitment that seed would deal something else.
    await assert.rejects(house.play({ playerId, tableId, bets: { tie: 20 }, ...seed }), { reason: "COMMITMENT_STALE" });
  }
});
