// Voting on several actions together.

import { backTo } from "./back.js";
import { ask } from "./confirm.js";
import { attempt, base, element, onClick, tell, Unreachable } from "./gate.js";
import { onShown, refresh } from "./live.js";
import { reviewTicks } from "./memory.js";
import { cast, heedNewDecisions, setNote, termsOf } from "./voting.js";

const NAMED_AT_MOST = 5;
const DOCK_SHARE_OF_SCREEN = 0.4;
/** @type {Record<string, { verb: string, consequence?: string }>} */
const VERDICTS = {
  approve: { verb: "Approve" },
  revise: { verb: "Send back", consequence: "Each of them ends unsent, and its agent is asked for a safer plan. This cannot be undone." },
  reject: { verb: "Reject", consequence: "Each of them ends unsent, and the same call is blocked until its expiry. This cannot be undone." },
};

const buttons = [...document.querySelectorAll(/** @type {"button"} */ ("[data-verdict]"))];
const boxes = () => [...document.querySelectorAll(/** @type {"input"} */ (".include"))];
const chosen = () => [...document.querySelectorAll(/** @type {"article"} */ ("article:has(.include:checked)"))];
/** @type {string[]} Actions whose votes got no answer, and so may have counted. */
let unanswered = [];

// Only now: an action that an update brings in has not been read, and stays unticked.
for (const box of boxes()) {
  if (box.defaultChecked && !box.checked) reviewTicks.set([box.value], false);
  else if (!reviewTicks.all().has(box.value)) reviewTicks.set([box.value], box.defaultChecked);
}

onShown(() => {
  heedNewDecisions(document.querySelectorAll("article"));
  reviewTicks.show(boxes());
  showChoice();
  if (unanswered.length && !unanswered.some((id) => document.getElementById(`a${id}`))) {
    unanswered = [];
    tell(element("problem"), "");
    setNote("");
  }
});

// With large text the dock would cover what it signs, so it then follows the actions.
new ResizeObserver(() => {
  if (element("ballot").offsetHeight > innerHeight * DOCK_SHARE_OF_SCREEN) element("dock").classList.add("in-flow");
}).observe(element("ballot"));

onClick(".include", (box) => {
  reviewTicks.set([box.getAttribute("value") ?? ""], box.matches(":checked"));
  showChoice();
});

onClick("[data-verdict]", ({ dataset }) => attempt(() => vote(dataset.verdict ?? ""), buttons));

function showChoice() {
  const articles = chosen();
  element("chosen").textContent = `${articles.length} ticked`;
  element("names").replaceChildren(...namesOf(articles));
  element("ballot").hidden = boxes().length === 0;
  for (const button of buttons) button.textContent = nameOf(button.dataset.verdict ?? "", articles.length);
}

/**
 * @param {string} verdict
 * @param {number} count
 */
function nameOf(verdict, count) {
  return `${VERDICTS[verdict].verb} ${count} action${count === 1 ? "" : "s"}`;
}

/**
 * Copied with their markup, which keeps each value's direction and marks.
 * @param {HTMLElement[]} articles
 */
function namesOf(articles) {
  const titles = articles.slice(0, NAMED_AT_MOST).map((article) => article.querySelector("[data-subject]")?.cloneNode(true) ?? "");
  const more = articles.length > NAMED_AT_MOST ? [`and ${articles.length - NAMED_AT_MOST} more`] : [];
  return [...titles, ...more].flatMap((name) => ["; ", name]).slice(1);
}

/** @param {string} verdict */
async function vote(verdict) {
  const articles = chosen();
  if (articles.length === 0) throw new Error("Tick at least one action.");
  const [actions, { consequence }] = [articles.map(termsOf), VERDICTS[verdict]];
  if (consequence && actions.length > 1) {
    const [name, subject] = [nameOf(verdict, actions.length), document.createDocumentFragment()];
    subject.append(...namesOf(articles));
    if (!(await ask({ title: `${name}?`, subject, detail: consequence, verb: name }))) return;
  }
  const refusals = await cast(actions, verdict);
  reviewTicks.set(actions.map(({ id }) => id).filter((id) => !refusals.has(id)), false);
  if (refusals.size === 0 && actions.length === boxes().length && !document.getElementById("left-out")) return leave();
  if (refusals.size > 0) explain(refusals, actions.length);
  await refresh().catch(() => {});
}

/**
 * @param {Map<string, Error>} refusals
 * @param {number} total
 */
function explain(refusals, total) {
  for (const [id, { message }] of refusals) {
    const notice = document.getElementById(`r${id}`);
    if (notice) tell(notice, message);
  }
  const errors = [...refusals.values()];
  unanswered = errors.every((error) => error instanceof Unreachable) ? [...refusals.keys()] : [];
  const reasons = [...new Set(errors.map(({ message }) => message))].join(" ");
  tell(element("problem"), `${refusals.size} of ${total} votes ${unanswered.length ? "may not have" : "were not"} counted. ${reasons}`);
}

/** To the inbox as the reader left it, which says what became of the batch. */
function leave() {
  const inbox = backTo.pathname === base ? new URL(backTo) : new URL(base, location.href);
  inbox.searchParams.delete("cursor");
  const ids = new URLSearchParams(location.search).get("ids");
  // With plain commas, which keep a full batch within what proxies take.
  location.assign(`${inbox}${inbox.search ? "&" : "?"}signed=${encodeURIComponent(ids ?? "").replaceAll("%2C", ",")}`);
}
