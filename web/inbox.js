// Choosing actions to review together.

import { base, onClick } from "./gate.js";
import { onShown } from "./live.js";
import { listTicks, reviewTicks } from "./memory.js";

const boxes = () => [...document.querySelectorAll(/** @type {"input"} */ (".rows input"))];
const listed = () => boxes().map((box) => box.value);
const ticked = () => [...listTicks.all().keys()];
/** Ticked under another search or on another page, or decided since. */
const tickedElsewhere = () => ticked().filter((id) => !document.getElementById(`a${id}`));

// Ticks from before this script had loaded. After Back or a reload they might be the browser's, and not the reader's.
const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
if (arrival?.type === "navigate") listTicks.set(boxes().filter((box) => box.checked).map((box) => box.value), true);

onShown(showTicks);

onClick(".rows input", (box) => {
  listTicks.set([box.getAttribute("value") ?? ""], box.matches(":checked") || undefined);
  showTicks();
});

onClick("#select-all", (all) => {
  if (all.matches(":checked")) listTicks.set(listed(), true);
  else listTicks.set(ticked());
  showTicks();
});

onClick("#review", (button) => {
  // The second half of a double tap would find the ticks below forgotten.
  if (button.dataset.pressed) return;
  button.dataset.pressed = "yes";
  const [chosen, elsewhere] = [ticked(), tickedElsewhere()];
  const ids = chosen.length ? [...listed().filter((id) => chosen.includes(id)), ...elsewhere] : listed();
  listTicks.set(elsewhere);
  location.assign(`${base}/review?ids=${ids.join(",")}`);
});

// A new tick here outweighs what an earlier review remembers.
onClick(".rows input:checked", (box) => reviewTicks.set([box.getAttribute("value") ?? ""]));

function showTicks() {
  listTicks.show(boxes());
  const [all, count] = [document.querySelector(/** @type {"input"} */ ("#select-all")), document.getElementById("ticked")];
  if (!all || !count) return;
  all.checked = boxes().every((box) => box.checked);
  const elsewhere = tickedElsewhere().length;
  count.textContent = ticked().length ? `${ticked().length} ticked${elsewhere ? `, ${elsewhere} not in this list` : ""}` : "";
  document.getElementById("review")?.removeAttribute("data-pressed");
}
