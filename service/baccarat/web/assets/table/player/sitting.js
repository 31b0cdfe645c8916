/** How long this tab's player has been at the tables, and what they have won or lost there. */

import { Shelf } from "../../client/api/storage.js";
import { SERVICE } from "../../session.js";
import { byId } from "../../view/dom.js";
import { count, signed } from "../../view/words.js";

/**
 * @typedef {object} Tab
 * @property {number} startedAt
 * @property {number} seenAt
 * @property {number} firstNumber Of the player's first round in this sitting.
 * @property {[tableId: string, number: number][]} counted Each table's last round that is in `nets`.
 * @property {{currency?: string, decimals?: number, net: string}[]} nets
 */

const MINUTE_MS = 60_000;
const TICK_MS = 10_000;
// Someone who has not had the page in sight for this long begins a new sitting.
const MAX_ABSENCE_MS = 30 * MINUTE_MS;

/** @type {Shelf<Tab>} By player id. */
const tabs = new Shelf(SERVICE, "sitting", () => sessionStorage);

export class Sitting {
  #playerId;
  #seat;

  /**
   * @param {string} playerId
   * @param {import("../seat.js").Seat} seat
   */
  constructor(playerId, seat) {
    this.#playerId = playerId;
    this.#seat = seat;
    setInterval(() => document.hidden || this.show(), TICK_MS);
  }

  /** It adds up the seat's own rounds, so a round counts once whether it came as a reply or after a reload. */
  show() {
    const [now, kept] = [Date.now(), tabs.get(this.#playerId)];
    const fresh = { startedAt: now, seenAt: now, firstNumber: Number(this.#seat.nextNumber), counted: [], nets: [] };
    /** @type {Tab} */
    const tab = kept && now - kept.seenAt < MAX_ABSENCE_MS ? kept : fresh;
    const counted = new Map(tab.counted);
    for (const { tableId, number, currency, decimals, net } of [...this.#seat.rounds].reverse()) {
      if (Number(number) <= (counted.get(tableId) ?? tab.firstNumber - 1)) continue;
      counted.set(tableId, Number(number));
      const total = tab.nets.find((each) => each.currency === currency);
      if (total) total.net = String(BigInt(total.net) + BigInt(net));
      else tab.nets.push({ currency, decimals, net });
    }
    tabs.set(this.#playerId, { ...tab, seenAt: now, counted: [...counted] });
    const nets = tab.nets.map((each) => `${signed(BigInt(each.net), each)}${each.currency ? "" : " credits"}`);
    byId("time-played").textContent = duration(Math.max(0, Math.floor((now - tab.startedAt) / MINUTE_MS)));
    byId("net-result").textContent = nets.join(", ") || "no rounds yet";
  }
}

/** @param {number} minutes */
function duration(minutes) {
  const rest = count(minutes % 60, "minute");
  return minutes < 60 ? rest : `${count(Math.floor(minutes / 60), "hour")} ${rest}`;
}
