/** Files that were dropped or chosen. Several are listed, each with its own verdict. */

import { MAX_DOCUMENT_BYTES, readDocument } from "../client/evidence/documents.js";
import { printable } from "../client/evidence/faults.js";
import { byId, element, onPress } from "../view/dom.js";
import { say } from "../words/speak.js";
import { Problem } from "./problems.js";

/** @typedef {import("./verdict.js").Verdict} Verdict */

export const MAX_FILES = 100;

/** @param {File} file */
export async function readFile(file) {
  // One byte past the limit is enough to refuse a file, however large it is.
  const bytes = await file.slice(0, MAX_DOCUMENT_BYTES + 1).arrayBuffer().catch(() => null);
  if (!bytes) throw new Problem(say("problem.file", { name: printable(file.name) }));
  return readDocument(new Uint8Array(bytes));
}

/**
 * Lists the files, and opens the first that did not verify, or else the first.
 * @param {{file: File, verdict: Verdict}[]} judged
 * @param {(file: File) => void} open
 */
export function showFiles(judged, open) {
  const buttons = judged.map(({ file, verdict }) => {
    const button = element(
      "button",
      { type: "button", "data-status": verdict.status },
      element("span", { class: "mark", "aria-hidden": "true" }),
      element("span", {}, printable(file.name)),
      element("strong", {}, verdict.title),
    );
    onPress(button, () => {
      for (const each of buttons) each.setAttribute("aria-current", String(each === button));
      open(file);
    });
    return button;
  });
  const unverified = buttons.filter((button) => button.dataset.status !== "held");
  byId("files-title").textContent = unverified.length
    ? say("files.unverified", { files: judged.length, count: unverified.length })
    : say("files.all_verified", { count: judged.length });
  byId("file-list").replaceChildren(...buttons.map((button) => element("li", {}, button)));
  byId("files").hidden = false;
  (unverified[0] ?? buttons[0]).click();
}

export function hideFiles() {
  byId("files").hidden = true;
}
