/** The badge that says whether the round on the felt verified, and the dialog behind it. */

import { statusOf } from "../client/evidence/verify.js";
import { drawChecks } from "../view/checks.js";
import { byId, onPress, saveFile } from "../view/dom.js";
import { replayLink } from "./history.js";

/** @type {Record<string, string>} The table takes no witness policy, so nothing is "not yet". */
const BADGE_TEXT = { held: "Verified", failed: "Failed verification", "not checked": "Not checked" };

export class Fairness {
  #badge = byId("badge");
  /** @type {import("../client/api/messages.js").Round | null} */
  #round = null;

  constructor() {
    for (const button of [this.#badge, byId("open-fairness")]) {
      onPress(button, () => byId("fairness", HTMLDialogElement).showModal());
    }
    onPress(byId("save-receipt"), () => {
      if (this.#round) saveFile(`receipt-${this.#round.roundId}.json`, `${this.#round.receipt}\n`);
    });
  }

  /** @param {string} commitment */
  showCommitment(commitment) {
    byId("commitment").textContent = commitment;
    byId("commitment-start").textContent = `${commitment.slice(0, 10)}…`;
  }

  /** @param {import("../client/evidence/ledger.js").Tally} tally */
  showTally({ unplayed, replayed, won, lost, warning }) {
    const line = byId("unplayed");
    const sentences = [
      unplayed && `${unplayed} of your recent bets ${unplayed === 1 ? "was" : "were"} sent and did not play.`,
      replayed && `Of ${replayed} replayed, ${won} would have won and ${lost} lost.`,
      warning,
    ];
    const text = sentences.filter(Boolean).join(" ");
    // A screen reader would say an unchanged line again.
    if (line.textContent !== text) line.textContent = text;
    line.hidden = !text;
    line.classList.toggle("warning", Boolean(warning));
  }

  clear() {
    this.#badge.hidden = byId("fairness-round").hidden = true;
  }

  /**
   * @param {import("../client/api/messages.js").Round} round
   * @param {{checks: import("../client/index.js").Check[], rehearsal: boolean}} verdict
   */
  show(round, { checks, rehearsal }) {
    const status = statusOf(checks);
    this.#round = round;
    this.#badge.dataset.status = status;
    byId("badge-text").textContent = rehearsal ? `${BADGE_TEXT[status]} · Rehearsal` : BADGE_TEXT[status];
    byId("checks").replaceChildren(...drawChecks(checks));
    byId("open-replay", HTMLAnchorElement).href = replayLink(round);
    this.#badge.hidden = byId("fairness-round").hidden = false;
  }
}
