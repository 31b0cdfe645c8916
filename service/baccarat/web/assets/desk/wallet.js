/** What the operator's wallet was told and answered, and so where a player's money stands. */

import { count, figure, sum } from "../view/words.js";
import { redraw } from "./address.js";
import { banner, box, button, code, fine, foreign, panel, row, table, tag } from "./parts.js";
import { call, explain, may } from "./service.js";
import { when } from "./times.js";

/**
 * @typedef {import("./messages.js").Wager} Wager
 * @typedef {import("./messages.js").Transaction} Transaction
 * @typedef {import("./parts.js").Finding} Finding
 */

/** @type {Record<string, string>} */
export const STEP_NAMES = { bet: "Bet", win: "Win", rollback: "Return of stakes", refund: "Refund" };
export const FROZEN = "The wallet is frozen after a restore, and nothing is sent until the operator reconciles it.";
// Each of these leaves nothing to give back.
const ROLLED_BACK = /^(accepted|refused: (ROLLED_BACK|NO_SUCH_BET))/;
/** @type {Record<string, string>} By a wager's `because`, or else its `refusal`. */
const WHY_NOT_DEALT = {
  NOT_ENOUGH_MONEY: "the player had too little money",
  LIMIT_REACHED: "the player had reached a limit with the operator",
  PLAYER_DISABLED: "the player's account was disabled",
  SESSION_INVALID: "the player's session had ended",
  WRONG_CURRENCY: "the player's account is in another currency",
  PLAYER_EXCLUDED: "the player was excluded",
  PLAYER_SUSPENDED: "the player was suspended",
  LOSS_LIMIT_REACHED: "it could have passed the player's loss limit",
  TABLE_CLOSED: "the table was closed",
  ABANDONED: "the service was interrupted before the deal",
  RESTORED: "the service was restored from a backup",
  WALLET_REFUSED: "the wallet refused it",
  WALLET_FAILED: "the wallet did not confirm it",
  REQUEST_CANCELLED: "the request was cancelled",
};
const RETRY_LOOKS = 12;
const RETRY_LOOK_MS = 500;

/** @param {Wager} wager */
export function whyNotDealt({ refusal = "", because = "" }) {
  return WHY_NOT_DEALT[because] ?? WHY_NOT_DEALT[refusal] ?? "something changed before the deal";
}

/**
 * Money that the player has yet to get. A rollback stays pending for a while after the stakes are back.
 * @param {Wager} [wager]
 */
export function unpaid(wager) {
  return (wager?.transactions ?? []).filter(
    ({ step, amount, pending, answer = "" }) =>
      pending && BigInt(amount) > 0 && step !== "bet" && !(step === "rollback" && ROLLED_BACK.test(answer)),
  );
}

/**
 * @param {Wager} wager
 * @param {Transaction} transaction
 * @returns {Finding}
 */
export function describeUnpaid(wager, { step, amount, attempts, stuck }) {
  const money = sum(amount, wager);
  const tries = attempts ? `It has been sent ${count(attempts, "time")}` : "It is waiting to be sent";
  const whole = step === "win" ? "That is all that the round returned, stakes included. " : "";
  const doubt =
    step === "rollback" && wager.transactions[0].answer !== "accepted" ? "If it took them, they are owed. " : "";
  return {
    status: stuck ? "failed" : "not yet",
    title: step === "rollback" ? `Stakes of ${money} are not back yet` : `The ${step} of ${money} is not paid yet`,
    text: `${whole}The operator's wallet has not confirmed the payment. ${doubt}${tries}${stuck ? ", and is stuck" : ""}. The service sends it until the wallet accepts it.`,
  };
}

/**
 * @param {Wager | undefined} wager
 * @param {() => import("./parts.js").Part} [drawMore]
 */
export function unpaidBanners(wager, drawMore) {
  if (!wager) return [];
  return unpaid(wager).map((each) =>
    banner(describeUnpaid(wager, each), box("row", drawMore?.(), retryButton(wager, each))),
  );
}

/**
 * @param {import("./messages.js").Refund} refund
 * @returns {Finding}
 */
