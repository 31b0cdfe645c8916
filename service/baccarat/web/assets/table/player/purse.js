/** The balance in the masthead: the seat's credits, or the word of the operator's wallet. */

import { byId } from "../../view/dom.js";
import { figure } from "../../view/words.js";
import { isTrouble } from "../notice.js";
import { usesWallet } from "../seat.js";

// A win or a rollback that the wallet missed at first is sent again within this.
const SECOND_LOOK_MS = 5000;

export class Purse {
  #house;
  #session;
  #seat;
  /** @type {{tableId?: string, text: string}} */
  #told = { text: "" };
  #looks = 0;
  #timer = 0;

  /**
   * @param {import("../../client/index.js").House} house
   * @param {import("../../session.js").Session} session
   * @param {import("../seat.js").Seat} seat
   */
  constructor(house, session, seat) {
    this.#house = house;
    this.#session = session;
    this.#seat = seat;
  }

  /** Ask the wallet, now and once more. Nothing waits for it, so a slow one holds up no bet. */
  refresh() {
    this.hold();
    if (!usesWallet(this.#seat.table)) return;
    this.#look();
    this.#timer = setTimeout(() => this.#look(), SECOND_LOOK_MS);
  }

  /** Keep the figure until the next refresh, so that it gives no result away before the cards do. */
  hold() {
    clearTimeout(this.#timer);
    this.#looks++;
  }

  show() {
    const { table, credits = 0n } = this.#seat;
    const told = this.#told.tableId === table?.tableId ? this.#told.text : "…";
    const name = this.#session.isGuest ? "Play credits" : "Credits";
    byId("balance-name").textContent = usesWallet(table) ? "Balance" : name;
    byId("balance").textContent = usesWallet(table) ? told : figure(credits, table);
  }

  async #look() {
    const [{ table }, look] = [this.#seat, ++this.#looks];
    if (!table) return;
    const { tableId } = table;
    let text = "Unknown";
    try {
      text = figure(await this.#house.walletBalance({ playerId: this.#session.playerId, tableId }), table);
    } catch (error) {
      if (!isTrouble(error)) throw error;
    }
    if (look !== this.#looks) return;
    this.#told = { tableId, text };
    this.show();
  }
}
