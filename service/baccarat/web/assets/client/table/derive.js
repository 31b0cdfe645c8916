/** What follows from a state: what to tell the player, what they can stake, and what they may do. */

import { enumValue } from "../api/messages.js";

/**
 * @typedef {import("./state.js").State} State
 * @typedef {import("./state.js").Fact} Fact
 * @typedef {import("./state.js").Refusal} Refusal
 */

const SESSION_ENDED = ["TOKEN_EXPIRED", "CREDENTIAL_INVALID", "CREDENTIAL_MISSING"];
const CALM = ["loading", "dealing", "cancelling", "money_on_its_way", "paced", "place_bets"];
const WORTH_ASKING_AGAIN = ["no_tables", "not_answering", "table_closed", "wallet_not_answering"];
// The service says elsewhere whether each of these still holds, so the refusal need not be taken at its word.
const READABLE_CAUSES = [
  ...["TABLE_CLOSED", "TABLE_NOT_FOUND", "PLAYER_SUSPENDED", "PLAYER_EXCLUDED", "LOSS_LIMIT_REACHED", "TOO_SOON"],
  ...["CREDITS_TOO_FEW", "WALLET_UNAVAILABLE", "COMMITMENT_STALE", "OVERLOADED", "UNANSWERED", ...SESSION_ENDED],
];

/**
 * What matters most to the player just now. While `state.table` is null, it says why they are not seated.
 * @param {State} state
 * @returns {import("./state.js").Notice}
 */
export function noticeOf(state) {
  const fact = state.table ? factAtTable(state) : factAtDoor(state);
  /** @type {import("./state.js").Remedy[]} */
  let remedies = WORTH_ASKING_AGAIN.includes(fact.kind) ? ["refresh"] : [];
  if (fact.kind === "bet_unknown") remedies = fact.withdrawn ? ["refresh"] : ["refresh", "cancel"];
  return { ...fact, isWarning: !CALM.includes(fact.kind), remedies };
}

/**
 * The most that one slip can stake, by the balance and the player's limits. Null if neither is known.
 * @param {State} state
 * @returns {bigint | null}
 */
export function leftToStake(state) {
  const { balance } = state;
  const left = tightestLimit(state)?.left ?? null;
  return left === null || (balance !== null && balance < left) ? balance : left;
}

/**
 * @param {State} state
 * @returns {import("./state.js").Allowed}
 */
export function allowed(state) {
  const { slip, bet, isLoading, isPaced } = state;
  const isFree = Boolean(slip) && !bet && !isLoading;
  const add = isFree && !barOf(state);
  const hasChips = Boolean(slip?.total);
  const rebet = add && Boolean(roundToRebet(state));
  return {
    add,
    undo: add && Boolean(slip?.canUndo),
    clear: isFree && hasChips,
    double: add && hasChips,
    rebet,
    rebetAndDeal: rebet && !isPaced,
    deal: add && hasChips && !isPaced,
    cancel: bet?.stage === "unknown" && !bet.withdrawn,
    moveTo: Boolean(state.tables) && !bet,
  };
}

/** @param {State} state */
export function roundToRebet({ felt, rounds }) {
  return felt?.round ?? rounds.at(0);
}

/**
 * Why the service would refuse the chips on the spots, or else the table's least bet, whatever the cards.
 * @param {State} state
 * @returns {Fact | null}
 */
export function obstacleOf(state) {
  return barOf(state) ?? limitFact(state) ?? balanceFact(state);
}

/**
 * What is left to tell of a bet's refusal, once the service has been read again. If the state shows an obstacle, that
 * speaks for it, and goes when the obstacle does. If none shows, all that is known is that the bet did not play.
 * @param {State} state
 * @param {Refusal} refusal
 * @returns {Refusal | null}
 */
export function remainderOf(state, refusal) {
  const cause = refusal.metadata.because ?? refusal.reason;
  if (cause === "RULES_STALE" && state.refusal?.reason === cause) return state.refusal;
  const isReadable = cause === "NOT_ENOUGH_MONEY" ? state.balance !== null : READABLE_CAUSES.includes(cause);
  if (!isReadable && cause !== "RULES_STALE") return refusal;
  const isShown = obstacleOf(state) || state.isPaced || (cause === "WALLET_UNAVAILABLE" && state.walletTrouble);
  return isShown ? null : { ...refusal, reason: "REQUEST_CANCELLED", metadata: {} };
}

/**
 * The limits that bind play in the table's money.
 * @param {State} state
 */
export function limitsAt({ player, table }) {
  return player?.limits.filter(({ currency = "" }) => currency === (table?.currency ?? "")) ?? [];
}

/**
 * @param {State} state
 * @returns {Fact}
 */
function factAtDoor({ trouble, tables, tableId, isLoading }) {
  if (trouble) return troubleFact(trouble);
  if (isLoading || !tables) return { kind: "loading" };
  return tableId ? { kind: "no_such_table", tableId } : { kind: "no_tables" };
}

/**
 * @param {State} state
 * @returns {Fact}
 */
