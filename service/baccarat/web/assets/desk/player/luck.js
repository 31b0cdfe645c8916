/** A player's return against what the odds expect, in words that claim no more than the figures show. */

import { termsOf } from "../../client/game/terms.js";
import { element, svg } from "../../view/dom.js";
import { count, figure, signed, sum } from "../../view/words.js";
import { box, fine, later, panel, paragraph } from "../parts.js";
import { call } from "../service.js";

/**
 * @typedef {import("../messages.js").Figures} Figures
 * @typedef {import("../messages.js").Money} Money
 */

// As in `baccarat report` of one table.
const ALARMING_CHANCE = 0.0005;
const LEAST_CHANCE = 1e-9;
const MAX_PAGES = 24;
// Of a bell curve, 1 part in 200 lies past this many standard deviations.
const TAIL = { share: 0.005, score: 2.576 };
const MAX_SWING = 0.2;
const GAUGE_WIDTH = 300;

/**
 * @param {string} playerId
 * @param {import("../messages.js").Times} span
 */
export function luckPanel(playerId, span) {
  const load = async () => {
    const report = await readReport(playerId, span);
    // A part of the rounds must not pass for all of them.
    if (!report) return [paragraph("There are too many rounds to add up here. Give the timeline a shorter span.")];
    const parts = [...report.totals].map(([currency, figures]) =>
      drawLuck(figures, report.monies.find((each) => (each.currency ?? "") === currency) ?? {}),
    );
    const covers = span.startTime || span.endTime ? "the timeline's span" : "all their rounds";
    return parts.length ? [...parts, fine(`This covers ${covers}, before refunds.`)] : [fine("No rounds to compare.")];
  };
  return panel("Against the odds", later(load));
}

/**
 * Null if it is too long, or once the agent has moved on.
 * @param {string} playerId
 * @param {import("../messages.js").Times} span
 */
async function readReport(playerId, span) {
  /** @type {{totals: Map<string, Figures>, monies: Money[]}} */
  const report = { totals: new Map(), monies: [] };
  const address = location.hash;
  for (let pages = 0, pageToken = ""; pages < MAX_PAGES && location.hash === address; pages++) {
    const page = await call("AuditService/GetReport", { playerId, ...span, pageToken });
    report.monies.push(...Object.values(page.rules ?? {}).map((text) => termsOf(JSON.parse(text))));
    for (const [currency, figures] of Object.entries(page.totals ?? {})) {
      const earlier = report.totals.get(currency);
      if (Number(figures.rounds)) report.totals.set(currency, earlier ? join(earlier, figures) : figures);
    }
    if (!page.nextPageToken) return report;
    pageToken = page.nextPageToken;
  }
  return null;
}

/**
 * The service gives a range for each page alone. That of two is a bell curve's, or else Bernstein's wider one.
 * @param {Figures} one
 * @param {Figures} other
 * @returns {Figures}
 */
function join(one, other) {
  const [rounds, staked, returned] = /** @type {const} */ (["rounds", "staked", "returned"]).map((name) =>
    String(BigInt(one[name]) + BigInt(other[name])),
  );
  const [mean, variance] = [one.spread.mean + other.spread.mean, one.spread.variance + other.spread.variance];
  const [rise, fall] = [Math.max(one.spread.rise, other.spread.rise), Math.max(one.spread.fall, other.spread.fall)];
  const fewRounds = Math.max(rise, fall) > MAX_SWING * Math.sqrt(variance);
  const reach = (/** @type {number} */ swing) => {
    const log = -Math.log(TAIL.share);
    const third = (log * swing) / 3;
    return fewRounds ? third + Math.sqrt(third ** 2 + 2 * log * variance) : TAIL.score * Math.sqrt(variance);
  };
  const [lowReturn, highReturn] = [Math.max(mean - reach(fall), 0), mean + reach(rise)].map(
    (end) => end / Number(staked),
  );
  return { rounds, staked, returned, lowReturn, highReturn, fewRounds, spread: { mean, variance, rise, fall } };
}

/**
 * @param {Figures} figures
 * @param {Money} money
 */
function drawLuck(figures, money) {
  const [staked, net] = [Number(figures.staked), BigInt(figures.returned) - BigInt(figures.staked)];
  const returns = [figures.lowReturn * staked, figures.spread.mean, figures.highReturn * staked];
  const [low, usual, high] = returns.map((returned) => BigInt(Math.round(returned - staked)));
  const result = (/** @type {bigint} */ amount) =>
    amount > 0 ? `${sum(amount, money)} ahead` : `${sum(-amount, money)} behind`;
  const [headline, caveat] = judge(figures, low <= net && net <= high);
  return box(
    "flow luck",
    element("strong", {}, headline),
    paragraph(
      `In ${count(Number(figures.rounds), "round")} they staked ${sum(figures.staked, money)} and ended ${result(net)}. `,
      `On average these bets end ${result(usual)}.`,
    ),
    drawGauge(Number(low), Number(usual), Number(high), Number(net)),
    fine(
      `A fair table ends between ${signed(low, money)} and ${signed(high, money)} `,
      `${figures.fewRounds ? "at least" : "about"} 99 times in 100. The dot is this player. `,
      caveat,
    ),
  );
}

/**
 * @param {Figures} figures
 * @param {boolean} isWithin
 * @returns {string[]} A headline, and what qualifies it.
 */
function judge({ returned, spread, fewRounds }, isWithin) {
  const distance = Number(returned) - spread.mean;
  const luck = distance > 0 ? "lucky" : "unlucky";
  if (isWithin && fewRounds) return ["Within ordinary chance", "There are too few rounds to say more."];
  if (isWithin && distance ** 2 < spread.variance) return ["Close to what the odds expect"];
  if (isWithin) return [`${distance > 0 ? "Lucky" : "Unlucky"}, within the usual range`];
  // Bennett's inequality, which needs no bell curve.
  const swing = distance > 0 ? spread.rise : spread.fall;
  const ratio = (Math.abs(distance) * swing) / spread.variance;
  const chance = Math.exp((-spread.variance / swing ** 2) * ((1 + ratio) * Math.log1p(ratio) - ratio));
  const selected = "Among many players some must be this far out, and they are the ones who get looked at.";
  if (chance >= ALARMING_CHANCE) return [`Unusually ${luck}, but not beyond chance`, selected];
  const often = `at most 1 time in ${figure(10 ** Math.floor(-Math.log10(Math.max(chance, LEAST_CHANCE))))}`;
  return [
    "Escalate: more than luck usually explains",
    `Luck goes this far ${often}. That is no proof of a fault. ${selected}`,
  ];
}

/**
 * @param {number} low
 * @param {number} usual
 * @param {number} high
 * @param {number} actual
 */
function drawGauge(low, usual, high, actual) {
  const [least, most] = [Math.min(low, actual), Math.max(high, actual)];
  const x = (/** @type {number} */ amount) => GAUGE_WIDTH * (0.04 + (0.92 * (amount - least)) / (most - least || 1));
  return svg(
    "svg",
    { class: "gauge", viewBox: `0 0 ${GAUGE_WIDTH} 20`, "aria-hidden": "true" },
    svg("path", { class: "gauge-range", d: `M${x(low)} 10H${x(high)}` }),
    svg("path", { class: "gauge-mean", d: `M${x(usual)} 1V19` }),
    svg("circle", { cx: String(x(actual)), cy: "10", r: "6" }),
  );
}
