/** The chips that the player has put down, before they become a slip. */

import { SPOTS } from "../client/game/rules.js";
import { SPOT_NAMES, figure } from "../view/words.js";

/** @typedef {{spot: import("../client/game/rules.js").Spot, stake: bigint}} Bet */

const MAX_UNDOS = 200;

/** Every change gives new stakes, so that they can be tried against the limits before they are kept. */
export class Stakes {
  #earlier;

  /**
   * @param {Bet[]} placed
   * @param {Bet[][]} earlier What lay on the spots before each change, oldest first.
   */
  constructor(placed = [], earlier = []) {
    const bets = SPOTS.map((spot) => ({ spot, stake: sum(placed.filter((bet) => bet.spot === spot)) }));
    /** One for each staked spot. */
    this.bets = bets.filter(({ stake }) => stake > 0n);
    this.total = sum(bets);
    this.canUndo = earlier.length > 0;
    this.#earlier = earlier.slice(-MAX_UNDOS);
  }

  /** @param {Bet[]} bets */
  plus(bets) {
    return this.replacedBy([...this.bets, ...bets]);
  }

  /**
   * A Rebet, or with no bets a Clear. One that changes nothing leaves nothing to undo.
   * @param {Bet[]} bets
   * @returns {Stakes}
   */
  replacedBy(bets) {
    const next = new Stakes(bets, [...this.#earlier, this.bets]);
    return spell(next.bets) === spell(this.bets) ? this : next;
  }

  undone() {
    return new Stakes(this.#earlier.at(-1), this.#earlier.slice(0, -1));
  }

  /**
   * Why more chips could not make these stakes legal. The service checks again; this only saves a call.
   * @param {import("../client/api/messages.js").Table} table
   * @param {bigint} balance
   */
  excess(table, balance) {
    const over = this.bets.find(({ stake }) => stake > BigInt(table.maxStake));
    if (over) return `${SPOT_NAMES[over.spot]} takes at most ${figure(table.maxStake)}.`;
    return this.total > balance ? `You have only ${figure(balance)} credits.` : null;
  }

  /**
   * Why these stakes cannot be dealt yet.
   * @param {import("../client/api/messages.js").Table} table
   */
  shortfall(table) {
    const under = this.bets.find(({ stake }) => stake < BigInt(table.minStake));
    return under ? `${SPOT_NAMES[under.spot]} needs at least ${figure(table.minStake)}.` : null;
  }
}

/** @param {Bet[]} bets */
function spell(bets) {
  return bets.map(({ spot, stake }) => `${spot}=${stake}`).join();
}

/** @param {Bet[]} bets */
function sum(bets) {
  return bets.reduce((total, { stake }) => total + stake, 0n);
}
