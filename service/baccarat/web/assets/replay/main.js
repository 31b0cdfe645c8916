/** The replay page: takes evidence from a paste, a file or a link, and verifies it. */

import { ApiError } from "../client/api/errors.js";
import { Shelf } from "../client/api/storage.js";
import { readDocument, writeDocument } from "../client/evidence/documents.js";
import { BadEvidence, Unreadable } from "../client/evidence/faults.js";
import { malformed, verify } from "../client/evidence/verify.js";
import { readPolicy } from "../client/witnesses/policy.js";
import { SERVICE, takeToken, tokenLanguage } from "../session.js";
import { drawCard } from "../view/card.js";
import { byId, onPress, onSubmit, saveFile, withDetail } from "../view/dom.js";
import { chooseKeys, describeTrust } from "../view/trust.js";
import { chooseLanguage, fragmentOf, language, say, speak } from "../words/speak.js";
import { MAX_FILES, hideFiles, readFile, showFiles } from "./files.js";
import { openLink } from "./link.js";
import { Problem, blame, explain } from "./problems.js";
import { hideReport, showReport } from "./report.js";
import { Search } from "./search.js";
import { hasAuditKey } from "./service.js";
import { sumUp } from "./verdict.js";

/**
 * @typedef {import("../client/evidence/documents.js").Evidence} Evidence
 * @typedef {import("./link.js").Opened} Opened
 * @typedef {(policy?: import("../client/witnesses/policy.js").Policy) => Promise<Opened>} Read
 */

await followLanguage();

const fields = {
  text: byId("text", HTMLTextAreaElement),
  file: byId("file", HTMLInputElement),
  roundId: byId("round-id", HTMLInputElement),
  keys: byId("keys", HTMLTextAreaElement),
  policy: byId("witness-policy", HTMLTextAreaElement),
  commitment: byId("kept-commitment", HTMLInputElement),
  clientSeed: byId("kept-client-seed", HTMLInputElement),
};
/** @type {Shelf<import("../client/evidence/verify.js").Kept>} What the table page kept, by round id. */
const kept = new Shelf(SERVICE, "kept", () => localStorage);
const search = new Search(openAddress);
/** @type {Opened | null} */
let current = null;
/** @type {Read | null} Kept past a mistyped policy, so that mending it is enough. */
let lastRead = null;
/** @type {File[]} Those that are listed, when several were brought at once. */
let listed = [];
let latestTicket = 0;
/** The round that the typed commitment and client seed were last held against. */
let keptRoundId = "";

onSubmit("paste", () => {
  forgetFiles();
  openOwn(async () => readDocument(fields.text.value));
});
onSubmit("lookup", lookUp);
onSubmit("key", () => byId("lookup", HTMLFormElement).reportValidity() && lookUp());
onSubmit("search", () => search.start());
onSubmit("trust", () => {
  const opened = current;
  if (listed.length) openFiles(listed);
  // Cosignatures come later than the round, so under a policy the service is asked again.
  else if (opened && !fields.policy.value.trim()) examine(async () => opened);
  else if (lastRead) examine(lastRead);
});
onPress(byId("save"), () => {
  const evidence = current?.evidence;
  if (evidence) saveFile(`evidence-${evidence.receipt.round?.round_id ?? "record"}.json`, writeDocument(evidence));
});
for (const field of [fields.commitment, fields.clientSeed]) field.addEventListener("input", () => (keptRoundId = ""));
fields.file.addEventListener("change", () => {
  if (fields.file.files?.length) openFiles([...fields.file.files]);
  // Otherwise the same file, once edited, could not be chosen again.
  fields.file.value = "";
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  openFiles([...event.dataTransfer.files]);
});
addEventListener("hashchange", async () => {
  const spoken = language;
  await followLanguage();
  if (language !== spoken && lastRead) examine(lastRead);
  openAddress();
});
openAddress();

async function followLanguage() {
  takeToken();
  await speak(chooseLanguage(tokenLanguage()));
  byId("fan").replaceChildren(...["KS", "QH", "JC"].map(drawCard));
  byId("to-table", HTMLAnchorElement).hash = fragmentOf();
}

function lookUp() {
  const roundId = fields.roundId.value.trim();
  // Opening the link's own round again, as with a key, must not drop the link's receipt.
  if (new URLSearchParams(location.hash.slice(1)).get("round") === roundId) openAddress();
  else location.hash = fragmentOf({ round: roundId });
}

function openAddress() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const roundId = fragment.get("round")?.trim().toLowerCase();
  if (!roundId) return;
  fields.roundId.value = roundId;
  forgetFiles();
  examine((lastRead = (policy) => openLink(roundId, fragment.get("receipt"), policy)));
}

