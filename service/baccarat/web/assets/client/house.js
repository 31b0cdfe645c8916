/** One service, as a front end uses it. */

import { Connection, persist } from "./api/connect.js";
import { ApiError, OutcomeUnknown, SlipPending, refusal } from "./api/errors.js";
import { spotOf } from "./api/messages.js";
import { Shelf, checkStorage } from "./api/storage.js";
import { readEvidence, writeDocument } from "./evidence/documents.js";
import { BadEvidence, quote } from "./evidence/faults.js";
import { joinKeys, verdictOf } from "./evidence/verdict.js";
import { Auditor, BadRound } from "./play/audit.js";
import { Protection } from "./play/protection.js";
import { fetchRoom } from "./play/room.js";
import { Ledgers } from "./play/unplayed.js";
import { Wagers, makeWager, readBets } from "./play/wagers.js";
import { askFor, readPolicy } from "./witnesses/policy.js";

/**
 * @typedef {import("./api/messages.js").Table} Table
 * @typedef {import("./api/messages.js").Round} Round
 * @typedef {import("./evidence/verdict.js").Verdict} Verdict
 * @typedef {import("./play/audit.js").Played} Played
 * @typedef {import("./play/wagers.js").Wager} Wager
 *
 * @typedef {object} Options
 * @property {string | URL} url The service's HTTP address, with any prefix. In a page it may be relative.
 * @property {import("./api/connect.js").Token} [token] A player token, or in a backend an API key.
 * @property {string | string[]} [keys] The only keys to trust. Without them, those that the service lists, which
 *   are the operator's word.
 * @property {import("./api/storage.js").KeyValueStorage} [storage] Where slips outlive a reload: `localStorage` in a
 *   page, and memory elsewhere or where that is blocked.
 * @property {typeof fetch} [fetch] Used in place of the global one.
 * @property {() => void} [onRetry] Called when a slip or its cancellation is about to be sent again.
 *
 * @typedef {object} Play
 * @property {string} playerId
 * @property {string} tableId
 * @property {Record<string, number | bigint | undefined>} bets Stakes by `spotId`, in whole credits or minor units. A
 *   stake of 0 is left out.
 * @property {string} [clientSeed] By default one is drawn, and only then can the round be `fair`.
 * @property {string} [commitment] Play under this one or not at all.
 * @property {Table} [table] The terms that the player saw. By default those that `tables` last gave.
 *
 * @typedef {import("./api/messages.js").PlayerEvent & {verdict?: Verdict}} StatementEvent
 *   A round, a wager that made none, a transfer, a refund, or a change to the player's standing or limits. Show a round
 *   only if its `verdict` is `verified`. A player token gets no `reason` or `actor`.
 * @typedef {{requestId: string, table: Table, bets: Record<string, bigint>, withdrawn: boolean}} Pending
 */

const MAX_REDRAWS = 2;
const LATEST_EVENTS = 10;
const MAX_EVENTS_SINCE = 100;
const MAX_COMMITMENTS_KEPT = 10_000;

/**
 * Sends nothing until a method is called.
 * @param {Options} options
 */
export function connect(options) {
  return new House(options);
}

export class House {
  /** @type {Table[]} */
  #tables = [];
  /** @type {Map<string, {commitment: string, nextNumber: string}>} By player id, so that a round takes one call. */
  #open = new Map();
  /** @type {Set<string>} The players who are in `play`. */
  #playing = new Set();
  #connection;
  #ledgers;
  #auditor;
  #wagers;
  #protection;

