// Approving an action together with ones like it. One touch of a passkey signs both.

import { askToSign, paragraph, signedBody } from "./draft.js";
import { element, onClick, request } from "./gate.js";
import { signAll } from "./keys.js";
import { refresh } from "./live.js";
import { setNote, termsOf, voteOn } from "./voting.js";

onClick("#stand", async () => {
  const terms = termsOf(element("action"));
  await askToSign({
    template: "standing-form",
    title: "Approve this and ones like it",
    detail: "",
    verb: "Sign",
    path: `/actions/${terms.id}/standing/draft`,
    read: async (form) => {
      const answers = new FormData(form);
      return {
        is_for_any_task: answers.get("scope") === "any",
        seconds: Number(answers.get("seconds")),
        uses: answers.get("uses"),
        max_cost: answers.get("max_cost") ?? "",
        same: answers.getAll("same"),
        zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      };
    },
    show,
    sign: async (statement) => {
      const vote = await voteOn(terms, "approve");
      const [forThis, forOthers] = await signAll([vote, statement]);
      // The vote goes first, so that this action takes none of the uses, and a change to it stops both.
      await request(`/actions/${terms.id}/votes`, { statement: vote, ...forThis });
      setNote("");
      await request("/standing", signedBody(statement, forOthers)).catch((error) => {
        throw new Error(`This action is approved, but the standing approval may not have been made. ${error.message}`);
      });
    },
  });
  await refresh().catch(() => {});
});

/** @param {{ sentence: string, waiting: string[], has_more: boolean }} draft */
function show({ sentence, waiting, has_more: hasMore }) {
  if (waiting.length === 0 && !hasMore) return [paragraph(sentence)];
  const list = document.createElement("ul");
  list.append(...[...waiting, ...(hasMore ? ["and more"] : [])].map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  return [paragraph(sentence), paragraph("It also approves these, which wait already, as far as its limits go:", "also"), list];
}
