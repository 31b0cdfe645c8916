/**
 * Getting a slip played exactly once, whatever the network does.
 *
 * 1. Draw the client seed after seeing the commitment, and store the slip before sending it.
 * 2. While there is no answer, send the very same slip again.
 * 3. A refusal speaks for its own attempt. After an unanswered one, only a round or a signed cancellation is final.
 * 4. Count each slip that does not play: the service has seen its client seed, and so its cards. One whose fate is
 *    unknown is not counted yet, and no other is sent until it is known.
 */

import { isTransient, persist } from "../api/connect.js";
import { ApiError, refusal } from "../api/errors.js";
import { BadEvidence, quote } from "../evidence/faults.js";
import { randomHex } from "../game/crypto.js";

/**
 * @typedef {import("../api/messages.js").Round} Round
 * @typedef {import("../api/messages.js").Table} Table
 * @typedef {import("../api/messages.js").Slip} Slip
 *
 * @typedef {object} Wager A slip, and what is needed to finish and check it after a reload.
 * @property {Slip} slip
 * @property {Table} table As the player saw it.
 * @property {number} placedAt
 * @property {boolean} [isSeedGiven] The caller chose the client seed, so the house may have foreseen it.
 * @property {boolean} [withdrawn] The player has asked to cancel it.
 *
 * @typedef {{kind: "played", round: Round, isFresh: boolean}} Dealt Unless fresh, later rounds may have followed.
 * @typedef {{kind: "refused", error: ApiError}} Refused
 * @typedef {{kind: "cancelled"}} Cancelled
 * @typedef {{kind: "unknown", error: ApiError | BadEvidence}} Unknown The wager stays stored.
 * @typedef {Dealt | Refused | Cancelled | Unknown} Fate
 */

// Someone who comes back later than this no longer expects the bet to be made.
const MAX_RESEND_AGE_MS = 10 * 60 * 1000;
const RANDOM_BYTES = 16;

/**
 * The stakes that are not 0. Whether the table allows them is for the service to say.
 * @param {Record<string, number | bigint | undefined>} bets
 */
export function readBets(bets) {
  const given = Object.entries(bets ?? {}).filter(([, stake]) => stake !== undefined && stake !== 0 && stake !== 0n);
  if (!given.length || Array.isArray(bets)) throw new TypeError("bets must give a stake by spot, as in {banker: 100}");
  return given.map(([spot, stake]) => {
    if (!["number", "bigint"].includes(typeof stake) || !Number.isSafeInteger(Number(stake)) || Number(stake) < 0) {
      throw new TypeError(`the stake on ${quote(spot)} must be a whole number or a bigint, from 0 to 2^53 - 1`);
    }
    return { spotId: spot, stake: String(stake) };
  });
}

/**
 * @param {string} playerId
 * @param {Table} table
 * @param {{spotId: string, stake: string}[]} bets
 * @param {string} commitment
 * @param {string} [given] A client seed.
 * @returns {Wager}
 */
export function makeWager(playerId, table, bets, commitment, given) {
  const { tableId, rulesId } = table;
  const clientSeed = given ?? randomHex(RANDOM_BYTES);
  const slip = { requestId: randomHex(RANDOM_BYTES), playerId, tableId, rulesId, bets, commitment, clientSeed };
  return { slip, table, placedAt: Date.now(), isSeedGiven: given !== undefined };
}

export class Wagers {
  #connection;
  #unfinished;
  #ledgers;
  #auditor;
  #onRetry;

  /**
   * @param {import("../api/connect.js").Connection} connection
   * @param {import("../api/storage.js").Shelf<Wager>} unfinished By request id, so that no tab overwrites another's.
   * @param {import("./unplayed.js").Ledgers} ledgers
   * @param {import("./audit.js").Auditor} auditor
   * @param {() => void} [onRetry]
   */
  constructor(connection, unfinished, ledgers, auditor, onRetry) {
    this.#connection = connection;
    this.#unfinished = unfinished;
    this.#ledgers = ledgers;
    this.#auditor = auditor;
    this.#onRetry = onRetry;
  }

