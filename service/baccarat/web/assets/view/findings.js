/** The verifier's findings, put for a reader who has never seen a record's fields. */

import { showName } from "../client/api/tables.js";
import { printable } from "../client/evidence/faults.js";
import { SPOTS } from "../client/game/rules.js";
import { termsOf } from "../client/game/terms.js";
import { knows, list, say } from "../words/speak.js";
import { figure, moment, sentence } from "./words.js";

/**
 * @typedef {import("../client/evidence/verify.js").Check} Check
 * @typedef {import("../client/evidence/receipts.js").RoundRecord} RoundRecord
 */

// The detail of a failure stays in English. These are the three sentences in which it names a field by its path.
const REPLAYED = /(^|; )([\w.[\]]+) is recorded as ([^;]+), but replays as ([^;]+)/g;
const SHOWN = /(^|; )([\w.[\]]+) shows /g;
const MISSHAPEN = /^the record's field ([\w.[\]]+) is (malformed|missing)$/;
const ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split(" ");
const FIELD_NAMES = new Map([
  ["player_cards", "Player's hand"],
  ["banker_cards", "Banker's hand"],
  ["player_hand", "Player's hand"],
  ["banker_hand", "Banker's hand"],
  ["played_at", "the time of play"],
  ["number", "the round's number"],
  ["net", "the net amount"],
  ["returned", "the amount returned"],
  ["pays", "the price"],
  ["to", "the price"],
  ["when", "the condition"],
  ["commission_bps", "the rate of commission"],
  ["min_stake", "the least stake"],
  ["max_stake", "the greatest stake"],
  ["decks", "the number of decks"],
  ...SPOTS.map((spot) => /** @type {const} */ ([spot, showName(spot)])),
]);
// These only group other fields.
const GROUPS = ["round", "fairness", "rules", "paytable"];

/**
 * @param {Check[]} checks
 * @param {RoundRecord | null} round The findings name its payouts by their places.
 * @returns {{name: string, status: Check["status"], title: string, text: string, detail?: string}[]}
 */
export function forReaders(checks, round) {
  const isForged = checks.some(({ name, status }) => name === "signature" && status === "failed");
  return checks.map((found) => {
    // A losing stake returns nothing whatever its size, so only the signature vouches for it.
    const isUnsigned = isForged && found.name === "payouts" && found.status === "held";
    /** @type {Check} */
    const check = isUnsigned ? { ...found, status: "not checked", cause: "unsigned" } : found;
    const { name, status } = check;
    const hasDetail = status === "failed" || name === "format" || check.cause === "damaged";
    const detail = hasDetail && check.detail ? printable(sentence(reword(check.detail, round))) : undefined;
    return { name, status, title: sayKnown(`check.${name}`), text: meaningOf(check), detail };
  });
}

/**
 * What a check found, in one sentence.
 * @param {Check} check
 */
export function meaningOf({ name, status, cause, facts, witnesses, existedBy, dueBy, noQuorum }) {
  if (witnesses && existedBy) {
    return printable(say("witnessed.by", { count: witnesses.length, who: list(witnesses), time: moment(existedBy) }));
  }
  if (dueBy) return say("witnessed.due", { time: moment(dueBy) });
  if (noQuorum) return say("witnessed.late");
  return printable(sayKnown(cause ? `unchecked.${cause}` : `${status}.${name}`, facts));
}

/**
 * @param {string} key
 * @param {Check["facts"]} [facts]
 */
function sayKnown(key, facts) {
  return say(knows(key) ? key : "unchecked.other", facts);
}

/**
 * @param {string} detail
 * @param {RoundRecord | null} round
 */
function reword(detail, round) {
  /** @type {(path: string) => string} */
  const name = (path) => nameField(path, round);
  /** @type {(value: string) => string} Of the fields that are replayed, only amounts are short numbers. */
  const spell = (value) => (/^\d{1,20}$/.test(value) ? figure(value, round ? termsOf(round.rules) : {}) : value);
  return detail
    .replace(REPLAYED, (_, start, path, recorded, replayed) => {
      return `${start}the record gives ${name(path)} as ${spell(recorded)}, but it should be ${spell(replayed)}`;
    })
    .replace(SHOWN, (_, start, path) => `${start}the reply gives ${name(path)} as `)
    .replace(MISSHAPEN, (_, path, fault) => `in this record, ${name(path)} is ${fault}`);
}

/**
 * "payouts[0].returned" is "the amount returned for the bet on Banker", or the like.
 * @param {string} path
 * @param {RoundRecord | null} round
 */
function nameField(path, round) {
  const steps = path.split(".").filter((step, place, all) => place === all.length - 1 || !GROUPS.includes(step));
  const names = steps.map((step) => {
    const [field, index] = step.split(/[[\]]/);
    if (index === undefined) return FIELD_NAMES.get(field) ?? `the ${field.replaceAll("_", " ")}`;
    const bet = field === "payouts" && round?.payouts[Number(index)];
    if (bet) return `the bet on ${showName(bet.spot)}`;
    return `the ${ORDINALS[Number(index)] ?? "next"} ${field === "payouts" ? "bet" : field.replace(/s$/, "")}`;
  });
  return names.reverse().join(" for ");
}
