// Changing an action's arguments, which leads on to approving the changed action.

import { askToSign, paragraph, signedBody } from "./draft.js";
import { base, element, onClick, request } from "./gate.js";
import { signAll } from "./keys.js";
import { bindingsOf, termsOf } from "./voting.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

onClick("#amend", () => {
  const terms = termsOf(element("action"));
  /** @type {Map<Field, string>} As the browser holds them, which may have changed their line ends. */
  const untouched = new Map();
  void askToSign({
    template: "amend-form",
    title: "Change it",
    detail: "The changed call is checked afresh, and then waits for approval. The agent is told what you changed.",
    verb: "Sign the change",
    path: `/actions/${terms.id}/amend/draft`,
    read: async (form) => {
      const touched = [...untouched].filter(([field, first]) => field.value !== first);
      const typed = Object.fromEntries(touched.map(([field]) => [field.dataset.argument, field.value]));
      return { ...(await bindingsOf(terms)), note: new FormData(form).get("note"), typed };
    },
    show: (/** @type {{ changes: Record<string, string>[] }} */ { changes }) =>
      changes.flatMap(({ label, before, after }) => [paragraph(`${label} was ${before}`, "bad diff"), paragraph(`${label} is now ${after}`, "good diff")]),
    sign: async (statement) => {
      const [proof] = await signAll([statement]);
      const { successor } = await request(`/actions/${terms.id}/amend`, signedBody(statement, proof));
      location.replace(`${base}/actions/${successor}#approval`);
    },
  });
  for (const field of /** @type {NodeListOf<Field>} */ (document.querySelectorAll("[data-argument]"))) untouched.set(field, field.value);
});
