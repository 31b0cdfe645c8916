// Seats are driven through random histories against model.js. Once things settle, what they say must be so.
// To run one history again: SEED=17 node histories.js

import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import * as client from "baccarat-client";
import { Clock, PLAYER, Service, randomFrom } from "./model.js";
import { memoryStorage } from "./setup.js";

const HISTORIES = Number(process.env.HISTORIES ?? 2000);
const STEPS = 10;
// Longer than a seat waits between looks.
const LOOK_MS = 26_000;
const LEAST_BET = 20;

/** A browser's tab. Its storage outlives a reload, and a tab that has been replaced can no longer touch anything. */
class Tab {
  heard = [];
  #tabStorage = memoryStorage();
  #close;

  constructor(world, storage) {
    Object.assign(this, { world, storage, token: world.service.token });
    this.reload();
  }

  reload() {
    this.#close?.();
    const { client, service, clock } = this.world;
    let isOpen = true;
    const whileOpen = async (promise) => {
      await promise.catch(() => {});
      return isOpen ? promise : new Promise(() => {});
    };
    const fetch = (...call) => (isOpen ? whileOpen(service.fetch(...call)) : new Promise(() => {}));
    const seat = (this.seat = client.takeSeat({
      ...{ url: "http://127.0.0.1", playerId: PLAYER, storage: this.storage, tabStorage: this.#tabStorage, fetch },
      token: () => this.token,
      onRound: ({ round }) => this.heard.push(round.requestId),
      reveal: () => whileOpen(clock.sleep(1500)),
    }));
    // The model signs nothing, so there is nothing to verify.
    seat.house.check = async () => ({ status: "not checked", checks: [] });
    seat.house.seat = async (player) => {
      const call = { body: JSON.stringify(player), headers: { authorization: `Bearer ${this.token}` } };
      const answer = await fetch("/SeatPlayer", call).then((reply) => reply.json(), () => null);
      if (!answer || answer.code) throw new client.ApiError(answer);
      return answer;
    };
    const unsubscribe = seat.subscribe(() => this.#watch(seat.getState()));
    this.#close = () => {
      isOpen = false;
      unsubscribe();
    };
  }

  /** What must hold at every moment. */
  #watch(state) {
    const { service, faults, client, seen } = this.world;
    const { bet, rounds, refusal } = state;
    const { kind } = client.noticeOf(state);
    seen.add(kind);
    if (rounds.some(({ roundId }) => roundId === bet?.round?.roundId)) faults.push("a result was given away");
    if (kind === "refused" && state.balance !== null) faults.push("a cause that can be read was taken on trust");
    if (kind === "bet_cancelled" && state.felt) faults.push("a cancelled bet shows a round");
    if (kind === "bet_cancelled" && service.rounds.some(({ requestId }) => requestId === refusal.requestId)) {
      faults.push("a bet that played was called cancelled");
    }
    if (state.tally.unplayed > unplayed(service)) faults.push("a slip that played was counted as unplayed");
  }
}

function unplayed({ sent, rounds }) {
  return sent.size - rounds.filter(({ requestId }) => sent.has(requestId)).length;
}

const PRESSES = [
  ({ seat }, pick) => seat.add(pick(["player", "banker"]), pick([20, 100, 200])),
  ...Array(5).fill(({ seat }, pick) => {
    seat.add(pick(["player", "banker"]), pick([20, 100, 200]));
    seat.deal();
  }),
  ({ seat }) => seat.rebetAndDeal(),
  ({ seat }, pick) => seat[pick(["undo", "clear", "double", "rebet", "refresh"])](),
  ({ seat }) => seat.cancel(),
  ({ seat }, pick) => seat.moveTo(pick(["credits", "euros", "euros"])),
  (tab) => tab.reload(),
];

/** What an honest house does between a player's bets, none of which may cost a slip. */
const CHANGES = [
  (service, pick) => (service.tables[pick(["credits", "euros"])].open = pick([false, true, true])),
  (service, pick) => (service.balances[pick(["credits", "euros"])] = pick([0, 60, 1000])),
  (service, pick) => (service.limits[pick(["credits", "euros"])] = pick([0, 100, 300])),
  (service, pick) => (service.suspended = pick([true, false, false])),
  (service, pick) => (service.excludedUntil = service.clock.now + pick([0, 5000, 3_600_000])),
  (service) => service.restarts++,
  (service, pick) => {
    const bets = [{ spotId: "banker", stake: "40" }];
    for (let count = pick([1, 1, 3]); count--; ) {
      const slip = { requestId: `elsewhere-${service.rounds.length}`, tableId: pick(["credits", "euros"]), bets };
      Service.prototype.PlayRound.call(service, slip);
    }
  },
];

