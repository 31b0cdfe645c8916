/** One player's place at the tables: it keeps the state true, and turns their presses into bets. */

import { ApiError, OutcomeUnknown, SlipPending } from "../api/errors.js";
import { Shelf } from "../api/storage.js";
import { BadEvidence } from "../evidence/faults.js";
import { statusOf } from "../evidence/verify.js";
import { House } from "../house.js";
import { BadRound } from "../play/audit.js";
import { allowed, limitsAt, noticeOf, obstacleOf, remainderOf, roundToRebet } from "./derive.js";
import { History } from "./history.js";
import { SlipBuilder } from "./slip.js";
import { changed, firstState, refusalOf, usesWallet } from "./state.js";

/**
 * @typedef {import("./state.js").State} State
 * @typedef {import("./state.js").Refusal} Refusal
 * @typedef {import("./slip.js").SlipBuilder} Slip
 * @typedef {import("../api/messages.js").Round} Round
 * @typedef {import("../api/messages.js").Table} Table
 * @typedef {import("../play/audit.js").Played} Played
 *
 * @typedef {object} Seating
 * @property {string} playerId
 * @property {string} [tableId] By default this tab's last table, or else the first. No other stands in for it.
 * @property {(round: Round, table: Table) => Promise<unknown> | void} [reveal]
 *   Turn the cards. Until it settles, the state holds the result back in `bet.round`.
 * @property {(played: Played) => void} [onRound]
 *   Called for each round that this seat plays, as soon as it is known, and so before `reveal`.
 * @property {import("../api/storage.js").KeyValueStorage} [tabStorage]
 *   Where the table and the sitting outlive a reload: `sessionStorage` in a page, and memory elsewhere.
 */

// The seat looks again soon while something is amiss, then less and less often.
const FIRST_LOOK_MS = 1000;
const LOOK_GROWTH = 1.5;
const LAST_LOOK_MS = 10_000;
const CALM_LOOK_MS = 20_000;
// A wallet that is slower than this to give the balance judges the bet for itself.
const WALLET_PATIENCE_MS = 2000;
// Nothing says when the cause of a wallet's own refusal has gone, so it is told for this long.
const REFUSAL_MS = 15_000;

/**
 * Sends nothing until it has a subscriber. In React: `useSyncExternalStore(seat.subscribe, seat.getState)`.
 * @param {import("../house.js").Options & Seating} options
 */
export function takeSeat(options) {
  return new Seat(options);
}

/** Its methods are bound. One that `allowed` rules out does nothing, and what goes wrong becomes part of the state. */
export class Seat {
  #state;
  #options;
  #player;
  #history;
  /** @type {Shelf<string>} */
  #tab;
  /** @type {Set<() => void>} */
  #listeners = new Set();
  /** @type {Promise<unknown>} Reads and bets take turns, so that no old answer replaces a newer one. */
  #queue = Promise.resolve();
  /** @type {Promise<void> | null} A refresh that has yet to start. */
  #refreshing = null;
  /** @type {import("../house.js").Pending | null} The bet of unknown fate, which another window may finish. */
  #awaited = null;
  /** @type {import("./state.js").Felt | null} It is kept while a bet hides it, in case that one is never sent. */
  #felt = null;
  /** Only a round after this one comes onto the felt from the history. */
  #lastShown = 0;
  /** The round that the credits and the commitment are as of. */
  #lastNumber = 0;
  #playedAt = -Infinity;
  #refusedAt = 0;
  /** @type {string | undefined} The time of the oldest payment that the wallet owes. */
  #owedSince;
  /** The limits that `room` was asked for. */
  #roomOf = "";
  /** Each counts the questions and changes of one thing, so that an answer can tell that it is out of date. */
  #turns = { wallet: 0, player: 0 };
  #looksAmiss = 0;
  /** @type {{look?: ReturnType<typeof setTimeout>, pace?: ReturnType<typeof setTimeout>}} */
  #timers = {};

