import { attempt, deployment, element, request } from "./gate.js";
import { identities, sha256, sign } from "./keys.js";

const RETRY_MS = 3000;
const { id, stamp, final, decision = "", expiresAt = "" } = element("action").dataset;
const { person = "", key } = document.body.dataset;
const buttons = document.querySelectorAll(/** @type {"button"} */ ("button[data-verdict]"));
const note = document.querySelector("textarea");

for (const button of buttons) {
  button.addEventListener("click", () => attempt(() => vote(button.dataset.verdict ?? ""), buttons));
  button.disabled = false;
}
if (final === "false") void reloadOnChange();

/** @param {string} verdict */
async function vote(verdict) {
  const identity = (await identities()).find((candidate) => candidate.key === key);
  if (!identity) throw new Error("This browser no longer has your key. Ask for a new invite.");
  const statement = {
    type: "keyturn.vote.v1",
    deployment,
    // The digest is of the document on this page, not one that the gate supplies.
    action: await sha256(element("document").textContent ?? ""),
    decision,
    person,
    verdict,
    note: note?.value ?? "",
    expires_at: expiresAt,
  };
  await request(`/actions/${id}/votes`, { statement, key, signature: await sign(identity, statement) });
  if (note) note.value = "";
  location.reload();
}

/** Leaves the page alone while its reader is writing a note, signing, or reading why a vote was refused. */
async function reloadOnChange() {
  for (;;) {
    const answer = await request(`/actions/${id}/change?stamp=${stamp}`).catch(() => undefined);
    if (answer?.changed) break;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  const isBusy = note?.value || buttons[0]?.disabled || document.querySelector("#problem:not([hidden])");
  if (!isBusy) location.reload();
}
