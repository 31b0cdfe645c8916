/**
 * Getting a slip played exactly once, whatever the network does. Start here to write your own table.
 *
 * 1. Draw the client seed after seeing the commitment, and store the slip before sending it.
 * 2. While there is no answer, send the very same slip again.
 * 3. A refusal speaks for its own attempt. After an unanswered one, only a round or CancelRequest is final.
 * 4. Count each slip that does not play: the service has seen its client seed, and so its cards.
 */

import { randomHex } from "../game/crypto.js";
import { ApiError } from "./connect.js";
import { writeSpot } from "./messages.js";
import { Shelf } from "./storage.js";
import { countWager } from "./unplayed.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {import("./messages.js").Round} Round
 * @typedef {import("./messages.js").Table} Table
 *
 * @typedef {object} Wager A slip, and what is needed to finish and check it after a reload.
 * @property {import("./messages.js").Slip} slip
 * @property {Table} table As the player saw it.
 * @property {number} placedAt
 * @property {boolean} [withdrawn] The player has asked to cancel it.
 *
 * @typedef {{kind: "played", round: Round, isFresh: boolean}} Played Unless fresh, later rounds may have followed.
 * @typedef {{kind: "refused", error: ApiError}} Refused
 * @typedef {{kind: "cancelled"}} Cancelled
 * @typedef {{kind: "unknown", error: ApiError}} Unknown The wager stays stored.
 * @typedef {Played | Refused | Cancelled | Unknown} Fate
 */

const MAX_ATTEMPTS = 5;
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 5000;
// Someone who comes back later than this no longer expects the bet to be made.
const MAX_RESEND_AGE_MS = 10 * 60 * 1000;
const MAX_ROUNDS_KEPT = 200;
const RANDOM_BYTES = 16;

/** @type {Shelf<Wager>} By request id, so that two tabs never overwrite each other's. */
const unfinished = new Shelf("wager");
/** @type {Shelf<import("../evidence/verify.js").Kept>} By round id, which sorts by time. */
const kept = new Shelf("kept");

/**
 * @param {string} playerId
 * @param {Table} table
 * @param {{spot: import("../game/rules.js").Spot, stake: bigint}[]} bets
 * @param {string} commitment
 * @returns {Wager}
 */
export function makeWager(playerId, table, bets, commitment) {
  const slip = {
    requestId: randomHex(RANDOM_BYTES),
    playerId,
    tableId: table.tableId,
    rulesId: table.rulesId,
    bets: bets.map(({ spot, stake }) => ({ spot: writeSpot(spot), stake: String(stake) })),
    commitment,
    clientSeed: randomHex(RANDOM_BYTES),
  };
  return { slip, table, placedAt: Date.now() };
}

/**
 * Send a wager for the first time.
 * @param {Session} session
 * @param {Wager} wager
 * @param {() => void} onRetry
 */
export async function place(session, wager, onRetry) {
  unfinished.set(wager.slip.requestId, wager);
  return conclude(wager, await play(session, wager, onRetry, false));
}

/**
 * Finish a wager that may or may not have reached the service.
 * @param {Session} session
 * @param {Wager} wager
 * @param {() => void} onRetry
 */
export async function resume(session, wager, onRetry) {
  const isAbandoned = wager.withdrawn || Date.now() - wager.placedAt > MAX_RESEND_AGE_MS;
  return conclude(wager, await (isAbandoned ? cancel(session, wager, onRetry) : play(session, wager, onRetry, true)));
}

/**
 * Have `resume` cancel the wager, and never send it again.
 * @param {Wager} wager
 */
export function withdraw(wager) {
  unfinished.set(wager.slip.requestId, { ...wager, withdrawn: true });
}

/** @param {string} playerId */
export function findUnfinished(playerId) {
  const wagers = unfinished.keys().map((requestId) => unfinished.get(requestId));
  return wagers.find((wager) => wager?.slip.playerId === playerId);
}

/**
 * The commitment that this browser saw before a round, and the client seed that it then drew.
 * @param {string} roundId
 */
export function keptFor(roundId) {
  return kept.get(roundId);
}

/**
 * @param {Session} session
 * @param {Wager} wager
 * @param {() => void} onRetry
 * @param {boolean} mayHavePlayed
 * @returns {Promise<Fate>}
 */
async function play(session, wager, onRetry, mayHavePlayed) {
  const { answer, wentUnanswered } = await persist(() => session.call("GameService/PlayRound", wager.slip), onRetry);
  if (!(answer instanceof ApiError)) return { kind: "played", round: answer.round, isFresh: !answer.repeated };
  if (answer.reason === "REQUEST_CANCELLED") return { kind: "cancelled" };
  if (answer.reason === "ROUND_LOST" || !(mayHavePlayed || wentUnanswered)) return { kind: "refused", error: answer };
  if (isTransient(answer) || answer.code === "unauthenticated") return { kind: "unknown", error: answer };
  const fate = await cancel(session, wager, onRetry);
  // A stale commitment invites a new slip, which the player must choose to send after a silence like this.
  return fate.kind === "cancelled" && answer.reason !== "COMMITMENT_STALE" ? { kind: "refused", error: answer } : fate;
}

/**
 * @param {Session} session
 * @param {Wager} wager
 * @param {() => void} onRetry
 * @returns {Promise<Fate>}
 */
async function cancel(session, { slip: { playerId, requestId } }, onRetry) {
  const { answer } = await persist(() => session.call("GameService/CancelRequest", { playerId, requestId }), onRetry);
  if (answer instanceof ApiError)
    return { kind: answer.reason === "ROUND_LOST" ? "refused" : "unknown", error: answer };
  return answer.round ? { kind: "played", round: answer.round, isFresh: false } : { kind: "cancelled" };
}

/**
 * Make a call until it is answered or the attempts run out.
 * @template Reply
 * @param {() => Promise<Reply>} send
 * @param {() => void} onRetry
 * @returns {Promise<{answer: Reply | ApiError, wentUnanswered: boolean}>}
 */
async function persist(send, onRetry) {
  let wentUnanswered = false;
  for (let attempt = 1; ; attempt++) {
    try {
      return { answer: await send(), wentUnanswered };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      wentUnanswered ||= error.isUnanswered;
      if (!isTransient(error) || attempt === MAX_ATTEMPTS) return { answer: error, wentUnanswered };
      onRetry();
      // Jitter keeps the players of a service that has just come back from all calling at once.
      const backoffMs = FIRST_BACKOFF_MS * 2 ** (attempt - 1) * (0.5 + Math.random() / 2);
      const waitMs = Math.min(Math.max(backoffMs, error.retryAfterMs), MAX_BACKOFF_MS);
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }
}

/** @param {ApiError} error */
function isTransient(error) {
  return error.isUnanswered || error.reason === "OVERLOADED";
}

/**
 * @param {Wager} wager
 * @param {Fate} fate
 */
function conclude(wager, fate) {
  const { requestId, commitment, clientSeed } = wager.slip;
  countWager(wager, fate.kind === "played");
  if (fate.kind === "played") {
    kept.set(fate.round.roundId, { commitment, clientSeed });
    for (const roundId of kept.keys().slice(0, -MAX_ROUNDS_KEPT)) kept.delete(roundId);
  }
  if (fate.kind !== "unknown") unfinished.delete(requestId);
  return fate;
}