/** @param {File[]} files */
async function openFiles(files) {
  forgetFiles();
  const open = (/** @type {File} */ file) => openOwn(() => readFile(file));
  if (files.length === 1) return open(files[0]);
  if (files.length > MAX_FILES) {
    const refusal = say("problem.too_many_files", { count: files.length, most: MAX_FILES });
    return openOwn(() => Promise.reject(new Problem(refusal)));
  }
  const ticket = begin();
  listed = files;
  hideReport();
  const standard = Promise.all([readPastedKeys(), readPastedPolicy()]);
  const judged = await Promise.all(files.map(async (file) => ({ file, verdict: await judgeFile(file, standard) })));
  if (ticket === latestTicket) showFiles(judged, open);
}

/**
 * @param {File} file
 * @param {Promise<[Awaited<ReturnType<typeof chooseKeys>>, Awaited<ReturnType<typeof readPolicy>>]>} standard
 * @returns {Promise<import("./verdict.js").Verdict>}
 */
async function judgeFile(file, standard) {
  try {
    const [{ keys }, policy] = await standard;
    const evidence = await readFile(file);
    return sumUp({ evidence }, await verify(evidence, keys, kept.get(evidence.receipt.round?.round_id ?? ""), policy));
  } catch (error) {
    if (error instanceof BadEvidence) return sumUp(null, malformed(error));
    if (error instanceof Unreadable) return { status: "not checked", title: say("verdict.not_checked"), text: "" };
    throw error;
  }
}

function forgetFiles() {
  listed = [];
  hideFiles();
}

function readPastedKeys() {
  return blame("problem.keys", chooseKeys(fields.keys.value));
}

function readPastedPolicy() {
  const witnessPolicy = fields.policy.value.trim() ? fields.policy.value : undefined;
  return blame("problem.policy", readPolicy({ witnessPolicy }));
}

/** Gives a ticket, which is the latest until other evidence is opened. */
function begin() {
  byId("problem").textContent = "";
  byId("replay").setAttribute("aria-busy", "true");
  current = null;
  return ++latestTicket;
}

/**
 * Evidence that the person brought is not the round that the address may name.
 * @param {() => Promise<Evidence>} read
 */
function openOwn(read) {
  history.replaceState(null, "", location.pathname + location.search + fragmentOf().replace(/^#$/, ""));
  /** @type {Promise<Evidence> | undefined} */
  let reading;
  examine((lastRead = async () => ({ evidence: await (reading ??= read()) })));
}

/** @param {Read} read */
async function examine(read) {
  const ticket = begin();
  const isLatest = () => ticket === latestTicket;
  const problem = byId("problem");
  try {
    const policy = await readPastedPolicy();
    const opened = await read(policy);
    if (isLatest()) current = opened;
    const trust = await readPastedKeys();
    const checks = await verify(opened.evidence, trust.keys, whatWasKept(opened.evidence), policy).catch((error) => {
      // Of what it is given, only a typed commitment can still be unreadable.
      throw error instanceof Unreadable ? new Problem(say("problem.commitment")) : error;
    });
    if (isLatest()) showReport(opened, checks, describeTrust(trust));
  } catch (error) {
    if (!isLatest()) return;
    // The last verdict must not stand beside evidence that it is not about.
    hideReport();
    if (error instanceof BadEvidence) showReport(null, malformed(error), "");
    else if (!(error instanceof Unreadable || error instanceof ApiError)) throw error;
    else problem.replaceChildren(...withDetail(explain(error, hasAuditKey())));
  } finally {
    if (isLatest()) {
      byId("replay").setAttribute("aria-busy", "false");
      (problem.textContent ? problem : byId("verdict")).focus();
    }
  }
}

/**
 * What the person typed, or else what the table page kept in this browser.
 * @param {Evidence} evidence
 * @returns {import("../client/evidence/verify.js").Kept | undefined}
 */
function whatWasKept({ receipt: { round } }) {
  if (!round) return undefined;
  // Left over from another round, they would fail this one and look like the operator's cheating.
  if (keptRoundId && keptRoundId !== round.round_id) fields.commitment.value = fields.clientSeed.value = "";
  keptRoundId = round.round_id;
  const [commitment, clientSeed] = [fields.commitment.value.trim(), fields.clientSeed.value];
  if (!commitment && !clientSeed) return kept.get(round.round_id);
  return { commitment: commitment || undefined, clientSeed: clientSeed || undefined };
}
