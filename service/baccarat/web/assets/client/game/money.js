/** Money is a whole number of minor units. A currency only says how to show one. */

import { quote } from "../evidence/faults.js";

/** @typedef {{currency?: string | null, decimals?: number}} Money A table, a round, or a record's `rules`. */

/** @param {string} code */
export const isThreeLetters = (code) => /^[A-Za-z]{3}$/.test(code);

/**
 * Such as "€10.00" or "USDT 10.00", or "1,000" with no currency.
 * @param {number | bigint | string} amount Whole minor units.
 * @param {Money} money
 * @param {string | string[]} locale
 * @param {Intl.NumberFormatOptions} [options]
 */
export function formatAmount(amount, { currency, decimals = 0 }, locale = "en", options) {
  if (!/^-?\d{1,30}$/.test(String(amount))) {
    throw new TypeError(`an amount must be a whole number of at most 30 digits, not ${quote(String(amount))}`);
  }
  const places = currency ? decimals : 0;
  // Intl refuses a minimum above the maximum, so the bound that the caller left out gives way to the other.
  const { minimumFractionDigits: least, maximumFractionDigits: most } = options ?? {};
  // Intl knows only three letters, so another code takes the place of three that stand for it.
  const wide = currency && !isThreeLetters(currency) ? currency : "";
  const format = new Intl.NumberFormat(locale, {
    ...(currency && { style: "currency", currency: wide ? "XTS" : currency }),
    ...options,
    ...(wide && { currencyDisplay: "code" }),
    minimumFractionDigits: least ?? Math.min(places, most ?? places),
    maximumFractionDigits: most ?? Math.max(places, least ?? places),
  });
  // Intl reads decimal text exactly, where a number would be rounded. TypeScript's ES2022 does not know that yet.
  const shown = format.format(/** @type {any} */ (`${amount}e-${places}`));
  return wide ? shown.replace("XTS", () => wide) : shown;
}

/**
 * The minor units of an amount that a person typed in major ones, such as "1,250.50" or "12,5". Nothing is rounded:
 * anything else is a `RangeError`, whose message can be shown to them.
 * @param {string} text
 * @param {Money} money
 */
export function parseAmount(text, { currency, decimals = 0 }) {
  const places = currency ? decimals : 0;
  let typed = text.normalize("NFKC").trim();
  if (places >= 3 && /^0*[1-9]\d{0,2},\d{3}$/.test(typed)) {
    const readings = `${typed.replace(",", "")} or ${typed.replace(",", ".")}`;
    throw new RangeError(`the amount could be ${readings}; type which`, { cause: "ambiguous" });
  }
  if (/^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(typed)) typed = typed.replaceAll(",", "");
  const [, units, fraction = ""] = /^(\d{1,30})(?:[.,](\d+))?$/.exec(typed) ?? [];
  if (!units || fraction.length > places) {
    const wanted = places ? `a number such as 50 or 12.${"5".padEnd(places, "0")}` : "a whole number, such as 500";
    throw new RangeError(`the amount must be ${wanted}`);
  }
  const amount = BigInt(units + fraction.padEnd(places, "0"));
  if (amount <= Number.MAX_SAFE_INTEGER) return amount;
  const most = formatAmount(Number.MAX_SAFE_INTEGER, { currency, decimals });
  throw new RangeError(`the amount can be ${most} at most`, { cause: "too_large" });
}
