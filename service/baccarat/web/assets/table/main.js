/** The table page: finds out who is playing, takes a seat for them, and has its state drawn. */

import { statusOf } from "../client/evidence/verify.js";
import { ApiError, noticeOf, takeSeat } from "../client/index.js";
import { SERVICE, Session, fetchConfig, forgetToken, keepToken, lendToken } from "../session.js";
import { takeToken, tokenLanguage } from "../session.js";
import { byId, closeOnPress, isFramed, openApart } from "../view/dom.js";
import { explainRefusal, tableName } from "../view/names.js";
import { chooseLanguage, fragmentOf, language, say, speak } from "../words/speak.js";
import { Host } from "./host.js";
import { drawActions, explain } from "./notice.js";
import { Screen } from "./screen.js";

/** @type {{session: Session, seat: import("../client/index.js").Seat, draw: () => void} | null} */
let seated = null;

const host = new Host({ onToken: useToken, onRefresh: refresh });

// A change of the fragment does not load the page again.
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token) useToken(token);
  else location.reload();
});
addEventListener("online", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.querySelectorAll("[data-close]").forEach(closeOnPress);
// A frame that left the table might never get back: its token may be nowhere but in memory.
if (isFramed()) document.querySelectorAll("a:not([target])").forEach(openApart);

takeToken();
let opening = open();

async function refresh() {
  await opening;
  seated?.seat.refresh();
}

/** @param {string} token */
function useToken(token) {
  opening = opening.then(async () => {
    keepToken(token);
    if (!seated) return open();
    if (!seated.session.renew(token)) {
      // Another player starts afresh. The address carries the token, since storage may be blocked.
      putInAddress("token", token);
      return location.reload();
    }
    seated.seat.refresh();
    await speak(chooseLanguage(tokenLanguage() || language));
    showLinks(seated.session);
    seated.draw();
  });
}

async function open() {
  const speaking = speak(chooseLanguage(tokenLanguage()));
  try {
    const config = await fetchConfig().finally(() => speaking);
    byId("open-desk").hidden = !config.demo;
    byId("rehearsal").hidden = !config.rehearsal;
    host.allow(config.origins ?? []);
    const session = await Session.open(config);
    showLinks(session);
    byId("gate-help").hidden = Boolean(session);
    if (!session) return showGate(say("table.gate.no_token"), say("table.gate.no_token_text"), tryAgain());
    sit(session, config.demo);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    showGate(say("table.gate.failed"), explainRefusal(error), tryAgain());
  }
}

/**
 * @param {Session} session
 * @param {boolean} isDemo
 */
function sit(session, isDemo) {
  const { playerId, token } = session;
  const seat = takeSeat({
    url: SERVICE,
    token,
    playerId,
    tableId: new URLSearchParams(location.hash.slice(1)).get("table") ?? undefined,
    reveal: (round, table) => screen.reveal(round, table),
    onRound({ round, checks }) {
      host.tell({ type: "baccarat:round", round, verification: statusOf(checks) });
      screen.rehearsal.spend();
    },
  });
  /** @param {string} tableId */
  async function moveTo(tableId) {
    await seat.moveTo(tableId);
    putInAddress("table", seat.getState().table?.tableId ?? tableId);
  }
  const screen = new Screen(seat, session.isGuest, moveTo);

  function draw() {
    const state = seat.getState();
    const isFirst = byId("table").hidden;
    byId("gate").hidden = Boolean(state.table);
    byId("table").hidden = !state.table;
    if (state.table) {
      screen.draw();
      if (isFirst) host.tell({ type: "baccarat:ready", playerId });
      return;
    }
    const notice = noticeOf(state);
    if (notice.kind === "loading") return showGate(say("table.gate.loading"), "", []);
    const hasNoTable = notice.kind === "no_tables" || notice.kind === "no_such_table";
    const offered = hasNoTable ? (state.tables ?? []) : [];
    /** @type {import("./notice.js").Action[]} */
    const others = offered.map((each) => [tableName(each), () => moveTo(each.tableId)]);
    const remedy = isDemo && notice.kind === "session_ended" ? playAsGuest() : tryAgain(seat.refresh);
    const title = say(hasNoTable ? "table.gate.no_table" : "table.gate.failed");
    showGate(title, explain(notice, {}), others.length ? others : remedy);
  }

  seated = { session, seat, draw };
  seat.subscribe(draw);
  draw();
  lendToken((roundId) => seat.getState().rounds.some((round) => round.roundId === roundId));
}

/** @param {Session | null} session */
function showLinks(session) {
  for (const link of ["lobby", "gate-lobby"].map((id) => byId(id, HTMLAnchorElement))) {
    link.hidden = !session?.lobbyUrl;
    link.href = session?.lobbyUrl ?? "";
  }
  for (const id of ["verify", "gate-verify"]) byId(id, HTMLAnchorElement).hash = fragmentOf().slice(1);
}

/**
 * @param {string} title
 * @param {string} text
 * @param {import("./notice.js").Action[]} actions
 */
function showGate(title, text, actions) {
  // A screen reader would say an unchanged gate again.
  if (byId("gate-title").textContent === title && byId("gate-text").textContent === text) return;
  byId("gate-title").textContent = title;
  byId("gate-text").textContent = text;
  byId("gate-actions").replaceChildren(...drawActions(actions, "button"));
}

/**
 * @param {() => unknown} action
 * @returns {import("./notice.js").Action[]}
 */
function tryAgain(action = () => location.reload()) {
  return [[say("table.remedy.try_again"), action]];
}

/** @returns {import("./notice.js").Action[]} */
function playAsGuest() {
  const action = () => {
    forgetToken();
    location.reload();
  };
  return [[say("table.gate.guest"), action]];
}

/**
 * @param {string} name
 * @param {string} value
 */
function putInAddress(name, value) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  fragment.set(name, value);
  history.replaceState(null, "", `#${fragment}`);
}
