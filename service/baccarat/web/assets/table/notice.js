/** The line under the felt that tells the player what is going on, and the words for each refusal. */

import { forgetGuest } from "../api/session.js";
import { byId, element, onPress } from "../view/dom.js";
import { count, figure, sentence } from "../view/words.js";

/** @typedef {Record<string, () => void>} Actions By the text of their buttons. */

/**
 * Say what matters most to the player just now, and offer the way on.
 * @param {import("./controls.js").Standing} standing
 * @param {{warning: string, trouble: import("../api/connect.js").ApiError | null, isGuest: boolean}} news
 * @param {{again: () => void, cancel: () => void}} remedies
 */
export function advise({ seat, table, unfinished, isBusy, isPaced }, { warning, trouble, isGuest }, { again, cancel }) {
  /** @type {(text: string, actions?: Actions) => void} */
  const warn = (text, actions) => showNotice(text, { isWarning: true, actions });
  if (unfinished && !isBusy) {
    warn(warning, unfinished.withdrawn ? { "Cancel again": again } : { "Try again": again, "Cancel the bet": cancel });
  } else if (trouble && !isBusy) {
    warn(`${warning || explain(trouble)} Your balance may be out of date.`, { "Check again": again });
  } else if (!table.open) {
    warn(warning || "This table is closed.", { "Check again": again });
  } else if (seat.balance < BigInt(table.minStake)) {
    const text = warning || "You have too few credits for this table.";
    warn(text, isGuest ? { "Start as a new guest": startAsNewGuest } : { "Check again": again });
  } else if (warning) {
    warn(warning);
  } else if (isPaced && !isBusy) {
    showNotice("This table paces its rounds. You can place your chips meanwhile.");
  } else {
    showNotice(`Pick a chip and tap a spot. Each takes ${figure(table.minStake)} to ${figure(table.maxStake)}.`);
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

/**
 * Empty for a bet that was simply played.
 * @param {import("../api/wagers.js").Fate} fate
 * @param {import("../api/wagers.js").Wager} wager
 */
export function explainFate(fate, { slip, withdrawn }) {
  switch (fate.kind) {
    case "played":
      return withdrawn ? "It was too late to cancel: your bet had already been played." : "";
    case "cancelled":
      return "Your bet was cancelled, and nothing was staked.";
    case "unknown":
      return withdrawn
        ? `${explain(fate.error)} Your bet is not cancelled yet, and may have been played. It will not be sent again.`
        : `${explain(fate.error)} Your bet may have been played, and will not be played twice.`;
    case "refused":
      return fate.error.reason === "ROUND_LOST"
        ? `Your bet was played, but its round was lost. Contact support, quoting ${slip.requestId}.`
        : `${explain(fate.error)} Nothing was staked.`;
  }
}

/** @param {import("../api/connect.js").ApiError} error */
export function explain({ reason, metadata, message, isUnanswered }) {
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
