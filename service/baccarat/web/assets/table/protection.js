/** The dialog in which a player limits their losses or excludes themselves. */

import { ApiError, BadEvidence, enumValue, parseAmount } from "../client/index.js";
import { byId, element, onPress, onSubmit, saveFile } from "../view/dom.js";
import { explainRefusal, periodName } from "../view/names.js";
import { figure, localMoment, quantity, sum } from "../view/words.js";
import { locales, paragraph, say } from "../words/speak.js";
import { isStale, write } from "./drawing.js";

/**
 * @typedef {import("../client/index.js").Change} Change
 * @typedef {import("../client/index.js").LossLimit} LossLimit
 * @typedef {import("../client/index.js").Limit["period"]} Period
 */

const DAY_SECONDS = 24 * 60 * 60;
const PERIODS = ["day", "week", "month"];
/** @type {[days: number, count: number, unit: string][]} */
const BREAKS = [
  [1, 24, "hour"],
  [7, 7, "day"],
  [30, 30, "day"],
  [184, 6, "month"],
  [366, 1, "year"],
  [1826, 5, "year"],
];

export class Protection {
  #seat;
  #amount = byId("limit-amount", HTMLInputElement);
  #currency = byId("limit-currency", HTMLSelectElement);
  #period = byId("limit-period", HTMLSelectElement);
  #days = byId("exclusion-days", HTMLSelectElement);
  #receipt = "";
  #isSaving = false;