function factAtTable(state) {
  const { bet, trouble, refusal, owed, walletTrouble, tally } = state;
  if (bet) return betFact(bet, trouble);
  if (refusal?.reason === "ROUND_LOST") return { kind: "round_lost", requestId: refusal.requestId };
  if (trouble) return troubleFact(trouble);
  if (state.isLoading) return { kind: "loading" };
  if (refusal?.stakes === "played") return { kind: "too_late_to_cancel" };
  const standing = barOf(state) ?? slipFact(state) ?? limitFact(state) ?? (owed.length ? null : balanceFact(state));
  if (standing) return standing;
  /** @type {Fact | null} */
  const suspicion = tally.cause ? { kind: "house_suspect", cause: tally.cause } : null;
  if (refusal) return suspicion ?? refusalFact(refusal);
  if (owed.length) {
    const kind = owed.some((each) => each.kind === "win") ? "win" : "stakes";
    const amount = owed.reduce((total, each) => (each.kind === kind ? total + each.amount : total), 0n);
    return { kind: "money_on_its_way", owed: kind, amount };
  }
  if (walletTrouble?.metadata.because) return refusalFact(walletTrouble);
  if (walletTrouble) return { kind: "wallet_not_answering" };
  return suspicion ?? { kind: state.isPaced ? "paced" : "place_bets" };
}

/**
 * @param {import("./state.js").Bet} bet
 * @param {Refusal | null} trouble
 * @returns {Fact}
 */
function betFact({ stage, withdrawn }, trouble) {
  if (stage === "sending" || stage === "revealing") return { kind: "dealing" };
  if (stage !== "unknown") return { kind: stage };
  return { kind: "bet_unknown", withdrawn, isSessionEnded: SESSION_ENDED.includes(trouble?.reason ?? "") };
}

/**
 * @param {Refusal} trouble
 * @returns {Fact}
 */
function troubleFact(trouble) {
  const { reason } = trouble;
  if (SESSION_ENDED.includes(reason)) return { kind: "session_ended", isExpired: reason === "TOKEN_EXPIRED" };
  const isBusy = reason === "OVERLOADED";
  return isBusy || reason === "UNANSWERED" ? { kind: "not_answering", isBusy } : refusalFact(trouble);
}

/**
 * @param {Refusal} refusal
 * @returns {Fact}
 */
function refusalFact({ reason, metadata: { because = "" }, message, stakes }) {
  const stakesReturn = stakes === "returned";
  if (reason === "REQUEST_CANCELLED") return { kind: "bet_cancelled", stakesReturn };
  if (reason === "BAD_EVIDENCE") return { kind: "bad_evidence", message };
  return { kind: "refused", reason, because, message, stakesReturn };
}

/**
 * What keeps the player from laying any chip.
 * @param {State} state
 * @returns {Fact | null}
 */
function barOf({ player, table }) {
  if (player?.excludedUntil) return { kind: "excluded", until: player.excludedUntil };
  if (player?.suspended) return { kind: "suspended" };
  return table?.open ? null : { kind: "table_closed" };
}

/**
 * Why the last press left the chips as they were.
 * @param {State} state
 * @returns {Fact | null}
 */
function slipFact(state) {
  const { refusal, balance } = state;
  if (!refusal) return null;
  const { reason, metadata } = refusal;
  if (reason === "RULES_STALE") return { kind: "rules_changed" };
  if (reason === "CREDITS_TOO_FEW" && balance !== null) {
    return { kind: "balance_too_low", balance, isBelowMinimum: balance < leastBet(state) };
  }
  if (!metadata.spot || !metadata.limit) return null;
  const kind = /** @type {"stake_below_minimum" | "stake_above_maximum" | "stake_off_step"} */ (reason.toLowerCase());
  return { kind, spot: metadata.spot, limit: BigInt(metadata.limit) };
}

/**
 * @param {State} state
 * @returns {Fact | null}
 */
function limitFact(state) {
  const [limit, needed] = [tightestLimit(state), neededOf(state)];
  if (!limit || limit.left >= needed) return null;
  const opening = state.room?.find(({ left }) => left === null || left >= needed);
  return { kind: "limit_reached", ...limit, resumesAt: opening?.from ?? null };
}

/**
 * @param {State} state
 * @returns {Fact | null}
 */
function balanceFact(state) {
  const { balance } = state;
  if (balance === null || balance >= neededOf(state)) return null;
  return { kind: "balance_too_low", balance, isBelowMinimum: balance < leastBet(state) };
}

/** @param {State} state */
function tightestLimit(state) {
  const limits = limitsAt(state).map(({ period, left }) => ({
    period: /** @type {import("./state.js").Period} */ (enumValue(period)),
    left: BigInt(left),
  }));
  return limits.sort((one, other) => Number(one.left - other.left)).at(0);
}

/** @param {State} state */
function neededOf(state) {
  const [total, least] = [state.slip?.total ?? 0n, leastBet(state)];
  return total > least ? total : least;
}

/** @param {State} state */
function leastBet({ slip }) {
  return slip?.spots.map(({ minStake }) => minStake).reduce((least, each) => (each < least ? each : least)) ?? 0n;
}
