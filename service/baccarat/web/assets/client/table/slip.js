/** The chips that a player has put down, before they are sent as a slip. */

import { readPayouts } from "../api/messages.js";
import { quote } from "../evidence/faults.js";
import { formatAmount } from "../game/money.js";

/**
 * @typedef {import("../api/messages.js").Table} Table
 * @typedef {import("../api/messages.js").Limits & {stake: bigint}} StakedSpot
 * @typedef {number | bigint | string} Amount A whole number, or its digits as the API gives them.
 *
 * @typedef {object} SlipProblem
 * @property {"STAKE_ABOVE_MAXIMUM" | "STAKE_BELOW_MINIMUM" | "STAKE_OFF_STEP" | "CREDITS_TOO_FEW"} reason
 *   The refusal that the service would give.
 * @property {string} spot Empty if the total is at fault.
 * @property {bigint} limit The maximum, minimum, step or balance.
 * @property {string} message
 */

const MAX_UNDOS = 200;

/** It never changes: each method gives a new builder, so one can be a component's state. */
export class SlipBuilder {
  /** @type {Record<string, bigint>[]} The bets before each change, oldest first. */
  #earlier = [];
  /** @type {SlipProblem | null} */
  #refused = null;

  /**
   * @param {Table} table
   * @param {Record<string, Amount>} [bets] Those on spots that the table lacks are left out.
   */
  constructor(table, bets = {}) {
    const stakes = new Map(Object.entries(bets));
    /** @readonly */
    this.table = table;
    /** @readonly @type {StakedSpot[]} Every spot of the table, in its order. */
    this.spots = table.terms.map(({ spotId, minStake, maxStake, stakeStep }) => ({
      spot: spotId,
      stake: whole(stakes.get(spotId) ?? 0),
      minStake: BigInt(minStake),
      maxStake: BigInt(maxStake),
      stakeStep: BigInt(stakeStep),
    }));
    /** @readonly What `play` takes. */
    this.bets = betsOf(this.spots);
    /** @readonly */
    this.total = this.spots.reduce((total, { stake }) => total + stake, 0n);
  }

  get canUndo() {
    return this.#earlier.length > 0;
  }

  /** Why the last `add`, `double` or `rebet` left the stakes as they were. */
  get refused() {
    return this.#refused;
  }

  /**
   * Put a chip on a spot, unless that would pass the spot's maximum or the balance.
   * @param {string} spot
   * @param {Amount} chip
   * @param {Amount} [balance]
   */
  add(spot, chip, balance) {
    const found = this.spots.find((each) => each.spot === spot);
    if (!found) throw new TypeError(`the table has no spot ${quote(String(spot))}`);
    return this.#change({ ...this.bets, [spot]: found.stake + whole(chip) }, balance);
  }

  /**
   * Replace the stakes with a round's, under the same limits as `add`.
   * @param {import("../api/messages.js").Round} round
   * @param {Amount} [balance]
   */
  rebet(round, balance) {
    return this.#change(betsOf(readPayouts(round)), balance);
  }

  /**
   * Double every stake, under the same limits as `add`.
   * @param {Amount} [balance]
   */
  double(balance) {
    return this.#change(betsOf(this.spots.map(({ spot, stake }) => ({ spot, stake: 2n * stake }))), balance);
  }

  clear() {
    return this.#change({});
  }

  /** Take back the last `add`, `double`, `rebet` or `clear`, of up to 200. */
  undo() {
    return this.#with(this.#earlier.at(-1) ?? this.bets, this.#earlier.slice(0, -1));
  }

  /**
   * The same chips under a table's new terms.
   * @param {Table} table
   */
  at(table) {
    return this.#with(this.bets, this.#earlier, table);
  }

  /**
   * Why the service would refuse these stakes. It checks again; this only saves a call. Do not deal while `total` is 0.
   * @param {Amount} [balance]
   * @returns {SlipProblem | null}
   */
  problem(balance) {
    for (const { spot, stake, minStake, maxStake, stakeStep } of this.spots) {
      if (stake && stake < minStake) return this.#fault("STAKE_BELOW_MINIMUM", spot, "needs at least", minStake);
      if (stake > maxStake) break;
      if (stake % stakeStep) return this.#fault("STAKE_OFF_STEP", spot, "takes multiples of", stakeStep);
    }
    return this.#excess(balance);
  }

  /**
   * What more chips could not mend.
   * @param {Amount} [balance]
   */
  #excess(balance) {
    const over = this.spots.find(({ stake, maxStake }) => stake > maxStake);
    if (over) return this.#fault("STAKE_ABOVE_MAXIMUM", over.spot, "takes at most", over.maxStake);
    if (balance === undefined || this.total <= whole(balance)) return null;
    return this.#fault("CREDITS_TOO_FEW", "", "the balance is only", whole(balance));
  }

  /**
   * @param {SlipProblem["reason"]} reason
   * @param {string} spot
   * @param {string} words
   * @param {bigint} limit
   * @returns {SlipProblem}
   */
  #fault(reason, spot, words, limit) {
    const message = `${spot.replaceAll("_", " ")} ${words} ${formatAmount(limit, this.table)}`.trim();
    return { reason, spot, limit, message };
  }

  /**
   * @param {Record<string, bigint>} bets
   * @param {Amount} [balance]
   */
  #change(bets, balance) {
    const next = this.#with(bets, [...this.#earlier, this.bets].slice(-MAX_UNDOS));
    const refused = next.#excess(balance);
    if (!refused && next.spots.some(({ stake }, index) => stake !== this.spots[index].stake)) return next;
    // What changes nothing leaves nothing to undo.
    const same = this.at(this.table);
    same.#refused = refused;
    return same;
  }

  /**
   * @param {Record<string, bigint>} bets
   * @param {Record<string, bigint>[]} earlier
   * @returns {SlipBuilder}
   */
  #with(bets, earlier, table = this.table) {
    const next = new SlipBuilder(table, bets);
    next.#earlier = earlier;
    return next;
  }
}

/** @param {{spot: string, stake: bigint}[]} stakes */
function betsOf(stakes) {
  return Object.fromEntries(stakes.filter(({ stake }) => stake).map(({ spot, stake }) => [spot, stake]));
}

/** @param {Amount} amount */
function whole(amount) {
  if (/^\d{1,16}$/.test(String(amount))) return BigInt(amount);
  throw new TypeError(`an amount must be a whole number of at most 16 digits, not ${quote(String(amount))}`);
}
