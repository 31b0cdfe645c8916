/** What the service has told this player: the tables, the credits, the open commitment and the latest rounds. */

import { Shelf } from "../client/api/storage.js";
import { SERVICE } from "../session.js";
import { HISTORY_LENGTH } from "./history.js";

/** @typedef {import("../client/api/messages.js").Round} Round */

/** @type {Shelf<string>} */
const tab = new Shelf(SERVICE, "seat", () => sessionStorage);

/**
 * Whether the table plays for the money in the operator's wallet.
 * @param {import("../client/api/messages.js").Table | undefined} table
 */
export function usesWallet(table) {
  return table?.wallet === "WALLET_OPERATOR";
}

export class Seat {
  /** @type {import("../client/api/messages.js").Table[]} */
  tables = [];
  /** @type {import("../client/api/messages.js").Table | undefined} Undefined if a page can play at none. */
  table;
  /** @type {Round[]} At `table`, newest first. */
  rounds = [];
  commitment = "";
  nextNumber = 0n;
  #credits = 0n;
  #house;
  #playerId;

  /**
   * @param {import("../client/index.js").House} house
   * @param {string} playerId
   */
  constructor(house, playerId) {
    this.#house = house;
    this.#playerId = playerId;
  }

  /** The most that a slip may stake. The operator's wallet judges for itself: its balance also moves elsewhere. */
  get credits() {
    return usesWallet(this.table) ? undefined : this.#credits;
  }

  /**
   * Ask for all of it again. Nothing changes unless every call succeeds.
   * @param {string} [tableId] By default this tab's last. The first table stands in for one that is not there.
   */
  async refresh(tableId = tab.get("table")) {
    const playerId = this.#playerId;
    const [listed, seated] = await Promise.all([this.#house.tables(), this.#house.seat({ playerId })]);
    const tables = listed.filter((each) => each.wallet === "WALLET_CREDITS" || usesWallet(each));
    const table = tables.find((each) => each.tableId === tableId) ?? tables.at(0);
    const search = { playerId, tableId: table?.tableId, pageSize: HISTORY_LENGTH };
    const { rounds } = await this.#house.history(search);
    if (table) tab.set("table", table.tableId);
    this.tables = tables;
    this.table = table;
    this.rounds = rounds;
    this.#credits = BigInt(seated.balance);
    this.commitment = seated.commitment;
    this.nextNumber = BigInt(seated.nextNumber);
  }

  /**
   * A round says all that the next slip needs, so play takes one call a round.
   * @param {import("../client/index.js").Played} played
   */
  advance({ round, repeated }) {
    if (round.tableId === this.table?.tableId) {
      const rounds = [round, ...this.rounds.filter(({ roundId }) => roundId !== round.roundId)];
      this.rounds = rounds.sort((one, other) => Number(other.number) - Number(one.number)).slice(0, HISTORY_LENGTH);
    }
    // A round from before the last refresh knows less than the seat does.
    if (repeated && BigInt(round.number) < this.nextNumber) return;
    this.#credits = BigInt(round.balance ?? this.#credits);
    this.commitment = round.fairness.nextCommitment;
    this.nextNumber = BigInt(round.number) + 1n;
  }
}
