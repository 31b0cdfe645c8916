// Must compile under `strict`. Each expected error shows that a type is not `any`.

import { ApiError, BadRound, type Played, type Verdict, connect, verify } from "baccarat-client";
import { type RoadCell, SlipBuilder, bigRoad, formatAmount, parseAmount } from "baccarat-client";

const house = connect({ url: "/baccarat/", token: async ({ expired }) => `${expired}`, storage: sessionStorage });
const [playerId, tableId] = ["alice", "main"];

try {
  const seed = await house.rehearse({ playerId, tableId, outcome: "tie" });
  const played: Played = await house.play({ playerId, tableId, bets: { banker: 100, player_pair: 20n }, ...seed });
  const verdict: Verdict = await verify(played.round, { keys: ["key"], clientSeed: played.clientSeed });
  const witnessed = await house.evidence(played.round, { witnessPolicy: "quorum none", witnessDeadlineSeconds: 60 });
  if (witnessed.status !== "not yet") witnessed.checks[0].witnesses satisfies string[] | undefined;
  // @ts-expect-error A policy is text.
  await verify(witnessed.file, { keys: "key", witnessPolicy: ["quorum none"] });
  // @ts-expect-error Money is text.
  const net: number = played.round.net;
  // @ts-expect-error
  verdict.checks[0].status === "passed";
  // @ts-expect-error
  await house.play({ playerId, tableId, bets: { banker: "100" } });
  // @ts-expect-error There may be nothing to resume.
  (await house.resume({ playerId })).round;
  // @ts-expect-error
  (await house.tables())[0].id;
  // @ts-expect-error
  (await house.history({ playerId })).rounds[0].id;
  const [event] = (await house.statement({ playerId, pageSize: 10 })).events;
  event.refund?.amount satisfies string | undefined;
  // @ts-expect-error Only a round has a verdict.
  event.verdict.verified;
  const slip = new SlipBuilder((await house.tables())[0]).add("banker", 100).undo();
  // @ts-expect-error A builder never changes.
  slip.total = 0n;
  // @ts-expect-error
  slip.refused?.reason === "TOO_SOON";
  formatAmount(slip.table.terms[0].maxStake, played.round, "de") satisfies string;
  // @ts-expect-error A table with side bets has only `terms`.
  slip.table.spots.length;
  const [cell]: RoadCell[] = bigRoad([played.round]);
  // @ts-expect-error
  cell.winner === "WINNER_TIE";
  const amount = parseAmount("12.50", slip.table);
  (await house.setLossLimit({ playerId, period: "week", amount })).player.limits[0].left satisfies string;
  // @ts-expect-error Only null lifts a limit.
  await house.setLossLimit({ playerId, period: "week" });
  // @ts-expect-error
  await house.exclude({ playerId, until: "June" });
  await house.exclude({ playerId, forSeconds: 86_400 });
  // @ts-expect-error
  await house.exclude({ playerId, forSeconds: 86_400, until: new Date() });
  // @ts-expect-error
  (await house.getPlayer({ playerId })).excludedUntil.length;
  (await house.walletBalance({ playerId, tableId })) satisfies string;
} catch (error) {
  if (error instanceof ApiError) error.reason satisfies string;
  if (error instanceof BadRound) error.played.round.receipt satisfies string;
}
