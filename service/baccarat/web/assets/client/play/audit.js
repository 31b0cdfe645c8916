/** Checking the service's answers as they come, against the slip that was sent and the trusted keys. */

import { ApiError } from "../api/errors.js";
import { spotOf } from "../api/messages.js";
import { readEvidence } from "../evidence/documents.js";
import { BadEvidence, Unreadable } from "../evidence/faults.js";
import { findKey, parseKeys } from "../evidence/keys.js";
import { CANCELLATION, announcedBy, endsCommitment, isLater, readReceipt } from "../evidence/receipts.js";
import { verdictOf } from "../evidence/verdict.js";
import { malformed, statusOf, verify } from "../evidence/verify.js";
import { findBrokenTerm } from "./shown.js";

/**
 * @typedef {import("../api/messages.js").Round} Round
 * @typedef {import("../api/messages.js").Seated} Seated
 * @typedef {import("../evidence/receipts.js").Receipt} Receipt
 * @typedef {import("../evidence/verify.js").Check} Check
 * @typedef {import("../evidence/verify.js").Kept} Kept
 * @typedef {import("./wagers.js").Wager} Wager
 *
 * @typedef {object} Played
 * @property {Round} round The cards, payouts, balance and receipt.
 * @property {boolean} verified Every check held. False where there is no key or WebCrypto, or for a later record type.
 * @property {boolean} fair It is verified, and was dealt with a client seed that was drawn after the commitment.
 * @property {string} commitment With `clientSeed`, what the player keeps to show that the round was fair.
 * @property {string} clientSeed
 * @property {Check[]} checks
 * @property {boolean} rehearsal A test round, whose outcome the player could choose.
 * @property {boolean} repeated An earlier attempt played it, so the balance may have moved since.
 * @property {boolean} redrawn The first commitment had provably ended, so the bets went in again with a new seed.
 *   That follows a restart, happens at most twice, and never to a seed or commitment that the caller gave.
 * @property {import("../evidence/ledger.js").Tally} tally The player's recent slips that did not play.
 */

// These need the log's proofs, which come later.
const LOG_CHECKS = ["inclusion", "announced"];
const REPEATED_BY_EVENT = /** @type {const} */ (["receipt", "roundId", "requestId"]);
const MAX_ROUNDS_KEPT = 200;

/** The service played a slip, and its answer fails a check. Keep `played.round.receipt`. */
export class BadRound extends BadEvidence {
  name = "BadRound";

  /** @param {Played} played */
  constructor(played) {
    const failed = played.checks.filter(({ status }) => status === "failed");
    super(failed.map(({ name, detail }) => `the ${name} check failed: ${detail}`).join("; "));
    this.played = played;
  }
}

export class Auditor {
  /** @type {import("../evidence/keys.js").Key[]} */
  #keys = [];
  #connection;
  #pinnedKeys;
  #kept;
  #ledgers;

  /**
   * @param {import("../api/connect.js").Connection} connection
   * @param {string | undefined} pinnedKeys Without them, those that the service lists are trusted.
   * @param {import("../api/storage.js").Shelf<Kept>} kept By round id, which sorts by time.
   * @param {import("./unplayed.js").Ledgers} ledgers
   */
  constructor(connection, pinnedKeys, kept, ledgers) {
    this.#connection = connection;
    this.#pinnedKeys = pinnedKeys;
    this.#kept = kept;
    this.#ledgers = ledgers;
  }

