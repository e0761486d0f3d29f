// The inbox behind a proxy's path: finding, reading and keeping up.

import assert from "node:assert/strict";
import { click, enrol, input, look, open, propose, refund, see, status, vote, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const unable = await newPerson();
  await unable.addInitScript(() => {
    delete window.PublicKeyCredential;
    crypto.subtle.generateKey = () => Promise.reject(new Error("unknown algorithm"));
  });
  await unable.goto(input.ana);
  await see(unable, "This browser cannot sign here");
  await look(unable, "cannot-sign");

  const [ana, ben] = [await newPerson(), await newPerson()];
  const strays = [];
  ana.on("response", (response) => (response.status() === 404 || !response.url().includes("/tools/gate/")) && strays.push(response.url()));
  await enrol(ana, input.ana);
  await enrol(ben, input.ben);
  await see(ana, "Nothing needs your approval");

  const returned = await refund("A-17", 300, { task: "ticket-4711" });
  await vote(ben, returned, "Send back", "Sent back");
  await see(ana, "Nothing needs your approval");
  const reason = "The parcel arrived broken, and the customer sent photos.";
  const corrected = await refund("A-17", 250, { task: "ticket-4711", replaces: returned.id, expires_in: 7200, context: { reason } });
  await ana.getByRole("checkbox", { name: "order A-17" }).check();
  await refund("B-204", 1200, { task: "ticket-4730" });
  const memo = `${"All is well. ".repeat(800)}; DROP TABLE orders; ${"Thanks. ".repeat(100)}`;
  const long = await propose("refund", { order: "pаypal-7", amount: 310.5, memo }, { task: "ticket-4733" });
  await refund("disputed-88", 640, { task: "ticket-4740" });
  await ana.getByRole("link", { name: "Waiting for me 4" }).waitFor();
  assert.ok(await ana.getByRole("checkbox", { name: "order A-17" }).isChecked(), "an update keeps the ticks");
  await look(ana, "inbox-full");

  await ana.keyboard.press("/");
  await ana.keyboard.type("b-204\n");
  await ana.waitForURL(/q=b-204/);
  assert.equal(await ana.locator(".rows li").count(), 1);
  await open(ana, "Keyturn");
  await ana.waitForLoadState();
  for (const key of ["j", "j", "k", "Enter"]) await ana.keyboard.press(key);
  await ana.waitForURL(corrected.url);
  assert.match(await ana.locator("#changes").innerText(), /amount\s+Was 300\s+Now 250/);
  await ana.locator("#earlier", { hasText: "Refund 300 EUR on order A-17" }).waitFor();
  await look(ana, "action-full");
  await ana.keyboard.press("?");
  await look(ana, "shortcuts");
  await click(ana, "Close");

  await ana.getByLabel("Note").pressSequentially("half a");
  await ben.goto(corrected.url);
  await ben.keyboard.press("a");
  await ben.keyboard.press("Enter");
  await see(ana, ": approved by ben");
  await ana.keyboard.type(" note");
  assert.equal(await ana.getByLabel("Note").inputValue(), "half a note", "an update keeps the note and its focus");

  await ana.goto(long.url);
  const fold = ana.getByText(/^10,7\d\d more characters are folded here/);
  const cautions = ana.locator(".cautions", { hasText: /sql\.destructive[^]*look-alike/ });
  assert.ok((await cautions.boundingBox()).y < (await fold.boundingBox()).y);
  assert.equal(await ana.locator('#arguments td mark[data-code="U+0430"]').count(), 1);
  await look(ana, "folded");
  await fold.click();
  await see(ana, "DROP TABLE orders");

  // With its updates held back, the page is still the old one when the vote is cast.
  await ben.route("**/change?*", () => {});
  await ben.goto(long.url);
  await click(ana, "Reject");
  await status(ana, "Rejected");
  await click(ben, "Approve");
  await see(ben, "The vote came too late");
  await status(ben, "Rejected");
  await look(ben, "too-late");
  await ana.keyboard.press("u");
  await open(ana, "Done");
  await see(ana, "Rejected");
  assert.deepEqual(strays, []);
});
