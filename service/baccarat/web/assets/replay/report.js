/** What the replay page says about one piece of evidence. */

import { isRehearsal, receiptToJson } from "../client/evidence/receipts.js";
import { termsOf } from "../client/game/terms.js";
import { drawChecks, drawFacts } from "../view/checks.js";
import { byId, element } from "../view/dom.js";
import { drawPayout } from "../view/payouts.js";
import { count, figure, moment, sentence, signed } from "../view/words.js";
import { Stepper } from "../view/stepper.js";
import { sumUp, withComparison } from "./verdict.js";

/**
 * @typedef {import("../client/evidence/receipts.js").RoundRecord} RoundRecord
 * @typedef {import("../client/evidence/receipts.js").AnyRecord} AnyRecord
 */

const GAME_NAMES = { "three-card": "Three-card baccarat", "punto-banco": "Punto banco" };
const MAX_FIELDS_SHOWN = 40;
// Three longer amounts do not fit side by side on a phone.
const MAX_SHORT_AMOUNT = 6;

const stepper = new Stepper();

/**
 * @param {import("./link.js").Opened | null} opened Null if it is too malformed to show.
 * @param {import("../client/evidence/verify.js").Check[]} checks
 * @param {string} trustNote Whose keys were trusted.
 */
export function showReport(opened, checks, trustNote) {
  const verdict = sumUp(opened, checks);
  const receipt = opened?.evidence.receipt;
  const round = receipt?.round;
  byId("verdict").dataset.status = verdict.status;
  byId("verdict-title").textContent = verdict.title;
  byId("verdict-rehearsal").hidden = !(receipt && isRehearsal(receipt));
  byId("verdict-text").textContent = verdict.text;
  const witnessed = verdict.status === "held" && checks.find(({ name }) => name === "witnessed");
  byId("verdict-witnesses").hidden = !witnessed;
  byId("verdict-witnesses-text").textContent = witnessed ? sentence(witnessed.detail) : "";
  byId("verdict-source").textContent = opened ? describeSource(opened) : "";
  byId("verdict-trust").textContent = trustNote;
  byId("checks").replaceChildren(...drawChecks(withComparison(opened, checks), round));
  byId("felt").hidden = byId("money").hidden = !round;
  byId("record").hidden = byId("save").hidden = !receipt;
  byId("fetch-again").hidden = !(round && verdict.lacksCosignatures);
  byId("open-stored").hidden = !(round && opened?.stored?.match === "differs");
  if (receipt) byId("facts").replaceChildren(...drawFacts(round ? roundFacts(round) : recordFacts(receipt.record)));
  if (round) {
    const link = new URLSearchParams({ round: round.round_id });
    byId("open-stored", HTMLAnchorElement).href = `#${link}`;
    link.set("receipt", JSON.stringify(receiptToJson(receipt)));
    byId("fetch-again", HTMLAnchorElement).href = `#${link}`;
    showRound(round, checks, Boolean(verdict.isForged), isRehearsal(receipt));
  }
  byId("welcome").hidden = true;
  byId("report").hidden = false;
}

export function hideReport() {
  byId("welcome").hidden = false;
  byId("report").hidden = true;
}

/** @param {import("./link.js").Opened} opened */
function describeSource({ note = "", stored }) {
  if (stored?.match !== "unknown") return note;
  return `Only the receipt in the link was checked, not that the service still stores it. ${stored.detail}`;
}

/**
 * @param {RoundRecord} round
 * @param {import("../client/evidence/verify.js").Check[]} checks
 * @param {boolean} hasFailed
 * @param {boolean} isTest
 */
function showRound(round, checks, hasFailed, isTest) {
  stepper.load(
    round,
    checks.some(({ name, status }) => name === "cards" && status === "failed"),
  );
  byId("felt").dataset.status = hasFailed ? "failed" : "";
  byId("money-doubt").hidden = !hasFailed;
  const caveat = hasFailed ? "failed verification" : "not a live game";
  byId("ribbon").textContent = `${isTest ? "Rehearsal" : "Replay"} · ${caveat}`;
  byId("identity").replaceChildren(
    element("span", {}, `Round ${figure(round.number)} · ${moment(round.played_at)} `),
    element("code", {}, round.round_id),
  );
  const terms = termsOf(round.rules);
  const net = round.payouts.reduce((sum, paid) => sum + BigInt(paid.returned - paid.stake), 0n);
  byId("payouts").replaceChildren(...round.payouts.map((paid) => drawPayout(paid, terms)));
  byId("net").textContent = signed(net, terms);
  const amounts = [...byId("money").querySelectorAll("[data-label], #net")];
  byId("money").classList.toggle("long", amounts.some(({ textContent }) => `${textContent}`.length > MAX_SHORT_AMOUNT));
}

/**
 * @param {RoundRecord} round
 * @returns {[string, string][]}
 */
function roundFacts(round) {
  const { currency, decimals, wallet } = termsOf(round.rules);
  /** @type {[string, string][]} */
  const money = currency ? [["Currency", `${currency}, to ${count(decimals, "decimal place")}`]] : [];
  return [
    ["Player id", round.player_id],
    ["Request id", round.request_id],
    ["Table", round.table_id],
    ["Game", `${GAME_NAMES[round.rules.game]}, ${count(round.rules.decks, "deck")}`],
    ...money,
    ["Balance after", round.balance === null ? `Kept by the ${wallet}` : figure(round.balance)],
    ["Commitment", round.commitment],
    ["Pinned", round.pinned ? "Yes, by the operator's word" : "No"],
    ["Server seed", round.server_seed],
    ["Client seed", round.client_seed || "(empty)"],
    ["Log", round.origin],
  ];
}

/**
 * @param {AnyRecord} record
 * @returns {[string, string][]}
 */
function recordFacts(record) {
  return Object.entries(record)
    .slice(0, MAX_FIELDS_SHOWN)
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
}
