/** What is known of one player at the tables. It holds facts and never words: `derive.js` reads it, `Seat` keeps it. */

import { ApiError } from "../api/errors.js";

/**
 * @typedef {import("../api/messages.js").Table} Table
 * @typedef {import("../api/messages.js").Round} Round
 *
 * @typedef {object} State It never changes: each change makes a new one, which shares the parts that are the same.
 * @property {string} playerId
 * @property {Table[] | null} tables Those that a page can play at. Null until the service has listed them.
 * @property {string} tableId The table that was asked for. Empty if any will do.
 * @property {Table | null} table Null until seated, or if there is no such table. One that is withdrawn stays, closed.
 * @property {import("./slip.js").SlipBuilder | null} slip The chips on the spots. Null only while `table` is.
 * @property {Bet | null} bet The bet in flight. No other is taken until its fate is known.
 * @property {Round[]} rounds The latest 60 at `table`, newest first, whichever window played them.
 * @property {Felt | null} felt The round whose cards lie on the felt. Null while there is a `bet`.
 * @property {bigint | null} balance In the table's money. Null until it is known, or while the wallet does not say.
 * @property {Refusal | null} walletTrouble Why the operator's wallet does not give the balance.
 * @property {Owed[]} owed Money that the operator's wallet has yet to confirm, so `balance` may lack it.
 * @property {import("../play/protection.js").Change["player"] | null} player Their limits, exclusion and suspension.
 * @property {import("../play/room.js").Room[] | null} room When the limits will leave more. Asked for once one binds.
 * @property {Sitting | null} sitting
 * @property {string} commitment To the next round's seed.
 * @property {Pick<import("../evidence/ledger.js").Tally, "unplayed" | "cause" | "warning">} tally
 *   The slips that showed the house a seed and did not play. Show their number only to a player who asks.
 * @property {Refusal | null} refusal Why the last chip or bet was not taken, until that cause has gone.
 * @property {Refusal | null} trouble Why the service could not be read, until it can.
 * @property {boolean} isPaced The table's least time between rounds has not passed.
 * @property {boolean} isLoading The seat is being read for the first time, or at another table.
 *
 * @typedef {object} Bet
 * @property {"sending" | "retrying" | "unknown" | "cancelling" | "revealing"} stage
 *   While it is "revealing" the rest of the state is as before the round, so that nothing gives the result away.
 * @property {boolean} withdrawn The player has asked to cancel it.
 * @property {Round | null} round Only while it is "revealing".
 *
 * @typedef {object} Felt
 * @property {Round} round
 * @property {Table} table
 * @property {Omit<import("../evidence/verdict.js").Verdict, "record">} verdict
 * @property {boolean} isSettled Its payouts still lie on the spots: no chip has been put down since.
 * @property {boolean} isFresh This seat dealt it, rather than found it in the history.
 *
 * @typedef {{kind: "win" | "stakes", amount: bigint}} Owed What a round returned, or the stakes of a bet that failed.
 *
 * @typedef {object} Sitting This visit to the tables. Half an hour's absence begins a new one.
 * @property {number} startedAt As from `Date.now`.
 * @property {{currency?: string, decimals?: number, net: bigint}[]} nets Over every table and window.
 *
 * @typedef {object} Refusal
 * @property {string} reason The API's, such as "TABLE_CLOSED", or "UNANSWERED" or "BAD_EVIDENCE".
 * @property {Record<string, string>} metadata The API's. A stake that is out of bounds has `spot` and `limit`.
 * @property {string} message In English, for a reason that a page has no words for.
 * @property {string} requestId Of the slip, if one was sent.
 * @property {"none" | "returned" | "played"} stakes Nothing was staked; any stakes come back; or the bet did play.
 */

