// The link back leads to the list that the reader came from, with its search, its filters and its page.

import { base, element } from "./gate.js";
import { recall, remember } from "./memory.js";

const LISTS = new Map([["", "Inbox"], ["/review", "Review"], ["/runs", "Runs"], ["/attention", "Attention"], ["/overview", "Overview"], ["/brakes", "Brakes"], ["/recovery", "Recovery"]]);

/** @param {URL} url */
const nameOf = (url) => (url.origin === location.origin && url.pathname.startsWith(base) ? LISTS.get(url.pathname.slice(base.length)) : undefined);

const memoryName = location.pathname === `${base}/review` ? "way to the review" : "way to the action";

export const backTo = new URL(history.state?.backTo ?? cameFrom(), location.href);
backTo.searchParams.delete("signed");
history.replaceState({ backTo: backTo.href }, "");
remember(memoryName, backTo.href);
Object.assign(element("back"), { href: backTo.href, textContent: `← ${nameOf(backTo)}` });

function cameFrom() {
  const referrer = document.referrer ? new URL(document.referrer) : undefined;
  if (referrer?.origin !== location.origin) return base;
  if (nameOf(referrer) && referrer.pathname !== location.pathname) return referrer.href;
  // From one action to the next, the list stays the same.
  return recall(memoryName) || base;
}
