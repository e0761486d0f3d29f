// What every signed-in page does.

import "./commands.js";
import { element, onClick, request, tell } from "./gate.js";
import { follow, showTimes } from "./live.js";
import "./shortcuts.js";

showTimes(document);
void follow();

for (const link of document.querySelectorAll(/** @type {"a"} */ ("header nav a"))) {
  if (link.pathname === location.pathname) link.ariaCurrent = "page";
}

onClick("#sign-out", async () => {
  try {
    await request("/sign-out", {});
  } catch (error) {
    const { code, message } = /** @type {Error & { code?: string }} */ (error);
    // A session that has ended by itself needs no ending.
    if (code !== "auth.required") return tell(element("still-signed-in"), `You are still signed in. ${message}`);
  }
  sessionStorage.clear();
  location.reload();
});
