// Debit, play, credit once. A debit is closed only by its round or by CancelRequest's answer.

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "./service.mjs";

/** @import { Entry, Ledger, Slip } from "./ledger.mjs" */
/** @import { Call } from "./service.mjs" */

export class Wallet {
  #ledger;
  #call;
  /** @type {Map<Entry, Promise<void>>} */
  #busy = new Map();

  /** @param {Ledger} ledger @param {Call} call */
  constructor(ledger, call) {
    this.#ledger = ledger;
    this.#call = call;
  }

  /** A round at a credits table would move the service's balance as well as ours. */
  async tables() {
    const { tables } = await this.#call("ListTables", {});
    return /** @type {{ tableId: string, wallet: string }[]} */ (tables).filter((t) => t.wallet === "WALLET_HOST");
  }

  /**
   * Safe to repeat under the same `slipId`. The entry has no outcome while the service is out of reach.
   * @type {(playerId: string, slipId: string, slip: Slip) => Promise<Entry>}
   */
  async play(playerId, slipId, slip) {
    const isNew = !this.#ledger.find(playerId, slipId);
    const tables = isNew ? await this.tables() : [];
    // Look again, since a repeat may have overtaken this call. From here to the debit, nothing waits.
    const earlier = this.#ledger.find(playerId, slipId);
    if (earlier) {
      if (!isDeepStrictEqual(earlier.slip, slip)) throw new Refusal("SLIP_ID_REUSED", "that id has another slip");
      return this.#work(earlier, () => this.#cancel(earlier));
    }
    if (!tables.some((table) => table.tableId === slip.tableId)) throw new Refusal("TABLE_NOT_FOUND", "no such table");
    // Our own request id: one that the browser chose could name a round that we never debited.
    const entry = this.#ledger.debit({ playerId, slipId, requestId: randomUUID(), slip });
    if (!entry) throw new Refusal("FUNDS_TOO_FEW", "the balance does not cover the stakes");
    return this.#work(entry, () => this.#send(entry));
  }

  /** Closes what a crash or an outage left open. */
  async recover() {
    for (const entry of this.#ledger.open()) await this.#work(entry, () => this.#cancel(entry));
  }

  /** @param {Entry} entry */
  async #send(entry) {
    const { playerId, requestId, slip } = entry;
    try {
      const { round } = await this.#call("PlayRound", { ...slip, playerId, requestId });
      this.#credit(entry, round);
    } catch (error) {
      await this.#cancel(entry, error instanceof Refusal ? error : undefined);
    }
  }

  /** @type {(entry: Entry, refusal?: Refusal) => Promise<void>} */
  async #cancel(entry, refusal) {
    const { playerId, requestId } = entry;
    try {
      const { cancelled, round } = await this.#call("CancelRequest", { playerId, requestId });
      if (cancelled) this.#ledger.refund(entry, refusal);
      else this.#credit(entry, round);
    } catch (error) {
      console.error(`request ${requestId} is not settled: ${error}`);
      if (error instanceof Refusal && error.reason === "ROUND_LOST") {
        this.#ledger.close(entry, { status: "held", returned: "0", refusal: error });
      }
    }
  }

  /** @type {(entry: Entry, round: { roundId: string, totalReturned: string }) => void} */
  #credit(entry, round) {
    this.#ledger.close(entry, { status: "played", returned: round.totalReturned, round });
  }

  /**
   * One job at a time for an open entry, so that a repeat or `recover` does not cancel a slip on its way.
   * @type {(entry: Entry, job: () => Promise<void>) => Promise<Entry>}
   */
  async #work(entry, job) {
    if (!entry.outcome && !this.#busy.has(entry)) this.#busy.set(entry, job().finally(() => this.#busy.delete(entry)));
    await this.#busy.get(entry);
    return entry;
  }
}
