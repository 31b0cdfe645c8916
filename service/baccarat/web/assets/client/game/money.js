/** Money is a whole number of minor units. A currency only says how to show one. */

import { quote } from "../evidence/faults.js";

/** @typedef {{currency?: string | null, decimals?: number}} Money A table, a round, or a record's `rules`. */

/**
 * Such as "€10.00", or "1,000" with no currency.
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
  const format = new Intl.NumberFormat(locale, {
    ...(currency && { style: "currency", currency }),
    minimumFractionDigits: places,
    maximumFractionDigits: places,
    ...options,
  });
  // Intl reads decimal text exactly, where a number would be rounded. TypeScript's ES2022 does not know that yet.
  return format.format(/** @type {any} */ (`${amount}e-${places}`));
}
