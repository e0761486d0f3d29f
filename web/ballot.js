// Voting, on an action's own page and on several together.

import { hex, sha256 } from "./bytes.js";
import { attempt, base, deployment, element, onClick, request, tell } from "./gate.js";
import { signAll } from "./keys.js";
import { refresh } from "./live.js";

const count = document.getElementById("chosen");

onClick("[data-verdict]", ({ dataset }) => attempt(() => vote(dataset.verdict ?? ""), document.querySelectorAll("[data-verdict]")));
document.addEventListener("change", showCount);
showCount();

function chosen() {
  return [...document.querySelectorAll("article")].filter((article) => !article.querySelector(".include:not(:checked)"));
}

function showCount() {
  if (count) count.textContent = `${chosen().length} ticked`;
}

/** @param {string} verdict */
async function vote(verdict) {
  const articles = chosen();
  if (articles.length === 0) throw new Error("Tick at least one action.");
  const note = /** @type {HTMLInputElement} */ (element("note"));
  const statements = await Promise.all(articles.map((article) => statementOn(article, verdict, note.value)));
  const proofs = await signAll(statements);
  const cast = (/** @type {number} */ index) =>
    request(`/actions/${articles[index]?.dataset.id}/votes`, { statement: statements[index], ...proofs[index] });
  if (!count) {
    // After a refusal too, so that the page shows what came first.
    await cast(0).finally(() => refresh().catch(() => {}));
    note.value = "";
    return;
  }
  const counted = await Promise.all(articles.map(async (article, index) => {
    const isCounted = await attempt(() => cast(index), [], /** @type {HTMLElement} */ (article.querySelector(".refusal")));
    if (isCounted) article.remove();
    return isCounted;
  }));
  showCount();
  const refused = counted.filter((isCounted) => !isCounted).length;
  if (refused) tell(element("problem"), `${refused} of ${articles.length} votes were not counted. Each says why.`);
  if (!document.querySelector("article")) location.assign(base);
}

/**
 * @param {HTMLElement} article
 * @param {string} verdict
 * @param {string} note
 */
async function statementOn(article, verdict, note) {
  const { decision = "", expiresAt = "" } = article.dataset;
  // The digest is of the document on this page, not one that the gate supplies.
  const action = hex(await sha256(article.querySelector(".document")?.textContent ?? ""));
  const person = document.body.dataset.person ?? "";
  return { type: "keyturn.vote.v1", deployment, action, decision, person, verdict, note, expires_at: expiresAt };
}
