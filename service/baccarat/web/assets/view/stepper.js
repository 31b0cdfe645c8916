/** Stepping through a deal, by hand or by itself. */

import { say } from "../words/speak.js";
import { byId, enable, onPress } from "./dom.js";
import { Hands } from "./hands.js";
import { stepsOf } from "./steps.js";

const STEP_MS = 1300;

export class Stepper {
  #part;
  #hands;
  #slider;
  /** @type {import("../client/evidence/receipts.js").RoundRecord | null} */
  #round = null;
  /** @type {import("./steps.js").Step[]} */
  #steps = [];
  #position = 0;
  #timer = 0;

  /** @param {ParentNode} root It holds the hands, the caption and the controls. */
  constructor(root = document) {
    this.#part = (/** @type {string} */ id) => byId(id, HTMLElement, root);
    this.#hands = new Hands(this.#part("hands"));
    this.#slider = byId("step", HTMLInputElement, root);
    onPress(this.#part("back"), () => this.#go(this.#position - 1));
    onPress(this.#part("next"), () => this.#go(this.#position + 1));
    onPress(this.#part("play"), () => {
      if (this.#timer) this.#go(this.#position);
      else this.#go((this.#position + 1) % this.#steps.length, true);
    });
    this.#slider.addEventListener("input", () => this.#go(this.#slider.valueAsNumber));
  }

  /**
   * A round opens at its end, since most people come for the result.
   * @param {import("../client/evidence/receipts.js").RoundRecord} round
   * @param {boolean} isDoubtful
   */
  load(round, isDoubtful) {
    this.#round = round;
    this.#steps = stepsOf(round, isDoubtful);
    this.#slider.max = String(this.#steps.length - 1);
    this.#go(this.#steps.length - 1);
  }

  /** @param {number} position */
  #go(position, keepsGoing = false) {
    if (!this.#round) return;
    const { rules, player_cards, banker_cards, winner } = this.#round;
    const { cardCount, caption } = this.#steps[position];
    const isLast = position === this.#steps.length - 1;
    this.#position = position;
    clearTimeout(this.#timer);
    this.#timer = keepsGoing && !isLast ? setTimeout(() => this.#go(position + 1, true), STEP_MS) : 0;

    this.#hands.show(rules.game, { player: { cards: player_cards }, banker: { cards: banker_cards } }, cardCount);
    if (isLast) this.#hands.crown(winner);
    this.#slider.value = String(position);
    this.#slider.setAttribute("aria-valuetext", say("step.position", { step: position + 1, of: this.#steps.length }));
    this.#part("caption").textContent = caption;
    this.#part("play").textContent = say(this.#timer ? "step.pause" : isLast ? "step.play_again" : "step.play");
    enable(this.#part("back"), position > 0);
    enable(this.#part("next"), !isLast);
  }
}
