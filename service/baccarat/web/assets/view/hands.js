/** The two hands on the felt. */

import { SIDES, dealingOrder, handOf } from "../client/game/rules.js";
import { say } from "../words/speak.js";
import { drawCard } from "./card.js";
import { element } from "./dom.js";
import { spotName } from "./names.js";
import { cardName } from "./words.js";

/** @typedef {import("../client/game/rules.js").Side} Side */

export class Hands {
  #sides;

  /** @param {HTMLElement} container */
  constructor(container) {
    this.#sides = { player: drawSide("player"), banker: drawSide("banker") };
    container.append(...SIDES.map((side) => this.#sides[side].root));
  }

  clear() {
    this.show("punto-banco", { player: { cards: [] }, banker: { cards: [] } });
  }

  /**
   * Show a deal as far as its first `cardCount` cards. Those already on the felt stay still.
   * @param {import("../client/game/rules.js").Game} game
   * @param {Record<Side, {cards: string[]}>} hands
   */
  show(game, hands, cardCount = Infinity) {
    const dealt = dealingOrder(hands).slice(0, cardCount);
    for (const side of SIDES) {
      const { root, name, cards, score, label } = this.#sides[side];
      const own = dealt.filter((each) => each.side === side).map(({ card }) => card);
      const hand = handOf(game, own);
      const shown = [...cards.children];
      // A card's name also changes with the page's language.
      const names = own.map(cardName);
      const firstChanged = shown.findIndex((node, index) => node.getAttribute("aria-label") !== names[index]);
      for (const node of firstChanged < 0 ? [] : shown.slice(firstChanged)) node.remove();
      cards.append(...own.slice(cards.children.length).map(drawCard));
      score.textContent = own.length ? (hand.threeFaces ? say("hand.three_faces_mark") : String(hand.points)) : "";
      label.textContent = own.length ? describe(game, hand) : "";
      name.textContent = spotName(side);
      root.dataset.game = game;
      delete root.dataset.result;
    }
  }

  /** @param {import("../client/game/rules.js").Spot} winner */
  crown(winner) {
    for (const side of SIDES) {
      this.#sides[side].root.dataset.result = winner === "tie" ? "push" : winner === side ? "win" : "lose";
    }
  }
}

/** @param {Side} side */
function drawSide(side) {
  const score = element("span", { class: "hand-score", "aria-hidden": "true" });
  const cards = element("div", { class: "hand-cards" });
  const label = element("p", { class: "hand-label" });
  const name = new Text();
  const title = element("h2", { class: "hand-name" }, name, score);
  return { root: element("div", { class: "hand", "data-spot": side }, title, cards, label), name, cards, score, label };
}

/**
 * @param {import("../client/game/rules.js").Game} game Faces count for nothing in punto banco.
 * @param {import("../client/game/rules.js").Hand} hand
 */
function describe(game, { points, faces, threeFaces, natural }) {
  if (threeFaces) return say("hand.three_faces");
  const score = natural ? say("hand.natural", { points }) : say("count.points", { count: points });
  return game === "three-card" ? `${score} · ${say("count.faces", { count: faces })}` : score;
}
