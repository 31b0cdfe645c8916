/** The table in play: turns presses into wagers, and their fates into what is on the screen. */

import { readGame } from "../client/api/tables.js";
import { statusOf } from "../client/evidence/verify.js";
import { ApiError, BadEvidence, BadRound, OutcomeUnknown, SlipBuilder, SlipPending } from "../client/index.js";
import { Controls } from "./controls.js";
import { Fairness } from "./fairness.js";
import { advise, explainStakes, explainUnplayed, isShutOut, isTrouble } from "./notice.js";
import { Protection } from "./player/protection.js";
import { Purse } from "./player/purse.js";
import { Sitting } from "./player/sitting.js";
import { Result } from "./result.js";
import { showRules } from "./rules.js";
import { Tasks } from "./tasks.js";

/**
 * @typedef {import("../client/api/messages.js").Table} Table
 * @typedef {import("../client/api/messages.js").Round} Round
 * @typedef {import("../client/index.js").Played} Played
 * @typedef {import("../client/index.js").Pending} Pending
 */

const PROMPT = "Place your bets";

export class Controller {
  #house;
  #session;
  #seat;
  #table;
  #host;
  #controls;
  #purse;
  #sitting;
  #protection;
  #result = new Result();
  #fairness = new Fairness();
  #tasks = new Tasks(() => this.#render());
  #slip;
  /** @type {Round | null} The round whose payouts lie on the spots, until the next chip. */
  #settled = null;
  /** @type {Pending | null} No other bet is taken while the fate of this one is unknown. */
  #unfinished = null;
  /** @type {string | null} The table that the player has picked, until no bet stands in the way. */
  #pickedTableId = null;
  /** @type {import("./notice.js").Trouble | null} Why the seat could not be brought up to date. */
  #trouble = null;
  #warning = "";
  #isPaced = false;

  /**
   * @param {import("../client/index.js").House} house
   * @param {import("../session.js").Session} session
   * @param {import("./seat.js").Seat} seat
   * @param {Table} table
   * @param {import("./host.js").Host} host
   */
  constructor(house, session, seat, table, host) {
    this.#house = house;
    this.#session = session;
    this.#seat = seat;
    this.#table = table;
    this.#host = host;
    this.#slip = new SlipBuilder(table);
    this.#purse = new Purse(house, session, seat);
    this.#sitting = new Sitting(session.playerId, seat);
    this.#protection = new Protection(house, session.playerId, seat, () => this.#runAfresh("show", async () => {}));
    this.#controls = new Controls(
      {
        undo: () => this.#setSlip(this.#slip.undo()),
        clear: () => this.#setSlip(this.#slip.clear()),
        rebet: () => this.#setSlip(this.#slip.rebet(seat.rounds[0], seat.credits)),
        deal: () => this.#runAfresh("deal", () => this.#deal()),
        "open-rules": () => showRules(this.#table, { haveChanged: false }),
      },
      (spot, chip) => this.#setSlip(this.#slip.add(spot, chip, seat.credits)),
      (tableId) => {
        this.#pickedTableId = tableId;
        this.#runAfresh("move", () => this.#refresh());
      },
    );
  }

  start() {
    this.#controls.setTable(this.#table, this.#seat.tables);
    return this.#tasks.run("start", async () => {
      this.#purse.refresh();
      await Promise.all([this.#showLastRound(), this.#protection.refresh()]);
      await this.#finishWagers();
    });
  }

  /** Catch up with whatever happened while the page was hidden, offline or without a good token. */
  catchUp() {
    return this.#tasks.run("catch up", () => this.#catchUp());
  }