  /** @param {Options} options */
  constructor({ url, token, keys, storage, fetch, onRetry }) {
    const connection = (this.#connection = new Connection(url, token, fetch));
    /** @readonly */
    this.url = connection.url;
    if (storage) checkStorage(storage);
    /** @type {(name: string) => Shelf<any>} */
    const shelf = (name) => new Shelf(connection.url, name, () => storage ?? window.localStorage);
    this.#ledgers = new Ledgers(shelf("unplayed"));
    const pinned = keys === undefined ? undefined : joinKeys(keys);
    this.#auditor = new Auditor(connection, pinned, shelf("kept"), this.#ledgers);
    this.#wagers = new Wagers(connection, shelf("wager"), this.#ledgers, this.#auditor, onRetry);
    this.#protection = new Protection(connection, this.#auditor);
  }

  /** Later slips play under these terms, or are refused as `RULES_STALE`. */
  async tables() {
    const { tables = [] } = await this.#connection.call("GameService/ListTables", {});
    this.#tables = tables;
    return structuredClone(this.#tables);
  }

  /**
   * The player's balance, and their open commitment, checked against the record that announces it.
   * @param {{playerId: string}} player
   */
  async seat(player) {
    const playerId = idOf(player);
    const seated = await this.#connection.call("GameService/SeatPlayer", { playerId });
    await this.#auditor.checkSeat(playerId, seated);
    this.#hold(playerId, seated.commitment, seated.nextNumber);
    return seated;
  }

  /**
   * What the operator's wallet says that the player has, in minor units of the table's currency. No signature covers
   * it, and a win may still be on its way. If it throws, play can go on.
   * @param {{playerId: string, tableId: string}} account
   */
  async walletBalance({ playerId, tableId }) {
    const { balance } = await this.#connection.call("GameService/GetBalance", { playerId, tableId });
    if (balance === undefined) throw new ApiError({ message: "the answer holds no balance" });
    return balance;
  }

  /**
   * The wins and returned stakes that the operator's wallet has yet to confirm, newest first.
   * @param {{playerId: string, since?: string}} search Among the latest few events, or those from a `time` on.
   * @returns {Promise<(import("./table/state.js").Owed & {currency?: string, time: string})[]>}
   */
  async owed({ playerId, since }) {
    const page = { playerId, startTime: since, pageSize: since ? MAX_EVENTS_SINCE : LATEST_EVENTS };
    const { events = [] } = await this.#connection.call("SupportService/ListEvents", page);
    return events.flatMap(({ time, wager }) =>
      (wager?.transactions ?? [])
        .filter(({ step, pending, amount }) => pending && step !== "bet" && Number(amount) > 0)
        .map(({ step, amount }) => {
          return { kind: step === "win" ? "win" : "stakes", amount: BigInt(amount), currency: wager?.currency, time };
        }),
    );
  }

  /**
   * If the player waits: each time from which their limits in one currency leave something else to stake.
   * @param {{playerId: string, currency?: string}} account
   */
  room({ playerId, currency = "" }) {
    return fetchRoom(this.#connection, playerId, currency);
  }

  /**
   * Whether the player may play, and what is left of their limits, on the service's word.
   * @param {{playerId: string}} player
   */
  async getPlayer(player) {
    return this.#protection.getPlayer(idOf(player));
  }

  /**
   * Bar the player from all tables until a time, or for a length of it. Nothing shortens or lifts it, so ask first.
   * Like `setLossLimit`, it is sent again while there is no answer, and throws `BadEvidence` unless the receipt is
   * signed and says what was asked.
   * @param {import("./play/protection.js").Exclusion} exclusion
   */
  async exclude(exclusion) {
    return this.#protection.exclude({ ...exclusion, playerId: idOf(exclusion) });
  }

  /**
   * A lower limit holds at once; a higher one, or none, after 24 hours.
   * @param {import("./play/protection.js").Limit} limit
   */
  async setLossLimit(limit) {
    return this.#protection.setLossLimit({ ...limit, playerId: idOf(limit) });
  }

  /**
   * Play one round, pinned to the player's commitment and the table's terms, and verify it.
   *
   * The slip is stored before it is sent, and is sent up to five times, with 10 seconds for each, while there is no
   * answer or the wallet has a wager open. Every attempt has one request id, so it is played and debited once. At a
   * table on the operator's wallet this needs a player token, and the round has no `balance`: call `walletBalance`.
   * @throws {OutcomeUnknown} The slip may have played. Keep the chips locked, and offer `resume` and `cancel`.
   * @throws {ApiError} It was refused: nothing was staked, or the wallet's stakes come back.
   * @throws {SlipPending} The player's last slip has no answer yet.
   * @throws {BadRound} The round fails a check, or a limit, line, price or currency is not the one that was shown.
   * @throws {TypeError} An argument is wrong, and no slip was sent.
   * @param {Play} play
   * @returns {Promise<Played>}
   */
  async play(play) {
    const playerId = idOf(play);
    if (this.#playing.has(playerId) || this.#wagers.findUnfinished(playerId)) throw new SlipPending();
    this.#playing.add(playerId);
    try {
      return await this.#play(play);
    } finally {
      this.#playing.delete(playerId);
    }
  }

  /**
   * The player's stored slip that has no answer yet, if there is one.
   * @param {{playerId: string}} player
   * @returns {Pending | null}
   */
  pending(player) {
    const wager = this.#wagers.findUnfinished(idOf(player));
    if (!wager) return null;
    const bets = Object.fromEntries(wager.slip.bets.map((bet) => [spotOf(bet), BigInt(bet.stake)]));
    return { requestId: wager.slip.requestId, table: wager.table, bets, withdrawn: Boolean(wager.withdrawn) };
  }

  /**
   * Finish the pending slip. Null if there is none, or if it has been cancelled.
   *
   * It is sent again, or cancelled if it is over ten minutes old or `cancel` was called. After a silence only a round
   * or a signed cancellation is final, so a refusal leads to `CancelRequest`. The exception is `ROUND_LOST`: send that
   * player to support, with the error's `requestId`.
   * @param {{playerId: string, round?: Round}} player With the slip's `round`, as from `history`, nothing is sent.
   */
  async resume(player) {
    const wager = this.#wagers.findUnfinished(idOf(player));
    return wager ? this.#meet(await this.#wagers.resume(wager, player.round), wager) : null;
  }

  /**
   * At once, stop sending the pending slip. `resume` will then cancel it.
   * @param {{playerId: string}} player
   */
  withdraw(player) {
    const wager = this.#wagers.findUnfinished(idOf(player));
    if (wager) this.#wagers.withdraw(wager);
  }

  /**
   * Withdraw the pending slip. Gives its round if it had played, or else null, and then it never will.
   * @param {{playerId: string}} player
   */
  async cancel(player) {
    this.withdraw(player);
    return this.resume({ playerId: player.playerId });
  }

  /**
   * The player's recent slips that showed the house a client seed, and did not play.
   * @param {{playerId: string}} player
   */
  tally(player) {
    return this.#ledgers.tally(idOf(player));
  }

  /**
   * A page of rounds, newest first, on the service's word: `check` verifies one. The last page's token is empty.
   * @param {import("./api/messages.js").Search} search
   */
  async history(search) {
    const { rounds = [], nextPageToken = "" } = await this.#connection.call("GameService/ListRounds", search);
    return { rounds, nextPageToken };
  }

  /**
   * A page of all that the service holds of a player, newest first. The last page's token is empty.
   * Each round has a `verdict`; the other events are the service's word.
   * @param {import("./api/messages.js").StatementPage} page
   * @returns {Promise<{events: StatementEvent[], nextPageToken: string}>}
   */
  async statement(page) {
    const playerId = idOf(page);
    const { events = [], nextPageToken = "" } = await this.#connection.call("SupportService/ListEvents", page);
    const checked = [];
    // One at a time, so that the keys are fetched once.
    for (const event of events) checked.push({ ...event, verdict: await this.#auditor.checkEvent(playerId, event) });
    return { events: checked, nextPageToken };
  }

  /**
   * Verify a round of the history, against the commitment and client seed that were kept, if they were.
   * The client keeps those of the last 200 rounds.
   * @param {Round} round
   */
  check(round) {
    return this.#auditor.checkRound(round);
  }

  /**
   * Fetch and verify a round's proofs. `file` is the text of an evidence file, for `verify` or `baccarat verify`.
   * @param {{roundId: string}} round
   * @param {import("./witnesses/policy.js").WitnessOptions} [options] Ask again while the status is "not yet".
   * @returns {Promise<Verdict & {file: string}>}
   */
  async evidence({ roundId }, options = {}) {
    const policy = await readPolicy(options);
    const request = { roundId, witnessed: askFor(policy) };
    const { answer } = await persist(() => this.#connection.call("AuditService/GetProof", request));
    if (answer instanceof ApiError) throw answer;
    const evidence = readEvidence(answer);
    if (evidence.receipt.record.round_id !== roundId || !evidence.proof) {
      throw new BadEvidence(`the service did not answer with a proof of round ${quote(roundId)}`);
    }
    const checks = await this.#auditor.checkEvidence(evidence, undefined, policy);
    return { ...verdictOf(checks, evidence.receipt), file: writeDocument(evidence) };
  }

  /**
   * Of a `--rehearsal` service: what to pass to `play` to get an outcome, such as "tie" or "banker_six.two_cards".
   * @param {{playerId: string, tableId: string, outcome: string}} wanted
   * @returns {Promise<{clientSeed: string, commitment: string}>}
   */
  async rehearse({ playerId, tableId, outcome }) {
    try {
      return await this.#connection.call("RehearsalService/FindClientSeed", { playerId, tableId, outcome });
    } catch (error) {
      if (error instanceof ApiError && error.code === "unimplemented") {
        error.message = "only a service that was started with --rehearsal takes an outcome";
      }
      throw error;
    }
  }

  /** @param {Play} play */
  async #play({ playerId, tableId, bets, clientSeed, commitment, table }) {
    const stakes = readBets(bets);
    if (clientSeed !== undefined && typeof clientSeed !== "string") throw new TypeError("clientSeed must be text");
    if (table && table.tableId !== tableId) throw new TypeError("table is not the one that tableId names");
    table ??= await this.#findTable(tableId);
    const mayRedraw = clientSeed === undefined && commitment === undefined;
    // Once a slip has gone unplayed, each is sent with a commitment just fetched, so that further restarts and play
    // in another window add nothing to the count.
    const held = mayRedraw && !this.#ledgers.tally(playerId).unplayed ? this.#open.get(playerId) : undefined;
    let open = held ?? (await this.seat({ playerId }));
    if (commitment !== undefined && commitment !== open.commitment) {
      throw refusal("failed_precondition", "COMMITMENT_STALE", "that is not the player's open commitment");
    }
    for (let redraws = 0; ; redraws++) {
      const wager = makeWager(playerId, table, stakes, open.commitment, clientSeed);
      const fate = await this.#wagers.place(wager);
      const isStale = fate.kind === "refused" && fate.error.reason === "COMMITMENT_STALE";
      const next = isStale && (await this.#followStale(wager, open.nextNumber));
      if (!next || !mayRedraw || redraws === MAX_REDRAWS) {
        const played = await this.#meet(fate, wager, { redrawn: redraws > 0, isResumed: false });
        if (played) return played;
        throw refusal("failed_precondition", "REQUEST_CANCELLED", "the slip was cancelled, and nothing was staked");
      }
      // The service has seen that client seed, so the new commitment gets a new slip.
      open = next;
    }
  }

  /** @param {string} tableId */
  async #findTable(tableId) {
    const find = () => this.#tables.find((each) => each.tableId === tableId);
    if (!find()) await this.tables();
    const table = find();
    if (table) return table;
    const ids = quote(this.#tables.map((each) => each.tableId));
    throw refusal("not_found", "TABLE_NOT_FOUND", `there is no table ${quote(String(tableId))}; there are ${ids}`);
  }

  /**
   * The new seat, if a signed record ends the commitment that was called stale.
   * @param {Wager} wager
   * @param {string} number
   */
  async #followStale({ slip }, number) {
    this.#open.delete(slip.playerId);
    try {
      const seated = await this.seat(slip);
      return (await this.#auditor.proveStale(slip, number, seated)) && seated;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return false;
    }
  }

  /**
   * @param {import("./play/wagers.js").Fate} fate
   * @param {Wager} wager
   * @returns {Promise<Played | null>}
   */
  async #meet(fate, wager, { redrawn = false, isResumed = true } = {}) {
    const { playerId, requestId, commitment, clientSeed } = wager.slip;
    this.#open.delete(playerId);
    if (fate.kind === "cancelled") return null;
    if (fate.kind !== "played") {
      const { kind, error } = fate;
      if (!(error instanceof ApiError)) throw error;
      throw Object.assign(kind === "unknown" ? new OutcomeUnknown(error) : error, { requestId });
    }
    const [round, repeated] = [fate.round, !fate.isFresh];
    const checking = this.#auditor.checkRound(round, wager);
    const { verified, status, checks, rehearsal } = await checking.finally(() => this.#wagers.forget(wager));
    const [fair, tally] = [verified && !wager.isSeedGiven, this.#ledgers.tally(playerId)];
    const played = { round, verified, fair, commitment, clientSeed, checks, rehearsal, tally, redrawn, repeated };
    if (status === "failed") throw new BadRound(played);
    // Other rounds may have followed one that was played before a reload or a long silence.
    const isLatest = verified && !(repeated && isResumed);
    if (isLatest) this.#hold(playerId, round.fairness.nextCommitment, String(BigInt(round.number) + 1n));
    return played;
  }

  /**
   * @param {string} playerId
   * @param {string} commitment
   * @param {string} nextNumber
   */
  #hold(playerId, commitment, nextNumber) {
    if (this.#open.size >= MAX_COMMITMENTS_KEPT) this.#open.clear();
    this.#open.set(playerId, { commitment, nextNumber });
  }
}

/** @param {{playerId: string}} player */
function idOf(player) {
  if (typeof player?.playerId === "string" && player.playerId) return player.playerId;
  throw new TypeError('playerId is needed, as in {playerId: "alice"}');
}