const MISHAPS = [
  (service, pick) => (service.isDown = pick([true, false])),
  (service, pick) => (service.loss = pick([0, 0.1, 0.5])),
  (service) => (service.wallet = "failing"),
  (service) => (service.token += "0"),
  // Something changes after the seat has looked, and before its slip arrives.
  (service, pick) => {
    service.PlayRound = (slip) => {
      delete service.PlayRound;
      pick(CHANGES)(service, pick);
      return service.PlayRound(slip);
    };
  },
  // The next slip, or its reply, is lost, and so is everything after it.
  ...Array(2).fill((service, pick) => {
    service.PlayRound = (slip) => {
      delete service.PlayRound;
      if (pick([true, false])) service.PlayRound(slip);
      service.isDown = true;
      throw new TypeError("lost");
    };
  }),
];

async function live(client, seed, seen = new Set()) {
  const [clock, random] = [new Clock(), randomFrom(seed)];
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const real = { setTimeout, clearTimeout, now: Date.now, random: Math.random, timeout: AbortSignal.timeout };
  const use = ({ now, random, timeout, ...timers }) => {
    Object.assign(globalThis, timers);
    [Date.now, Math.random, AbortSignal.timeout] = [now, random, timeout];
  };
  use({ setTimeout: clock.setTimeout, clearTimeout: clock.clearTimeout, now: () => clock.now, random, timeout() {} });
  try {
    const service = new Service(clock, random);
    const world = { client, service, clock, faults: [], seen };
    const isCalm = seed % 4 === 0;
    const storage = memoryStorage();
    const tabs = Array.from({ length: pick([1, 1, 2]) }, () => new Tab(world, storage));
    await clock.run(0);
    for (let step = 0; step < STEPS; step++) {
      const kind = pick([PRESSES, PRESSES, PRESSES, PRESSES, CHANGES, isCalm ? CHANGES : MISHAPS]);
      pick(kind)(kind === PRESSES ? pick(tabs) : service, pick);
      if (random() < 0.3) pick(tabs).token = service.token;
      await clock.run(isCalm ? 1600 : pick([0, 100, 1600, 1600, 5000]));
    }
    // The network and the tokens mend, with no press. The wallet may stay down for a while longer.
    delete service.PlayRound;
    Object.assign(service, { isDown: false, loss: 0 });
    for (const tab of tabs) tab.token = service.token;
    if (service.wallet !== "up" && (service.unpaid.size || random() < 0.3)) {
      await settle(clock);
      for (const tab of tabs) checkSettled(world, tab);
    }
    service.wallet = "up";
    service.payWins();
    await settle(clock);
    for (const tab of tabs) checkSettled(world, tab);
    const heard = new Set(tabs.flatMap((tab) => tab.heard));
    const own = service.rounds.filter(({ requestId }) => service.sent.has(requestId));
    assert.deepEqual(own.filter(({ requestId }) => !heard.has(requestId)), [], "the host missed a round");
    if (isCalm) assert.equal(unplayed(service), 0, "a seed was sent with a bet that could not play");
    assert.deepEqual(world.faults, []);
  } catch (error) {
    throw Object.assign(error, { seed });
  } finally {
    use(real);
  }
}

/** One look for a tab to finish its bet, and one for another tab to hear of it. The looks in between are skipped. */
async function settle(clock) {
  for (let look = 0; look < 2; look++) {
    clock.now += LOOK_MS;
    await clock.run(1600);
  }
}

