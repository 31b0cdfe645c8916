/** The line under the felt that tells the player what is going on, and the words for each refusal. */

import { ApiError, BadEvidence } from "../client/index.js";
import { forgetGuest } from "../session.js";
import { byId, element, onPress } from "../view/dom.js";
import { PERIOD_NAMES, count, figure, localMoment, sentence, sum } from "../view/words.js";
import { usesWallet } from "./seat.js";

/**
 * @typedef {Record<string, () => void>} Actions By the text of their buttons.
 * @typedef {ApiError | BadEvidence} Trouble
 */

// After these the wallet may have been debited, and the service then rolls that back.
const ROLLED_BACK = ["WALLET_REFUSED", "WALLET_FAILED", "WAGER_CANCELLED", "REQUEST_CANCELLED"];
const STAKES_RETURN = "Any stakes that were taken come back to your balance.";
/** By a refusal's `because`. */
const CAUSES = new Map([
  ["NOT_ENOUGH_MONEY", "Your balance is too low for this bet."],
  ["LIMIT_REACHED", "You have reached a limit on your account."],
  ["PLAYER_DISABLED", "Your account is disabled. Please contact support."],
  ["SESSION_INVALID", "Your wallet's session has ended. Open the table again from the site that sent you here."],
  ["WRONG_CURRENCY", "Your account is not in this table's currency."],
  ["ABANDONED", "Your bet was cut off before it could be dealt."],
  ["TABLE_CLOSED", "The table closed before your bet was dealt."],
  ["RULES_STALE", "The table's rules changed before your bet was dealt."],
  ["PLAYER_SUSPENDED", "Your play is suspended. Please contact support."],
  ["PLAYER_EXCLUDED", "Your exclusion began before your bet was dealt."],
  ["LOSS_LIMIT_REACHED", "Your bet no longer fitted your loss limit."],
]);

/**
 * Say what matters most to the player just now, and offer the way on.
 * @param {import("./controls.js").Standing} standing
 * @param {{warning: string, trouble: Trouble | null, isGuest: boolean}} news
 * @param {{again: () => void, cancel: () => void}} remedies
 */
export function advise(standing, { warning, trouble, isGuest }, { again, cancel }) {
  const { seat, table, unfinished, excludedUntil, isBusy, isPaced } = standing;
  /** @type {(text: string, actions?: Actions) => void} */
  const warn = (text, actions) => showNotice(text, { isWarning: true, actions });
  if (unfinished && !isBusy) {
    warn(warning, unfinished.withdrawn ? { "Cancel again": again } : { "Try again": again, "Cancel the bet": cancel });
  } else if (trouble && !isBusy) {
    warn(`${warning || explain(trouble)} Your balance may be out of date.`, { "Check again": again });
  } else if (excludedUntil) {
    const text = explainExclusion(excludedUntil);
    warn(warning.includes(text) ? warning : `${warning} ${text}`.trim(), { "Check again": again });
  } else if (!table.open) {
    warn(warning || "This table is closed.", { "Check again": again });
  } else if (seat.credits !== undefined && seat.credits < BigInt(table.minStake)) {
    const text = warning || "You have too few credits for this table.";
    warn(text, isGuest ? { "Start as a new guest": startAsNewGuest } : { "Check again": again });
  } else if (warning) {
    warn(warning);
  } else if (isPaced && !isBusy) {
    showNotice("This table paces its rounds. You can place your chips meanwhile.");
  } else {
    showNotice("Pick a chip and tap a spot.");
  }
}

export function showRetry() {
  showNotice("No answer yet. Asking again; your bet cannot be played twice.", { isWarning: true });
}

/**
 * @param {string} text
 * @param {{isWarning?: boolean, actions?: Actions}} options
 */
function showNotice(text, { isWarning = false, actions = {} } = {}) {
  const notice = byId("notice");
  // A screen reader would say an unchanged notice again.
  if (notice.textContent === text + Object.keys(actions).join("")) return;
  const hadFocus = notice.contains(document.activeElement);
  notice.classList.toggle("warning", isWarning);
  notice.replaceChildren(element("span", {}, text), ...drawActions(actions));
  if (hadFocus) byId("deal").focus();
}

/** @param {Actions} actions */
export function drawActions(actions) {
  return Object.entries(actions).map(([label, action]) => {
    const button = element("button", { type: "button", class: "button small" }, label);
    onPress(button, action);
    return button;
  });
}

