/** The support desk: signing in, and opening the page that the address names. */

import { printable } from "../client/evidence/faults.js";
import { fetchConfig } from "../session.js";
import { byId, onPress, onSubmit } from "../view/dom.js";
import { speak } from "../words/speak.js";
import { Redirect, go, readAddress, redraw } from "./address.js";
import { findPage } from "./pages/find.js";
import { homePage } from "./pages/home.js";
import { playerPage } from "./pages/player.js";
import { roundPage } from "./pages/round.js";
import { searchPage } from "./pages/search.js";
import { slipPage } from "./pages/slip.js";
import { tablesPage } from "./pages/tables.js";
import { wagersPage } from "./pages/wagers.js";
import { box, button, fine, present, problem, spell } from "./parts.js";
import { explain, isSignedIn, keptKey, keyEvents, signIn, signOut } from "./service.js";

/** @type {Record<string, (params: import("./address.js").Params) => Promise<import("./parts.js").Page>>} */
const PAGES = {
  find: findPage,
  player: playerPage,
  round: roundPage,
  slip: slipPage,
  search: searchPage,
  wagers: wagersPage,
  tables: tablesPage,
};

const finder = byId("find", HTMLInputElement);
const keyField = byId("key", HTMLInputElement);
let latestTicket = 0;

onSubmit("sign-in", () => enter(keyField.value.trim()));
onSubmit("finder", () => {
  const { page, params } = readAddress();
  const text = finder.value;
  finder.value = "";
  try {
    // A request id means something only with its player, so the one whose page is open is tried.
    go("find", { text, player: page === "player" ? params.id : undefined });
  } catch (error) {
    byId("page").prepend(problem(explain(error)));
  }
});
onPress(byId("sign-out"), () => leave(""));
keyEvents.addEventListener("revoked", () => leave("Your key is no longer accepted. Sign in with a new one."));
addEventListener("hashchange", () => draw(""));
addEventListener("redraw", (event) => draw(/** @type {CustomEvent<string>} */ (event).detail));
start();

async function start() {
  try {
    const [{ open }] = await Promise.all([fetchConfig(), speak("en")]);
    byId("sign-out").hidden = open;
    const key = open ? "" : keptKey();
    if (key === undefined) askForKey("");
    else await enter(key);
  } catch (error) {
    askForKey(explain(error));
  }
}

/** @param {string} key */
async function enter(key) {
  try {
    const { name, role } = await signIn(key);
    byId("caller-name").textContent = spell(name);
    byId("caller-role").textContent = role;
  } catch (error) {
    return askForKey(explain(error));
  }
  keyField.value = "";
  showDesk(true);
  await draw("");
}

/** @param {string} why */
function leave(why) {
  signOut();
  clear();
  askForKey(why);
}

/** @param {string} why */
function askForKey(why) {
  showDesk(false);
  document.title = "Sign in · Support desk";
  byId("sign-in-problem").textContent = printable(why);
  keyField.focus();
}

/** @param {boolean} isShown */
function showDesk(isShown) {
  for (const id of ["finder", "sections", "caller"]) byId(id).hidden = !isShown;
  byId("sign-in").hidden = isShown;
}

/** Nothing of the last page may stand, or arrive late, under another address. */
function clear() {
  document.querySelector("dialog")?.remove();
  byId("notice").textContent = "";
  byId("page").replaceChildren();
  return ++latestTicket;
}

/** @param {string} notice */
async function draw(notice) {
  if (!isSignedIn()) return;
  const ticket = clear();
  const { page, params } = readAddress();
  const isHome = !Object.hasOwn(PAGES, page);
  byId("notice").textContent = notice;
  byId("page").append(fine("Loading…"));
  for (const each of byId("sections").querySelectorAll("a"))
    each.ariaCurrent = each.hash === `#${page}` ? "page" : null;
  /** @type {import("./parts.js").Page} */
  let drawn;
  try {
    drawn = await (isHome ? homePage : PAGES[page])(params);
  } catch (error) {
    if (error instanceof Redirect) return void (ticket === latestTicket && location.replace(error.address));
    drawn = { title: "Problem", parts: [problem(explain(error)), box("row", button("Try again", redraw))] };
  }
  if (ticket !== latestTicket) return;
  document.title = `${drawn.title} · Support desk`;
  byId("page").replaceChildren(...present(drawn.parts));
  if (document.activeElement !== finder || !finder.value) {
    (isHome ? finder : byId("page")).focus({ preventScroll: true });
  }
}
