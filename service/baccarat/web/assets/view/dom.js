/** Building the page from nodes. Text is never parsed as markup, so an id such as `<img …>` stays text. */

import { say } from "../words/speak.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/**
 * A sentence in the page's language, and beneath it any technical detail, which there is only in English.
 * @param {{text: string, detail?: string}} said
 */
export function withDetail({ text, detail }) {
  return detail ? [`${text} `, element("span", { class: "in-english", lang: "en" }, detail)] : [text];
}

/**
 * @template {HTMLElement} [Type=HTMLElement]
 * @param {string} id
 * @param {new () => Type} [type]
 * @param {ParentNode} root
 */
export function byId(id, type, root = document) {
  const found = root.querySelector(`#${id}`);
  if (!(found instanceof (type ?? HTMLElement))) throw new Error(`the page lacks #${id}`);
  return /** @type {Type} */ (found);
}

/**
 * Unlike `disabled`, this leaves the keyboard's focus where it is.
 * @param {HTMLElement} button
 * @param {boolean} isEnabled
 */
export function enable(button, isEnabled) {
  button.setAttribute("aria-disabled", String(!isEnabled));
}

/**
 * @param {HTMLElement} button
 * @param {() => void} action Not run while `enable` has turned the button off.
 */
export function onPress(button, action) {
  button.addEventListener("click", () => button.getAttribute("aria-disabled") !== "true" && action());
}

/**
 * A frame without `allow-forms` fires no "submit". It still clicks the form's button, for Enter too.
 * @param {string} formId
 * @param {() => void} action
 */
export function onSubmit(formId, action) {
  const form = byId(formId, HTMLFormElement);
  form.querySelector("button")?.addEventListener("click", (event) => {
    event.preventDefault();
    if (form.reportValidity()) action();
  });
}

/** @param {Element} button It closes its dialog, which a form could not do in a frame without `allow-forms`. */
export function closeOnPress(button) {
  button.addEventListener("click", () => button.closest("dialog")?.close());
}

export function isFramed() {
  return parent !== window;
}

export function wantsStillness() {
  return matchMedia("(prefers-reduced-motion: reduce)").matches;
}

/**
 * A wait that is only for show, and so is skipped for those who ask for less motion.
 * @param {number} milliseconds
 */
export async function flourish(milliseconds) {
  if (wantsStillness()) return;
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * @param {string} name
 * @param {string} text
 */
export function saveFile(name, text, type = "application/json") {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  // A frame without `allow-downloads` saves nothing, and the page cannot find that out.
  if (isFramed()) offerCopy(name, text, say("copy.advice", { name }));
}

/**
 * Have a link open a new tab. A frame without `allow-popups` can only show the address.
 * @param {Element} link
 */
export function openApart(link) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const { href } = /** @type {HTMLAnchorElement} */ (link);
    if (!window.open(href)) offerCopy(link.textContent ?? "", href, say("copy.address"));
  });
}

/**
 * @param {string} name
 * @param {string} content
 * @param {string} advice
 */
function offerCopy(name, content, advice) {
  const close = element("button", { type: "button", class: "button small" }, say("copy.close"));
  const text = element("textarea", { readonly: "", rows: "8", "aria-label": name }, content);
  const dialog = element(
    "dialog",
    { "aria-label": say("copy.title") },
    element("div", { class: "dialog-head" }, element("h2", {}, say("copy.title")), close),
    element("p", {}, advice),
    text,
  );
  closeOnPress(close);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  text.focus();
  text.select();
}

/**
 * @template {Element} Type
 * @param {Type} node
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
