// What a tab remembers across Back and a reload. A browser restores forms by position, so that is turned off.

import { base } from "./gate.js";

/** @param {string} name */
const keyOf = (name) => `keyturn ${base} ${document.body.dataset.person} ${name}`;

/** @param {string} name */
export const recall = (name) => sessionStorage.getItem(keyOf(name)) ?? "";

/**
 * @param {string} name
 * @param {string} text none forgets it
 */
export function remember(name, text) {
  if (text) sessionStorage.setItem(keyOf(name), text);
  else sessionStorage.removeItem(keyOf(name));
}

/** Whether each action is ticked, by its id. */
class Ticks {
  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /** @returns {Map<string, boolean>} */
  all() {
    return new Map(JSON.parse(recall(this.name) || "[]"));
  }

  /**
   * @param {string[]} ids
   * @param {boolean} [isTicked] none forgets the choice
   */
  set(ids, isTicked) {
    const all = this.all();
    for (const id of ids) {
      if (isTicked === undefined) all.delete(id);
      else all.set(id, isTicked);
    }
    remember(this.name, JSON.stringify([...all]));
  }

  /** @param {HTMLInputElement[]} boxes each with an action's id as its value */
  show(boxes) {
    const all = this.all();
    for (const box of boxes) box.checked = all.get(box.value) ?? false;
  }
}

export const listTicks = new Ticks("list ticks");
export const reviewTicks = new Ticks("review ticks");
