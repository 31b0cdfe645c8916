/** The table page: finds out who is playing, and seats them or says why not. */

import { printable } from "../client/evidence/faults.js";
import { connect } from "../client/index.js";
import { SERVICE, Session, fetchConfig, forgetToken, keepToken, lendToken, takeToken } from "../session.js";
import { byId, closeOnPress } from "../view/dom.js";
import { speak } from "../words/speak.js";
import { Controller } from "./controller.js";
import { Host } from "./host.js";
import { drawActions, explain, isShutOut, isTrouble, showRetry } from "./notice.js";
import { Seat } from "./seat.js";

/** @type {{session: Session, controller: Controller} | null} */
let seated = null;

const host = new Host({ onToken: useToken, onRefresh: catchUp });

// A change of the fragment does not load the page again.
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token) useToken(token);
  else location.reload();
});
addEventListener("online", catchUp);
document.addEventListener("visibilitychange", () => document.hidden || catchUp());
document.querySelectorAll("[data-close]").forEach(closeOnPress);

takeToken();
let opening = open();

async function catchUp() {
  await opening;
  seated?.controller.catchUp();
}

/** @param {string} token */
function useToken(token) {
  opening = opening.then(async () => {
    keepToken(token);
    if (!seated) return open();
    if (seated.session.renew(token)) return void seated.controller.catchUp();
    // Another player starts afresh. The address carries the token, since storage may be blocked.
    const fragment = new URLSearchParams(location.hash.slice(1));
    fragment.set("token", token);
    history.replaceState(null, "", `#${fragment}`);
    location.reload();
  });
}

async function open() {
  let isDemo = false;
  try {
    const [config] = await Promise.all([fetchConfig(), speak("en")]);
    isDemo = config.demo;
    byId("open-desk").hidden = !isDemo;
    byId("rehearsal").hidden = !config.rehearsal;
    host.allow(config.origins ?? []);
    const session = await Session.open(config);
    if (session) return await sit(session);
    showGate("This table needs a player token", "Open it from the site where you hold your credits.");
    byId("gate-help").hidden = false;
  } catch (error) {
    if (!isTrouble(error)) throw error;
    const mayBeGuest = isDemo && isShutOut(error);
    showGate("You could not be seated", explain(error), mayBeGuest ? { "Play as a guest": playAsGuest } : undefined);
  }
}

/** @param {Session} session */
async function sit(session) {
  const house = connect({ url: SERVICE, token: session.token, onRetry: showRetry });
  // A token that names nobody is garbled, which the service will say.
  if (!session.playerId) await house.tables();
  const seat = new Seat(house, session.playerId);
  const linked = new URLSearchParams(location.hash.slice(1)).get("table") ?? undefined;
  await seat.refresh(house.pending(session)?.table.tableId ?? linked);
  if (!seat.table) {
    return showGate("No table to play at", "No table here plays for credits or from the operator's wallet.");
  }
  seated = { session, controller: new Controller(house, session, seat, seat.table, host) };
  byId("player").textContent = printable(session.playerId);
  byId("gate").hidden = true;
  for (const id of ["table", "table-tools", "purse"]) byId(id).hidden = false;
  seated.controller.start();
  lendToken((roundId) => seat.rounds.some((round) => round.roundId === roundId));
  host.tell({ type: "baccarat:ready", playerId: session.playerId });
}

/**
 * @param {string} title
 * @param {string} text
 * @param {import("./notice.js").Actions} actions
 */
function showGate(title, text, actions = { "Try again": () => location.reload() }) {
  byId("gate-title").textContent = title;
  byId("gate-text").textContent = text;
  byId("gate-actions").replaceChildren(...drawActions(actions));
}

function playAsGuest() {
  forgetToken();
  location.reload();
}
