/** Whose cosignatures make a checkpoint witnessed (C2SP tlog-policy). */

import { Unreadable, quote } from "../evidence/faults.js";
import { parseKeys } from "../evidence/keys.js";
import { toHex } from "../game/crypto.js";
import { parseWitnessKey } from "./cosignatures.js";

/**
 * @typedef {object} Policy
 * @property {import("../evidence/keys.js").Key[]} logs
 * @property {Map<string, import("./cosignatures.js").WitnessKey>} witnesses By their names in the policy.
 * @property {Map<string, {needed: number, members: string[]}>} groups
 * @property {string} quorum
 * @property {number} deadlineSeconds
 * @property {string} text The policy without its URLs, which are nobody else's business.
 *
 * @typedef {object} WitnessOptions
 * @property {string} [witnessPolicy] The text of a policy file. Evidence is then verified only if its quorum cosigned.
 *   Take it from someone other than the operator. It is at most 128 KiB, and a mistake in it is `Unreadable`, with its
 *   line. The service is sent it without its URLs.
 * @property {number} [witnessDeadlineSeconds] How long a record may be "not yet" witnessed. An hour by default.
 */

export const NO_QUORUM = "none";
const DEFAULT_DEADLINE_SECONDS = 3600;
const MAX_POLICY_CHARACTERS = 128 * 1024;
const MAX_OF_EACH = 32;
const CONTROL = /[\0-\x08\v-\x1f\x7f\p{Surrogate}]/u;
const STRAY = /[\xa0\xad\u2000-\u201e\u202f\u2060\u2212\u3000\ufeff]/;
/** Each keyword's form, and the fewest and most words that follow it. */
const FORMS = new Map([
  ["log", { form: "KEY [URL]", least: 1, most: 2 }],
  ["witness", { form: "NAME KEY [URL]", least: 2, most: 3 }],
  ["group", { form: "NAME all|any|NUMBER MEMBER...", least: 3, most: Infinity }],
  ["quorum", { form: "NAME", least: 1, most: 1 }],
]);

/**
 * An empty policy is refused, so that it never quietly means asking for no witness.
 * @param {WitnessOptions} options
 * @returns {Promise<Policy | undefined>}
 */
export async function readPolicy({ witnessPolicy: text, witnessDeadlineSeconds = DEFAULT_DEADLINE_SECONDS }) {
  if (text === undefined) return undefined;
  if (typeof text !== "string") throw new TypeError("witnessPolicy must be the text of a policy file");
  if (!Number.isFinite(witnessDeadlineSeconds) || witnessDeadlineSeconds < 0 || witnessDeadlineSeconds > 1e9) {
    throw new TypeError("witnessDeadlineSeconds must be a number from 0 to 1e9");
  }
  if (text.length > MAX_POLICY_CHARACTERS) throw new Unreadable("a witness policy is at most 128 KiB");
  const deadlineSeconds = witnessDeadlineSeconds;
  /** @type {Policy} */
  const policy = { logs: [], witnesses: new Map(), groups: new Map(), quorum: "", deadlineSeconds, text: "" };
  for (const [index, line] of text.replace(/^\ufeff+/, "").split(/\r\n?|\n/).entries()) {
    try {
      await addLine(policy, line);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      const stray = STRAY.exec(line)?.[0];
      const kind = stray === "\xa0" ? "no-break space" : "character that only looks plain";
      const hint = stray ? `; the line has a ${kind} (${codeOf(stray)})` : "";
      throw new Unreadable(`line ${index + 1} of the witness policy: ${error.message}${hint}`);
    }
  }
  if (!policy.quorum) throw new Unreadable("the witness policy has no quorum line; end it with `quorum NAME`");
  return policy;
}

/**
 * What `GetProof` takes as `witnessed`. The earliest cosignatures show best by when a round existed.
 * @param {Policy | undefined} policy
 */
export function askFor(policy) {
  return policy && { policy: policy.text, earliest: true };
}

/**
 * The least time by which a quorum of these witnesses had signed, if they are one.
 * @param {Policy} policy
 * @param {Map<string, number>} times
 */
export function firstMet({ groups, quorum }, times) {
  const met = new Map(times);
  for (const [name, { needed, members }] of groups) {
    const signed = members.flatMap((member) => met.get(member) ?? []).sort((one, other) => one - other);
    if (signed.length >= needed) met.set(name, signed[needed - 1]);
  }
  return met.get(quorum);
}

