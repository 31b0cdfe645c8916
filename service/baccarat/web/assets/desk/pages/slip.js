/** A bet that has made no round: one that is open, was not dealt, was cancelled or lost, or never arrived. */

import { sum } from "../../view/words.js";
import { cancelButton } from "../actions.js";
import { Redirect } from "../address.js";
import { banner, code, facts, foreign, heading, panel, playerLink } from "../parts.js";
import { saveButton, saveSlipReport } from "../round/report.js";
import { call } from "../service.js";
import { unpaid, unpaidBanners, walletPanel, whyNotDealt } from "../wallet.js";
import { addressOfMatch, find } from "./find.js";
import { unplayedBanner } from "./player.js";

/**
 * @typedef {import("../messages.js").Match} Match
 * @typedef {import("../parts.js").Finding} Finding
 */

/** @param {import("../address.js").Params} params */
export async function slipPage({ player: playerId = "", id = "", transaction }) {
  const { player, similarPlayerIds } = await call("PlayerService/GetPlayer", { playerId, findSimilar: true });
  const matches = (await find(id, playerId)).filter(({ kind }) => kind !== "MATCH_KIND_PLAYER");
  const match = matches.find(({ requestId }) => requestId === id) ?? matches.at(0);
  if (match?.roundId && !match.lost) throw new Redirect(addressOfMatch(match, id));
  const [wager, requestId] = [match?.wager, match ? match.requestId : id];
  const { finding, advice, isFinal } = describe(match);
  const cancel = !isFinal && requestId && cancelButton(playerId, requestId);
  const save =
    isFinal && saveButton("Save the player's report", () => saveSlipReport(playerId, requestId, finding, wager));
  return {
    title: "Bet without a round",
    parts: [
      heading("", "Bet without a round", playerLink(playerId), save),
      ...unpaidBanners(wager),
      !match && !player.hasPlayed && unplayedBanner(similarPlayerIds),
      banner({ ...finding, text: `${finding.text} ${advice}` }, cancel),
      walletPanel(wager, transaction),
      panel(
        "Details",
        facts([
          ["Player", playerLink(playerId)],
          ["Request id", requestId && code(requestId)],
          ["Table", wager?.tableId && foreign(wager.tableId)],
          ["Round id", match?.roundId && code(match.roundId)],
          ["Code for engineers", [wager?.refusal, wager?.because].filter(Boolean).join(", ")],
        ]),
      ),
    ],
  };
}

/**
 * @param {Match} [match]
 * @returns {{finding: Finding, advice: string, isFinal?: boolean}} The finding is fit for the player to read.
 */
function describe(match) {
  const wager = match?.wager;
  if (wager?.refusal === "ROUND_LOST" && wager.transactions[0].pending) {
    const text = "The wallet says that it already has this bet, but the service has no round for it.";
    const advice = "Escalate this: only the operator's statement can tell whether the stakes are owed.";
    return { finding: { status: "failed", title: "This bet is in doubt", text }, advice, isFinal: true };
  }
  if (match?.lost || wager?.refusal === "ROUND_LOST") {
    const text = "It was played, but the service was then restored from a backup that lacks the round.";
    const advice = "Escalate this with any receipt that the player kept, and settle by the receipt.";
    return { finding: { status: "failed", title: "This bet's round was lost", text }, advice, isFinal: true };
  }
  if (wager?.refusal) {
    const text = `No cards were dealt, because ${whyNotDealt(wager)}. It cannot be played later. ${describeStakes(wager)}`;
    const status = unpaid(wager).length ? "not checked" : "held";
    return {
      finding: { status, title: "This bet was not dealt", text },
      advice: "Pay nothing by hand.",
      isFinal: true,
    };
  }
  if (match?.cancelled) {
    const text = "It has played no round, and never will. The service took no money for it.";
    const advice = "If your own system debited the stakes, it must give them back.";
    return { finding: { status: "held", title: "This request is cancelled", text }, advice, isFinal: true };
  }
  if (wager) {
    const text = "It is waiting for the operator's wallet, and may yet be dealt.";
    const advice = "Reload in a moment. Cancelling it has any stakes given back.";
    return { finding: { status: "not yet", title: "This bet is still open", text }, advice };
  }
  const text = "It was refused, never arrived, or is still on its way. So far the service has taken no money for it.";
  const advice = "Check both ids, and cancel it before anyone gives its stakes back.";
  return { finding: { status: "not yet", title: "No record of this request", text }, advice };
}

/** @param {import("../messages.js").Wager} wager */
function describeStakes(wager) {
  const [bet, rollback] = wager.transactions;
  const stakes = sum(bet.amount, wager);
  if (unpaid(wager).length) return "The wallet has yet to confirm the return of the stakes.";
  if (!rollback || rollback.answer?.startsWith("refused: NO_SUCH_BET")) return `The wallet never took the ${stakes}.`;
  return `The wallet has confirmed that the player is not charged the ${stakes}.`;
}
