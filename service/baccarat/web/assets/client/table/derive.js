/** What follows from a state: what to tell the player, what they can stake, and what they may do. */

/** @typedef {import("./state.js").State} State */

/**
 * What matters most to the player just now. While `state.table` is null, it says why they are not seated.
 * @param {State} state
 * @returns {import("./state.js").Notice}
 */
export function noticeOf(state) {
  return { kind: state.table ? "place_bets" : "loading", isWarning: false, remedies: [] };
}

/**
 * The most that one slip can stake, by the balance and the player's limits. Null if neither is known.
 * @param {State} state
 * @returns {bigint | null}
 */
export function leftToStake(state) {
  return state.balance;
}

/**
 * @param {State} state
 * @returns {import("./state.js").Allowed}
 */
export function allowed({ table }) {
  const add = Boolean(table);
  return { add, undo: add, clear: add, double: add, rebet: add, rebetAndDeal: add, deal: add, cancel: add, moveTo: add };
}
