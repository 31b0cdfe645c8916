/** The line under the felt: the state's one notice in the player's words, and the buttons that lead on from it. */

import { noticeOf } from "../client/index.js";
import { forgetGuest } from "../session.js";
import { byId, element, onPress } from "../view/dom.js";
import { explainRefusal, periodName, spotName } from "../view/names.js";
import { figure, localMoment, sum } from "../view/words.js";
import { paragraph, say } from "../words/speak.js";
import { isStale } from "./drawing.js";

/**
 * @typedef {import("../client/index.js").Notice} Notice
 * @typedef {[label: string, action: () => unknown]} Action
 */

/**
 * @param {import("../client/index.js").State} state
 * @param {import("../client/index.js").Seat} seat
 * @param {boolean} isGuest
 */
export function drawNotice(state, seat, isGuest) {
  const [line, notice] = [byId("notice"), noticeOf(state)];
  const text = explain(notice, state.table ?? {}, Boolean(state.slip?.total));
  /** @type {Action[]} */
  const actions =
    isGuest && notice.kind === "balance_too_low" && notice.isBelowMinimum
      ? [[say("table.remedy.new_guest"), startAsNewGuest]]
      : notice.remedies.map((remedy) => [nameRemedy(remedy, notice), seat[remedy]]);
  line.dataset.kind = notice.kind;
  line.classList.toggle("warning", notice.isWarning);
  if (!isStale(line, text, actions)) return;
  const hadFocus = line.contains(document.activeElement);
  const buttons = element("span", { class: "remedies" }, ...drawActions(actions, "button fit"));
  line.replaceChildren(element("span", { class: "fit" }, text), buttons);
  if (hadFocus) byId("deal").focus();
}

/**
 * @param {Action[]} actions
 * @param {string} className
 */
export function drawActions(actions, className) {
  return actions.map(([label, action]) => {
    const button = element("button", { type: "button", class: className }, label);
    onPress(button, action);
    return button;
  });
}

/**
 * @param {Notice} notice
 * @param {import("../client/game/money.js").Money} money
 * @returns {string}
 */
export function explain(notice, money, hasChips = false) {
  switch (notice.kind) {
    // The felt says these.
    case "loading":
    case "dealing":
    case "cancelling":
      return "";
    case "no_such_table":
      return say("table.notice.no_such_table", { table: notice.tableId });
    case "session_ended":
      return say(notice.isExpired ? "table.notice.session_expired" : "table.notice.session_invalid");
    case "not_answering":
      return say(notice.isBusy ? "table.notice.busy" : "table.notice.not_answering");
    case "bet_unknown":
      if (notice.isSessionEnded) return say("table.notice.bet_unknown_session");
      return say(notice.withdrawn ? "table.notice.bet_withdrawn" : "table.notice.bet_unknown");
    case "bet_cancelled":
    case "refused":
      return paragraph(
        notice.kind === "refused" ? explainRefusal(notice) : say("table.notice.bet_cancelled"),
        say(notice.stakesReturn ? "table.notice.stakes_return" : "table.notice.nothing_staked"),
      );
    case "round_lost":
      return say("table.notice.round_lost", { id: notice.requestId });
    case "excluded":
      return say("table.notice.excluded", { time: localMoment(notice.until) });
    case "limit_reached":
      return paragraph(
        say("table.notice.limit_reached", { period: periodName(notice.period), amount: sum(notice.left, money) }),
        notice.resumesAt &&
          say(`table.notice.${hasChips ? "bet_fits_from" : "play_resumes"}`, { time: localMoment(notice.resumesAt) }),
      );
    case "balance_too_low": {
      const amount = sum(notice.balance, money);
      return say(`table.notice.${notice.isBelowMinimum ? "balance_below_minimum" : "balance_too_low"}`, { amount });
    }
    case "stake_below_minimum":
    case "stake_above_maximum":
    case "stake_off_step":
      return say(`table.notice.${notice.kind}`, { spot: spotName(notice.spot), amount: figure(notice.limit, money) });
    case "house_suspect":
      return say(`table.notice.suspect_${notice.cause}`);
    case "money_on_its_way":
      if (notice.owed === "stakes") return say("table.notice.stakes_on_their_way");
      return say("table.notice.win_on_its_way", { amount: sum(notice.amount, money) });
    default:
      return say(`table.notice.${notice.kind}`);
  }
}

/**
 * @param {import("../client/table/state.js").Remedy} remedy
 * @param {Notice} notice
 */
function nameRemedy(remedy, notice) {
  if (remedy === "cancel") return say("table.remedy.cancel");
  if (notice.kind !== "bet_unknown") return say("table.remedy.check_again");
  return say(notice.withdrawn ? "table.remedy.cancel_again" : "table.remedy.try_again");
}

function startAsNewGuest() {
  forgetGuest();
  location.reload();
}
