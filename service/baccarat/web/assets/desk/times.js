/** Times on a wall clock in some zone, and the span that they cover. */

import { Unreadable, quote } from "../client/evidence/faults.js";
import { field, input, select } from "./parts.js";

/** @typedef {import("./address.js").Params} Params */

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const WALL_TIME = /^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d$/;
const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * @param {string} timestamp
 * @param {string} [timeZone] The agent's own, unless one is given. The text names it.
 */
export function when(timestamp, timeZone) {
  return new Date(timestamp).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long", timeZone });
}

/** @param {Params} params */
export function spanFields({ from, to, zone = OWN_ZONE }) {
  const limits = { type: "datetime-local", min: "1970-01-02T00:00", max: "8999-01-01T00:00" };
  const zones = [...new Set([zone, OWN_ZONE, "UTC", ...Intl.supportedValuesOf("timeZone")])];
  const options = zones.map((each) => [each, each.replaceAll("_", " ")]);
  return [
    field("From", input("from", from, limits)),
    field("To", input("to", to, limits)),
    field("Time zone", select("zone", options)),
  ];
}

/**
 * The whole of both minutes. When clocks go back an hour comes twice, and the span covers both.
 * @param {Params} params
 * @returns {import("./messages.js").Times}
 */
export function readSpan({ from, to, zone = OWN_ZONE }) {
  let clock;
  try {
    clock = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
  } catch {
    throw new Unreadable(`${quote(zone)} is not a time zone`);
  }
  const start = from ? Math.min(...momentsOf(from, clock)) : undefined;
  const end = to ? Math.max(...momentsOf(to, clock)) + MINUTE_MS : undefined;
  if (start && end && start >= end) throw new Unreadable("From is later than To");
  const [startTime, endTime] = [start, end].map((each) => (each ? new Date(each).toISOString() : undefined));
  return { startTime, endTime };
}

/**
 * Each moment at which the clock shows that time. For a time that it skips, the moments on either side.
 * @param {string} wallTime
 * @param {Intl.DateTimeFormat} clock
 */
function momentsOf(wallTime, clock) {
  const asUtc = WALL_TIME.test(wallTime) ? Date.parse(`${wallTime}Z`) : NaN;
  if (Number.isNaN(asUtc)) throw new Unreadable(`${quote(wallTime)} is not a date and a time`);
  const near = [asUtc - DAY_MS, asUtc + DAY_MS].map((moment) => asUtc - offsetAt(moment, clock));
  const shown = near.filter((moment) => moment + offsetAt(moment, clock) === asUtc);
  return shown.length ? shown : near;
}

/**
 * @param {number} moment
 * @param {Intl.DateTimeFormat} clock
 */
function offsetAt(moment, clock) {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(clock.format(moment)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}
