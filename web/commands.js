// Commands that need no signature. Each is confirmed first, with a reason where one is recorded.

import { attempt, element, onClick, request, tell } from "./gate.js";
import { refresh } from "./live.js";

const dialog = /** @type {HTMLDialogElement} */ (element("command"));
const form = /** @type {HTMLFormElement} */ (dialog.querySelector("form"));
const reason = /** @type {HTMLTextAreaElement} */ (dialog.querySelector("textarea"));

onClick("[data-post]", (button) => {
  const { post = "", effect, detail = "" } = button.dataset;
  const subject = button.closest("li, article")?.querySelector("[data-subject], a");
  element("command-title").textContent = button.textContent;
  element("command-subject").textContent = subject?.textContent ?? "";
  element("command-detail").textContent = detail;
  element("command-problem").hidden = true;
  element("command-reason").hidden = reason.disabled = !button.hasAttribute("data-reason");
  form.reset();
  form.onsubmit = (event) => {
    event.preventDefault();
    void attempt(async () => {
      await request(post, reason.disabled ? {} : { reason: reason.value, effect });
      dialog.close();
      await refresh();
    }, form.querySelectorAll("button"), element("command-problem"));
  };
  dialog.showModal();
});
onClick("#command-back", () => dialog.close());

document.getElementById("set-brake")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const given = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  void attempt(async () => {
    const { in_flight: inFlight } = await request("/brakes", {
      ...given,
      outcome: given.approval ? "REQUIRE_APPROVAL" : "BLOCK",
      until: given.until && new Date(String(given.until)).toISOString(),
      cancel_pending: "cancel_pending" in given,
    });
    form.reset();
    tell(element("in-flight"), `The brake is on. Under way before it: ${inFlight.join(", ") || "nothing"}.`);
    await refresh();
  }, form.querySelectorAll("button"));
});
