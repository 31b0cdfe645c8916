/** One player: what they are owed, where they stand, and all that has happened to them. */

import { enumValue } from "../../client/api/messages.js";
import { element } from "../../view/dom.js";
import { periodName } from "../../view/names.js";
import { sum } from "../../view/words.js";
import { excludeButton, limitButton, suspendButton } from "../actions.js";
import { addressOfSlip, go } from "../address.js";
import { banner, box, fine, foreign, form, heading, later, panel, paragraph, problem, tag } from "../parts.js";
import { exclusionsPanel } from "../player/exclusions.js";
import { luckPanel } from "../player/luck.js";
import { drawTimeline } from "../player/timeline.js";
import { call } from "../service.js";
import { spanFields, spanOf, when } from "../times.js";
import { FROZEN, unpaidBanners } from "../wallet.js";
import { didYouMean } from "./find.js";

/** @typedef {import("../messages.js").Player} Player */

const MAX_WAGERS_SHOWN = 20;

/** @param {import("../address.js").Params} params */
export async function playerPage(params) {
  const [playerId, span] = [params.id ?? "", spanOf(params)];
  const { player, similarPlayerIds } = await call("PlayerService/GetPlayer", { playerId, findSimilar: true });
  const narrow = form(spanFields(params), "Show", (values) => {
    spanOf(values);
    go("player", { id: playerId, ...values });
  });
  return {
    title: "Player",
    parts: [
      heading("Player", foreign(playerId), "", excludeButton(playerId), limitButton(player), suspendButton(player)),
      later(() => drawOwed(playerId)),
      !player.hasPlayed && unplayedBanner(similarPlayerIds),
      box(
        "columns",
        box("aside", standingPanel(player), exclusionsPanel(playerId), luckPanel(playerId, span)),
        panel("Timeline", narrow, drawTimeline(playerId, span, params.zone)),
      ),
    ],
  };
}

/** @param {string[]} [similarIds] */
export function unplayedBanner(similarIds) {
  const text = "Make sure of the id before you change anything.";
  return banner({ status: "not checked", title: "This player id has never played", text }, didYouMean(similarIds));
}

/** @param {string} playerId */
async function drawOwed(playerId) {
  const request = { playerId, pageSize: MAX_WAGERS_SHOWN };
  const { wagers = [], nextPageToken, frozen } = await call("SupportService/ListWagers", request);
  const banners = wagers.flatMap((wager) => {
    const label = wager.roundId ? "Open the round" : "Open the bet";
    return unpaidBanners(wager, () => element("a", { class: "button small", href: addressOfSlip(wager) }, label));
  });
  const rest = element("a", { href: `#wagers?${new URLSearchParams({ all: "1", player: playerId })}` }, "See them all");
  return [
    frozen && wagers.length > 0 && problem(FROZEN),
    ...banners,
    nextPageToken
      ? paragraph("More of this player's wagers are unsettled. ", rest, ".")
      : !banners.length &&
        fine(
          tag("held", "The service has no payment waiting for this player"),
          " A refund that the operator pays shows only in the timeline.",
        ),
  ];
}

/** @param {Player} player */
function standingPanel({ suspended, suspensionReason, excludedUntil, exclusionReason, limits = [] }) {
  const reason = (/** @type {string | undefined} */ text) => text && fine("Reason: ", foreign(text));
  return panel(
    "Standing",
    excludedUntil && box("", tag("failed", `Excluded until ${when(excludedUntil)}`), reason(exclusionReason)),
    suspended && box("", tag("failed", "Suspended"), reason(suspensionReason)),
    !excludedUntil && !suspended && paragraph(tag("held", "Not excluded or suspended")),
    ...limits.map(drawLimit),
    !limits.length && fine("No loss limits."),
  );
}

/** @param {import("../../client/api/messages.js").LossLimit} limit */
function drawLimit(limit) {
  const { amount, period, left, lost, nextAt, nextAmount } = limit;
  const used = BigInt(lost) > 0 ? lost : "0";
  const next = nextAmount === undefined ? "It is lifted" : `It becomes ${sum(nextAmount, limit)}`;
  return box(
    "limit",
    element("strong", {}, `Loss limit: ${sum(amount, limit)} in ${periodName(enumValue(period))}`),
    element("progress", { value: used, max: amount, "aria-hidden": "true" }),
    fine(`${sum(used, limit)} lost, ${sum(left, limit)} left. `, nextAt && `${next} on ${when(nextAt)}.`),
  );
}
