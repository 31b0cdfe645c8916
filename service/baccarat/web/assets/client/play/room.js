/** When a player's loss limits will leave more to stake, as their rounds leave the limits' windows. */

import { enumValue } from "../api/messages.js";

/**
 * @typedef {{from: string, left: bigint | null}} Room What can be staked from a time on. Null is no limit.
 * @typedef {{time: number, lost: bigint}} Loss
 */

const DAY_MS = 24 * 60 * 60 * 1000;
/** @type {Record<string, number>} */
const WINDOW_MS = { day: DAY_MS, week: 7 * DAY_MS, month: 30 * DAY_MS };
const PAGE_SIZE = 500;
const MAX_PAGES = 4;

/**
 * The service says this only in refusing a slip, which would show it a client seed.
 * @param {import("../api/connect.js").Connection} connection
 * @param {string} playerId
 * @param {string} currency
 * @returns {Promise<Room[]>} Soonest first.
 */
export async function fetchRoom(connection, playerId, currency) {
  const { player, serverTime } = await connection.call("PlayerService/GetPlayer", { playerId });
  const limits = (player.limits ?? []).filter((limit) => (limit.currency ?? "") === currency);
  if (!limits.length) return [];
  const now = serverTime ? Date.parse(serverTime) : Date.now();
  const startTime = new Date(now - Math.max(...limits.map(windowOf))).toJSON();
  const rounds = [];
  let pageToken = "";
  for (let pages = 0; pages < MAX_PAGES && (pageToken || !pages); pages++) {
    const search = { playerId, startTime, pageSize: PAGE_SIZE, pageToken };
    const page = await connection.call("GameService/ListRounds", search);
    rounds.push(...(page.rounds ?? []));
    pageToken = page.nextPageToken ?? "";
  }
  const losses = rounds
    .filter((round) => (round.currency ?? "") === currency)
    .map(({ playedAt, net }) => ({ time: Date.parse(playedAt), lost: -BigInt(net) }));
  // Rounds that were not listed are taken to be as late as they can be, so that no time given is too early.
  return roomAhead(limits, losses, now, pageToken ? Date.parse(rounds[rounds.length - 1].playedAt) : now);
}

/**
 * @param {import("../api/messages.js").LossLimit[]} limits
 * @param {Loss[]} losses
 * @param {number} now
 * @param {number} unlistedAt
 */
function roomAhead(limits, losses, now, unlistedAt) {
  /** @type {{amount: bigint | null, lost: bigint}[]} */
  const windows = limits.map(({ amount, lost }) => ({ amount: BigInt(amount), lost: BigInt(lost) }));
  /** @type {{time: number, change: () => void}[]} */
  const changes = limits.flatMap((limit, index) => {
    const [window, length, { nextAt, nextAmount }] = [windows[index], windowOf(limit), limit];
    const within = losses.filter(({ time }) => time + length > now);
    const unlisted = within.reduce((rest, { lost }) => rest - lost, window.lost);
    if (unlisted) within.push({ time: unlistedAt + length > now ? unlistedAt : now, lost: unlisted });
    const leaving = within.map(({ time, lost }) => ({ time: time + length, change: () => void (window.lost -= lost) }));
    const raise = () => void (window.amount = nextAmount === undefined ? null : BigInt(nextAmount));
    return nextAt ? [...leaving, { time: Date.parse(nextAt), change: raise }] : leaving;
  });
  /** @type {Map<string, bigint | null>} */
  const room = new Map();
  for (const { time, change } of changes.sort((one, other) => one.time - other.time)) {
    change();
    const lefts = windows.flatMap(({ amount, lost }) => (amount === null ? [] : [amount - lost]));
    // Rounded up, so that whoever comes back at that second is not refused.
    const from = new Date((Math.floor(time / 1000) + 1) * 1000).toJSON();
    room.set(from, lefts.length ? lefts.reduce((least, each) => (each < least ? each : least)) : null);
  }
  return [...room].map(([from, left]) => ({ from, left }));
}

/** @param {import("../api/messages.js").LossLimit} limit */
function windowOf({ period }) {
  return WINDOW_MS[enumValue(period)];
}