/** @param {import("../client/index.js").SlipProblem | null} problem */
export function explainStakes(problem) {
  if (!problem) return "";
  const { reason, limit, message } = problem;
  return reason === "CREDITS_TOO_FEW" ? `You have only ${figure(limit)} credits.` : sentence(message);
}

/**
 * Why a bet gave no round.
 * @param {Trouble | null} error Null if it was cancelled.
 * @param {import("../client/index.js").Pending | null} pending The bet, if its fate is still unknown.
 * @param {import("../client/index.js").Table} table
 */
export function explainUnplayed(error, pending, table) {
  if (error && pending) {
    return pending.withdrawn
      ? `${explain(error)} Your bet is not cancelled yet, and may have been played. It will not be sent again.`
      : `${explain(error)} Your bet may have been played, and will not be played twice.`;
  }
  if (error instanceof ApiError && error.reason === "ROUND_LOST") {
    return `Your bet was played, but its round was lost. Contact support, quoting ${error.requestId}.`;
  }
  const reason = error instanceof ApiError ? error.reason : error ? "" : "REQUEST_CANCELLED";
  const isRolledBack = usesWallet(table) && ROLLED_BACK.includes(reason);
  if (error && reason !== "REQUEST_CANCELLED") {
    return `${explain(error, table)} ${isRolledBack ? STAKES_RETURN : "Nothing was staked."}`;
  }
  return isRolledBack ? `Your bet was cancelled. ${STAKES_RETURN}` : "Your bet was cancelled, and nothing was staked.";
}

/** @param {string | undefined} until */
export function explainExclusion(until) {
  return `You are excluded from play${until ? ` until ${localMoment(until)}` : ""}.`;
}

/**
 * Whether it is the service's doing, rather than a fault of the page.
 * @param {unknown} error
 * @returns {error is Trouble}
 */
export function isTrouble(error) {
  return error instanceof ApiError || error instanceof BadEvidence;
}

/** @param {Trouble | null} error */
export function isShutOut(error) {
  return error instanceof ApiError && error.code === "unauthenticated";
}

/**
 * @param {Trouble} error
 * @param {import("../client/game/money.js").Money} money
 */
export function explain(error, money = {}) {
  if (!(error instanceof ApiError)) return sentence(error.message);
  const { reason, metadata, message, isUnanswered } = error;
  switch (reason) {
    case "CREDITS_TOO_FEW":
      return `You have only ${figure(metadata.balance)} credits.`;
    case "TOO_SOON": {
      const seconds = Math.ceil(Number(metadata.retry_after_ms) / 1000);
      return `This table paces its rounds. Deal again in ${count(seconds, "second")}.`;
    }
    case "RULES_STALE":
      return "The rules of this table have changed. Look at them before you deal again.";
    case "TABLE_CLOSED":
    case "TABLE_NOT_FOUND":
      return "This table is closed.";
    case "PLAYER_SUSPENDED":
      return "Your play is suspended. Please contact support.";
    case "PLAYER_EXCLUDED":
      return explainExclusion(metadata.resumes_at);
    case "LOSS_LIMIT_REACHED": {
      const { period, left, resumes_at: resumesAt } = metadata;
      const when = resumesAt ? ` This bet can be played from ${localMoment(resumesAt)}.` : "";
      return `Your loss limit for ${PERIOD_NAMES[period]} leaves ${sum(left, money)} to stake.${when}`;
    }
    case "WALLET_REFUSED":
      return CAUSES.get(metadata.because) ?? "Your wallet turned the bet down.";
    case "WAGER_CANCELLED":
      return CAUSES.get(metadata.because) ?? "Your bet could not be dealt.";
    case "WALLET_FAILED":
      return "Your wallet did not confirm the bet, so it was not dealt.";
    case "WALLET_UNAVAILABLE":
      return "Your wallet is not answering. Try again in a moment.";
    case "WAGER_OPEN":
      return "Your wallet is still busy with an earlier bet. Try again in a moment.";
    case "BALANCE_TOO_HIGH":
      return "Your balance is too high to play on. Cash out some credits first.";
    case "COMMITMENT_STALE":
      return "The table said that the commitment to your next round had changed. Are you playing in another window?";
    case "TOKEN_EXPIRED":
      return "Your session has expired. Open the table again from the site that sent you here.";
    case "CREDENTIAL_INVALID":
      return "The service does not accept this link. Open the table again from the site that sent you here.";
    case "OVERLOADED":
      return "The table is very busy. Try again in a moment.";
    default:
      return isUnanswered ? "The table is not answering." : sentence(message);
  }
}

function startAsNewGuest() {
  forgetGuest();
  location.reload();
}
