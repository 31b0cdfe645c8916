/** What is known of one player at the tables. It holds facts and never words: `derive.js` reads it, `Seat` keeps it. */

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
 * @property {Owed[]} owed Money that the operator's wallet has yet to confirm, so `balance` may lack it.
 * @property {import("../play/protection.js").Change["player"] | null} player Their limits, exclusion and suspension.
 * @property {Sitting | null} sitting
 * @property {string} commitment To the next round's seed.
 * @property {import("../evidence/ledger.js").Tally} tally Show only `unplayed`, and only to a player who asks.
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
 * @property {import("../evidence/verdict.js").Verdict} verdict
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
 *   `resumesAt` is when the chips on the spots, or else the table's least bet, will fit. "refused" is any other
 *   reason of the API's, with the wallet's `because`.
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

/**
 * @param {string} playerId
 * @param {string} tableId
 * @returns {State}
 */
export function firstState(playerId, tableId) {
  return {
    ...{ playerId, tables: null, tableId, table: null, slip: null, bet: null, rounds: [], felt: null },
    ...{ balance: null, owed: [], player: null, sitting: null, commitment: "" },
    tally: { unplayed: 0, replayed: 0, won: 0, lost: 0, warning: "" },
    ...{ refusal: null, trouble: null, isPaced: false, isLoading: true },
  };
}

/**
 * Whether the table plays for the money in the operator's wallet.
 * @param {Table | null | undefined} table
 */
export function usesWallet(table) {
  return table?.wallet === "WALLET_OPERATOR";
}
