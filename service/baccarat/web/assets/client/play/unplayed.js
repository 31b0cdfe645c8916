/** Each player's ledger of unplayed slips, kept where all of a browser's tabs add to it. */

import { spotOf } from "../api/messages.js";
import { readTerms } from "../api/tables.js";
import { WINDOW_SLIPS, replayUnplayed, tallyOf } from "../evidence/ledger.js";
import { findTaker } from "../game/terms.js";

/**
 * @typedef {import("../evidence/ledger.js").Ledger} Ledger
 * @typedef {import("../evidence/ledger.js").Unplayed} Unplayed
 */

export class Ledgers {
  #shelf;

  /** @param {import("../api/storage.js").Shelf<Ledger>} shelf By player id, while it holds an unplayed slip. */
  constructor(shelf) {
    this.#shelf = shelf;
  }

  /** @param {string} playerId */
  tally(playerId) {
    return tallyOf(this.#shelf.get(playerId) ?? []);
  }

  /**
   * Count a wager, once however often it is sent.
   * @param {import("./wagers.js").Wager} wager
   * @param {boolean} hasPlayed
   */
  count({ slip: { playerId, requestId, commitment, clientSeed, bets }, table }, hasPlayed) {
    const terms = readTerms(table);
    const stakes = bets.map((bet) => ({ spot: spotOf(bet), stake: bet.stake }));
    terms.spots = stakes.flatMap(({ spot, stake }) => findTaker(terms.spots, spot, Number(stake)) ?? []);
    // Under the terms that were shown, such a slip could not have played whatever its cards.
    if (!hasPlayed && terms.spots.length < stakes.length) return;
    const entry = hasPlayed ? null : { requestId, commitment, clientSeed, bets: stakes, terms };
    this.#change(playerId, (ledger) => [...ledger.filter((each) => each?.requestId !== requestId), entry]);
  }

  /** @param {import("../api/messages.js").Slip} slip Its commitment was called stale, and no signed record ends it. */
  markUnproved({ playerId, requestId }) {
    this.#amend(playerId, requestId, { unproved: true });
  }

  /**
   * Replay the slips that were turned away from the commitment that a round reveals.
   * @param {import("../evidence/receipts.js").RoundRecord} round A verified one.
   */
  async learnFrom(round) {
    for (const slip of this.#shelf.get(round.player_id) ?? []) {
      const net = slip && slip.net === undefined ? await replayUnplayed(slip, round) : undefined;
      if (slip && net !== undefined) this.#amend(round.player_id, slip.requestId, { net });
    }
  }

  /**
   * @param {string} playerId
   * @param {string} requestId
   * @param {Partial<Unplayed>} news
   */
  #amend(playerId, requestId, news) {
    this.#change(playerId, (all) => all.map((each) => (each?.requestId === requestId ? { ...each, ...news } : each)));
  }

  /**
   * Read and write in one step, so that no other tab's entry comes in between and is lost.
   * @param {string} playerId
   * @param {(ledger: Ledger) => Ledger} edit
   */
  #change(playerId, edit) {
    const latest = edit(this.#shelf.get(playerId) ?? []).slice(-WINDOW_SLIPS);
    if (latest.some(Boolean)) this.#shelf.set(playerId, latest);
    else this.#shelf.delete(playerId);
  }
}
