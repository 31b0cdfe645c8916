/** A span of time that was typed on a wall clock. */

const MINUTE_MS = 60_000;
// No zone is as far as this from UTC.
const DAY_MS = 24 * 60 * MINUTE_MS;

/**
 * From the first time that the clock shows `from`, to the end of the last minute in which it shows `to`. So when
 * clocks go back, the span takes in the repeated hour. Null if it holds no time at all.
 * @param {string} from The value of a `datetime-local` field. Empty for no bound, as `to` may be.
 * @param {string} to
 * @param {string} [timeZone] The reader's own, unless one is given. A `RangeError` if there is no such zone.
 * @returns {{startTime?: string, endTime?: string} | null}
 */
export function readSpan(from, to, timeZone) {
  const clock = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const [first, last] = [from, to].map((typed) => Date.parse(`${typed}Z`));
  let [start, end] = [first - DAY_MS, last + DAY_MS];
  while (from && clockAt(start, clock) < first) start += MINUTE_MS;
  while (to && clockAt(end, clock) > last) end -= MINUTE_MS;
  if (start > end) return null;
  return {
    startTime: from ? new Date(start).toISOString() : undefined,
    endTime: to ? new Date(end + MINUTE_MS).toISOString() : undefined,
  };
}

/** The zone in which `readSpan` reads by default. */
export function zoneName() {
  return Intl.DateTimeFormat().resolvedOptions().timeZone.replaceAll("_", " ");
}

/**
 * What a clock shows at an instant, as if that were UTC.
 * @param {number} instant
 * @param {Intl.DateTimeFormat} clock
 */
function clockAt(instant, clock) {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(clock.format(instant)) ?? [];
  return instant + (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}
