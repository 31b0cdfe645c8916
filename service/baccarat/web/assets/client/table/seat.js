/** One player's place at the tables: it keeps the state true, and turns their presses into bets. */

import { House } from "../house.js";
import { firstState } from "./state.js";

/**
 * @typedef {import("./state.js").State} State
 * @typedef {import("../api/messages.js").Round} Round
 *
 * @typedef {object} Seating
 * @property {string} playerId
 * @property {string} [tableId] By default this tab's last table, or else the first. No other stands in for it.
 * @property {(round: Round, table: import("../api/messages.js").Table) => Promise<unknown> | void} [reveal]
 *   Turn the cards. Until it settles, the state holds the result back in `bet.round`.
 * @property {(played: import("../play/audit.js").Played) => void} [onRound]
 *   Called for each round that this seat plays, as soon as it is known, and so before `reveal`.
 * @property {import("../api/storage.js").KeyValueStorage} [tabStorage]
 *   Where the table and the sitting outlive a reload: `sessionStorage` in a page, and memory elsewhere.
 */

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

  /** @param {import("../house.js").Options & Seating} options */
  constructor(options) {
    /** @readonly For what the state does not cover, such as `check` and `evidence` for a past round. */
    this.house = new House(options);
    this.#state = firstState(options.playerId, options.tableId ?? "");
  }

  getState = () => this.#state;

  /**
   * While it has a subscriber, the seat keeps itself up to date.
   * @type {(listener: () => void) => () => void} Gives the function that unsubscribes.
   */
  subscribe = () => () => {};

  /** @type {(spot: string, chip: bigint | number | string) => void} */
  add = () => {};
  undo = () => {};
  clear = () => {};
  double = () => {};
  /** Lay the stakes of the round on the felt. */
  rebet = () => {};
  /** @type {(options?: {outcome?: string}) => Promise<void>} Only a rehearsal takes an `outcome`. */
  deal = async () => {};
  /** @type {(options?: {outcome?: string}) => Promise<void>} */
  rebetAndDeal = async () => {};
  /** Withdraw the bet whose fate is unknown. */
  cancel = async () => {};
  /** Finish any open bet and read everything again, as after a new token or a buy-in. */
  refresh = async () => {};
  /** @type {(tableId: string) => Promise<void>} */
  moveTo = async () => {};

  /**
   * As `House`'s, and it throws as that does.
   * @param {Omit<import("../play/protection.js").Limit, "playerId">} limit
   */
  setLossLimit = (limit) => this.house.setLossLimit({ ...limit, playerId: this.#state.playerId });

  /**
   * As `House`'s, and it throws as that does.
   * @param {{forSeconds: number}} exclusion
   */
  exclude = (exclusion) => this.house.exclude({ ...exclusion, playerId: this.#state.playerId });
}
