/** Whether any round was played during an exclusion, under this player's id or one that looks like it. */

import { readReceipt } from "../../client/evidence/receipts.js";
import { element } from "../../view/dom.js";
import { count, figure } from "../../view/words.js";
import { excludeAlikeButton } from "../actions.js";
import { addressOfSlip } from "../address.js";
import { box, button, fine, later, link, panel, paragraph, playerLink, spell, tag } from "../parts.js";
import { call } from "../service.js";
import { when } from "../times.js";

/** @typedef {import("../messages.js").Event} Event */

const MAX_EXCLUSIONS = 50;
const MAX_ROUNDS_COUNTED = 100;
const MAX_ROUNDS_LINKED = 3;
const MAX_ID_BYTES = 128;

/** @param {string} playerId */
export function exclusionsPanel(playerId) {
  const start = button("Check the exclusions", () => start.replaceWith(later(() => check(playerId))), "small");
  return panel("Play during an exclusion", start);
}

/** @param {string} playerId */
async function check(playerId) {
  const others = await lookAlikes(playerId);
  const playerIds = [playerId, ...others];
  const parts = [];
  for (const excludedId of playerIds) {
    const request = { playerId: excludedId, exclusionsOnly: true, pageSize: MAX_EXCLUSIONS };
    const { events = [], nextPageToken } = await call("SupportService/ListEvents", request);
    if (!events.length && excludedId === playerId)
      parts.push(paragraph(tag("not checked", "This id has never been excluded")));
    for (const exclusion of events) parts.push(await drawExclusion(excludedId, exclusion, playerIds));
    if (nextPageToken) parts.push(fine(`Only the latest ${MAX_EXCLUSIONS} exclusions were checked.`));
  }
  const scope = others.length
    ? ["The service takes ", ...others.flatMap((each) => [" and ", playerLink(each)]).slice(1), " for someone else. "]
    : [];
  return [
    ...parts,
    fine(...scope, "An exclusion binds one exact id. Only your own records can link a person's accounts."),
  ];
}

/** @param {string} playerId */
async function lookAlikes(playerId) {
  // The service names look-alikes only of an id that has never played, such as this one with a space after it.
  const padded = `${playerId} `;
  const probe = new TextEncoder().encode(padded).length > MAX_ID_BYTES ? playerId : padded;
  const reply = await call("PlayerService/GetPlayer", { playerId: probe, findSimilar: true });
  const found = reply.player.hasPlayed ? [probe] : (reply.similarPlayerIds ?? []);
  return found.filter((each) => each !== playerId);
}

/**
 * @param {string} excludedId
 * @param {Event} exclusion
 * @param {string[]} playerIds
 */
async function drawExclusion(excludedId, { time, until = time, receipt }, playerIds) {
  const firstBarred = Number(readReceipt(receipt).record.next_number);
  const findings = playerIds.map(async (playerId) => {
    const request = { playerId, startTime: time, endTime: until, pageSize: MAX_ROUNDS_COUNTED };
    const { rounds: all = [], nextPageToken } = await call("GameService/ListRounds", request);
    const isExcluded = playerId === excludedId;
    // A round just before the exclusion can bear the same time, so its number decides.
    const rounds = all.filter(({ number }) => !isExcluded || Number(number) >= firstBarred);
    if (!rounds.length) return isExcluded && paragraph(tag("held", `No round under ${spell(playerId)} in that time`));
    const played = `${nextPageToken ? "Over " : ""}${count(rounds.length, "round")} in that time`;
    const links = rounds
      .slice(0, MAX_ROUNDS_LINKED)
      .map((each) => link(addressOfSlip(each), `Round ${figure(each.number)}`));
    return box(
      "",
      isExcluded ? tag("failed", `${played}: escalate`) : tag("not yet", `${played} under a look-alike id`),
      fine(
        playerLink(playerId),
        ": ",
        ...links.flatMap((each) => [", ", each]).slice(1),
        rounds.length > links.length && ", …",
      ),
      !isExcluded && paragraph("If your records show one person, exclude this id too, and escalate those rounds."),
      !isExcluded && Date.parse(until) > Date.now() && excludeAlikeButton(playerId, until),
    );
  });
  const title = element("p", {}, playerLink(excludedId), ` was excluded from ${when(time)} until ${when(until)}.`);
  return box("flow", title, ...(await Promise.all(findings)).reverse());
}