  /** @param {import("../client/index.js").Seat} seat */
  constructor(seat) {
    this.#seat = seat;
    onPress(byId("open-protection"), () => this.#open());
    onSubmit("limit-form", () => this.#submitLimit());
    onSubmit("exclusion-form", () => this.#confirm());
    onPress(byId("exclude"), () => this.#exclude());
    onPress(byId("save-change"), () => saveFile("baccarat-protection-receipt.json", this.#receipt));
  }

  /** @param {import("../client/index.js").State} state */
  draw({ player, trouble }) {
    const list = byId("limits");
    byId("limits-stale").hidden = !trouble;
    if (!player || !isStale(list, player)) return;
    const hadFocus = list.contains(document.activeElement);
    const rows = player.limits.map((limit) => drawLimit(limit, (period) => this.#set(period, null, limit.currency)));
    list.replaceChildren(...rows);
    byId("no-limits").hidden = rows.length > 0;
    write("excluded", explainExclusion(player));
    if (hadFocus) list.focus();
  }

  #open() {
    const { tables, table, bet } = this.#seat.getState();
    const codes = new Set([table, ...(tables ?? [])].map((each) => each?.currency ?? ""));
    /** @type {(value: string | number, name: string) => HTMLElement} */
    const option = (value, name) => element("option", { value: String(value) }, name);
    this.#currency.replaceChildren(...[...codes].map((code) => option(code, code || say("table.credits"))));
    if (isStale(this.#period)) {
      this.#period.replaceChildren(...PERIODS.map((period) => option(period, periodName(period))));
      this.#days.replaceChildren(...BREAKS.map(([days, count, unit]) => option(days, quantity(count, unit))));
    }
    if (!this.#isSaving) this.#answer("limit", "");
    byId("protection", HTMLDialogElement).showModal();
    // A refresh would send an open bet again, which is not what someone who looks for a limit has asked for.
    if (!bet) this.#seat.refresh();
  }

  #submitLimit() {
    const [{ tables, table }, currency, typed] = [this.#seat.getState(), this.#currency.value, this.#amount.value];
    const money = [table, ...(tables ?? [])].find((each) => (each?.currency ?? "") === currency) ?? {};
    try {
      this.#set(/** @type {Period} */ (this.#period.value), parseAmount(withPoint(typed), money), currency);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.#answer("limit", explainAmount(error, typed, money));
      this.#amount.setAttribute("aria-invalid", "true");
      this.#amount.focus();
    }
  }

  /**
   * @param {Period} period
   * @param {bigint | null} amount
   */
  #set(period, amount, currency = "") {
    this.#change(
      "limit",
      () => this.#seat.setLossLimit({ period, amount, currency }),
      ({ limits }) =>
        explainLimit(limits.find((each) => enumValue(each.period) === period && (each.currency ?? "") === currency)),
    );
  }

  #confirm() {
    write("confirm-text", say("table.break.warning", { length: this.#days.selectedOptions[0].text }));
    byId("confirm-exclusion", HTMLDialogElement).showModal();
  }

  #exclude() {
    if (this.#isSaving) return;
    byId("confirm-exclusion", HTMLDialogElement).close();
    const forSeconds = Number(this.#days.value) * DAY_SECONDS;
    this.#change("exclusion", () => this.#seat.exclude({ forSeconds }), explainExclusion);
  }

  /**
   * @param {"limit" | "exclusion"} part
   * @param {() => Promise<Change>} send
   * @param {(player: Change["player"]) => string} describe
   */
  async #change(part, send, describe) {
    if (this.#isSaving) return;
    this.#isSaving = true;
    this.#answer(part, say("table.limits.saving"));
    try {
      const { player, receipt } = await send();
      this.#answer(part, describe(player), receipt);
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof BadEvidence)) throw error;
      const why = error instanceof ApiError ? explainRefusal(error) : say("table.notice.bad_evidence");
      const isRefused = error instanceof ApiError && !error.isUnanswered;
      this.#answer(part, paragraph(why, say(isRefused ? "table.limits.not_saved" : "table.limits.maybe_saved")));
    } finally {
      this.#isSaving = false;
    }
  }

  /**
   * @param {"limit" | "exclusion"} part
   * @param {string} text
   */
  #answer(part, text, receipt = "") {
    for (const each of ["limit", "exclusion"]) byId(`${each}-status`).textContent = each === part ? text : "";
    this.#amount.removeAttribute("aria-invalid");
    this.#receipt = receipt;
    byId("save-change").hidden = !receipt;
    byId(`${part}-status`).after(byId("save-change"));
  }
}

/**
 * @param {LossLimit} limit
 * @param {(period: Period) => void} lift
 */
function drawLimit(limit, lift) {
  const { amount, left, nextAt, nextAmount } = limit;
  const period = /** @type {Period} */ (enumValue(limit.period));
  const name = say("table.limits.name", { amount: sum(amount, limit), period: periodName(period) });
  const next = nextAt && { time: localMoment(nextAt), amount: sum(nextAmount ?? 0n, limit) };
  const waiting = next && say(nextAmount === undefined ? "table.limits.ends" : "table.limits.rises", next);
  const label = say("table.limits.lift_named", { limit: name });
  const attributes = { type: "button", class: "button small", "aria-label": label };
  const button = element("button", attributes, say("table.limits.lift"));
  button.hidden = Boolean(nextAt) && nextAmount === undefined;
  onPress(button, () => lift(period));
  const detail = paragraph(say("table.limits.left", { amount: sum(left, limit) }), waiting);
  const words = element("div", {}, element("strong", {}, name), " ", element("span", { class: "fine" }, detail));
  return element("li", {}, words, button);
}

/** @param {LossLimit | undefined} limit One that has just been set or lifted. */
function explainLimit(limit) {
  if (!limit) return say("table.limits.no_such");
  const amount = sum(limit.amount, limit);
  if (!limit.nextAt) return say("table.limits.holds", { amount });
  return say("table.limits.holds_until", { amount, time: localMoment(limit.nextAt) });
}

/** @param {Change["player"]} player */
function explainExclusion({ excludedUntil }) {
  return excludedUntil ? say("table.notice.excluded", { time: localMoment(excludedUntil) }) : "";
}

/**
 * In a language whose decimal mark is a comma, "1,250" must never become a limit of 1250.
 * @param {string} typed
 */
function withPoint(typed) {
  return (0.5).toLocaleString(locales.numbers).includes(",") ? typed.replace(/\s/g, "").replace(",", ".") : typed;
}

/**
 * @param {RangeError} error From `parseAmount`.
 * @param {string} typed
 * @param {import("../client/game/money.js").Money} money
 */
function explainAmount({ cause }, typed, money) {
  if (cause === "too_large") return say("table.limits.too_large", { amount: figure(Number.MAX_SAFE_INTEGER, money) });
  if (cause === "ambiguous") {
    const digits = typed.normalize("NFKC").trim();
    return say("table.limits.ambiguous", { one: digits.replace(",", ""), other: digits.replace(",", ".") });
  }
  if (!money.currency || !money.decimals) return say("table.limits.not_whole");
  const example = (12.5).toLocaleString(locales.numbers, { minimumFractionDigits: Math.min(2, money.decimals) });
  return say("table.limits.not_number", { example });
}
