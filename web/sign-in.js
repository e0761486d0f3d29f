import * as browserKey from "./browser-key.js";
import { attempt, element, offer, request } from "./gate.js";
import { challenge } from "./keys.js";
import * as passkey from "./passkey.js";

await attempt(async () => {
  const passkeys = passkey.isPossible ? passkey.noted() : [];
  for (const [person, theirs] of byPerson(passkeys)) {
    offer(`Sign in as ${person} with a passkey`, () => signIn((statement) => passkey.sign([statement], theirs.map(({ id }) => id))));
  }
  const identities = await browserKey.identities().catch(() => []);
  for (const [person, theirs] of byPerson(identities)) {
    offer(`Sign in as ${person}`, () => tryEach(theirs));
  }
  if (passkey.isPossible) {
    offer(passkeys.length ? "Use another passkey" : "Sign in with a passkey", () => signIn((statement) => passkey.sign([statement], [])));
  }
  element("no-key").hidden = passkeys.length + identities.length > 0;
});

/**
 * @template {{ person: string }} T
 * @param {T[]} keys
 */
function byPerson(keys) {
  return new Map(keys.map(({ person }) => [person, keys.filter((key) => key.person === person)]));
}

/** @param {(statement: Record<string, string>) => Promise<object>} sign */
async function signIn(sign) {
  const statement = await challenge("sign-in");
  await request("/sign-in", { challenge: statement.challenge, ...(await sign(statement)) });
  location.reload();
}

/**
 * Tries the newest key first. An older one may be the one that is still enrolled.
 * @param {browserKey.Identity[]} candidates
 */
async function tryEach(candidates) {
  let failure;
  for (const identity of candidates.toReversed()) {
    try {
      return await signIn((statement) => browserKey.sign(identity, statement));
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}
