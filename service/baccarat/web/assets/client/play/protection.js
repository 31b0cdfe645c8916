/** Excluding a player and limiting their losses, with the signed record of each change checked. */

import { persist } from "../api/connect.js";
import { ApiError, refusal } from "../api/errors.js";
import { BadEvidence } from "../evidence/faults.js";
import { EXCLUSION, LOSS_LIMIT, LOSS_LIMIT_V2 } from "../evidence/receipts.js";
import { isThreeLetters } from "../game/money.js";

/**
 * @typedef {import("../api/messages.js").Player} Player
 * @typedef {{playerId: string, reason?: string, actor?: string}
 *   & ({until: Date, forSeconds?: undefined} | {forSeconds: number, until?: undefined})} Exclusion
 *   `forSeconds` counts from the service's time, so this device's clock plays no part. Only an API key may give
 *   `reason` and `actor`.
 *
 * @typedef {object} Limit
 * @property {string} playerId
 * @property {"day" | "week" | "month"} period
 * @property {number | bigint | null} amount In minor units. Null lifts the limit.
 * @property {string} [currency] Without one, the limit covers the tables that have none.
 * @property {string} [actor] Who asked for it. Only for an API key.
 *
 * @typedef {object} Change
 * @property {Required<Pick<Player, "limits">> & Player} player As they stand now, on the service's word.
 * @property {boolean} changed False if it was already in place, as after an attempt whose answer was lost.
 * @property {string} receipt Empty unless `changed`.
 * @property {boolean} verified A trusted key signed the receipt, and it says what was asked.
 */

const PERIODS = ["day", "week", "month"];
const COOLING_OFF_MS = 24 * 60 * 60 * 1000;
// About a thousand years.
const MAX_EXCLUSION_SECONDS = 2 ** 35;

export class Protection {
  #connection;
  #auditor;

  /**
   * @param {import("../api/connect.js").Connection} connection
   * @param {import("./audit.js").Auditor} auditor
   */
  constructor(connection, auditor) {
    this.#connection = connection;
    this.#auditor = auditor;
  }

  /** @param {string} playerId */
  async getPlayer(playerId) {
    return withLimits((await this.#connection.call("PlayerService/GetPlayer", { playerId })).player);
  }

  /** @param {Exclusion} exclusion */
  async exclude({ playerId, until: given, forSeconds, reason, actor }) {
    if ((given === undefined) === (forSeconds === undefined)) throw new TypeError("give either until or forSeconds");
    // The end is fixed before it is sent, so that a retry cannot lengthen it.
    const until = forSeconds === undefined ? given : await this.#endAfter(playerId, forSeconds);
    if (!(until instanceof Date && until.toJSON())) throw new TypeError("until must be a valid Date");
    const request = { playerId, until: until.toJSON(), reason, actor };
    return this.#change(
      "exclusion",
      () => this.#connection.call("PlayerService/ExcludePlayer", request),
      (record) => record.type === EXCLUSION && record.player_id === playerId && timeOf(record.until) === +until,
      ({ excludedUntil }) => timeOf(excludedUntil) >= +until,
    );
  }

  /** @param {Limit} limit */
  setLossLimit({ playerId, period, amount, currency = "", actor }) {
    if (!PERIODS.includes(period)) throw new TypeError('period must be "day", "week" or "month"');
    // A forgotten amount must never lift a limit.
    const isWhole = ["number", "bigint"].includes(typeof amount) && Number.isSafeInteger(Number(amount));
    if (amount !== null && !(isWhole && amount >= 0)) {
      throw new TypeError("amount must be whole minor units from 0 to 2^53 - 1, or null to lift the limit");
    }
    const request = { playerId, period: `PERIOD_${period.toUpperCase()}`, amount: amount?.toString(), currency, actor };
    const asked = {
      type: !currency || isThreeLetters(currency) ? LOSS_LIMIT : LOSS_LIMIT_V2,
      ...{ player_id: playerId, period },
      currency: currency || null,
      amount: amount === null ? null : Number(amount),
    };
    return this.#change(
      "limit",
      () => this.#connection.call("PlayerService/SetLossLimit", request),
      (record) =>
        Object.entries(asked).every(([field, value]) => record[field] === value) &&
        [0, COOLING_OFF_MS].includes(timeOf(record.effective_at) - timeOf(record.recorded_at)),
      ({ limits }) => {
        const shown = limits.find((each) => each.period === request.period && (each.currency ?? "") === currency);
        return (shown?.nextAt ? shown.nextAmount : shown?.amount) === request.amount;
      },
    );
  }

  /**
   * @param {string} playerId
   * @param {number} seconds
   */
  async #endAfter(playerId, seconds) {
    if (!Number.isInteger(seconds) || seconds < 1 || seconds > MAX_EXCLUSION_SECONDS) {
      throw new TypeError("forSeconds must be a whole number from 1 to 2^35");
    }
    const { answer } = await persist(() => this.#connection.call("PlayerService/GetPlayer", { playerId }));
    if (answer instanceof ApiError) throw answer;
    const now = timeOf(answer.serverTime);
    if (now) return new Date(now + seconds * 1000);
    throw refusal("unimplemented", "TIME_UNKNOWN", "the service did not give its time; try again once it is upgraded");
  }

  /**
   * @param {string} what
   * @param {() => Promise<import("../api/messages.js").Changed>} send It is safe to repeat.
   * @param {(record: Record<string, unknown>) => boolean} isSigned
   * @param {(player: Change["player"]) => boolean} isShown
   * @returns {Promise<Change>}
   */
  async #change(what, send, isSigned, isShown) {
    const { answer } = await persist(send);
    if (answer instanceof ApiError) throw answer;
    const [player, { changed = false, receipt = "" }] = [withLimits(answer.player), answer];
    if (!changed && !isShown(player)) throw new BadEvidence(`the service neither signed the ${what} nor shows it`);
    const status = changed ? await this.#auditor.vouch(receipt, ({ record }) => isSigned(record)) : "not checked";
    if (status === "failed") throw new BadEvidence(`the service gave no signed record of that ${what}`);
    return { player, changed, receipt, verified: status === "held" };
  }
}

/** @param {Player} player */
function withLimits(player) {
  return { ...player, limits: player?.limits ?? [] };
}

/** @param {unknown} timestamp */
function timeOf(timestamp) {
  return Date.parse(String(timestamp));
}
