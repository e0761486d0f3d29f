import assert from "node:assert/strict";
import { addAuthenticator, click, enrol, input, open, see, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const ana = await newPerson();
  await addAuthenticator(ana);
  // A browser that cannot have a passkey dropped, and that tells what it is asked for.
  const [asked, dropped] = [[], new Set()];
  await ana.exposeFunction("asked", (count) => asked.push(count));
  await ana.exposeFunction("dropped", (id) => void dropped.add(id));
  await ana.addInitScript(() => {
    const get = navigator.credentials.get.bind(navigator.credentials);
    navigator.credentials.get = (options) => globalThis.asked(options.publicKey.allowCredentials.length).then(() => get(options));
    PublicKeyCredential.signalUnknownCredential = ({ credentialId }) => globalThis.dropped(credentialId);
  });

  await enrol(ana, input.ana, "Create a passkey");
  const revoked = await ana.locator("body").getAttribute("data-passkey");
  await open(ana, "ana’s keys");
  await ana.locator("#keys li", { hasText: "In use here" }).getByRole("button", { name: "Revoke" }).click();
  await click(ana, "Confirm");
  await ana.getByRole("heading", { name: "Sign in" }).waitFor();

  await enrol(ana, input.second, "Create a passkey");
  for (let round = 0; round < 3; round++) {
    await click(ana, "Sign out");
    await click(ana, "Sign in as ana with a passkey");
    await see(ana, "ana’s keys");
  }
  assert.deepEqual(asked, [1, 1, 1]);
  assert.deepEqual([...dropped], [revoked]);
});
