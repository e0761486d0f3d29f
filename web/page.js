// What every signed-in page does.

import "./commands.js";
import { onClick, request } from "./gate.js";
import { follow, showTimes } from "./live.js";
import "./shortcuts.js";

showTimes(document);
void follow();

for (const link of document.querySelectorAll(/** @type {"a"} */ ("header nav a"))) {
  if (link.pathname === location.pathname) link.ariaCurrent = "page";
}
onClick("#sign-out", () => request("/sign-out", {}).finally(() => location.reload()));
