/** Finding a round by what a screenshot shows. */

import { Unreadable, quote } from "../../client/evidence/faults.js";
import { go } from "../address.js";
import { field, fine, form, heading, input, paged, panel, playerLink, row } from "../parts.js";
import { describeRound, drawNet } from "../player/timeline.js";
import { call } from "../service.js";
import { spanFields, spanOf, when } from "../times.js";

/** @typedef {import("../address.js").Params} Params */

const PAGE_SIZE = 25;
const MAX_CARDS = 6;
const CARD = /(10|[2-9ATJQK]) ?([CDHS])/g;

/** @param {Params} params */
export async function searchPage(params) {
  const filters = readFilters(params);
  const fields = [
    field("Player id", input("player", params.player)),
    field("Cards, in any order", input("cards", params.cards, { placeholder: "7d 10c Kh A♠" })),
    ...spanFields(params),
  ];
  const search = form(
    fields,
    "Search",
    (values) => {
      if (!readFilters(values)) throw new Unreadable("give a player, cards or a time");
      go("search", values);
    },
    "primary",
  );
  const load = async (/** @type {string} */ pageToken) => {
    const { rounds = [], nextPageToken } = await call("GameService/ListRounds", {
      ...filters,
      pageSize: PAGE_SIZE,
      pageToken,
    });
    const rows = rounds.map((each) =>
      row(when(each.playedAt, params.zone), playerLink(each.playerId), describeRound(each), drawNet(each)),
    );
    return { rows, nextPageToken };
  };
  const none = "No round fits all of that. Check the time zone, or leave one thing out. A refused bet has no round.";
  return {
    title: "Search rounds",
    parts: [
      heading("", "Search rounds", "Fill in what you know. Four cards from a screenshot are often enough."),
      panel("Search", search, fine("The table page shows a round's time in UTC.")),
      filters && panel("Rounds", paged(["When", "Player", "Round", "Amount"], load, none)),
    ],
  };
}

/** @param {Params} params */
function readFilters(params) {
  const filters = { playerId: params.player, cards: readCards(params.cards ?? ""), ...spanOf(params) };
  return Object.values(filters).some((each) => each?.length) ? filters : null;
}

/** @param {string} text Such as "10h, TD K♠". */
function readCards(text) {
  const plain = text
    .toUpperCase()
    .replace(/[♣♦♥♠♧♢♡♤]/g, (suit) => "CDHSCDHS"["♣♦♥♠♧♢♡♤".indexOf(suit)])
    .replace(/[\s,;·\ufe0e\ufe0f]+/g, " ");
  const [rest] = plain.replace(CARD, " ").trim().split(" ");
  if (rest) throw new Unreadable(`${quote(rest)} is not a card; write a rank and then a suit, such as 10h or K♠`);
  const cards = [...plain.matchAll(CARD)].map(([, rank, suit]) => rank.replace("10", "T") + suit);
  if (cards.length > MAX_CARDS) throw new Unreadable(`a round has at most ${MAX_CARDS} cards`);
  return cards;
}