function checkSettled({ client, service, clock }, { seat }) {
  const state = seat.getState();
  const { tableId, currency } = state.table;
  const notice = client.noticeOf(state);
  const isWalletDown = currency && service.wallet === "down";
  const balance = isWalletDown ? null : BigInt(service.balances[tableId]);
  const rounds = service.rounds.filter((round) => round.tableId === tableId).reverse();
  const owed = currency ? [...service.unpaid.values()].reduce((total, each) => total + each, 0) : 0;
  assert.deepEqual([state.bet, state.trouble, seat.house.pending({ playerId: PLAYER })], [null, null, null]);
  assert.equal(state.balance, balance, "the balance");
  assert.equal(state.commitment, service.commitment, "the commitment");
  assert.deepEqual(state.rounds, rounds, "the history");
  assert.equal(state.tally.unplayed, unplayed(service), "the count of unplayed slips");
  for (const money of [undefined, "EUR"]) {
    const played = service.rounds.filter((round) => round.currency === money);
    const net = played.reduce((total, round) => total + BigInt(round.net), 0n);
    assert.equal(state.sitting.nets.find((each) => each.currency === money)?.net ?? 0n, net, "the net result");
  }
  // A bet of this tab's that was finished late is shown, though another window has played since.
  if (!state.felt?.isFresh) assert.deepEqual(state.felt?.round ?? rounds[0], rounds[0], "the felt");

  const needed = Math.max(Number(state.slip.total), LEAST_BET);
  const left = service.left(tableId);
  const causes = {
    excluded: service.excludedUntil > clock.now,
    suspended: service.suspended,
    table_closed: !service.tables[tableId].open,
    limit_reached: left < needed,
    balance_too_low: balance !== null && balance < needed && !owed,
    money_on_its_way: owed > 0,
    wallet_not_answering: isWalletDown,
    house_suspect: unplayed(service) >= 3 && Boolean(state.tally.cause),
    place_bets: true,
  };
  const expected = Object.keys(causes).find((kind) => causes[kind]);
  // These tell of the player's last press. Whether a bet was cancelled is watched all along.
  const isOfAPress = {
    bet_cancelled: !["excluded", "suspended", "table_closed", "limit_reached", "balance_too_low"].includes(expected),
    too_late_to_cancel: Boolean(state.felt),
    balance_too_low: state.slip.refused?.limit === balance,
    stake_above_maximum: state.slip.refused?.reason === "STAKE_ABOVE_MAXIMUM",
    house_suspect: causes.house_suspect,
  };
  if (!isOfAPress[notice.kind]) assert.equal(notice.kind, expected, "the notice");
  if (notice.kind === "money_on_its_way") assert.equal(notice.amount, BigInt(owed), "the win on its way");
  if (notice.kind === "limit_reached") {
    assert.equal(notice.left, BigInt(left), "what is left");
    const time = Date.parse(notice.resumesAt);
    const fits = (at) => service.left(tableId, at) >= needed;
    assert.ok(time ? fits(time) && !fits(time - 1001) : !fits(Infinity), "when play may resume");
  }
}

const PLANTED = {
  "a notice outlives its cause": ["table/seat.js", "seated.commitment, trouble: null", "seated.commitment"],
  "a refusal is taken at its word": ["table/derive.js", "if (!isReadable && cause", "if (cause"],
  "another window's rounds are missed": ["table/history.js", "this.#list(newer);", ""],
  "an unknown slip counts": ["play/wagers.js", '"unknown") return', '"unknown") return this.#ledgers.count(wager),'],
  "a seed goes with a bet that cannot play": ["table/seat.js", "state.trouble || obstacleOf(state)", "state.trouble"],
  "a win on its way is not followed": ["house.js", "pending && step", "false && step"],
  "play is said to resume too early": ["play/room.js", "time: time + length,", "time: time + length - 5000,"],
};

function plant([file, right, wrong]) {
  const copy = mkdtempSync("planted-");
  cpSync("node_modules/baccarat-client", copy, { recursive: true });
  const source = readFileSync(`${copy}/${file}`, "utf8");
  assert.ok(source.includes(right), `${file} has changed; plant the bug afresh`);
  writeFileSync(`${copy}/${file}`, source.replace(right, wrong));
  return import(pathToFileURL(`${copy}/index.js`));
}

async function firstFailure(client, seen) {
  try {
    for (const seed of seeds) await live(client, seed, seen);
  } catch (error) {
    return error;
  }
}

// The histories run before the first `test`, whose hooks would slow every promise.
Error.stackTraceLimit = process.env.SEED ? 10 : 0;
const seeds = process.env.SEED ? [Number(process.env.SEED)] : Array.from({ length: HISTORIES }, (_, seed) => seed);
const seen = new Set();
const failure = await firstFailure(client, seen);
const caught = new Map();
for (const [bug, edit] of Object.entries(process.env.SEED ? {} : PLANTED)) {
  caught.set(bug, await firstFailure(await plant(edit)));
}

test("once things settle, the notice, the balance and the history agree with the service", () => {
  if (failure) throw failure;
  const wanted = `balance_too_low bet_cancelled bet_unknown cancelling excluded limit_reached money_on_its_way
    not_answering retrying session_ended suspended table_closed too_late_to_cancel wallet_not_answering`.split(/\s+/);
  if (seeds.length > 1) assert.deepEqual(wanted.filter((kind) => !seen.has(kind)), [], "never reached");
});

for (const [bug, error] of caught) {
  test(`it is caught if ${bug}`, () => assert.ok(error instanceof assert.AssertionError, error));
}
