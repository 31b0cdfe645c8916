/** What an agent can change. Each function gives a button, or nothing if the key's role lacks that action. */

import { enumValue } from "../client/api/messages.js";
import { Unreadable } from "../client/evidence/faults.js";
import { parseAmount } from "../client/game/money.js";
import { element } from "../view/dom.js";
import { periodName } from "../view/names.js";
import { sentence, sum } from "../view/words.js";
import { redraw } from "./address.js";
import { box, button, code, field, foreign, form, input, later, paragraph, select, valuesOf } from "./parts.js";
import { call, may, refuseKey } from "./service.js";
import { when } from "./times.js";

/**
 * @typedef {import("./messages.js").Player} Player
 * @typedef {import("./messages.js").Money} Money
 * @typedef {import("./parts.js").Part} Part
 * @typedef {Record<string, string>} Values
 *
 * @typedef {object} Question
 * @property {Part[]} text What will happen, and whether it can be undone.
 * @property {Part[]} [fields]
 * @property {(values: Values) => string} [preview] What the fields say so far, in words.
 * @property {string} confirm
 * @property {(values: Values) => Promise<string>} act Says what it did.
 */

const MAX_REASON_CHARACTERS = 500;
const HOUR_MS = 3_600_000;
/** @type {Record<string, number>} */
const HOURS_IN = { hours: 1, days: 24, weeks: 7 * 24 };

/**
 * @param {string} playerId
 * @param {string} requestId
 */
export function cancelButton(playerId, requestId) {
  return offer("cancel", "Cancel the request", async () => ({
    text: ["Request ", code(requestId), " of ", foreign(playerId), " will never play. This cannot be undone."],
    confirm: "Cancel it for good",
    async act() {
      const { round } = await call("GameService/CancelRequest", { playerId, requestId });
      return round ? "Nothing was cancelled: the request had just played this round." : "The request is cancelled.";
    },
  }));
}

/**
 * @param {string} playerId An id that looks like an excluded one.
 * @param {string} until
 */
export function excludeAlikeButton(playerId, until) {
  return offer("exclude", "Exclude it until the same time", async () => ({
    text: [foreign(playerId), ` will be barred until ${when(until)}. Nobody can shorten or lift an exclusion.`],
    fields: [reasonField()],
    confirm: "Exclude this id too",
    async act({ reason }) {
      const { player } = await call("PlayerService/ExcludePlayer", { playerId, until, reason });
      return `That id is excluded until ${when(player.excludedUntil ?? until)}.`;
    },
  }));
}

/** @param {string} playerId */
export function excludeButton(playerId) {
  const now = async () => (await call("PlayerService/GetPlayer", { playerId })).serverTime;
  return offer("exclude", "Exclude", async () => {
    const openedAt = await now();
    const units = ["hours", "days", "weeks", "months", "years"].map((unit) => [unit, unit]);
    return {
      text: [foreign(playerId), " will be barred from every table. Nobody can shorten or lift an exclusion."],
      fields: [
        field("Length", input("length", "", { type: "number", min: "1", max: "999", required: "" })),
        field("Unit", select("unit", units, "days")),
        reasonField(),
      ],
      preview: (values) => `Until ${when(endAfter(openedAt, values))}.`,
      confirm: "Exclude the player",
      async act(values) {
        const request = { playerId, until: endAfter(await now(), values), reason: values.reason };
        const { changed, player } = await call("PlayerService/ExcludePlayer", request);
        const until = when(player.excludedUntil ?? request.until);
        return changed ? `Excluded until ${until}.` : `Nothing changed: they were already excluded until ${until}.`;
      },
    };
  });
}

/** @param {Player} player */
export function limitButton({ playerId, limits = [] }) {
  return offer("limit", "Lower a limit", async () => {
    const { tables = [] } = await call("GameService/ListTables", {});
    /** @type {Map<string, Money>} */
    const monies = new Map([...limits, ...tables].map((each) => [each.currency ?? "", each]));
    const periods = ["day", "week", "month"].map((period) => [`PERIOD_${period.toUpperCase()}`, periodName(period)]);
    const currencies = [...monies.keys()].map((each) => [each, each || "Credits"]);
    const read = (/** @type {Values} */ { amount: typed, currency, period }) => {
      const money = monies.get(currency) ?? {};
      const amount = readAmount(typed, money);
      const held = limits.find((each) => each.period === period && (each.currency ?? "") === currency);
      if (held && amount > BigInt(held.amount)) {
        throw new Unreadable(`the limit is ${sum(held.amount, money)} now, and the desk can only lower it`);
      }
      return { amount, words: `${sum(amount, money)} in any ${periodName(enumValue(period))}` };
    };
    return {
      text: [
        "A first or lower limit on the losses of ",
        foreign(playerId),
        " holds at once. The desk cannot raise it.",
      ],
      fields: [
        field("Most to lose", input("amount", "", { inputmode: "decimal", required: "" })),
        field("Currency", select("currency", currencies)),
        field("In any", select("period", periods)),
      ],
      preview: (values) => `At most ${read(values).words}.`,
      confirm: "Set the limit",
      async act(values) {
        const [{ amount, words }, { currency, period }] = [read(values), values];
        await call("PlayerService/SetLossLimit", { playerId, period, currency, amount: String(amount) });
        return `The loss limit is ${words}.`;
      },
    };
  });
}

