/** Where to start with each complaint. */

import { element } from "../../view/dom.js";
import { count } from "../../view/words.js";
import { banner, box, heading, later, link, panel, paragraph } from "../parts.js";
import { call } from "../service.js";

const COMPLAINTS = [
  [
    "I was charged and got no round",
    "Find the cashier's transaction id. It leads to the round, or to why there was none and whether the stakes are back.",
  ],
  [
    "My win was not paid",
    "Find the player or the round. Whatever is still owed comes first, with the wallet's answer.",
  ],
  [
    "The game is rigged",
    "Find the player, to set their results against the odds. Open a round to deal it again and save the evidence.",
  ],
  [
    "I excluded myself and could still play",
    "Find the player, and check their exclusions. That lists any round played during one.",
  ],
];

export async function homePage() {
  const queue = later(async () => {
    const stuck = Number((await call("SupportService/ListWagers", { stuck: true, pageSize: 1 })).stuck);
    const title = `${count(stuck, "wager")} stuck at the operator's wallet`;
    const open = element("a", { class: "button small", href: "#wagers" }, "Open the queue");
    return [stuck > 0 && banner({ status: "not yet", title, text: "Players may be waiting for money." }, open)];
  });
  const cards = COMPLAINTS.map(([said, advice]) => panel(`“${said}”`, paragraph(advice)));
  return {
    title: "Home",
    parts: [
      heading("Support desk", "What does the player say?", "Put any id that you were given in the box above."),
      queue,
      box("complaints", ...cards),
      paragraph("No id, only a screenshot? ", link("#search", "Search by time and cards"), "."),
    ],
  };
}
