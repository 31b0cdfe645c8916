/** A player's rounds by number, whichever window played them, and what they add up to in this sitting. */

import { HISTORY_LENGTH } from "./state.js";

/**
 * @typedef {import("../api/messages.js").Round} Round
 *
 * @typedef {object} KeptSitting
 * @property {number} startedAt
 * @property {number} seenAt
 * @property {number} lastNumber Every round up to this one is in `nets`, or came before the sitting.
 * @property {{currency?: string, decimals?: number, net: string}[]} nets
 */

// Someone who has been away for this long, or for this many rounds, begins a new sitting.
const MAX_ABSENCE_MS = 30 * 60_000;
const MAX_ROUNDS_MISSED = 500;

export class History {
  /** @type {Round[]} At one table, newest first. */
  rounds = [];
  /** @type {import("./state.js").Sitting | null} */
  sitting = null;
  /** @type {string | undefined} */
  #tableId;
  /** @type {KeptSitting | undefined} */
  #kept;
  #house;
  #playerId;
  #shelf;

  /**
   * @param {import("../house.js").House} house
   * @param {string} playerId
   * @param {import("../api/storage.js").Shelf<KeptSitting>} shelf By player id.
   */
  constructor(house, playerId, shelf) {
    this.#house = house;
    this.#playerId = playerId;
    this.#shelf = shelf;
    const kept = shelf.get(playerId);
    if (Number.isInteger(kept?.lastNumber)) this.#kept = kept;
  }

  /** The player is here, whether or not the service is. */
  attend() {
    const isPresent = this.#kept && Date.now() - this.#kept.seenAt < MAX_ABSENCE_MS;
    this.#kept = this.#kept && isPresent ? { ...this.#kept, seenAt: Date.now() } : undefined;
  }

  /**
   * Fetch what is missing. Nothing changes unless every call succeeds.
   * @param {string} tableId
   * @param {number} lastNumber Of the player's last round. Any later one waits, so that the rounds fit the balance.
   */
  async catchUp(tableId, lastNumber) {
    const missed = this.#kept ? lastNumber - this.#kept.lastNumber : Infinity;
    // Fewer rounds than before means that the service was restored from a backup.
    const kept = missed >= 0 && missed <= MAX_ROUNDS_MISSED ? this.#kept : undefined;
    const isKnown = (/** @type {Round} */ { number }) => Number(number) <= lastNumber;
    const newer = kept && missed ? (await this.#fetchAfter(kept.lastNumber, missed)).filter(isKnown) : [];
    if (!kept || tableId !== this.#tableId) {
      const { rounds } = await this.#house.history({ playerId: this.#playerId, tableId, pageSize: HISTORY_LENGTH });
      [this.rounds, this.#tableId] = [rounds.filter(isKnown), tableId];
    }
    this.#list(newer);
    this.#count(kept ?? { startedAt: Date.now(), seenAt: Date.now(), lastNumber, nets: [] }, newer);
  }

  /**
   * Take in a round that was just played. False if it is not the very next, so that `catchUp` is needed.
   * @param {Round} round
   */
  add(round) {
    this.#list([round]);
    if (!this.#kept || Number(round.number) !== this.#kept.lastNumber + 1) return false;
    this.#count(this.#kept, [round]);
    return true;
  }

  /**
   * @param {number} number
   * @param {number} pageSize How many are expected. A second page brings those that newer rounds have pushed down.
   */
  async #fetchAfter(number, pageSize) {
    const rounds = [];
    for (let pageToken = ""; rounds.length < 2 * MAX_ROUNDS_MISSED; ) {
      const page = await this.#house.history({ playerId: this.#playerId, pageSize, pageToken });
      rounds.push(...page.rounds);
      pageToken = page.nextPageToken;
      if (!pageToken || !(Number(page.rounds.at(-1)?.number) > number + 1)) break;
    }
    return rounds.filter((round) => Number(round.number) > number);
  }

  /** @param {Round[]} rounds */
  #list(rounds) {
    const here = rounds.filter(({ tableId }) => tableId === this.#tableId);
    if (!here.length) return;
    const byNumber = new Map([...this.rounds, ...here].map((round) => [Number(round.number), round]));
    const sorted = [...byNumber].sort(([one], [other]) => other - one);
    this.rounds = sorted.slice(0, HISTORY_LENGTH).map(([, round]) => round);
  }

  /**
   * @param {KeptSitting} kept
   * @param {Round[]} rounds Newest first.
   */
  #count(kept, rounds) {
    const nets = kept.nets.map((each) => ({ ...each }));
    for (const { currency, decimals, net } of [...rounds].reverse()) {
      const total = nets.find((each) => each.currency === currency);
      if (total) total.net = String(BigInt(total.net) + BigInt(net));
      else nets.push({ currency, decimals, net });
    }
    this.#kept = { ...kept, nets, lastNumber: Number(rounds.at(0)?.number ?? kept.lastNumber) };
    this.#shelf.set(this.#playerId, this.#kept);
    this.sitting = { startedAt: kept.startedAt, nets: nets.map((each) => ({ ...each, net: BigInt(each.net) })) };
  }
}