  /**
   * Remember the commitment that was seen before a round, and the client seed that was then sent.
   * @param {string} roundId
   * @param {Kept} slip
   */
  keep(roundId, { commitment, clientSeed }) {
    this.#kept.set(roundId, { commitment, clientSeed });
    for (const old of this.#kept.keys().slice(0, -MAX_ROUNDS_KEPT)) this.#kept.delete(old);
  }

  /**
   * @param {Round} round
   * @param {Wager} [wager] Unknown for a round from an earlier visit.
   */
  async checkRound(round, wager) {
    try {
      const evidence = { ...readEvidence({ round }), isWhole: true };
      const record = evidence.receipt.round;
      if (!record && !isLater(evidence.receipt)) throw new BadEvidence("the receipt is not a round's");
      const checks = await this.checkEvidence(evidence, wager?.slip);
      const own = record && wager ? [checkSlip(record, wager)] : [];
      return verdictOf([...checks.filter(({ name }) => !LOG_CHECKS.includes(name)), ...own], evidence.receipt);
    } catch (error) {
      if (error instanceof BadEvidence || error instanceof Unreadable) return verdictOf(malformed(error));
      throw error;
    }
  }

  /**
   * The verdict on a statement's event, if it is a round.
   * @param {string} playerId Whose statement it is.
   * @param {import("../api/messages.js").PlayerEvent} event
   */
  async checkEvent(playerId, event) {
    const { kind, round } = event;
    if (kind !== "EVENT_KIND_ROUND" && !round) return undefined;
    const agrees =
      round?.playerId === playerId &&
      Date.parse(event.time) === Date.parse(round.playedAt) &&
      REPEATED_BY_EVENT.every((field) => event[field] === round[field]);
    if (agrees) return this.checkRound(round);
    return verdictOf(malformed(new BadEvidence("the event differs from its round, or is another player's")));
  }

  /**
   * @param {import("../evidence/documents.js").Evidence} evidence
   * @param {Kept} [kept]
   * @param {import("../witnesses/policy.js").Policy} [policy]
   */
  async checkEvidence(evidence, kept, policy) {
    const { round } = evidence.receipt;
    const keys = await this.#keysFor(evidence.receipt);
    const checks = await verify(evidence, keys, kept ?? (round ? this.#kept.get(round.round_id) : undefined), policy);
    if (round && statusOf(checks) === "held") await this.#ledgers.learnFrom(round);
    return checks;
  }

  /**
   * @param {string} playerId
   * @param {Seated} seated
   */
  async checkSeat(playerId, { receipt, commitment, nextNumber }) {
    // Here a mistyped key stops play before any bet is made.
    if (this.#pinnedKeys && !this.#keys.length) this.#keys = await parseKeys(this.#pinnedKeys);
    const status = await this.vouch(receipt, (given) => {
      if (isLater(given)) return true;
      const next = announcedBy(given);
      return next?.player_id === playerId && `${next.number}` === nextNumber && next.commitment === commitment;
    });
    if (status === "failed") {
      throw new BadEvidence("the service gave a commitment that no record signed by a trusted key announces");
    }
  }

  /**
   * @param {string | undefined} receipt
   * @param {string} playerId
   * @param {string} requestId
   */
  async isCancellation(receipt, playerId, requestId) {
    /** @param {Receipt} given */
    const fits = ({ record }) =>
      record.type === CANCELLATION && record.player_id === playerId && record.request_id === requestId;
    return (await this.vouch(receipt, fits)) !== "failed";
  }

  /**
   * Whether a signed record plays or retires the commitment of a slip that was refused as stale. If the service has
   * none to show, that is held against it.
   * @param {import("../api/messages.js").Slip} slip
   * @param {string} number Of the round that the commitment was for.
   * @param {Seated} seated Fetched since the refusal. Most often its receipt is the record.
   */
  async proveStale(slip, number, seated) {
    const { playerId, commitment } = slip;
    if (seated.commitment === commitment) {
      this.#ledgers.markUnproved(slip);
      throw new BadEvidence("the service called the slip's commitment stale, but still gives it as the open one");
    }
    /** @param {Receipt} given */
    const fits = (given) => endsCommitment(given, playerId, commitment) || isLater(given);
    let status = await this.vouch(seated.receipt, fits);
    if (status === "failed") {
      const ending = await this.#connection.call("GameService/GetCommitment", { playerId, number, commitment });
      status = await this.vouch(ending.receipt, fits);
    }
    if (status === "failed") this.#ledgers.markUnproved(slip);
    return status === "held";
  }

  /**
   * Whether a receipt verifies, and is the record that was wanted.
   * @param {string | undefined} text
   * @param {(receipt: Receipt) => boolean} fits
   * @returns {Promise<import("../evidence/verify.js").Status>}
   */
  async vouch(text, fits) {
    try {
      const receipt = readReceipt(text);
      // A round that differed from its slip was told of then. It still announces the next commitment.
      return fits(receipt) ? statusOf(await this.checkEvidence({ receipt }, {})) : "failed";
    } catch (error) {
      if (error instanceof BadEvidence || error instanceof Unreadable) return "failed";
      throw error;
    }
  }

  /**
   * The service's keys are fetched again when a receipt names a new one, as after a rotation.
   * @param {Receipt} receipt
   */
  async #keysFor({ record, keyId }) {
    if (findKey(this.#keys, record.origin, keyId)) return this.#keys;
    try {
      this.#keys = await parseKeys(this.#pinnedKeys ?? (await fetchKeys(this.#connection)));
    } catch (error) {
      if (error instanceof ApiError) return [];
      throw error;
    }
    if (!this.#keys.length) throw new BadEvidence("the service lists no keys");
    return this.#keys;
  }
}

/**
 * The keys that the service lists, which are the operator's word.
 * @param {import("../api/connect.js").Connection} connection
 */
export async function fetchKeys(connection) {
  const { keys = [] } = await connection.call("AuditService/ListKeys", {});
  return keys.map(({ verifierKey }) => verifierKey).join(" ");
}

/**
 * @param {import("../evidence/receipts.js").RoundRecord} record
 * @param {Wager} wager
 * @returns {Check}
 */
function checkSlip({ request_id, player_id, table_id, pinned, rules, payouts }, { slip, table }) {
  const broken = findBrokenTerm(table, rules);
  const agreement = {
    ids: request_id === slip.requestId && player_id === slip.playerId && table_id === slip.tableId,
    pins: pinned,
    stakes:
      payouts.length === slip.bets.length &&
      slip.bets.every((bet) =>
        payouts.some(({ spot, stake }) => spot === spotOf(bet) && `${stake}` === bet.stake),
      ),
    [`rules (${broken})`]: !broken,
  };
  const wrong = Object.entries(agreement).flatMap(([part, agrees]) => (agrees ? [] : [part]));
  return wrong.length
    ? { name: "slip", status: "failed", detail: `the receipt's ${wrong.join(" and ")} are not those of your slip` }
    : { name: "slip", status: "held", detail: "the receipt has the stakes that you sent and the rules that you saw" };
}
