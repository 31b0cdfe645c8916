/**
 * English, which every other language follows key for key. A phrase is a whole sentence or label, with `{name}` for
 * a value. One that depends on a number is `{ one, other }`, and calls that number `{count}`.
 */

export default {
  // What the pages share.
  "spot.player": "Player",
  "spot.banker": "Banker",
  "spot.tie": "Tie",

  // The table page. Its keys start with "table.".
  "table.title": "Baccarat",

  // The replay page.
  "replay.title": "Replay a round",
};
