/** The queue of what the operator's wallet has not settled. */

import { element } from "../../view/dom.js";
import { count, figure } from "../../view/words.js";
import { addressOf, addressOfSlip } from "../address.js";
import { code, fine, heading, link, paged, panel, playerLink, problem, row } from "../parts.js";
import { call } from "../service.js";
import { when } from "../times.js";
import { FROZEN, STEP_NAMES, drawAnswer, retryButton } from "../wallet.js";

/** @param {import("../address.js").Params} params */
export async function wagersPage({ all, player }) {
  const list = (/** @type {string} */ pageToken) =>
    call("SupportService/ListWagers", { playerId: player, stuck: !all, pageToken });
  const first = await list("");
  const load = async (/** @type {string} */ pageToken) => {
    const { wagers = [], nextPageToken } = pageToken ? await list(pageToken) : first;
    return { rows: wagers.flatMap(drawWager), nextPageToken };
  };
  const title = all ? "Unsettled wagers" : "Stuck wagers";
  const other = element(
    "a",
    { class: "button small", href: addressOf("wagers", { all: all ? "" : "1", player }) },
    all ? `Only the ${figure(first.stuck)} stuck` : `All ${figure(first.unfinished)} unsettled`,
  );
  const about =
    "The service sends each again until the wallet accepts it, so pay nothing by hand. A retry is always safe.";
  const headings = ["Player", "Transaction", "Amount", "Sent", "Its answer", ""];
  return {
    title,
    parts: [
      heading("", title, about, other),
      first.frozen && problem(FROZEN),
      panel("Oldest first", paged(headings, load, all ? "The wallet has settled everything." : "Nothing is stuck.")),
    ],
  };
}

/** @param {import("../messages.js").Wager} wager */
function drawWager(wager) {
  return wager.transactions
    .filter((each) => each.pending)
    .map((each) =>
      row(
        playerLink(wager.playerId),
        [link(addressOfSlip(wager), STEP_NAMES[each.step]), fine(code(each.transactionId))],
        figure(each.amount, wager),
        [count(each.attempts, "time"), each.time && fine(when(each.time))],
        drawAnswer(each),
        retryButton(wager, each),
      ),
    );
}
