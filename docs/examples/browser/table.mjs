// Plays at a credits table from a page, with `fetch` and a player token. docs/front-end/browser.md walks through it.

const TIMEOUT_MS = 10_000;
// The other codes say nothing about the slip: send it again, after renewing the token if need be.
const REFUSALS = ["invalid_argument", "failed_precondition", "not_found", "already_exists", "permission_denied"];

export class CallError extends Error {
  /** @param {{ code?: string, message?: string, details?: { type: string, debug?: any }[] }} reply */
  constructor({ code = "unknown", message, details = [] }) {
    super(message);
    const info = details.find((detail) => detail.type === "google.rpc.ErrorInfo")?.debug;
    this.code = code;
    this.reason = info?.reason;
    this.metadata = info?.metadata ?? {};
  }
}

/** @param {unknown} error */
const isRefusal = (error) => error instanceof CallError && error.reason && REFUSALS.includes(error.code);

export class Seat {
  /**
   * @param {string} baseUrl
   * @param {string} token Set `seat.token` to renew it.
   * @param {Pick<Storage, "getItem" | "setItem" | "removeItem">} storage Such as `sessionStorage`.
   * @param {string} playerId Keeps one player's slip from being sent for the next who signs in.
   */
  constructor(baseUrl, token, storage, playerId) {
    this.baseUrl = baseUrl;
    this.token = token;
    this.storage = storage;
    this.key = `baccarat-slip:${playerId}`;
  }

  /** @type {(method: string, request?: object) => Promise<any>} */
  async call(method, request = {}) {
    const response = await fetch(`${this.baseUrl}/baccarat.v1.GameService/${method}`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${this.token}` },
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const reply = await response.json();
    if (!response.ok) throw new CallError(reply);
    return reply;
  }

  /** Whether a slip still waits for its answer. */
  get pending() {
    return this.storage.getItem(this.key) !== null;
  }

  /**
   * Gives the round. If it throws and `pending` is true, the slip may have played: call `resume`.
   * @type {(table: { tableId: string, rulesId: string }, bets: object[], commitment: string) => Promise<any>}
   */
  async deal({ tableId, rulesId }, bets, commitment) {
    if (this.pending) throw new Error("resume the last slip first");
    const clientSeed = crypto.randomUUID();
    const slip = { requestId: crypto.randomUUID(), tableId, rulesId, bets, commitment, clientSeed };
    this.storage.setItem(this.key, JSON.stringify(slip));
    try {
      const { round } = await this.call("PlayRound", slip);
      this.storage.removeItem(this.key);
      return round;
    } catch (error) {
      // This was the only attempt, so a refusal is final.
      if (isRefusal(error)) this.storage.removeItem(this.key);
      throw error;
    }
  }

  /** Gives the pending slip's round, or null if there is none and never will be. If it throws, call it again. */
  async resume() {
    const slip = JSON.parse(this.storage.getItem(this.key) ?? "null");
    if (!slip) return null;
    const { round = null } = await this.call("PlayRound", slip).catch((error) => {
      if (!isRefusal(error)) throw error;
      // The unanswered attempt could still play after this refusal.
      return this.call("CancelRequest", { requestId: slip.requestId });
    });
    this.storage.removeItem(this.key);
    return round;
  }
}
