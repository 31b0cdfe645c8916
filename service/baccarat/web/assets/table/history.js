/** The strip of a player's latest rounds at one table. Each opens its replay. */

import { readSpot } from "../client/api/messages.js";
import { byId, element } from "../view/dom.js";
import { SPOT_NAMES, figure, signed } from "../view/words.js";

export const HISTORY_LENGTH = 60;

/** @param {import("../client/api/messages.js").Round[]} rounds Newest first. */
export function showHistory(rounds) {
  byId("history-empty").hidden = rounds.length > 0;
  const [strip, ids] = [byId("history"), rounds.map(({ roundId }) => roundId).join()];
  // Drawing the same strip again would take the keyboard's focus from it.
  if (strip.dataset.ids === ids) return;
  strip.dataset.ids = ids;
  strip.replaceChildren(...rounds.map(drawEntry));
}

/**
 * The receipt goes along, since a new tab may have no token to fetch it with. A token never goes in a link.
 * @param {import("../client/api/messages.js").Round} round
 */
export function replayLink({ roundId, receipt }) {
  return `replay#${new URLSearchParams({ round: roundId, receipt })}`;
}

/** @param {import("../client/api/messages.js").Round} round */
function drawEntry(round) {
  const [winner, net] = [readSpot(round.winner), signed(BigInt(round.net), round)];
  const label = `Replay round ${figure(round.number)}: ${SPOT_NAMES[winner]}, net ${net}`;
  const bead = element("span", { class: "bead", "data-spot": winner }, SPOT_NAMES[winner].charAt(0));
  const link = element("a", { href: replayLink(round), "aria-label": label, title: label }, bead, net);
  return element("li", {}, link);
}
