/**
 * The page's language: choosing it, fetching its file, and saying its phrases.
 * To add one, copy en.js to a file named for its tag, translate it, and add the tag to `LANGUAGES`.
 * `make test-browser` finds a missing phrase.
 */

/**
 * @typedef {keyof typeof LANGUAGES} Language
 * @typedef {keyof typeof import("./en.js").default} Key
 * @typedef {string | Partial<Record<Intl.LDMLPluralRule, string>> & {other: string}} Phrase `count` picks the form.
 * @typedef {Record<Key, Phrase>} Phrases
 */

/** Each has a file of its name in this folder. The values are the locales in which `Intl` writes for it. */
export const LANGUAGES = {
  en: { numbers: "en", times: "en-GB" },
  pt: { numbers: "pt-PT", times: "pt-PT" },
  "zh-Hans": { numbers: "zh-Hans", times: "zh-Hans" },
  "zh-Hant": { numbers: "zh-Hant-HK", times: "zh-Hant-HK" },
};
// `data-say` names the phrase of an element's text, `data-say-title` that of its title, and so on.
const SAID_ATTRIBUTES = ["aria-label", "title", "placeholder", "label", "alt"];

/** @type {Language} */
export let language = "en";
export let locales = LANGUAGES.en;
/** @type {Record<string, Phrase>} */
let phrases = {};
let plurals = new Intl.PluralRules(locales.numbers);

/**
 * The language that serves a BCP 47 tag, if any does.
 * @param {string} tag
 */
export function matchLanguage(tag) {
  try {
    const { language, script } = new Intl.Locale(tag.replaceAll("_", "-")).maximize();
    const names = /** @type {Language[]} */ (Object.keys(LANGUAGES));
    return names.find((name) => name === `${language}-${script}` || name === language);
  } catch {
    return undefined;
  }
}

/**
 * The first that we speak of `#lang=`, the token's `lang` claim, and the browser's languages.
 * @param {string | null} [claim]
 */
export function chooseLanguage(claim) {
  return firstSpoken([askedFor(), claim, ...navigator.languages]);
}

/**
 * The fragment of a link to one of the pages. It names the language, unless the browser's own was all that chose it.
 * @param {Record<string, string>} fields
 */
export function fragmentOf(fields = {}) {
  const isImplied = !askedFor() && language === firstSpoken(navigator.languages);
  return `#${new URLSearchParams(isImplied ? fields : { ...fields, lang: language })}`;
}

/**
 * Fetch a language and fill in the page's static text. Await it before the first `say`, and redraw after a later call.
 * @param {Language} chosen
 */
export async function speak(chosen) {
  phrases = (await import(`./${chosen}.js`)).default;
  [language, locales] = [chosen, LANGUAGES[chosen]];
  plurals = new Intl.PluralRules(locales.numbers);
  document.documentElement.lang = chosen;
  for (const attribute of ["", ...SAID_ATTRIBUTES]) {
    const source = attribute ? `data-say-${attribute}` : "data-say";
    for (const node of document.querySelectorAll(`[${source}]`)) {
      const text = say(/** @type {Key} */ (node.getAttribute(source)));
      if (attribute) node.setAttribute(attribute, text);
      else node.textContent = text;
    }
  }
}

/**
 * @param {Key} key
 * @param {Record<string, string | number | bigint>} values Each fills its `{name}`. `Intl` writes the numbers.
 */
export function say(key, values = {}) {
  if (!knows(key)) throw new Error(`${language} has no phrase ${key}`);
  const phrase = phrases[key];
  const text = typeof phrase === "string" ? phrase : (phrase[plurals.select(Number(values.count))] ?? phrase.other);
  return text.replace(/\{(\w+)\}/g, (_, name) => {
    if (values[name] === undefined) throw new Error(`the phrase ${key} needs a value for ${name}`);
    const value = values[name];
    return typeof value === "string" ? value : value.toLocaleString(locales.numbers);
  });
}

/**
 * For a key made from an id that the service sent, which may be newer than this page.
 * @param {string} key
 * @returns {key is Key}
 */
export function knows(key) {
  return Object.hasOwn(phrases, key);
}

/**
 * Such as "Player, Banker and Tie".
 * @param {string[]} items
 * @param {"conjunction" | "disjunction" | "unit"} type
 */
export function list(items, type = "conjunction") {
  return new Intl.ListFormat(locales.times, { type }).format(items);
}

/**
 * Sentences one after another, without the empty ones. Chinese puts no space between them.
 * @param {...(string | false | null | undefined)} sentences
 */
export function paragraph(...sentences) {
  return sentences.filter(Boolean).join(language.startsWith("zh") ? "" : " ");
}

function askedFor() {
  return new URLSearchParams(location.hash.slice(1)).get("lang");
}

/** @param {readonly (string | null | undefined)[]} tags */
function firstSpoken(tags) {
  return tags.map((tag) => matchLanguage(tag ?? "")).find(Boolean) ?? "en";
}
