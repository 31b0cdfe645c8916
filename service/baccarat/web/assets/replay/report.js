/** What the replay page says about one piece of evidence. */

import { isRehearsal, receiptToJson } from "../client/evidence/receipts.js";
import { termsOf } from "../client/game/terms.js";
import { drawChecks, drawFacts } from "../view/checks.js";
import { byId, element } from "../view/dom.js";
import { meaningOf } from "../view/findings.js";
import { lineName } from "../view/names.js";
import { drawPayout } from "../view/payouts.js";
import { Stepper } from "../view/stepper.js";
import { figure, moment, signed } from "../view/words.js";
import { fragmentOf, say } from "../words/speak.js";
import { sumUp, withComparison } from "./verdict.js";

/**
 * @typedef {import("../client/evidence/receipts.js").RoundRecord} RoundRecord
 * @typedef {import("../client/evidence/receipts.js").AnyRecord} AnyRecord
 */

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
  byId("verdict-witnesses-text").textContent = witnessed ? meaningOf(witnessed) : "";
  byId("verdict-source").textContent = opened?.note ?? "";
  byId("verdict-trust").textContent = trustNote;
  byId("checks").replaceChildren(...drawChecks(withComparison(opened, checks), round));
  byId("felt").hidden = byId("money").hidden = !round;
  byId("record").hidden = byId("save").hidden = !receipt;
  byId("fetch-again").hidden = !(round && verdict.lacksCosignatures);
  byId("open-stored").hidden = !(round && opened?.stored?.match === "differs");
  if (receipt) byId("facts").replaceChildren(...drawFacts(round ? roundFacts(round) : recordFacts(receipt.record)));
  if (round) {
    const link = { round: round.round_id, receipt: JSON.stringify(receiptToJson(receipt)) };
    byId("open-stored", HTMLAnchorElement).href = fragmentOf({ round: link.round });
    byId("fetch-again", HTMLAnchorElement).href = fragmentOf(link);
    showRound(round, checks, Boolean(verdict.isForged), isRehearsal(receipt));
  }
  byId("welcome").hidden = true;
  byId("report").hidden = false;
}

export function hideReport() {
  byId("welcome").hidden = false;
  byId("report").hidden = true;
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
  const caveat = say(hasFailed ? "replay.has_failed" : "replay.not_live");
  byId("ribbon").textContent = say(isTest ? "replay.ribbon_rehearsal" : "replay.ribbon", { caveat });
  byId("identity").replaceChildren(
    element("span", {}, `${say("replay.round", { number: round.number })} · ${moment(round.played_at)} `),
    element("code", {}, round.round_id),
  );
  const terms = termsOf(round.rules);
  const net = round.payouts.reduce((sum, paid) => sum + BigInt(paid.returned - paid.stake), 0n);
  byId("payouts").replaceChildren(...round.payouts.map((paid) => drawPayout(paid, terms)));
  byId("net").textContent = signed(net, terms);
  const amounts = [...byId("money").querySelectorAll("[data-label], #net")];
  const isLong = amounts.some(({ textContent }) => `${textContent}`.length > MAX_SHORT_AMOUNT);
  byId("money").classList.toggle("long", isLong || round.payouts.some(({ line }) => lineName(line)));
}

/**
 * @param {RoundRecord} round
 * @returns {[string, string][]}
 */
function roundFacts(round) {
  const { game, decks, currency, decimals, wallet } = termsOf(round.rules);
  const keeper = say(wallet === "operator" ? "fact.with_operator" : "fact.with_host");
  /** @type {[string, string][]} */
  const money = currency ? [[say("fact.currency"), say("fact.currency_is", { currency, count: decimals })]] : [];
  return [
    [say("fact.player"), round.player_id],
    [say("fact.request"), round.request_id],
    [say("fact.table"), round.table_id],
    [say("fact.game"), say("fact.game_is", { game: say(`game.${game}`), decks: say("count.decks", { count: decks }) })],
    ...money,
    [say("fact.balance"), round.balance === null ? keeper : figure(round.balance)],
    [say("check.commitment"), round.commitment],
    [say("fact.pinned"), say(round.pinned ? "fact.is_pinned" : "fact.is_not_pinned")],
    [say("fact.server_seed"), round.server_seed],
    [say("fact.client_seed"), round.client_seed || say("fact.empty")],
    [say("fact.log"), round.origin],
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