/** @param {Player} player */
export function suspendButton({ playerId, suspended }) {
  const [verb, status, effect] = suspended
    ? ["Reinstate", "ACTIVE", " will no longer be suspended. Any exclusion or limit stays."]
    : ["Suspend", "SUSPENDED", " cannot play until reinstated. For a player who asks to stop, use Exclude instead."];
  return offer("suspend", verb, async () => ({
    text: [foreign(playerId), effect],
    fields: [reasonField()],
    confirm: `${verb} the player`,
    async act({ reason }) {
      await call("AdminService/SetPlayerStatus", { playerId, status: `PLAYER_STATUS_${status}`, reason });
      return suspended ? "The suspension has ended." : "The player is suspended.";
    },
  }));
}

/**
 * @param {import("../client/evidence/receipts.js").RoundRecord} round
 * @param {string} loss In words.
 */
export function refundButton({ round_id: roundId, player_id: playerId }, loss) {
  return offer("refund", `Refund ${loss}`, async () => ({
    text: [foreign(playerId), ` gets back the ${loss} lost on this round. This cannot be undone.`],
    fields: [reasonField()],
    confirm: "Give the refund",
    async act({ reason }) {
      const { repeated } = await call("SupportService/RefundRound", { roundId, reason });
      return repeated ? "This round had already been refunded, so nothing more was given." : "The refund is recorded.";
    },
  }));
}

/**
 * @param {boolean} opens
 * @param {string} [tableId] Without one, all play.
 */
export function tableButton(opens, tableId) {
  const verb = opens ? "Open" : "Close";
  return offer("close", tableId ? verb : `${verb} all play`, async () => ({
    text: [
      ...(tableId ? ["Table ", foreign(tableId)] : [opens ? "Each table that is not itself closed" : "Every table"]),
      opens ? " will take bets again." : " will refuse every player's new bets until it is opened.",
    ],
    fields: [reasonField()],
    confirm: `${verb} ${tableId ? "the table" : "every table"}`,
    async act({ reason }) {
      const status = opens ? "TABLE_STATUS_OPEN" : "TABLE_STATUS_CLOSED";
      const { changed } = await call("AdminService/SetTableStatus", { tableId, allPlay: !tableId, status, reason });
      const { tables = [] } = await call("GameService/ListTables", {});
      if (opens && tables.some((each) => each.tableId === tableId && !each.open)) {
        return "The table takes no bets until you also open all play.";
      }
      return `${tableId ? "The table" : "All play"} ${changed ? "is now" : "was already"} ${enumValue(status.slice(6))}.`;
    },
  }));
}

/**
 * @param {import("./service.js").Action} action
 * @param {string} label
 * @param {() => Promise<Question>} prepare
 */
function offer(action, label, prepare) {
  return may(action) && button(label, () => ask(label, prepare), "small");
}

/**
 * @param {string} title
 * @param {() => Promise<Question>} prepare
 */
function ask(title, prepare) {
  const back = button("Go back", () => dialog.close(), "small");
  const body = later(async () => [drawQuestion(await prepare())]);
  const dialog = element("dialog", { "aria-label": title }, box("dialog-head", element("h2", {}, title), back), body);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Question} question */
function drawQuestion({ text, fields = [], preview, confirm, act }) {
  const effect = element("output");
  const submit = async (/** @type {Values} */ values) => {
    refuseKey(Object.values(values).join());
    const address = location.hash;
    const notice = await act(values);
    // On another page, the notice would seem to be about someone else.
    if (location.hash === address) redraw(notice);
  };
  const node = form([paragraph(...text), ...fields, effect], confirm, submit, "primary");
  node.addEventListener("input", () => {
    try {
      effect.value = preview?.(valuesOf(node)) ?? "";
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      effect.value = sentence(error.message);
    }
  });
  return node;
}

function reasonField() {
  const hint = "It stays in the log for good: no personal details";
  const limits = { required: "", pattern: ".*\\S.*", maxlength: String(MAX_REASON_CHARACTERS) };
  return field("Reason", input("reason", "", { ...limits, placeholder: hint }));
}

/**
 * @param {string} typed
 * @param {Money} money
 */
function readAmount(typed, money) {
  try {
    return parseAmount(typed, money);
  } catch (error) {
    throw error instanceof RangeError ? new Unreadable(error.message) : error;
  }
}

/**
 * @param {string} serverTime This device's clock plays no part.
 * @param {Values} values
 */
function endAfter(serverTime, { length, unit }) {
  if (!/^[1-9]\d{0,2}$/.test(length)) throw new Unreadable("the length is a whole number from 1 to 999");
  const end = new Date(serverTime);
  if (!end.toJSON()) throw new Unreadable("the service did not give its time; try again once it is upgraded");
  if (unit in HOURS_IN) return new Date(+end + Number(length) * HOURS_IN[unit] * HOUR_MS).toISOString();
  const day = end.getUTCDate();
  end.setUTCMonth(end.getUTCMonth() + Number(length) * (unit === "years" ? 12 : 1));
  // A month after 31 January is the last day of February.
  if (end.getUTCDate() !== day) end.setUTCDate(0);
  return end.toISOString();
}
