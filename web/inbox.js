// Choosing actions to review together.

import { base, onClick } from "./gate.js";

const boxes = () => [...document.querySelectorAll(/** @type {"input"} */ (".rows input"))];

onClick("#select-all", (all) => boxes().forEach((box) => (box.checked = all.matches(":checked"))));

onClick("#review", () => {
  const ticked = boxes().filter((box) => box.checked);
  location.assign(`${base}/review?ids=${(ticked.length ? ticked : boxes()).map((box) => box.value).join(",")}`);
});