/**
 * @typedef {"day" | "week" | "month"} Period
 * @typedef {"refresh" | "cancel"} Remedy The method of `Seat` that a button beside the notice may call.
 *
 * @typedef {{kind: "loading"}
 *   | {kind: "no_tables"}
 *   | {kind: "no_such_table", tableId: string}
 *   | {kind: "session_ended", isExpired: boolean}
 *   | {kind: "not_answering", isBusy: boolean}
 *   | {kind: "bad_evidence", message: string}
 *   | {kind: "dealing"}
 *   | {kind: "retrying"}
 *   | {kind: "cancelling"}
 *   | {kind: "bet_unknown", withdrawn: boolean, isSessionEnded: boolean}
 *   | {kind: "bet_cancelled", stakesReturn: boolean}
 *   | {kind: "too_late_to_cancel"}
 *   | {kind: "round_lost", requestId: string}
 *   | {kind: "suspended"}
 *   | {kind: "excluded", until: string}
 *   | {kind: "table_closed"}
 *   | {kind: "rules_changed"}
 *   | {kind: "limit_reached", period: Period, left: bigint, resumesAt: string | null}
 *   | {kind: "balance_too_low", balance: bigint, isBelowMinimum: boolean}
 *   | {kind: "stake_below_minimum" | "stake_above_maximum" | "stake_off_step", spot: string, limit: bigint}
 *   | {kind: "refused", reason: string, because: string, message: string, stakesReturn: boolean}
 *   | {kind: "house_suspect", cause: "unproved" | "too_many"}
 *   | {kind: "money_on_its_way", owed: Owed["kind"], amount: bigint}
 *   | {kind: "wallet_not_answering"}
 *   | {kind: "paced"}
 *   | {kind: "place_bets"}} Fact
 *   Times are RFC 3339, and amounts are in the table's money. In "limit_reached", `left` can still be staked, and
 *   `resumesAt` is when the chips on the spots, or else the table's least bet, will fit: null until that is known, or
 *   if waiting will not help. "refused" is any other reason of the API's, with the wallet's `because`.
 * @typedef {Fact & {isWarning: boolean, remedies: Remedy[]}} Notice
 *
 * @typedef {object} Allowed Which of `Seat`'s methods would do something now.
 * @property {boolean} add
 * @property {boolean} undo
 * @property {boolean} clear
 * @property {boolean} double
 * @property {boolean} rebet
 * @property {boolean} rebetAndDeal
 * @property {boolean} deal
 * @property {boolean} cancel
 * @property {boolean} moveTo
 */

export const HISTORY_LENGTH = 60;

// After these the wallet may have been debited, and the service then rolls that back.
const ROLLED_BACK = ["WALLET_REFUSED", "WALLET_FAILED", "WAGER_CANCELLED", "REQUEST_CANCELLED"];
// The parts that are made anew each time that the service is read.
const REREAD = ["tables", "table", "bet", "walletTrouble", "owed", "player", "sitting", "tally", "trouble"];

/**
 * @param {string} playerId
 * @param {string} tableId
 * @returns {State}
 */
export function firstState(playerId, tableId) {
  return {
    ...{ playerId, tables: null, tableId, table: null, slip: null, bet: null, rounds: [], felt: null },
    ...{ balance: null, walletTrouble: null, owed: [], player: null, room: null, sitting: null, commitment: "" },
    tally: { unplayed: 0, cause: "", warning: "" },
    ...{ refusal: null, trouble: null, isPaced: false, isLoading: true },
  };
}

/**
 * `next`, with the parts of `before` that say the same, so that a page can tell what changed by `===`.
 * @param {State} before
 * @param {State} next
 */
export function changed(before, next) {
  const parts = Object.entries(next).flatMap(([name, part]) => {
    const old = before[/** @type {keyof State} */ (name)];
    return part === old || (REREAD.includes(name) && isSame(part, old)) ? [] : [[name, part]];
  });
  return parts.length ? /** @type {State} */ ({ ...before, ...Object.fromEntries(parts) }) : before;
}

/**
 * @param {any} one
 * @param {any} other
 * @returns {boolean}
 */
function isSame(one, other) {
  if (one === other || Object(one) !== one || Object(other) !== other) return one === other;
  const keys = Object.keys(one);
  return keys.length === Object.keys(other).length && keys.every((key) => isSame(one[key], other[key]));
}

/**
 * @param {Error | import("./slip.js").SlipProblem | null} cause Null for a bet that was cancelled.
 * @param {Table} [table] Where a bet was sent, if one was.
 * @param {string} [requestId]
 * @returns {Refusal}
 */
export function refusalOf(cause, table, requestId = "") {
  const refusal = { reason: "REQUEST_CANCELLED", metadata: {}, message: cause?.message ?? "", requestId };
  if (cause instanceof ApiError) {
    const reason = cause.isUnanswered ? "UNANSWERED" : cause.reason;
    Object.assign(refusal, { reason, metadata: cause.metadata, requestId: cause.requestId || requestId });
  } else if (cause instanceof Error) {
    refusal.reason = "BAD_EVIDENCE";
  } else if (cause) {
    Object.assign(refusal, { reason: cause.reason, metadata: { spot: cause.spot, limit: String(cause.limit) } });
  }
  if (refusal.reason === "ROUND_LOST") return { ...refusal, stakes: "played" };
  return { ...refusal, stakes: usesWallet(table) && ROLLED_BACK.includes(refusal.reason) ? "returned" : "none" };
}

/**
 * Whether the table plays for the money in the operator's wallet.
 * @param {Table | null | undefined} table
 */
export function usesWallet(table) {
  return table?.wallet === "WALLET_OPERATOR";
}