  /**
   * Send a wager for the first time.
   * @param {Wager} wager
   */
  async place(wager) {
    this.#unfinished.set(wager.slip.requestId, wager);
    return this.#conclude(wager, await this.#play(wager, false));
  }

  /**
   * Finish a wager that may or may not have reached the service.
   * @param {Wager} wager
   * @param {Round} [round] Its round, if the history lists one.
   */
  async resume(wager, round) {
    if (round) return this.#conclude(wager, { kind: "played", round, isFresh: false });
    const isAbandoned = wager.withdrawn || Date.now() - wager.placedAt > MAX_RESEND_AGE_MS;
    return this.#conclude(wager, await (isAbandoned ? this.#cancel(wager) : this.#play(wager, true)));
  }

  /**
   * Have `resume` cancel the wager, and never send it again.
   * @param {Wager} wager
   */
  withdraw(wager) {
    this.#unfinished.set(wager.slip.requestId, { ...wager, withdrawn: true });
  }

  /**
   * A played wager stays stored until its round has been checked, so that a reload in between finds it again.
   * @param {Wager} wager
   */
  forget({ slip }) {
    this.#unfinished.delete(slip.requestId);
  }

  /** @param {string} playerId */
  findUnfinished(playerId) {
    const wagers = this.#unfinished.keys().map((requestId) => this.#unfinished.get(requestId));
    return wagers.find((wager) => wager?.slip.playerId === playerId);
  }

  /**
   * @param {Wager} wager
   * @param {boolean} mayHavePlayed
   * @returns {Promise<Fate>}
   */
  async #play(wager, mayHavePlayed) {
    const send = async () => {
      if (this.#unfinished.get(wager.slip.requestId)?.withdrawn) {
        throw refusal("failed_precondition", "REQUEST_CANCELLED", "the slip was withdrawn");
      }
      const reply = await this.#connection.call("GameService/PlayRound", wager.slip);
      // Something in between has answered, and cannot know.
      if (!reply.round) throw new ApiError({ message: "the answer holds no round" });
      return reply;
    };
    const { answer, wentUnanswered } = await persist(send, this.#onRetry);
    if (!(answer instanceof ApiError)) return { kind: "played", round: answer.round, isFresh: !answer.repeated };
    if (answer.reason === "ROUND_LOST" || !(mayHavePlayed || wentUnanswered)) return { kind: "refused", error: answer };
    if (isTransient(answer) || answer.code === "unauthenticated") return { kind: "unknown", error: answer };
    const fate = await this.#cancel(wager);
    // A stale commitment invites a new slip, which the player must choose to send after a silence like this.
    const isTelling = !["COMMITMENT_STALE", "REQUEST_CANCELLED"].includes(answer.reason);
    return fate.kind === "cancelled" && isTelling ? { kind: "refused", error: answer } : fate;
  }

  /**
   * @param {Wager} wager
   * @returns {Promise<Fate>}
   */
  async #cancel({ slip: { playerId, requestId } }) {
    const send = () => this.#connection.call("GameService/CancelRequest", { playerId, requestId });
    const { answer } = await persist(send, this.#onRetry);
    if (answer instanceof ApiError) {
      return { kind: answer.reason === "ROUND_LOST" ? "refused" : "unknown", error: answer };
    }
    if (answer.round) return { kind: "played", round: answer.round, isFresh: false };
    if (await this.#auditor.isCancellation(answer.receipt, playerId, requestId)) return { kind: "cancelled" };
    const error = new BadEvidence("the service says that the slip is cancelled, but gives no signed record of that");
    return { kind: "unknown", error };
  }

  /**
   * @param {Wager} wager
   * @param {Fate} fate
   */
  #conclude(wager, fate) {
    if (fate.kind === "unknown") return fate;
    this.#ledgers.count(wager, fate.kind === "played");
    if (fate.kind === "played") this.#auditor.keep(fate.round.roundId, wager.slip);
    else this.forget(wager);
    return fate;
  }
}