  /** @param {string} [unwanted] */
  async #catchUp(unwanted) {
    // Other warnings stay: someone who left to write to support still needs the one that sent them.
    if (isShutOut(this.#trouble)) this.#warning = "";
    await this.#finishWagers(unwanted);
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

  /** @param {SlipBuilder} slip */
  #setSlip(slip) {
    [this.#slip, this.#warning] = [slip, explainStakes(slip.refused)];
    if (!slip.refused) this.#settled = null;
    this.#render();
  }

  async #deal() {
    this.#warning = explainStakes(this.#slip.problem());
    if (this.#warning) return;
    this.#clearFelt("Dealing…");
    await this.#meet(this.#play(), this.#table);
  }

  async #play() {
    const [{ playerId }, { table, bets }, { rehearsal }] = [this.#session, this.#slip, this.#controls];
    const [{ tableId }, { outcome }] = [table, rehearsal];
    const seed = outcome ? await this.#house.rehearse({ playerId, tableId, outcome }) : {};
    const played = await this.#house.play({ playerId, tableId, table, bets, ...seed });
    rehearsal.spend(outcome);
    return played;
  }

  /** @param {string} [unwanted] The request id of a bet that the player has asked to cancel. */
  async #finishWagers(unwanted) {
    for (let pending; (pending = this.#house.pending(this.#session));) {
      const isWithdrawn = pending.withdrawn || pending.requestId === unwanted;
      this.#setSlip(new SlipBuilder(this.#table, pending.bets));
      this.#clearFelt(isWithdrawn ? "Cancelling your bet…" : "Finishing your bet…");
      await this.#meet(this.#house[isWithdrawn ? "cancel" : "resume"](this.#session), pending.table, isWithdrawn);
      if (this.#unfinished) return;
    }
    // Another tab may have finished it.
    if (this.#unfinished) {
      [this.#unfinished, this.#slip, this.#warning] = [null, new SlipBuilder(this.#table), ""];
      await this.#refresh();
      await this.#showLastRound();
    }
  }

  /**
   * @param {Promise<Played | null>} playing
   * @param {Table} table
   * @returns {Promise<void>}
   */
  async #meet(playing, table, isWithdrawn = false) {
    this.#purse.hold();
    const fate = await playing.catch((error) => {
      if (error instanceof BadRound) return error.played;
      if (error instanceof SlipPending || isTrouble(error)) return error;
      throw error;
    });
    // Another tab has left a bet open, and that one comes first.
    if (fate instanceof SlipPending) return this.#finishWagers();
    if (fate && !(fate instanceof Error)) {
      this.#unfinished = null;
      if (fate.redrawn) this.#warning = "The commitment had changed, so your bet went in again with a new client seed.";
      if (isWithdrawn) this.#warning = "It was too late to cancel: your bet had already been played.";
      return this.#showPlayed(fate, table);
    }
    const mayBeOpen = fate instanceof OutcomeUnknown || fate instanceof BadEvidence;
    this.#unfinished = mayBeOpen ? this.#house.pending(this.#session) : null;
    this.#warning = explainUnplayed(fate, this.#unfinished, table);
    this.#clearFelt(this.#unfinished ? "Waiting for the table…" : PROMPT);
    if (fate instanceof ApiError && fate.reason === "TOO_SOON") this.#pace(Number(fate.metadata.retry_after_ms));
    await this.#refresh();
  }

  /**
   * @param {Played} played
   * @param {Table} table
   */
  async #showPlayed(played, table) {
    const { round, repeated, checks } = played;
    const game = readGame(table);
    if (!repeated) this.#pace(table.minIntervalMs);
    await this.#result.reveal(game, round);
    this.#result.show(game, round);
    this.#fairness.show(round, played);
    [this.#slip, this.#settled] = [new SlipBuilder(this.#table), round];
    this.#seat.advance(played);
    this.#host.tell({ type: "baccarat:round", round, verification: statusOf(checks) });
    if (repeated || round.tableId !== this.#table.tableId) return this.#refresh();
    this.#trouble = null;
    this.#purse.refresh();
  }

  async #showLastRound() {
    const round = this.#seat.rounds.at(0);
    this.#clearFelt(PROMPT);
    if (!round) return;
    const verdict = await this.#house.check(round);
    this.#result.show(readGame(this.#table), round);
    this.#fairness.show(round, verdict);
    this.#settled = round;
  }

  /** Read the seat again, at the table that was picked if there is one. This waits while a bet is unfinished. */
  async #refresh() {
    if (this.#unfinished) return this.#purse.refresh();
    const [before, picked] = [this.#table, this.#pickedTableId];
    this.#pickedTableId = this.#trouble = null;
    try {
      await this.#seat.refresh(picked ?? before.tableId);
    } catch (error) {
      if (!isTrouble(error)) throw error;
      this.#trouble = error;
      return;
    }
    this.#purse.refresh();
    await this.#protection.refresh();
    this.#table = this.#seat.table ?? { ...before, open: false };
    this.#slip = this.#slip.at(this.#table);
    this.#controls.setTable(this.#table, this.#seat.tables);
    if (this.#table.tableId !== before.tableId) {
      [this.#slip, this.#settled] = [new SlipBuilder(this.#table), null];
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
      slip: this.#slip,
      settled: this.#settled,
      unfinished: this.#unfinished,
      excludedUntil: this.#protection.player?.excludedUntil,
      isBusy: this.#tasks.isBusy,
      isPaced: this.#isPaced,
    };
    const again = () => this.#runAfresh("catch up", () => this.#catchUp());
    const cancel = () => {
      const unwanted = this.#unfinished?.requestId;
      this.#runAfresh("cancel", () => this.#catchUp(unwanted));
    };
    const news = { warning: this.#warning, trouble: this.#trouble, isGuest: this.#session.isGuest };
    this.#controls.show(standing);
    this.#purse.show();
    this.#sitting.show();
    this.#fairness.showCommitment(this.#seat.commitment);
    this.#fairness.showTally(this.#house.tally(this.#session));
    advise(standing, news, { again, cancel });
  }
}
