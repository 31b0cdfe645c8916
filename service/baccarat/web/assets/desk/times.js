/** Showing a time, and asking for a span of it in any zone. */

import { Unreadable, quote } from "../client/evidence/faults.js";
import { readSpan } from "../view/span.js";
import { field, input, select } from "./parts.js";

/** @typedef {import("./address.js").Params} Params */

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
 * The span that `spanFields` gave, or that an address holds.
 * @param {Params} params
 */
export function spanOf({ from = "", to = "", zone = OWN_ZONE }) {
  const garbled = [from, to].find((each) => each && !(WALL_TIME.test(each) && Date.parse(`${each}Z`)));
  if (garbled) throw new Unreadable(`${quote(garbled)} is not a date and a time`);
  let span;
  try {
    span = readSpan(from, to, zone);
  } catch (error) {
    throw error instanceof RangeError ? new Unreadable(`${quote(zone)} is not a time zone`) : error;
  }
  if (!span) throw new Unreadable("there is no time between From and To");
  return span;
}
