/** The two ways that a file can be wrong, and how a stranger's text is shown. */

const MAX_QUOTED_CHARACTERS = 140;

/** Input that could not be checked at all: cut off, too large, or not the key, policy or evidence that was expected. */
export class Unreadable extends Error {
  name = "Unreadable";
}

/** Evidence that was read, and fails: the service said something that its signed records do not bear out. */
export class BadEvidence extends Error {
  name = "BadEvidence";
}

/**
 * The text with anything that could hide in a line, or reorder it, spelled as an escape.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** @param {unknown} value */
export function quote(value) {
  const text = printable(JSON.stringify(value));
  return text.length > MAX_QUOTED_CHARACTERS ? `${text.slice(0, MAX_QUOTED_CHARACTERS)}…` : text;
}
