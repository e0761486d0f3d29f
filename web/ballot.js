// Voting on an action's own page.

import "./amend.js";
import "./back.js";
import "./standing.js";
import { attempt, element, onClick, tell, Unreachable } from "./gate.js";
import { onShown, refresh } from "./live.js";
import { cast, heedNewDecisions, setNote, termsOf } from "./voting.js";

/** A verdict that got no answer, and so may have counted. */
let unanswered = "";
let awaitsEnding = false;

onClick("[data-verdict]", ({ dataset }) => attempt(() => vote(dataset.verdict ?? ""), document.querySelectorAll("[data-verdict]")));

onShown(() => {
  heedNewDecisions([element("action")]);
  // The page now says what came of it.
  if (unanswered && !document.querySelector(`[data-verdict=${unanswered}]`)) {
    unanswered = "";
    tell(element("problem"), "");
    setNote("");
  }
  const ending = document.getElementById("ending");
  if (ending && awaitsEnding) {
    awaitsEnding = false;
    ending.scrollIntoView({ block: "nearest" });
  }
});

/** @param {string} verdict */
async function vote(verdict) {
  unanswered = "";
  const [refusal] = (await cast([termsOf(element("action"))], verdict)).values();
  awaitsEnding = true;
  if (refusal instanceof Unreachable) {
    unanswered = verdict;
    tell(element("problem"), `Your vote may not have counted. ${refusal.message}`);
  } else if (refusal) {
    tell(element("problem"), `Your vote was not counted. ${refusal.message}`);
  }
  // After a refusal too, so that the page shows what came first.
  await refresh().catch(() => {});
}
