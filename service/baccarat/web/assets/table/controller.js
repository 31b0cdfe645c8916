/** The table in play: turns presses into wagers, and their fates into what is on the screen. */

import { auditRound, proveStale } from "../api/audit.js";
import { ApiError } from "../api/connect.js";
import { readGame, readPayouts, readSpot } from "../api/messages.js";
import { tallyFor } from "../api/unplayed.js";
import { findUnfinished, makeWager, place, resume, withdraw } from "../api/wagers.js";
import { statusOf } from "../evidence/verify.js";
import { Controls } from "./controls.js";
import { Fairness } from "./fairness.js";
import { advise, explainFate, showRetry } from "./notice.js";
import { Result } from "./result.js";
import { showRules } from "./rules.js";
import { Stakes } from "./stakes.js";
import { Tasks } from "./tasks.js";

/**
 * @typedef {import("../api/messages.js").Table} Table
 * @typedef {import("../api/messages.js").Round} Round
 * @typedef {import("../api/wagers.js").Wager} Wager
 */

const MAX_FRESH_COMMITMENTS = 2;
const PROMPT = "Place your bets";

export class Controller {
  #session;
  #seat;
  #table;
  #host;
  #controls;
  #result = new Result();
  #fairness = new Fairness();
  #tasks = new Tasks(() => this.#render());
  #stakes = new Stakes();
  /** @type {Round | null} The round whose payouts lie on the spots, until the next chip. */
  #settled = null;
  /** @type {Wager | null} No other bet is taken while the fate of this one is unknown. */
  #unfinished = null;
  /** @type {string | null} The table that the player has picked, until no bet stands in the way. */
  #pickedTableId = null;
  /** @type {ApiError | null} Why the seat could not be brought up to date. */
  #trouble = null;
  #warning = "";
  #isPaced = false;

  /**
   * @param {import("../api/session.js").Session} session
   * @param {import("./seat.js").Seat} seat
   * @param {Table} table
   * @param {import("./host.js").Host} host
   */
  constructor(session, seat, table, host) {
    this.#session = session;
    this.#seat = seat;
    this.#table = table;
    this.#host = host;
    this.#controls = new Controls(
      {
        undo: () => this.#setStakes(this.#stakes.undone()),
        clear: () => this.#setStakes(this.#stakes.replacedBy([])),
        rebet: () => this.#stake(this.#stakes.replacedBy(readPayouts(seat.rounds[0]))),
        deal: () => this.#runAfresh("deal", () => this.#deal()),
        "open-rules": () => showRules(this.#table, { haveChanged: false }),
      },
      (spot, stake) => this.#stake(this.#stakes.plus([{ spot, stake }])),
      (tableId) => {
        this.#pickedTableId = tableId;
        this.#runAfresh("move", () => this.#refresh());
      },
    );
  }

