/** What an id stands for. With one answer, that page opens instead. */

import { Redirect, addressOf, go } from "../address.js";
import { code, field, foreign, form, heading, input, later, link, panel, paragraph, playerLink } from "../parts.js";
import { call } from "../service.js";

/** @typedef {import("../messages.js").Match} Match */

/** @param {import("../address.js").Params} params */
export async function findPage({ text = "", player }) {
  const found = await Promise.all([find(text), player ? find(text, player) : []]);
  const matches = new Map(found.flat().map((match) => [addressOfMatch(match, text), match]));
  if (matches.size === 1) throw new Redirect([...matches.keys()][0]);
  if (matches.size) {
    const links = [...matches].map(([address, { kind, playerId, roundId }]) => {
      const what = kind === "MATCH_KIND_PLAYER" ? "The player " : `A ${roundId ? "round" : "bet"} of `;
      return paragraph(link(address, what, foreign(playerId)));
    });
    return {
      title: "Several matches",
      parts: [heading("Several things have the id", code(text), ""), panel("Choose one", ...links)],
    };
  }
  const whose = form(
    [field("Whose request is it?", input("player", player, { required: "", placeholder: "Player id" }))],
    "Look it up",
    (values) => go("slip", { player: values.player, id: text.trim() || text }),
  );
  return {
    title: "Nothing found",
    parts: [
      heading(
        "Nothing found for",
        code(text),
        "No player, round or wallet transaction has this id. Check it for a slip in copying.",
      ),
      panel(
        "If it is a player's id",
        later(() => suggest(text)),
      ),
      panel(
        "If it is a request id",
        paragraph("A request id names one bet of one player, so it needs the player too."),
        whose,
      ),
      panel(
        "If it is from the cashier",
        paragraph(
          "This service has no record of sending it. It may be another game's, or the wallet's own number: ask for the game's transaction id.",
        ),
      ),
    ],
  };
}

/**
 * Spaces may be part of an id, but more often come with a paste.
 * @param {string} text
 * @param {string} [playerId]
 * @returns {Promise<Match[]>}
 */
export async function find(text, playerId) {
  const trimmed = text.trim();
  // A tab or a line break from a spreadsheet is in no id.
  const exact = /\p{Cc}/u.test(text) ? trimmed : text;
  const { matches = [] } = await call("SupportService/Find", { text: exact, playerId });
  return matches.length || !trimmed || trimmed === exact ? matches : find(trimmed, playerId);
}

/**
 * @param {Match} match
 * @param {string} text What was looked up.
 */
export function addressOfMatch({ kind, playerId, requestId, roundId, lost }, text) {
  if (kind === "MATCH_KIND_PLAYER") return addressOf("player", { id: playerId });
  const transaction = kind === "MATCH_KIND_TRANSACTION" ? text.trim() : undefined;
  if (roundId && !lost) return addressOf("round", { id: roundId, transaction });
  return addressOf("slip", { player: playerId, id: lost ? text : requestId || text, transaction });
}

/** @param {string[]} playerIds */
export function didYouMean(playerIds = []) {
  const links = playerIds.flatMap((each) => [" or ", playerLink(each)]).slice(1);
  return playerIds.length > 0 && paragraph("Did you mean ", ...links, "? Capitals and spaces count in an id.");
}

/** @param {string} text */
async function suggest(text) {
  const playerId = text.trim() || text;
  const { similarPlayerIds } = await call("PlayerService/GetPlayer", { playerId, findSimilar: true });
  const anyway = link(addressOf("player", { id: playerId }), "open it as a new player");
  return [
    didYouMean(similarPlayerIds) || paragraph("No player's id differs from it only in capitals or spaces."),
    paragraph("To protect someone who has never played, ", anyway, "."),
  ];
}
