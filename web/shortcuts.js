// Keyboard shortcuts. None signs anything by itself, and they can be turned off.

import { element, onClick } from "./gate.js";

const OFF = "keyturn shortcuts off";
const help = /** @type {HTMLDialogElement} */ (element("shortcuts"));
const toggle = /** @type {HTMLInputElement} */ (element("use-shortcuts"));

toggle.checked = !localStorage.getItem(OFF);
toggle.addEventListener("change", () => localStorage.setItem(OFF, toggle.checked ? "" : "yes"));
onClick("#show-shortcuts", () => help.showModal());

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select, dialog *");
  if (toggle.checked && !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey && press(event.key)) event.preventDefault();
});

/**
 * @param {string} key
 * @returns {boolean} whether it is a shortcut
 */
function press(key) {
  const rows = [...document.querySelectorAll(".rows li, article.review")];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  const target = document.querySelector(`[data-shortcut="${CSS.escape(key)}"]`);
  if (key === "j" || key === "k") rows[Math.max(0, at + (key === "j" ? 1 : -1))]?.querySelector("a")?.focus();
  else if (key === "x") rows[at]?.querySelector("input")?.click();
  else if (key === "?") help.showModal();
  else if (!(target instanceof HTMLElement)) return false;
  else if (target.matches("input, [data-verdict]")) target.focus();
  else target.click();
  return true;
}
