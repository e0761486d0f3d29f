// A form whose statement the gate writes as the person types. What is signed is the draft that was last shown.

import { ask } from "./confirm.js";
import { element, request } from "./gate.js";

const TYPING_PAUSE_MS = 150;

/**
 * @typedef {object} Drafting
 * @property {string} template the id of its fields
 * @property {string} title
 * @property {string} detail
 * @property {string} verb
 * @property {string} path where drafts are asked for
 * @property {(form: HTMLFormElement) => Promise<object>} read
 * @property {(draft: any) => Node[]} show
 * @property {(statement: string) => Promise<unknown>} sign
 */

/**
 * @param {Drafting} drafting
 * @returns {Promise<boolean>} whether it was signed
 */
export async function askToSign({ template, title, detail, verb, path, read, show, sign }) {
  if (element("command").hasAttribute("open")) return false;
  const form = /** @type {HTMLFormElement} */ (element("command").querySelector("form"));
  const fields = [...document.importNode(/** @type {HTMLTemplateElement} */ (element(template)).content, true).childNodes];
  const listening = new AbortController();
  /** @type {Promise<string>} */
  let newest;
  /** @param {number} pause */
  const redraft = (pause) => {
    const own = (newest = new Promise((resolve) => setTimeout(resolve, pause)).then(async () => {
      const isWanted = () => own === newest && !listening.signal.aborted;
      if (!isWanted()) return "";
      try {
        const draft = await request(path, await read(form));
        if (isWanted()) element("draft").replaceChildren(...show(draft));
        return draft.statement;
      } catch (error) {
        if (isWanted()) element("draft").replaceChildren(paragraph(/** @type {Error} */ (error).message, "muted"));
        throw error;
      }
    }));
    own.catch(() => {});
  };
  form.addEventListener("input", () => {
    element("command-problem").hidden = true;
    redraft(TYPING_PAUSE_MS);
  }, { signal: listening.signal });
  // Enter would press “Go back”, and lose what was typed.
  form.addEventListener("keydown", (event) => event.key === "Enter" && event.target instanceof HTMLInputElement && event.preventDefault(), { signal: listening.signal });

  const act = async () => {
    const pressedFor = newest;
    // A draft that failed for want of the gate is tried again.
    const statement = await pressedFor.catch(() => (redraft(0), newest));
    if (!statement) throw new Error("The form changed just then. Read it, and press again.");
    await sign(statement);
  };
  const answered = ask({ title, detail, verb, fields, act });
  redraft(0);
  return answered.finally(() => listening.abort());
}

/**
 * @param {string} statement
 * @param {object} proof
 * @returns {string} a request's body, with the statement's numbers as they are written
 */
export function signedBody(statement, proof) {
  return `{"statement":${statement},${JSON.stringify(proof).slice(1)}`;
}

/**
 * @param {string} textContent
 * @param {string} [className]
 */
export function paragraph(textContent, className = "") {
  return Object.assign(document.createElement("p"), { textContent, className });
}