export function describeRefund(refund) {
  const money = sum(refund.amount, refund);
  if (refund.payer === "REFUND_PAYER_OPERATOR") {
    const text = "The service has only recorded it: it moves no money, and cannot tell whether it has been paid.";
    return { status: "not yet", title: `The operator must pay this refund of ${money}`, text };
  }
  const isPending = refund.transaction?.pending;
  const title = `The refund of ${money} is ${isPending ? "on its way" : "settled"}`;
  return { status: isPending ? "not yet" : "held", title, text: refund.summary };
}

/**
 * A wallet's own words may tell of the operator's systems, so a player gets only this.
 * @param {Transaction} transaction
 */
export function plainAnswer({ answer = "" }) {
  const [, status] = /^refused: ([A-Z_]+)/.exec(answer) ?? [];
  if (status) return `Refused: ${status.toLowerCase().replaceAll("_", " ")}`;
  if (answer === "on the operator's statement") return "On the operator's statement";
  return answer === "accepted" ? "Accepted" : answer ? "No clear answer" : "No answer yet";
}

/** @param {Transaction} transaction */
export function drawAnswer(transaction) {
  const { answer = "", pending, stuck } = transaction;
  const status = answer === "accepted" ? "held" : stuck ? "failed" : pending ? "not yet" : "not checked";
  return [tag(status, plainAnswer(transaction)), answer && status !== "held" && fine(foreign(answer))];
}

/**
 * @param {Wager | undefined} wager
 * @param {string} [foundId] The transaction that the agent looked up.
 */
export function walletPanel(wager, foundId = "") {
  if (!wager) return undefined;
  const rows = wager.transactions.map((each) =>
    row(
      [
        `${STEP_NAMES[each.step]} `,
        digitsOf(each.transactionId) === digitsOf(foundId) && tag("not checked", "The id you gave"),
        fine(code(each.transactionId)),
      ],
      figure(each.amount, wager),
      [count(each.attempts, "time"), each.time && fine(when(each.time))],
      drawAnswer(each),
    ),
  );
  return panel(
    "What the wallet was told",
    table(["Transaction", "Amount", "Sent", "Its answer"], rows),
    fine("These are the service's own notes, which no signature covers. The ids are those on the cashier's statement."),
  );
}

/** @param {string} id A back office may show it in capitals, in braces or without its hyphens. */
function digitsOf(id) {
  return id.toLowerCase().replace(/[^0-9a-f]/g, "");
}

/**
 * @param {Wager} wager
 * @param {Transaction} transaction
 */
export function retryButton({ playerId }, transaction) {
  const press = async () => {
    const address = location.hash;
    const notice = await retry(playerId, transaction).catch(explain);
    if (location.hash === address) redraw(notice);
  };
  return may("retry") && transaction.step !== "bet" && button("Retry now", press, "small primary");
}

/**
 * Has a transaction sent, waits a few seconds for the wallet, and says how it went.
 * @param {string} playerId
 * @param {Transaction} transaction
 */
async function retry(playerId, { transactionId }) {
  const look = async () => {
    const { matches = [] } = await call("SupportService/Find", { text: transactionId, playerId });
    return matches
      .flatMap((each) => each.wager?.transactions ?? [])
      .find((each) => each.transactionId === transactionId);
  };
  const before = await look();
  if (before && !before.pending) return "That has been settled in the meantime.";
  if ((await call("SupportService/ListWagers", { playerId, pageSize: 1 })).frozen) return FROZEN;
  await call("SupportService/RetryWager", { transactionId });
  for (let looks = 0; looks < RETRY_LOOKS; looks++) {
    await new Promise((resolve) => setTimeout(resolve, RETRY_LOOK_MS));
    const now = await look();
    if (now?.answer === "accepted" || now?.pending === false) return "Sent again, and the wallet has settled it.";
    if (now?.time !== before?.time) return "Sent again, but the wallet still has not accepted it. Escalate this, with the transaction's id.";
  }
  return "It is due to be sent, but the wallet has not answered yet. Reload in a minute.";
}
