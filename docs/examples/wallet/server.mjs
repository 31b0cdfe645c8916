// The backend that the browser talks to. docs/front-end/python.md gives the steps that it follows.
//
// POST /seat gives the host tables, the commitment with its receipt, and the balance.
// POST /refund, with a `roundId`, pays a supervisor's refund once. A real backend would follow the feed instead.
// POST /play takes a slip, and answers with one of these:
//   200 "played"    `round` is the round, and `balance` includes it.
//   200 "refunded"  The slip will never play. `refusal` has the service's reason and metadata, if it gave one.
//                   Bet again with a new `slipId` and client seed.
//   200 "held"      A restore lost the round. The stakes stay debited until a person decides.
//   400             Nothing was debited for this call. `refusal` says why.
//   503 "pending"   Not known yet. Send the same body again, as after silence.
// It cancels after every failed PlayRound, even a plain refusal. That costs a record in the log, and leaves one way to
// give stakes back.
//
// Settings: BACCARAT_URL; BACCARAT_API_KEY, a play key, if the service has keys; BACCARAT_AUDIT_KEY, only for /refund;
// LEDGER, the ledger's file; and PORT, its own, on loopback.
//
// Before real use, replace two things:
// - The login, `playerOf`. Keep sending the service only the player's random id.
// - The ledger, which serves one process and keeps every entry in memory. In a database, make the player and `slipId`
//   unique, debit only where the balance covers the stakes, and close a debit only where it is still open. With several
//   processes, recover only debits older than your PlayRound timeout: cancelling a younger one is safe, but may cost
//   the player that round.

import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Accounts } from "./accounts.mjs";
import { Ledger } from "./ledger.mjs";
import { connect, Refusal } from "./service.mjs";
import { Wallet } from "./wallet.mjs";

/** @import { IncomingMessage } from "node:http" */

const MAX_BODY_BYTES = 4096;
const RECOVERY_INTERVAL_MS = 2000;

const { BACCARAT_URL = "http://127.0.0.1:8080", BACCARAT_API_KEY = "", LEDGER = "ledger.jsonl" } = process.env;
const call = connect(BACCARAT_URL, BACCARAT_API_KEY);
const askSupport = connect(BACCARAT_URL, process.env.BACCARAT_AUDIT_KEY ?? "", "SupportService");
const ledger = new Ledger(LEDGER);
const accounts = new Accounts(`${LEDGER}.accounts`);
const wallet = new Wallet(ledger, call);

/** @type {(value: unknown, pattern?: RegExp) => string} */
function text(value, pattern = /^.{1,128}$/) {
  if (typeof value === "string" && pattern.test(value)) return value;
  throw new Refusal("MALFORMED", "a field is missing or malformed");
}

/**
 * Stands in for your login: it believes the caller. Take the user from your own session instead.
 * @param {IncomingMessage} request
 */
const playerOf = (request) => accounts.playerIdOf(text(request.headers["x-player"], /^[\w-]{1,64}$/));

/** @param {IncomingMessage} request */
async function readJson(request) {
  let body = Buffer.alloc(0);
  for await (const chunk of request) if (body.length <= MAX_BODY_BYTES) body = Buffer.concat([body, chunk]);
  try {
    if (body.length <= MAX_BODY_BYTES) return { ...JSON.parse(body.toString()) };
  } catch {}
  throw new Refusal("MALFORMED", `the body is not JSON of up to ${MAX_BODY_BYTES} bytes`);
}

/**
 * Copies only these fields, and changes none. The debit comes first, so stakes must be positive here already.
 * @param {any} body
 */
function slipOf({ tableId, rulesId, bets, commitment, clientSeed }) {
  if (!Array.isArray(bets)) throw new Refusal("MALFORMED", "bets is not a list");
  return {
    tableId: text(tableId),
    rulesId: text(rulesId),
    bets: bets.map((bet) => ({ spot: text(bet?.spot), stake: text(bet?.stake, /^[1-9]\d{0,14}$/) })),
    commitment: text(commitment),
    clientSeed: text(clientSeed),
  };
}

/** @type {(request: IncomingMessage) => Promise<[status: number, reply: object]>} */
async function route(request) {
  const playerId = playerOf(request);
  const balance = () => String(ledger.balance(playerId));
  switch (`${request.method} ${request.url}`) {
    case "POST /seat": {
      const { commitment, receipt } = await call("SeatPlayer", { playerId });
      return [200, { tables: await wallet.tables(), commitment, receipt, balance: balance() }];
    }
    case "POST /play": {
      const body = await readJson(request);
      const { outcome } = await wallet.play(playerId, text(body.slipId), slipOf(body));
      return outcome ? [200, { ...outcome, balance: balance() }] : [503, { status: "pending" }];
    }
    case "POST /refund": {
      // Anyone may ask, since this pays only what a supervisor has put on record, and only once.
      const roundId = text((await readJson(request)).roundId);
      const { refund } = ledger.hasPlayed(roundId) ? await askSupport("GetRefund", { roundId }) : { refund: null };
      if (!refund) throw new Refusal("NO_REFUND", "that round has no refund, or was not played here");
      ledger.payOnce(refund);
      return [200, { balance: balance() }];
    }
    default:
      return [404, {}];
  }
}

const server = createServer(async (request, response) => {
  const [status, reply] = await route(request).catch((error) => {
    if (error instanceof Refusal) return /** @type {const} */ ([400, { refusal: error }]);
    console.error(error);
    return /** @type {const} */ ([503, { status: "pending" }]);
  });
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(reply));
});

await wallet.recover();
server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Listening on http://127.0.0.1:${port}`);
});
for (;;) {
  await sleep(RECOVERY_INTERVAL_MS);
  await wallet.recover();
}
