/** All that has happened to a player, newest first. */

import { enumValue, readSpot, spotOf } from "../../client/api/messages.js";
import { showName } from "../../client/api/tables.js";
import { element } from "../../view/dom.js";
import { periodName, spotName } from "../../view/names.js";
import { cardName, figure, signed, sum } from "../../view/words.js";
import { addressOf, addressOfSlip } from "../address.js";
import { code, fine, foreign, link, paged, row, tag } from "../parts.js";
import { call } from "../service.js";
import { when } from "../times.js";
import { describeRefund, unpaid, whyNotDealt } from "../wallet.js";

/**
 * @typedef {import("../parts.js").Part} Part
 * @typedef {import("../messages.js").Round} Round
 */

const PAGE_SIZE = 25;
/** @type {Record<string, string>} */
const TRANSFER_NAMES = {
  TRANSFER_KIND_BUY_IN: "Bought credits",
  TRANSFER_KIND_CASH_OUT: "Cashed out",
  TRANSFER_KIND_CORRECTION: "Credits corrected",
};
/** @type {Record<string, string>} */
const SUIT_SIGNS = { C: "♣", D: "♦", H: "♥", S: "♠" };

/**
 * @param {string} playerId
 * @param {import("../messages.js").Times} span
 * @param {string} [zone]
 */
export function drawTimeline(playerId, span, zone) {
  const load = async (/** @type {string} */ pageToken) => {
    const request = { playerId, ...span, pageSize: PAGE_SIZE, pageToken };
    const { events = [], nextPageToken } = await call("SupportService/ListEvents", request);
    const rows = events.map((event) => {
      const { what, amount } = describe(event, playerId, zone);
      const [actor, reason] = [event.actor === "player-token" ? "the player" : event.actor, event.reason];
      const who =
        (actor || reason) &&
        fine(actor && "By ", actor && foreign(actor), actor && reason && ": ", reason && foreign(reason));
      return row(when(event.time, zone), [...what, who], amount);
    });
    return { rows, nextPageToken };
  };
  return paged(["When", "What happened", "Amount"], load, "Nothing is on record for that time.");
}

/**
 * @param {Round} round
 * @param {Part} [mark]
 * @returns {Part[]}
 */
export function describeRound(round, mark) {
  const winner = readSpot(round.winner);
  const result = winner === "tie" ? "Tie" : `${spotName(winner)} hand won`;
  return [
    link(addressOfSlip(round), `Round ${figure(round.number)}`),
    " at table ",
    foreign(round.tableId),
    mark,
    fine(...drawHand("player", round.playerHand), ...drawHand("banker", round.bankerHand), result),
  ];
}

/** @param {Round} round */
export function drawNet(round) {
  const [first, ...others] = round.payouts;
  const spots = others.length ? `${round.payouts.length} spots` : showName(spotOf(first));
  return [drawChange(round.net, round), fine(`${figure(round.totalStaked, round)} on ${spots}`)];
}

/**
 * @param {"player" | "banker"} side
 * @param {{cards: string[]}} hand
 */
function drawHand(side, { cards }) {
  // The variation selector keeps a tablet from drawing the suit as an emoji.
  const text = cards.map(([rank, suit]) => `${rank === "T" ? "10" : rank}${SUIT_SIGNS[suit]}\ufe0e`).join(" ");
  const title = `${spotName(side)}: ${cards.map(cardName).join(", ")}`;
  return [element("span", { class: "pips", "data-spot": side, title }, text), " · "];
}

/**
 * @param {string} amount
 * @param {import("../messages.js").Money} money
 */
function drawChange(amount, money) {
  return element("strong", { class: BigInt(amount) > 0 ? "gain" : "" }, signed(BigInt(amount), money));
}

/**
 * @param {import("../messages.js").Event} event
 * @param {string} playerId
 * @param {string} [zone]
 * @returns {{what: Part[], amount?: Part | Part[]}}
 */
function describe(event, playerId, zone) {
  const { round, wager, refund, requestId, roundId, amount } = event;
  const owed = unpaid(wager).length > 0 && tag("failed", "Not paid yet");
  const roundLink = (/** @type {string} */ words) => link(addressOf("round", { id: roundId }), words);
  const slipLink = (/** @type {string} */ words) => link(addressOfSlip({ playerId, requestId, ...wager }), words);
  const strong = (/** @type {string} */ words) => element("strong", {}, words);
  if (refund && event.kind === "EVENT_KIND_REFUND") {
    const { status, title } = describeRefund(refund);
    return { what: [roundLink("Refund of a round"), tag(status, title)], amount: drawChange(refund.amount, refund) };
  }
  if (round) return { what: describeRound(round, owed), amount: drawNet(round) };
  switch (event.kind) {
    case "EVENT_KIND_WAGER": {
      const staked = wager && fine(`${sum(wager.transactions[0].amount, wager)} staked`);
      if (!wager?.refusal) return { what: [slipLink("Bet still open")], amount: staked };
      if (wager.refusal === "ROUND_LOST") return { what: [slipLink("Bet whose round was lost"), owed], amount: staked };
      return { what: [slipLink("Bet not dealt"), owed, fine(`Because ${whyNotDealt(wager)}`)], amount: staked };
    }
    case "EVENT_KIND_TRANSFER":
      return {
        what: [TRANSFER_NAMES[event.transferKind ?? ""], roundId && " for ", roundId && roundLink("a round")],
        amount: [drawChange(amount ?? "0", {}), fine(`balance ${figure(event.balance ?? 0)}`)],
      };
    case "EVENT_KIND_CANCELLATION":
      return { what: [slipLink("Request cancelled"), fine(code(requestId ?? ""))] };
    case "EVENT_KIND_SUSPENSION":
      return { what: [strong("Suspended")] };
    case "EVENT_KIND_REINSTATEMENT":
      return { what: [strong("Reinstated")] };
    case "EVENT_KIND_EXCLUSION":
      return { what: [strong(`Excluded until ${when(event.until ?? event.time, zone)}`)] };
    case "EVENT_KIND_LIMIT": {
      const change = amount === undefined ? `in ${event.currency || "credits"} lifted` : `set to ${sum(amount, event)}`;
      const from = event.effectiveAt && event.effectiveAt !== event.time && `, from ${when(event.effectiveAt, zone)}`;
      return { what: [strong(`Loss limit for ${periodName(enumValue(event.period ?? ""))} ${change}`), from] };
    }
    case "EVENT_KIND_LOST_ROUND":
      return { what: [roundLink("Round lost in a restore")] };
    default:
      return { what: ["Something that this page is too old to describe. Reload it."] };
  }
}
