// Commands that need no signature. Each is confirmed first, with a reason where one is recorded.

import { ask } from "./confirm.js";
import { base, disable, element, onClick, request } from "./gate.js";
import { refresh } from "./live.js";

/** @typedef {{ said?: string, is_late?: boolean, action?: string, link?: string }} Outcome */

const said = element("said");

onClick("[data-post]", async (button) => {
  const { post = "", effect, detail = "", choices } = button.dataset;
  const wanted = [button.hasAttribute("data-reason") && "reason-field", button.hasAttribute("data-result") && "result-field", choices];
  said.replaceChildren();
  /** @type {Outcome} */
  let outcome = {};
  const isSent = await ask({
    title: button.textContent ?? "",
    subject: subjectOf(button),
    detail,
    verb: "Confirm",
    fields: wanted.flatMap((id) => (id ? copyOf(document.getElementById(id)) : [])),
    act: async (answers) => {
      const keep = choices ? answers.getAll("keep") : undefined;
      outcome = await request(post, { ...Object.fromEntries(answers), effect, keep });
    },
  });
  if (!isSent) return;
  say(outcome);
  // The page says by itself when it is out of date.
  await refresh().catch(() => {});
});

onClick("[data-compare]", async (button) => {
  const subject = subjectOf(button);
  const enable = disable(button);
  /** @type {{ detail: string, lines: string[] }} */
  const { detail, lines } = await request(button.dataset.compare ?? "", {}).catch((error) => ({ detail: error.message, lines: [] }));
  enable();
  const fields = lines.map((textContent) => Object.assign(document.createElement("pre"), { textContent }));
  await ask({ title: "What differs", subject, detail, fields });
});

onClick("#said button", () => said.replaceChildren());

/**
 * Copied with its markup, which keeps each value's direction and marks.
 * @param {HTMLElement} button
 */
function subjectOf(button) {
  const within = button.closest("li, article");
  const subject = document.createDocumentFragment();
  subject.append(...copyOf(within?.querySelector("[data-subject]") ?? within?.querySelector("a")));
  // Actions of a tool without a summary all have the same title.
  const id = within?.querySelector(".id");
  if (id) subject.append(id.cloneNode(true));
  return subject;
}

/**
 * @param {Element | null | undefined} source
 * @returns {Node[]} what it holds
 */
function copyOf(source) {
  const nodes = (source instanceof HTMLTemplateElement ? source.content : source)?.childNodes ?? [];
  return [...nodes].map((node) => document.importNode(node, true));
}

/**
 * It stays in sight when the row that it is about has gone.
 * @param {Outcome} outcome
 */
function say({ said: sentence, is_late: isLate, action, link }) {
  if (!sentence) return;
  const notice = Object.assign(document.createElement("p"), { className: `notice ${isLate ? "bad" : "plain"}` });
  notice.append(sentence, " ");
  const href = `${base}/actions/${action}`;
  if (action && href !== location.pathname) notice.append(Object.assign(document.createElement("a"), { href, textContent: link }), " ");
  notice.append(Object.assign(document.createElement("button"), { type: "button", className: "quiet", textContent: "Dismiss" }));
  said.replaceChildren(notice);
}