  /** @param {import("../house.js").Options & Seating} options */
  constructor(options) {
    const { playerId, tableId = "", tabStorage, onRetry } = options;
    if (typeof playerId !== "string") throw new TypeError('playerId is needed, as in {playerId: "alice"}');
    /** @readonly For what the state does not cover, such as `check` and `evidence` for a past round. */
    this.house = new House({
      ...options,
      onRetry: () => {
        if (this.#state.bet?.stage === "sending") this.#setStage("retrying");
        onRetry?.();
      },
    });
    /** @type {(name: string) => Shelf<any>} */
    const shelf = (name) => new Shelf(this.house.url, name, () => tabStorage ?? window.sessionStorage);
    this.#options = options;
    this.#player = { playerId };
    this.#tab = shelf("seat");
    this.#history = new History(this.house, playerId, shelf("sitting"));
    this.#state = firstState(playerId, tableId);
  }

  getState = () => this.#state;

  /**
   * While it has a subscriber, the seat keeps itself up to date, except in a hidden page.
   * @param {() => void} listener
   * @returns {() => void} Unsubscribes.
   */
  subscribe = (listener) => {
    const own = () => listener();
    if (this.#listeners.add(own).size === 1) this.refresh();
    return () => {
      this.#listeners.delete(own);
      if (!this.#listeners.size) Object.values(this.#timers).forEach(clearTimeout);
    };
  };

  /**
   * @param {string} spot
   * @param {bigint | number | string} chip
   */
  add = (spot, chip) => void this.#lay("add", (slip, balance) => slip.add(spot, chip, balance));

  undo = () => void this.#lay("undo", (slip) => slip.undo());

  clear = () => void this.#lay("clear", (slip) => slip.clear());

  double = () => void this.#lay("double", (slip, balance) => slip.double(balance));

  /** Lay the stakes of the round on the felt. */
  rebet = () => {
    const round = roundToRebet(this.#state);
    if (round) this.#lay("rebet", (slip, balance) => slip.rebet(round, balance));
  };

  /** @param {{outcome?: string}} [options] Only a rehearsal takes an `outcome`. */
  deal = async (options) => {
    const { slip } = this.#state;
    if (!slip || !allowed(this.#state).deal) return;
    const problem = slip.problem();
    if (problem) return this.#set({ refusal: refusalOf(problem) });
    this.#set({ refusal: null, bet: { stage: "sending", withdrawn: false, round: null } });
    await this.#inTurn(() => this.#deal(slip, options?.outcome));
  };

  /** @param {{outcome?: string}} [options] */
  rebetAndDeal = async (options) => {
    if (!allowed(this.#state).rebetAndDeal) return;
    const staked = roundToRebet(this.#state)?.totalStaked;
    this.rebet();
    const { slip } = this.#state;
    // The table may have lost one of the round's spots since, and then the player should see the bet first.
    if (slip && !slip.refused && String(slip.total) === staked) await this.deal(options);
  };

  /** Withdraw the bet whose fate is unknown. */
  cancel = async () => {
    if (!allowed(this.#state).cancel) return;
    this.house.withdraw(this.#player);
    this.#set({ bet: { stage: "cancelling", withdrawn: true, round: null } });
    await this.refresh();
  };

  /**
   * Finish any open bet and read everything again, as after a new token or a buy-in.
   * @returns {Promise<void>}
   */
  refresh = () =>
    (this.#refreshing ??= this.#inTurn(() => {
      this.#refreshing = null;
      return this.#catchUp({ isAsked: true });
    }));

  /** @param {string} tableId */
  moveTo = async (tableId) => {
    if (!allowed(this.#state).moveTo || tableId === this.#state.tableId) return;
    this.#set({ tableId, isLoading: true, refusal: null });
    await this.refresh();
  };

  /**
   * As `House`'s, and it throws as that does.
   * @param {Omit<import("../play/protection.js").Limit, "playerId">} limit
   */
  setLossLimit = async (limit) => this.#protect(this.house.setLossLimit({ ...limit, ...this.#player }));

  /**
   * As `House`'s, and it throws as that does.
   * @param {{forSeconds: number}} exclusion
   */
  exclude = async (exclusion) => this.#protect(this.house.exclude({ ...exclusion, ...this.#player }));

  /** @param {Promise<import("../play/protection.js").Change>} changing */
  async #protect(changing) {
    try {
      const change = await changing;
      this.#turns.player++;
      this.#set({ player: change.player });
      return change;
    } catch (error) {
      // It may have been saved all the same.
      this.#look();
      throw error;
    }
  }

  /**
   * @param {keyof import("./state.js").Allowed} action
   * @param {(slip: Slip, balance: bigint | undefined) => Slip} change
   */
  #lay(action, change) {
    const { slip: before, balance } = this.#state;
    if (!before || !allowed(this.#state)[action]) return;
    const slip = change(before, balance ?? undefined);
    if (!slip.refused) this.#felt &&= { ...this.#felt, isSettled: false };
    this.#set({ slip, refusal: slip.refused && refusalOf(slip.refused) });
  }

  /**
   * @param {Slip} slip As the player saw it.
   * @param {string} [outcome]
   */
  async #deal({ table, bets }, outcome) {
    // A bet that cannot play is stopped here, while the house has no seed and so there is nothing to count.
    await this.#read({ waitsForWallet: true });
    // Another window has left a bet open, and that one comes first.
    if (this.house.pending(this.#player)) return this.#finishBets({ isAsked: true });
    const state = this.#state;
    if (state.trouble || obstacleOf(state) || state.table?.rulesId !== table.rulesId) return this.#set({ bet: null });
    const play = { ...this.#player, tableId: table.tableId };
    await this.#meet(table, async () => {
      const seed = outcome ? await this.house.rehearse({ ...play, outcome }) : {};
      return this.house.play({ ...play, table, bets, ...seed });
    });
  }

  /** @param {{isAsked: boolean}} how Unless the player or the page asked, another window's open bet is left to it. */
  async #catchUp(how) {
    // The deal that is next in turn reads everything.
    if (this.#state.bet?.stage === "sending") return;
    const isFirst = !this.#state.tables || this.#state.isLoading;
    if (isFirst || !this.#awaited) await this.#read();
    const mayAdopt = (how.isAsked || isFirst) && this.#state.tables && !this.#state.bet;
    if (this.#awaited || mayAdopt) await this.#finishBets(how);
  }

  /** @param {{isAsked: boolean}} how */
  async #finishBets({ isAsked }) {
    for (let bet; (bet = this.#awaited ?? this.house.pending(this.#player)); ) {
      const { requestId, table, bets } = (this.#awaited = bet);
      const stored = () => [this.house.pending(this.#player)].find((each) => each?.requestId === requestId);
      const withdrawn = Boolean(stored()?.withdrawn || this.#state.bet?.withdrawn);
      const here = this.#state.table;
      const stage = !isAsked ? "unknown" : withdrawn ? "cancelling" : "retrying";
      const slip = here?.tableId === table.tableId ? new SlipBuilder(here, bets) : here && new SlipBuilder(here);
      this.#set({ slip, refusal: null, bet: { stage, withdrawn, round: null } });
      const search = await this.house.history({ ...this.#player, requestId, pageSize: 1 }).catch(asRefusal);
      const round = "rounds" in search ? search.rounds.at(0) : undefined;
      if (!("rounds" in search) && !(isAsked && stored())) return this.#setStage("unknown", { trouble: search });
      await this.#meet(table, async () => {
        if (stored()) return this.house.resume({ ...this.#player, round });
        // Another window has finished it, so the history has the last word.
        if (!round) return null;
        const verdict = await this.house.check(round);
        const [{ commitment, clientSeed = "" }, tally] = [round.fairness, this.house.tally(this.#player)];
        return { ...verdict, round, commitment, clientSeed, tally, fair: false, repeated: true, redrawn: false };
      });
      if (this.#awaited) return;
    }
  }

  /**
   * @param {Table} table
   * @param {() => Promise<Played | null>} send Null if the bet was cancelled.
   * @returns {Promise<void>}
   */
  async #meet(table, send) {
    // A balance that came now could give the result away.
    this.#turns.wallet++;
    const fate = await send().catch((error) => {
      if (error instanceof BadRound) return error.played;
      if (error instanceof SlipPending || isTrouble(error)) return error;
      throw error;
    });
    if (fate instanceof SlipPending) return this.#finishBets({ isAsked: true });
    if (fate && !(fate instanceof Error)) return this.#show(fate, table);
    const pending = fate instanceof BadEvidence ? this.house.pending(this.#player) : null;
    if (fate && (pending || fate instanceof OutcomeUnknown)) {
      const requestId = fate instanceof ApiError ? fate.requestId : pending?.requestId;
      const bets = this.#state.slip?.bets ?? {};
      this.#awaited ??= { requestId: requestId ?? "", table, bets, withdrawn: false };
      return this.#setStage("unknown", { trouble: refusalOf(fate) });
    }
    const refusal = refusalOf(fate, table, this.#awaited?.requestId);
    if (refusal.reason === "TOO_SOON") {
      this.#playedAt = Date.now() + Number(refusal.metadata.retry_after_ms) - table.minIntervalMs;
    }
    await this.#read({ waitsForWallet: true });
    // The last round's cards would pass for this bet's.
    [this.#awaited, this.#felt, this.#refusedAt] = [null, null, Date.now()];
    this.#set({ bet: null, refusal: remainderOf(this.#state, refusal) });
  }

  /**
   * @param {Played} played
   * @param {Table} table
   */
  async #show(played, table) {
    const { round, repeated, verified, checks, rehearsal } = played;
    const { onRound, reveal } = this.#options;
    const [status, withdrawn] = [statusOf(checks), Boolean(this.#state.bet?.withdrawn)];
    const isHere = table.tableId === this.#state.table?.tableId;
    this.#awaited = null;
    if (!repeated) this.#playedAt = Date.now();
    callOut(() => onRound?.(played));
    if (isHere && !this.#state.rounds.some(({ roundId }) => roundId === round.roundId)) {
      this.#set({ bet: { stage: "revealing", withdrawn, round }, trouble: null });
      await callOut(() => reveal?.(round, table));
    }
    if (isHere) {
      const verdict = { verified, status, checks, rehearsal };
      this.#felt = { round, table, verdict, isSettled: true, isFresh: true };
      this.#lastShown = Math.max(this.#lastShown, Number(round.number) || 0);
    }
    // What fails its checks goes on the felt as evidence, but the figures are asked for again.
    const isSound = status !== "failed";
    const isNext = isSound && this.#history.add(round);
    if (isSound && Number(round.number) > this.#lastNumber) this.#lastNumber = Number(round.number);
    else if (isSound) await this.#read();
    const isLatest =
      isSound && this.#lastNumber === Number(round.number) && this.#state.commitment === played.commitment;
    const here = this.#state.table;
    const hasCredits = isLatest && round.balance !== undefined && !usesWallet(table) && !usesWallet(here);
    this.#set({
      ...{ bet: null, slip: here && new SlipBuilder(here) },
      ...(here && { rounds: this.#history.rounds, sitting: this.#history.sitting }),
      refusal: withdrawn ? { ...refusalOf(null), stakes: "played" } : null,
      ...(isLatest && { commitment: round.fairness.nextCommitment, trouble: null }),
      ...(hasCredits && { balance: BigInt(round.balance ?? 0) }),
    });
    if (!isNext || repeated || !isLatest || limitsAt(this.#state).length) await this.#read();
    else this.#readWallet();
  }

  /** Ask for everything. If that fails, the state stays as it was, with the trouble. */
  async #read({ waitsForWallet = false } = {}) {
    const { tableId, table: before } = this.#state;
    const wallet = before?.tableId === tableId ? this.#readWallet() : null;
    this.#history.attend();
    try {
      await this.#readSeat(tableId);
    } catch (error) {
      const trouble = asRefusal(error);
      // A move that failed leaves the player where they were.
      const isCurrent = this.#state.tableId === tableId;
      return this.#set({ trouble, ...(isCurrent && { tableId: before?.tableId ?? tableId, isLoading: false }) });
    }
    const asked = wallet ?? this.#readWallet();
    if (!waitsForWallet || !usesWallet(this.#state.table)) return;
    let timer;
    await Promise.race([asked, new Promise((resolve) => (timer = setTimeout(resolve, WALLET_PATIENCE_MS)))]);
    clearTimeout(timer);
  }

  /** @param {string} tableId */
  async #readSeat(tableId) {
    // A token that names nobody is garbled, which the service will say.
    if (!this.#player.playerId) await this.house.tables();
    const [before, turn] = [this.#state.table, this.#turns.player];
    const [listed, seated, player] = await Promise.all([
      this.house.tables(),
      this.house.seat(this.#player),
      this.house.getPlayer(this.#player),
    ]);
    const tables = listed.filter((each) => each.wallet === "WALLET_CREDITS" || usesWallet(each));
    const table = this.#choose(tables, tableId);
    const lastNumber = Number(seated.nextNumber) - 1;
    if (table) await this.#history.catchUp(table.tableId, lastNumber);
    const hasMoved = table?.tableId !== before?.tableId;
    if (hasMoved || lastNumber < this.#lastNumber) [this.#felt, this.#lastShown] = [null, 0];
    this.#lastNumber = lastNumber;
    const round = table && this.#history.rounds.at(0);
    const verdict = round && Number(round.number) > this.#lastShown && (await this.house.check(round));
    const slip = table && (hasMoved ? new SlipBuilder(table) : this.#slipAt(table));
    if (verdict) {
      this.#felt = { round, table, verdict, isSettled: !slip?.total, isFresh: false };
      this.#lastShown = Number(round.number);
    }
    if (table) this.#tab.set("table", table.tableId);
    if (hasMoved) [this.#owedSince, this.#turns.wallet] = [undefined, this.#turns.wallet + 1];
    const { refusal } = this.#state;
    const isTold = ["refused", "bad_evidence"].includes(noticeOf(this.#state).kind);
    const isOld = verdict || (isTold && Date.now() - this.#refusedAt > REFUSAL_MS);
    const hasNewRules = !hasMoved && table?.rulesId !== before?.rulesId;
    this.#set({
      ...{ tables, table, slip, commitment: seated.commitment, trouble: null },
      ...{ rounds: table ? this.#history.rounds : [], sitting: this.#history.sitting },
      ...(this.#state.tableId === tableId && { tableId: table?.tableId ?? tableId, isLoading: false }),
      ...(turn === this.#turns.player && { player }),
      ...((hasMoved || !usesWallet(table)) && { balance: null, owed: [], walletTrouble: null }),
      ...(table && !usesWallet(table) && { balance: BigInt(seated.balance) }),
      ...(isOld && !["ROUND_LOST", "RULES_STALE"].includes(refusal?.reason ?? "") && { refusal: null }),
      ...(hasNewRules && { refusal: { ...refusalOf(null), reason: "RULES_STALE" } }),
    });
  }

  /**
   * @param {Table[]} tables
   * @param {string} tableId
   */
  #choose(tables, tableId) {
    const find = (/** @type {string | undefined} */ id) => tables.find((each) => each.tableId === id);
    const { table } = this.#state;
    if (tableId) return find(tableId) ?? (table?.tableId === tableId ? { ...table, open: false } : null);
    const pending = this.house.pending(this.#player);
    return find(pending?.table.tableId) ?? find(this.#tab.get("table")) ?? tables.at(0) ?? null;
  }

  /**
   * The chips that are down, under the table's terms as they are now.
   * @param {Table} table
   */
  #slipAt(table) {
    const { slip, table: before } = this.#state;
    if (slip && before?.rulesId === table.rulesId) return slip;
    // Chips for one money must not become a bet in another.
    const isSameMoney = before?.wallet === table.wallet && before.currency === table.currency;
    return slip && isSameMoney ? slip.at(table) : new SlipBuilder(table);
  }

  /** It takes no turn, so that a slow wallet holds nothing up. */
  async #readWallet() {
    const { table } = this.#state;
    if (!table || !usesWallet(table)) return;
    const turn = ++this.#turns.wallet;
    // In this order, a balance with nothing owed has every payment in it.
    const payments = await this.house.owed({ ...this.#player, since: this.#owedSince }).catch(asRefusal);
    const balance = await this.house.walletBalance({ ...this.#player, tableId: table.tableId }).catch(asRefusal);
    if (turn !== this.#turns.wallet) return;
    const owed = Array.isArray(payments) ? payments.filter(({ currency }) => currency === table.currency) : null;
    if (owed) this.#owedSince = owed.at(-1)?.time;
    this.#set({
      ...(owed && { owed: owed.map(({ kind, amount }) => ({ kind, amount })) }),
      balance: typeof balance === "object" ? null : BigInt(balance),
      walletTrouble: typeof balance === "object" ? balance : null,
    });
  }

  /** Find out when play may resume, once for each standing of the limits. */
  async #readRoom() {
    const limits = (this.#roomOf = JSON.stringify(limitsAt(this.#state)));
    const room = await this.house.room({ ...this.#player, currency: this.#state.table?.currency }).catch(asRefusal);
    if (limits !== this.#roomOf) return;
    if (Array.isArray(room)) this.#set({ room });
    else this.#roomOf = "";
  }

  /**
   * @param {() => Promise<void>} task
   * @returns {Promise<void>}
   */
  #inTurn(task) {
    const done = this.#queue.then(task).catch((error) => {
      // A fault of the client's own must not leave the table locked, nor a stored bet forgotten.
      this.#awaited = this.#player.playerId ? this.house.pending(this.#player) : null;
      this.#set({ bet: this.#awaited && { stage: "unknown", withdrawn: this.#awaited.withdrawn, round: null } });
      throw error;
    });
    const planLook = () => void (this.#queue === queue && this.#planLook());
    /** @type {Promise<void>} */
    const queue = (this.#queue = done.then(planLook, planLook));
    clearTimeout(this.#timers.look);
    this.#timers.look = undefined;
    return done.then();
  }

  #look() {
    if (globalThis.document?.hidden) this.#planLook();
    else this.#inTurn(() => this.#catchUp({ isAsked: false }));
  }

  #planLook() {
    clearTimeout(this.#timers.look);
    if (!this.#listeners.size) return;
    const { trouble, walletTrouble, owed, bet, table } = this.#state;
    const isAmiss = trouble || walletTrouble || owed.length || bet || !table || noticeOf(this.#state).isWarning;
    this.#looksAmiss = isAmiss ? this.#looksAmiss + 1 : 0;
    const soonMs = Math.min(FIRST_LOOK_MS * LOOK_GROWTH ** (this.#looksAmiss - 1), LAST_LOOK_MS);
    // Jitter keeps the players of a service that has just come back from all calling at once.
    this.#timers.look = setTimeout(() => this.#look(), (isAmiss ? soonMs : CALM_LOOK_MS) * (1 + Math.random() / 4));
  }

  /**
   * @param {import("./state.js").Bet["stage"]} stage
   * @param {Partial<State>} [more]
   */
  #setStage(stage, more) {
    this.#set({ ...more, bet: { stage, withdrawn: Boolean(this.#state.bet?.withdrawn), round: null } });
  }

  /** @param {Partial<State>} change */
  #set(change) {
    const before = this.#state;
    const next = { ...before, ...change };
    const { unplayed, warning, cause } = next.playerId ? this.house.tally(this.#player) : next.tally;
    const paceMs = next.table?.minIntervalMs ? this.#playedAt + next.table.minIntervalMs - Date.now() : 0;
    clearTimeout(this.#timers.pace);
    if (paceMs > 0 && this.#listeners.size) this.#timers.pace = setTimeout(() => this.#set({}), paceMs);
    // A chip that the balance could not cover is no news once the balance has moved.
    const { refusal, balance } = next;
    const isCovered = refusal?.reason === "CREDITS_TOO_FEW" && refusal.metadata.limit !== String(balance);
    const hasRoom = this.#roomOf === JSON.stringify(limitsAt(next));
    if (!hasRoom) this.#roomOf = "";
    this.#state = changed(before, {
      ...next,
      felt: next.bet ? null : this.#felt,
      isPaced: paceMs > 0,
      tally: { unplayed, warning, cause },
      refusal: isCovered ? null : refusal,
      room: hasRoom ? next.room : null,
    });
    const { kind } = noticeOf(this.#state);
    if (kind === "limit_reached" && !hasRoom) this.#readRoom();
    if (this.#state === before) return;
    if (kind !== noticeOf(before).kind) {
      this.#looksAmiss = 0;
      if (this.#timers.look) this.#planLook();
    }
    for (const listener of [...this.#listeners]) callOut(listener);
  }
}

/**
 * Whether it is the service's doing, rather than a fault of the client.
 * @param {unknown} error
 * @returns {error is ApiError | BadEvidence}
 */
function isTrouble(error) {
  return error instanceof ApiError || error instanceof BadEvidence;
}

/** @param {unknown} error */
function asRefusal(error) {
  if (isTrouble(error)) return refusalOf(error);
  throw error;
}

/**
 * Call the page's code. What it throws is reported as uncaught, and does not stop a bet halfway.
 * @param {() => unknown} call
 */
async function callOut(call) {
  try {
    await call();
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}
