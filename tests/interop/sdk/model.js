// One player's service, behind `fetch`, and a clock that only moves when told. Its receipts are of a later type and it
// lists no keys, so the client checks no cryptography.

export const DAY_MS = 86_400_000;
export const PLAYER = "alice";

/** Mulberry32. */
export function randomFrom(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export class Clock {
  now = Date.UTC(2030, 0, 1);
  #timers = new Set();

  setTimeout = (call, ms = 0) => {
    const timer = { call, at: this.now + ms };
    this.#timers.add(timer);
    return timer;
  };

  clearTimeout = (timer) => this.#timers.delete(timer);

  sleep = (ms) => new Promise((resolve) => this.setTimeout(resolve, ms));

  async run(ms) {
    for (const end = this.now + ms; ; ) {
      await new Promise(setImmediate);
      let next;
      for (const timer of this.#timers) if (timer.at <= end && !(next?.at <= timer.at)) next = timer;
      this.now = Math.max(this.now, next?.at ?? end);
      if (!next) return;
      this.#timers.delete(next);
      next.call();
    }
  }
}

const TERMS = ["player", "banker"].map((spotId) => ({ spotId, minStake: "20", maxStake: "1000", stakeStep: "20" }));
const TABLE = { game: "GAME_PUNTO_BANCO", decks: 1, terms: TERMS, rulesId: "1", open: true, minIntervalMs: 0 };
const receiptOf = (type, fields) =>
  JSON.stringify({ record: { type, origin: "model", ...fields }, key_id: "", signature: "" });
const LATER = receiptOf("baccarat.round.v9");

function refuse(reason, metadata = {}, code = "failed_precondition") {
  const field = (number, text) => String.fromCharCode(number * 8 + 2, text.length) + text;
  const entries = Object.entries(metadata).map(([key, value]) => field(3, field(1, key) + field(2, value)));
  const value = btoa(field(1, reason) + entries.join(""));
  return { code, message: reason, details: [{ type: "google.rpc.ErrorInfo", value }] };
}

export class Service {
  tables = {
    credits: { ...TABLE, tableId: "credits", wallet: "WALLET_CREDITS" },
    euros: { ...TABLE, tableId: "euros", wallet: "WALLET_OPERATOR", currency: "EUR", decimals: 2 },
  };
  balances = { credits: 400, euros: 400 };
  /** Oldest first. */
  rounds = [];
  /** By table id, since each table has its own money. */
  limits = {};
  /** The request ids of the slips that have left a page. */
  sent = new Set();
  cancelled = new Set();
  /** The wins that the wallet has yet to take, by round. */
  unpaid = new Map();
  token = "0";
  restarts = 0;
  suspended = false;
  excludedUntil = 0;
  isDown = false;
  /** "up", "down", or "failing", in which it takes one more bet and then goes down. */
  wallet = "up";
  /** The share of calls that are lost, half on the way there and half on the way back. */
  loss = 0;

  constructor(clock, random) {
    Object.assign(this, { clock, random });
  }

  get commitment() {
    return `${this.restarts}a${this.rounds.length}`.padStart(64, "0");
  }

  /** What the limit on a table's money leaves at a time, if nothing more is played. */
  left(tableId, time = this.clock.now) {
    return tableId in this.limits ? Math.max(0, this.limits[tableId] - this.#lost(tableId, time)) : Infinity;
  }

  payWins() {
    for (const amount of this.unpaid.values()) this.balances.euros += amount;
    this.unpaid.clear();
  }

  async fetch(url, { body, headers }) {
    const [method, request] = [url.slice(url.lastIndexOf("/") + 1), JSON.parse(body)];
    if (method === "PlayRound") this.sent.add(request.requestId);
    if (this.loss) await this.clock.sleep(this.random() * 300);
    if (this.isDown || this.random() < this.loss / 2 || method === "ListKeys") throw new TypeError("lost");
    const isAdmitted = headers.authorization === `Bearer ${this.token}`;
    const answer = isAdmitted ? this[method](request) : refuse("TOKEN_EXPIRED", {}, "unauthenticated");
    if (this.loss) await this.clock.sleep(this.random() * 300);
    if (this.random() < this.loss / 2) throw new TypeError("lost");
    return { ok: !answer.code, json: async () => answer };
  }

  ListTables() {
    return { tables: Object.values(this.tables).map((table) => ({ ...table })) };
  }

  SeatPlayer() {
    const { commitment, rounds, balances } = this;
    return { commitment, nextNumber: `${rounds.length + 1}`, balance: `${balances.credits}`, receipt: LATER };
  }

  GetPlayer() {
    const limits = Object.entries(this.limits).map(([tableId, amount]) => ({
      ...{ period: "PERIOD_DAY", currency: this.tables[tableId].currency, amount: `${amount}` },
      ...{ lost: `${this.#lost(tableId, this.clock.now)}`, left: `${this.left(tableId)}` },
    }));
    const excludedUntil = this.excludedUntil > this.clock.now ? new Date(this.excludedUntil).toJSON() : undefined;
    const player = { suspended: this.suspended, excludedUntil, limits };
    return { player, serverTime: new Date(this.clock.now).toJSON() };
  }

  GetBalance() {
    return this.wallet === "down" ? refuse("WALLET_UNAVAILABLE") : { balance: `${this.balances.euros}` };
  }

  ListRounds({ tableId, requestId, startTime = "", pageSize, pageToken }) {
    const fits = (round) =>
      round.tableId === (tableId ?? round.tableId) &&
      round.requestId === (requestId ?? round.requestId) &&
      round.playedAt >= startTime &&
      Number(round.number) < Number(pageToken || Infinity);
    const found = this.rounds.filter(fits).reverse();
    const nextPageToken = found.length > pageSize ? found[pageSize - 1].number : "";
    return { rounds: found.slice(0, pageSize), nextPageToken };
  }

  ListEvents(page) {
    const events = this.ListRounds(page).rounds.map((round) => {
      const win = { step: "win", amount: round.totalReturned, pending: this.unpaid.has(round) };
      return { time: round.playedAt, wager: round.currency && { currency: round.currency, transactions: [win] } };
    });
    return { events };
  }

  CancelRequest({ requestId }) {
    const round = this.rounds.find((each) => each.requestId === requestId);
    if (round) return { round };
    this.cancelled.add(requestId);
    return { receipt: receiptOf("baccarat.cancellation.v1", { player_id: PLAYER, request_id: requestId }) };
  }

  PlayRound({ requestId, tableId, bets, commitment = this.commitment }) {
    const earlier = this.rounds.find((each) => each.requestId === requestId);
    if (earlier) return { round: earlier, repeated: true };
    const { open, currency, decimals } = this.tables[tableId];
    const staked = bets.reduce((total, { stake }) => total + Number(stake), 0);
    if (this.cancelled.has(requestId)) return refuse("REQUEST_CANCELLED");
    if (!open) return refuse("TABLE_CLOSED");
    if (this.excludedUntil > this.clock.now) return refuse("PLAYER_EXCLUDED");
    if (this.suspended) return refuse("PLAYER_SUSPENDED");
    if (commitment !== this.commitment) return refuse("COMMITMENT_STALE");
    if (staked > this.left(tableId)) return refuse("LOSS_LIMIT_REACHED");
    if (currency && this.wallet === "down") return refuse("WALLET_UNAVAILABLE");
    if (staked > this.balances[tableId]) {
      return currency ? refuse("WALLET_REFUSED", { because: "NOT_ENOUGH_MONEY" }) : refuse("CREDITS_TOO_FEW");
    }
    const returned = this.random() < 0.4 ? 2 * staked : 0;
    const number = `${this.rounds.length + 1}`;
    const round = {
      ...{ roundId: `round-${number}`, number, requestId, tableId, currency, decimals, receipt: LATER },
      ...{ totalStaked: `${staked}`, totalReturned: `${returned}`, net: `${returned - staked}` },
      playedAt: new Date(this.clock.now).toJSON(),
    };
    round.payouts = bets.map((bet) => ({ ...bet, result: "RESULT_ANY", commission: "0", returned: "0" }));
    this.rounds.push(round);
    round.fairness = { commitment, nextCommitment: this.commitment };
    this.balances[tableId] -= staked;
    if (currency && this.wallet === "failing") this.wallet = "down";
    if (currency && this.wallet === "down" && returned) this.unpaid.set(round, returned);
    else this.balances[tableId] += returned;
    if (!currency) round.balance = `${this.balances.credits}`;
    return { round };
  }

  #lost(tableId, time) {
    const within = this.rounds.filter((each) => each.tableId === tableId && Date.parse(each.playedAt) > time - DAY_MS);
    return within.reduce((lost, { net }) => lost - Number(net), 0);
  }
}
