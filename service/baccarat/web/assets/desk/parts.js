/** What the desk's pages are built from. */

import { printable } from "../client/evidence/faults.js";
import { element, enable, onPress } from "../view/dom.js";
import { addressOf } from "./address.js";
import { explain } from "./service.js";

/**
 * @typedef {Node | string | false | null | undefined} Part What is false or empty is left out.
 * @typedef {import("../client/evidence/verify.js").Status} Status
 * @typedef {{status: Status, title: string, text: string}} Finding
 * @typedef {{title: string, parts: Part[]}} Page
 */

// What `printable` lets through and the eye does not see: fillers, selectors, and spaces but one between words.
const UNSEEN = /[\p{Default_Ignorable_Code_Point}\u2800]|[^\S ]|^ | $|(?<= ) /gu;

/**
 * Someone else's text, with whatever could hide in it or reorder it spelled out.
 * @param {string} text
 */
export function spell(text) {
  return printable(text).replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/**
 * Someone else's text, apart from its neighbours whichever way it is written.
 * @param {string} text
 */
export function foreign(text) {
  return element("bdi", {}, spell(text));
}

/** @param {string} id */
export function code(id) {
  return element("code", {}, foreign(id));
}

/** @param {Part[]} parts */
export function present(parts) {
  return /** @type {(Node | string)[]} */ (parts.filter(Boolean));
}

/**
 * @param {string} className
 * @param {...Part} parts
 */
export function box(className, ...parts) {
  return element("div", { class: className }, ...present(parts));
}

/** @param {...Part} parts */
export function paragraph(...parts) {
  return element("p", {}, ...present(parts));
}

/** @param {...Part} parts */
export function fine(...parts) {
  return element("p", { class: "fine" }, ...present(parts));
}

/** @param {string} text */
export function problem(text = "") {
  return element("p", { class: "alert", role: "alert" }, printable(text));
}

/**
 * @param {string} address
 * @param {...Part} parts
 */
export function link(address, ...parts) {
  return element("a", { href: address }, ...present(parts));
}

/** @param {string} playerId */
export function playerLink(playerId) {
  return link(addressOf("player", { id: playerId }), foreign(playerId));
}

/**
 * @param {string} label
 * @param {() => unknown} action The button is off until this has ended.
 */
export function button(label, action, style = "") {
  const node = element("button", { type: "button", class: `button ${style}` }, label);
  onPress(node, async () => {
    enable(node, false);
    try {
      await action();
    } finally {
      enable(node, true);
    }
  });
  return node;
}

/**
 * @param {string} kind
 * @param {Part} name
 * @param {Part} about
 * @param {...Part} actions
 */
export function heading(kind, name, about, ...actions) {
  const title = element("h1", {}, ...present([name]));
  return box("heading", box("", kind && box("kind", kind), title, about && fine(about)), box("row", ...actions));
}

/**
 * @param {string} title
 * @param {...Part} parts
 */
export function panel(title, ...parts) {
  return element("section", { class: "panel", "aria-label": title }, element("h2", {}, title), ...present(parts));
}

/**
 * @param {Finding} finding
 * @param {...Part} actions
 */
export function banner({ status, title, text }, ...actions) {
  const mark = element("span", { class: "mark", "aria-hidden": "true" });
  const words = box("", element("h2", {}, title), paragraph(text));
  return element("section", { class: "verdict", "data-status": status }, mark, words, ...present(actions));
}

/**
 * @param {Status} status
 * @param {string} text
 */
export function tag(status, text) {
  return element("span", { class: "tag", "data-status": status }, text);
}

/** @param {[string, Part][]} rows Those without a value are left out. */
export function facts(rows) {
  const nodes = rows.flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : []));
  return element("dl", { class: "facts" }, ...nodes);
}

/**
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 */
export function table(headings, rows = []) {
  const head = element("tr", {}, ...headings.map((each) => element("th", { scope: "col" }, each)));
  return element("table", { class: "list" }, element("thead", {}, head), element("tbody", {}, ...rows));
}

/** @param {...(Part | Part[])} cells */
export function row(...cells) {
  return element("tr", {}, ...cells.map((cell) => element("td", {}, ...present([cell].flat()))));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  control.setAttribute("aria-label", label);
  return element("label", { class: "field" }, element("span", {}, label), control);
}

/**
 * @param {string} name
 * @param {Record<string, string>} attributes
 */
export function input(name, value = "", attributes = {}) {
  const plain = { spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  return element("input", { name, value, ...plain, ...attributes });
}

/**
 * @param {string} name
 * @param {string[][]} options Each a value and its label.
 */
export function select(name, options, chosen = options[0]?.[0]) {
  const node = element("select", { name }, ...options.map(([value, label]) => element("option", { value }, label)));
  node.value = chosen;
  return node;
}

/** @param {HTMLFormElement} node */
export function valuesOf(node) {
  return /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(node)));
}

/**
 * A form that says in place why it could not be carried out.
 * @param {Part[]} fields
 * @param {string} label
 * @param {(values: Record<string, string>) => unknown} submit
 */
export function form(fields, label, submit, style = "") {
  const trouble = problem();
  const send = element("button", { class: `button ${style}` }, label);
  const node = element("form", { class: "form" }, ...present(fields), send, trouble);
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (send.ariaDisabled === "true") return;
    enable(send, false);
    trouble.textContent = "";
    try {
      await submit(valuesOf(node));
    } catch (error) {
      trouble.textContent = printable(explain(error));
    } finally {
      enable(send, true);
    }
  });
  return node;
}

/**
 * A part that fills in when it is ready, and whose failure leaves the rest of the page standing.
 * @param {() => Promise<Part[]>} load
 */
export function later(load) {
  const node = box("flow");
  const fill = async () => {
    node.replaceChildren(fine("Loading…"));
    try {
      node.replaceChildren(...present(await load()));
    } catch (error) {
      node.replaceChildren(problem(explain(error)), button("Try again", fill, "small"));
    }
  };
  fill();
  return node;
}

/**
 * A table that grows a page at a time.
 * @param {string[]} headings
 * @param {(pageToken: string) => Promise<{rows: HTMLElement[], nextPageToken?: string}>} load
 * @param {string} whenEmpty
 */
export function paged(headings, load, whenEmpty) {
  const list = table(headings);
  /** @type {(pageToken: string) => Promise<Part[]>} */
  const append = async (pageToken) => {
    const { rows, nextPageToken } = await load(pageToken);
    list.tBodies[0].append(...rows);
    if (!nextPageToken) return [];
    const more = button("Show more", () => more.replaceWith(later(() => append(nextPageToken))), "small");
    return [more];
  };
  return later(async () => {
    const more = await append("");
    return list.tBodies[0].rows.length || more.length ? [list, ...more] : [paragraph(whenEmpty)];
  });
}
