// The wallet's books: an append-only file, read back at start. Only one process may use it.
// In your own database, `debit`, `close` and `payOnce` are each one transaction.

import { closeSync, fsyncSync, ftruncateSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Stands in for deposits. */
const OPENING_BALANCE = 1000n;

/**
 * @typedef {{ tableId: string, rulesId: string, bets: { spot: string, stake: string }[],
 *   commitment: string, clientSeed: string }} Slip
 * @typedef {{ playerId: string, slipId: string, requestId: string, slip: Slip }} Debit
 * @typedef {{ status: "played" | "refunded" | "held", returned: string, round?: { roundId: string },
 *   refusal?: object }} Outcome
 * @typedef {Debit & { outcome?: Outcome }} Entry
 */

/** @param {Slip} slip */
const totalStaked = (slip) => slip.bets.reduce((sum, bet) => sum + BigInt(bet.stake), 0n);

/** @type {(playerId: string, slipId: string) => string} */
const keyOf = (playerId, slipId) => JSON.stringify([playerId, slipId]);

export class Ledger {
  #file;
  /** @type {Map<string, bigint>} */
  #balances = new Map();
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  /** @type {Set<string>} */
  #paymentIds = new Set();

  /** @param {string} path */
  constructor(path) {
    this.#file = openSync(path, "a+");
    // A new file is durable only once its folder is.
    const folder = openSync(dirname(path), "r");
    fsyncSync(folder);
    closeSync(folder);
    // A line without its newline was cut off by a crash, so nothing was done on the strength of it.
    const bytes = readFileSync(path);
    const whole = bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
    ftruncateSync(this.#file, whole.length);
    fsyncSync(this.#file);
    for (const line of whole.toString().split("\n").slice(0, -1)) this.#apply(JSON.parse(line));
  }

  /** @param {string} playerId */
  balance(playerId) {
    return this.#balances.get(playerId) ?? OPENING_BALANCE;
  }

  /** @type {(playerId: string, slipId: string) => Entry | undefined} */
  find(playerId, slipId) {
    return this.#entries.get(keyOf(playerId, slipId));
  }

  /** @param {string} roundId */
  hasPlayed(roundId) {
    return [...this.#entries.values()].some(({ outcome }) => outcome?.round?.roundId === roundId);
  }

  /** Debits that have no outcome yet. */
  open() {
    return [...this.#entries.values()].filter((entry) => !entry.outcome);
  }

  /**
   * Takes the stakes and stores the request id in one write. Gives nothing if the balance falls short.
   * @param {Debit} debit
   */
  debit(debit) {
    if (totalStaked(debit.slip) > this.balance(debit.playerId)) return undefined;
    this.#append(debit);
    return this.find(debit.playerId, debit.slipId);
  }

  /**
   * Pays `returned` and closes the entry in one write. The first outcome stands, so nothing is paid twice.
   * @type {(entry: Entry, outcome: Outcome) => void}
   */
  close({ playerId, slipId, outcome: earlier }, outcome) {
    if (!earlier) this.#append({ playerId, slipId, outcome });
  }

  /** @type {(entry: Entry, refusal?: object) => void} */
  refund(entry, refusal) {
    this.close(entry, { status: "refunded", returned: String(totalStaked(entry.slip)), refusal });
  }

  /** @type {(payment: { playerId: string, paymentId: string, amount: string }) => void} */
  payOnce({ playerId, paymentId, amount }) {
    if (!this.#paymentIds.has(paymentId)) this.#append({ playerId, paymentId, amount });
  }

  /** @param {object} line */
  #append(line) {
    try {
      writeFileSync(this.#file, `${JSON.stringify(line)}\n`);
      fsyncSync(this.#file);
    } catch (error) {
      // Only reading the file again can tell what it now holds.
      console.error(error);
      process.exit(1);
    }
    this.#apply(line);
  }

  /** @param {any} line */
  #apply(line) {
    const change = BigInt(line.amount ?? line.outcome?.returned ?? -totalStaked(line.slip));
    this.#balances.set(line.playerId, this.balance(line.playerId) + change);
    const key = keyOf(line.playerId, line.slipId);
    if (line.paymentId) this.#paymentIds.add(line.paymentId);
    else this.#entries.set(key, Object.assign(this.#entries.get(key) ?? {}, line));
  }
}
