import { attempt, element, request } from "./gate.js";
import { identities, provePossession } from "./keys.js";

await attempt(async () => {
  const all = await identities();
  element("no-key").hidden = all.length > 0;
  for (const person of new Set(all.map((identity) => identity.person))) {
    const button = document.createElement("button");
    button.className = "primary";
    button.textContent = `Sign in as ${person}`;
    const theirs = all.filter((identity) => identity.person === person);
    button.addEventListener("click", () => attempt(() => signIn(theirs), [button]));
    element("people").append(button);
  }
});

/**
 * Tries the newest key first. An older one may be the one that is still enrolled.
 * @param {import("./keys.js").Identity[]} candidates
 */
async function signIn(candidates) {
  let failure;
  for (const identity of candidates.toReversed()) {
    try {
      await request("/sign-in", await provePossession(identity));
      return location.reload();
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}
