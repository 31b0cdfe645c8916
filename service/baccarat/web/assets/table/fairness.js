/** The badge that says whether the round on the felt verified, and the dialog behind it. */

import { noticeOf } from "../client/index.js";
import { drawChecks } from "../view/checks.js";
import { byId, onPress, saveFile } from "../view/dom.js";
import { sentence } from "../view/words.js";
import { fragmentOf, say } from "../words/speak.js";
import { isStale, write } from "./drawing.js";

/**
 * @typedef {import("../client/index.js").Round} Round
 * @typedef {import("../client/index.js").Verdict} Verdict
 */

export class Fairness {
  #badge = byId("badge");
  /** @type {Round | undefined} */
  #round;

  constructor() {
    for (const button of [this.#badge, byId("open-fairness")]) {
      onPress(button, () => byId("fairness", HTMLDialogElement).showModal());
    }
    onPress(byId("save-receipt"), () => this.#round && saveReceipt(this.#round));
  }

  /** @param {import("../client/index.js").State} state */
  draw(state) {
    const [{ felt, commitment, tally }, notice] = [state, noticeOf(state)];
    this.#round = felt?.round;
    write("commitment", commitment);
    write("bad-evidence", notice.kind === "bad_evidence" ? sentence(notice.message) : "");
    write("unplayed", tally.unplayed ? say("table.fairness.unplayed", { count: tally.unplayed }) : "");
    byId("unplayed").hidden = !tally.unplayed;
    this.#badge.hidden = byId("fairness-round").hidden = !felt;
    if (!felt || !isStale(this.#badge, felt.round.roundId, felt.verdict.checks)) return;
    this.#badge.dataset.status = felt.verdict.status;
    write("badge-text", nameVerdict(felt.verdict));
    byId("checks").replaceChildren(...drawChecks(felt.verdict.checks));
    byId("open-replay", HTMLAnchorElement).href = replayLink(felt.round);
  }
}

/** @param {Pick<Verdict, "status" | "rehearsal">} verdict The table takes no witness policy, so nothing is "not yet". */
export function nameVerdict({ status, rehearsal }) {
  const name = say(`table.badge.${status === "held" || status === "failed" ? status : "not_checked"}`);
  return rehearsal ? `${name} · ${say("table.rehearsal.title")}` : name;
}

/** @param {Round} round */
export function saveReceipt({ roundId, receipt }) {
  saveFile(`receipt-${roundId}.json`, `${receipt}\n`);
}

/**
 * The receipt goes along, since a new tab may have no token to fetch it with. A token never goes in a link.
 * @param {Round} round
 */
export function replayLink({ roundId, receipt }) {
  return `replay${fragmentOf({ round: roundId, receipt })}`;
}
