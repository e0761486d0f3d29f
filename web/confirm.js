// The question before an act that is hard to undo. A slip of the hand answers it with no.

import { attempt, disable, element } from "./gate.js";
import { SETTLE_MS, settleAroundPointer } from "./steady.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string | Node} [subject] what the act is done to
 * @property {string} detail its consequence
 * @property {string} [verb] the name of the button that acts; without one there is only something to read
 * @property {Node[]} [fields] what else the person is asked for
 * @property {(answers: FormData) => Promise<unknown>} [act] runs with the dialog open, which stays if it fails
 */

const dialog = /** @type {HTMLDialogElement} */ (element("command"));
const form = /** @type {HTMLFormElement} */ (dialog.querySelector("form"));
const [back, proceed] = [element("command-back"), element("command-proceed")];

/**
 * @param {Question} question
 * @returns {Promise<boolean>} whether the person agreed
 */
export async function ask({ title, subject = "", detail, verb = "", fields = [], act }) {
  if (dialog.open) return false;
  element("command-title").textContent = title;
  element("command-subject").replaceChildren(subject);
  element("command-detail").textContent = detail;
  element("command-fields").replaceChildren(...fields);
  element("command-problem").hidden = true;
  proceed.textContent = verb;
  proceed.hidden = !verb;
  setTimeout(disable(proceed), SETTLE_MS);
  dialog.showModal();
  back.focus();

  const isAgreed = await answer(act);
  dialog.close();
  // The second half of a double tap on an answer must not reach what lay under the dialog.
  settleAroundPointer();
  return isAgreed;
}

/**
 * @param {Question["act"]} act
 * @returns {Promise<boolean>}
 */
function answer(act) {
  return new Promise((resolve) => {
    let isActing = false;
    // An act that is under way cannot be called off, so its outcome must be seen.
    dialog.oncancel = () => !isActing;
    // The event of the last question's close may come after this one has opened.
    dialog.onclose = () => dialog.open || isActing || resolve(false);
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (event.submitter !== proceed) return resolve(false);
      const answers = new FormData(form);
      isActing = true;
      const isDone = !act || (await attempt(() => act(answers), [back, proceed], element("command-problem")));
      isActing = false;
      if (isDone) return resolve(true);
      if (!dialog.open) dialog.showModal();
      back.focus();
    };
  });
}