  start() {
    this.#controls.setTable(this.#table, this.#seat.tables);
    return this.#tasks.run("start", async () => {
      await this.#showLastRound();
      await this.#finishWagers();
    });
  }

  /** Catch up with whatever happened while the page was hidden, offline or without a good token. */
  catchUp() {
    return this.#tasks.run("catch up", () => this.#catchUp());
  }

  async #catchUp() {
    // Other warnings stay: someone who left to write to support still needs the one that sent them.
    if (this.#trouble?.code === "unauthenticated") this.#warning = "";
    await this.#finishWagers();
    await this.#refresh();
  }

  /**
   * Do what the player asked for. They have read the warning, unless it is of a task that is still running.
   * @param {string} kind
   * @param {() => Promise<void>} task
   */
  #runAfresh(kind, task) {
    if (!this.#tasks.isBusy) this.#warning = "";
    this.#tasks.run(kind, task);
  }

  /** @param {Stakes} stakes */
  #stake(stakes) {
    const excess = stakes.excess(this.#table, this.#seat.balance);
    if (!excess) return this.#setStakes(stakes);
    this.#warning = excess;
    this.#render();
  }

  /** @param {Stakes} stakes */
  #setStakes(stakes) {
    [this.#stakes, this.#settled, this.#warning] = [stakes, null, ""];
    this.#render();
  }

  async #deal() {
    this.#warning = this.#stakes.shortfall(this.#table) ?? "";
    if (this.#warning) return;
    this.#clearFelt("Dealing…");
    // Once a bet has gone unplayed, each is sent with a commitment just fetched, so that further restarts and play
    // in another window add nothing to the count.
    if (tallyFor(this.#session.playerId).unplayed) await unlessRefused(this.#seat.sitAgain());
    for (let fresh = 0; ; fresh++) {
      const number = String(this.#seat.nextNumber);
      const wager = makeWager(this.#session.playerId, this.#table, this.#stakes.bets, this.#seat.commitment);
      const fate = await place(this.#session, wager, showRetry);
      const isStale = fate.kind === "refused" && fate.error.reason === "COMMITMENT_STALE";
      const seated = isStale && (await unlessRefused(this.#seat.sitAgain()));
      const isProved = seated && (await unlessRefused(proveStale(this.#session, wager.slip, number, seated)));
      if (!isProved || fresh === MAX_FRESH_COMMITMENTS) return this.#meet(fate, wager);
      // The service has seen that client seed, so the new commitment gets a new slip.
      this.#warning = "The commitment had changed, so your bet went in again with a new client seed.";
    }
  }

  async #finishWagers() {
    for (let wager; (wager = findUnfinished(this.#session.playerId));) {
      const bets = wager.slip.bets.map(({ spot, stake }) => ({ spot: readSpot(spot), stake: BigInt(stake) }));
      this.#setStakes(new Stakes(bets));
      this.#clearFelt(wager.withdrawn ? "Cancelling your bet…" : "Finishing your bet…");
      await this.#meet(await resume(this.#session, wager, showRetry), wager);
      if (this.#unfinished) return;
    }
    // Another tab may have finished it.
    if (this.#unfinished) {
      [this.#unfinished, this.#stakes, this.#warning] = [null, new Stakes(), ""];
      await this.#refresh();
      await this.#showLastRound();
    }
  }

  /**
   * @param {import("../api/wagers.js").Fate} fate
   * @param {Wager} wager
   */
  async #meet(fate, wager) {
    this.#unfinished = fate.kind === "unknown" ? wager : null;
    this.#warning = explainFate(fate, wager) || this.#warning;
    if (fate.kind === "played") return this.#showPlayed(fate, wager);
    this.#clearFelt(this.#unfinished ? "Waiting for the table…" : PROMPT);
    if (fate.kind === "refused" && fate.error.reason === "TOO_SOON") {
      this.#pace(Number(fate.error.metadata.retry_after_ms));
    }
    await this.#refresh();
  }

  /**
   * @param {import("../api/wagers.js").Played} played
   * @param {Wager} wager
   */
  async #showPlayed(played, wager) {
    const { round, isFresh } = played;
    const game = readGame(wager.table);
    if (isFresh) this.#pace(wager.table.minIntervalMs);
    const [checks] = await Promise.all([auditRound(round, wager), this.#result.reveal(game, round)]);
    this.#result.show(game, round);
    this.#fairness.show(round, checks);
    [this.#stakes, this.#settled] = [new Stakes(), round];
    this.#seat.advance(played);
    this.#host.tell({ type: "baccarat:round", round, verification: statusOf(checks) });
    if (isFresh && round.tableId === this.#table.tableId) this.#trouble = null;
    else await this.#refresh();
  }

  async #showLastRound() {
    const round = this.#seat.rounds.at(0);
    this.#clearFelt(PROMPT);
    if (!round) return;
    const checks = await auditRound(round);
    this.#result.show(readGame(this.#table), round);
    this.#fairness.show(round, checks);
    this.#settled = round;
  }

  /** Read the seat again, at the table that was picked if there is one. This waits while a bet is unfinished. */
  async #refresh() {
    if (this.#unfinished) return;
    const [before, picked] = [this.#table, this.#pickedTableId];
    this.#pickedTableId = this.#trouble = null;
    try {
      await this.#seat.refresh(picked ?? before.tableId);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.#trouble = error;
      return;
    }
    this.#table = this.#seat.table ?? { ...before, open: false };
    this.#controls.setTable(this.#table, this.#seat.tables);
    if (this.#table.tableId !== before.tableId) {
      [this.#stakes, this.#settled] = [new Stakes(), null];
      history.replaceState(null, "", `#${new URLSearchParams({ table: this.#table.tableId })}`);
      await this.#showLastRound();
    } else if (this.#table.rulesId !== before.rulesId) {
      showRules(this.#table, { haveChanged: true });
    }
  }

  /** @param {number} milliseconds */
  #pace(milliseconds) {
    if (!milliseconds) return;
    this.#isPaced = true;
    setTimeout(() => {
      this.#isPaced = false;
      if (!this.#tasks.isBusy) this.#render();
    }, milliseconds);
  }

  /** @param {string} prompt */
  #clearFelt(prompt) {
    this.#result.clear(prompt);
    this.#fairness.clear();
  }

  #render() {
    const standing = {
      seat: this.#seat,
      table: this.#table,
      stakes: this.#stakes,
      settled: this.#settled,
      unfinished: this.#unfinished,
      isBusy: this.#tasks.isBusy,
      isPaced: this.#isPaced,
    };
    const again = () => this.#runAfresh("catch up", () => this.#catchUp());
    const cancel = () => {
      if (this.#unfinished) withdraw(this.#unfinished);
      again();
    };
    const news = { warning: this.#warning, trouble: this.#trouble, isGuest: this.#session.isGuest };
    this.#controls.show(standing);
    this.#fairness.showCommitment(this.#seat.commitment);
    this.#fairness.showTally(tallyFor(this.#session.playerId));
    advise(standing, news, { again, cancel });
  }
}

/**
 * The answer, or nothing if a call that it needed failed.
 * @template Answer
 * @param {Promise<Answer>} asking
 */
async function unlessRefused(asking) {
  try {
    return await asking;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return undefined;
  }
}
