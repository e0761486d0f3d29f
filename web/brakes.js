// Sets a brake, once the operator has read what it will do.

import { ask } from "./confirm.js";
import { attempt, base, element, request, tell } from "./gate.js";
import { refresh } from "./live.js";

const LINKS_SHOWN = 20;

const form = /** @type {HTMLFormElement} */ (element("set-brake"));
const kind = /** @type {HTMLSelectElement} */ (form.elements.namedItem("approval"));
const notice = element("in-flight");
/** The row of the brake that the notice is about. */
let announced = { row: "", wasListed: false };

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  tell(notice, "");
  const terms = readTerms();
  /** @type {import("./confirm.js").Question} */
  let question = { title: "", detail: "" };
  if (!(await attempt(async () => (question = await request("/brakes/question", terms)), form.querySelectorAll("button")))) return;
  if (!(await ask({ ...question, verb: "Confirm", act: async () => announce(await request("/brakes", terms)) }))) return;
  form.reset();
  notice.scrollIntoView({ block: "nearest" });
  // The page says by itself when it is out of date.
  await refresh().catch(() => {});
});

// Whoever lifts it, or if its time runs out, the notice goes with its row.
new MutationObserver(forgetIfOff).observe(element("brakes"), { childList: true, subtree: true });

function readTerms() {
  const typed = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  const given = Object.fromEntries(typed.filter(([, value]) => value));
  const { outcome } = kind.selectedOptions[0].dataset;
  return {
    ...given,
    outcome,
    reason: given.reason ?? "",
    approval: outcome === "REQUIRE_APPROVAL" ? given.approval : undefined,
    until: given.until && new Date(given.until).toISOString(),
    cancel_pending: "cancel_pending" in given,
  };
}

/** @param {{ id: string, in_flight: string[] }} brake */
function announce({ id, in_flight: inFlight }) {
  tell(notice, `The brake is on. Under way before it: ${inFlight.length ? inFlight.length.toLocaleString("en") : "nothing"}.`);
  for (const action of inFlight.slice(0, LINKS_SHOWN)) {
    notice.append(" ", Object.assign(document.createElement("a"), { href: `${base}/actions/${action}`, textContent: action.slice(0, 8) }));
  }
  if (inFlight.length > LINKS_SHOWN) notice.append(" and more, which Runs lists as running or in doubt.");
  announced = { row: `b${id}`, wasListed: false };
  forgetIfOff();
}

function forgetIfOff() {
  const isListed = document.getElementById(announced.row) !== null;
  if (announced.wasListed && !isListed) tell(notice, "");
  announced.wasListed = isListed;
}