/**
 * @param {Policy} policy
 * @param {string} line
 */
async function addLine(policy, line) {
  const control = CONTROL.exec(line)?.[0];
  if (control) throw new Unreadable(`a policy holds no control character, but here is ${codeOf(control)}`);
  const [keyword = "#", ...words] = line.match(/[^ \t]+/g) ?? [];
  if (keyword.startsWith("#")) return;
  const rule = FORMS.get(keyword);
  // The message never repeats the word: people paste secrets in the wrong place.
  if (!rule) throw new Unreadable("a line begins with log, witness, group, quorum or #");
  if (words.includes("#")) throw new Unreadable("a comment needs a line of its own");
  if (words.length < rule.least || words.length > rule.most) {
    throw new Unreadable(`expected \`${keyword} ${rule.form}\``);
  }
  if (keyword === "log") await addLog(policy, words[0]);
  else if (keyword === "witness") await addWitness(policy, words[0], words[1]);
  else if (keyword === "group") addGroup(policy, words);
  else setQuorum(policy, words[0]);
  if (Math.max(policy.logs.length, policy.witnesses.size, policy.groups.size) > MAX_OF_EACH) {
    throw new Unreadable(`a policy has at most ${MAX_OF_EACH} ${keyword} lines`);
  }
  policy.text += `${[keyword, ...(keyword === "group" ? words : words.slice(0, rule.least))].join(" ")}\n`;
}

/**
 * @param {Policy} policy
 * @param {string} text
 */
async function addLog({ logs }, text) {
  const [key] = await parseKeys(text);
  if (key?.text !== text) throw new Unreadable("this is not a verifier key, which reads origin+key id+base64");
  if (logs.some(({ publicKey }) => toHex(publicKey) === toHex(key.publicKey))) {
    throw new Unreadable("an earlier log line has the same public key; keep one of them");
  }
  logs.push(key);
}

/**
 * @param {Policy} policy
 * @param {string} name
 * @param {string} text
 */
async function addWitness(policy, name, text) {
  const key = await parseWitnessKey(text);
  for (const [earlier, { publicKey }] of policy.witnesses) {
    if (toHex(publicKey) === toHex(key.publicKey)) {
      throw new Unreadable(`the witness ${quote(earlier)} has the same public key, and would count twice`);
    }
  }
  policy.witnesses.set(checkFree(policy, name), key);
}

/**
 * @param {Policy} policy
 * @param {string[]} words
 */
function addGroup(policy, [name, wanted, ...members]) {
  const taken = new Set([...policy.groups.values()].flatMap((group) => group.members));
  for (const member of members) {
    if (taken.has(checkDefined(policy, member))) {
      throw new Unreadable(`${quote(member)} is already a member of a group, and would count twice`);
    }
    taken.add(member);
  }
  const needed = wanted === "all" ? members.length : wanted === "any" ? 1 : /^\d+$/.test(wanted) ? Number(wanted) : 0;
  if (needed < 1 || needed > members.length) {
    throw new Unreadable(`this group needs all, any, or 1 to ${members.length} of its members, not ${quote(wanted)}`);
  }
  policy.groups.set(checkFree(policy, name), { needed, members });
}

/**
 * @param {Policy} policy
 * @param {string} name
 */
function setQuorum(policy, name) {
  if (policy.quorum) throw new Unreadable("a policy has one quorum line; a group joins several witnesses");
  policy.quorum = name === NO_QUORUM ? name : checkDefined(policy, name);
}

/**
 * @param {Policy} policy
 * @param {string} name
 */
function checkFree({ witnesses, groups }, name) {
  if (!witnesses.has(name) && !groups.has(name) && name !== NO_QUORUM) return name;
  throw new Unreadable(`the name ${quote(name)} is taken`);
}

/**
 * @param {Policy} policy
 * @param {string} name
 */
function checkDefined({ witnesses, groups }, name) {
  if (witnesses.has(name) || groups.has(name)) return name;
  throw new Unreadable(`no line above defines a witness or a group ${quote(name)}`);
}

/** @param {string} character */
function codeOf(character) {
  return `U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}
