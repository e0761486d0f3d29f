import assert from "node:assert/strict";
import { click, enrol, input, look, status, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const [ana, ben, stranger] = [await newPerson(), await newPerson(), await newPerson()];

  // A scanner that opens the link, scripts and all, spends nothing.
  await stranger.goto(input.ana);
  await stranger.getByRole("button", { name: "Create my key" }).waitFor();
  await look(stranger, "enrol");
  await enrol(ana, input.ana);
  await enrol(ben, input.ben);
  await stranger.reload();
  await stranger.getByText("This invite has been used").waitFor();
  await look(stranger, "invite-used");
  await stranger.goto(input.paid);
  await stranger.getByText("This browser has no key").waitFor();
  await look(stranger, "no-key");

  const exported = await ana.evaluate(async () => {
    const [{ privateKey }] = await (await import("/inbox/assets/browser-key.js")).identities();
    return crypto.subtle.exportKey("pkcs8", privateKey).catch((error) => error.name);
  });
  assert.equal(exported, "InvalidAccessError");

  await look(ana, "inbox");
  await ana.getByRole("link", { name: "Refund 250 EUR on order A-17" }).click();
  await ana.getByRole("cell", { name: "3544790567247868102", exact: true }).waitFor();
  assert.equal(await ana.locator("#arguments b").count(), 0);
  assert.equal(await ana.locator('#arguments td mark[data-code="U+202E"]').count(), 1);
  await ana.locator(".cautions", { hasText: "text.bidi" }).waitFor();
  await ana.getByText(/5,000 of 5,000 (EUR )?left/).waitFor();
  await look(ana, "action");
  await click(ana, "Approve");
  await ana.getByText("You have approved this").waitFor();

  await click(ben, "Sign out");
  await ben.getByRole("button", { name: "Sign in as ben" }).waitFor();
  await look(ben, "sign-in");
  await ben.goto(input.paid);
  await click(ben, "Sign in as ben");
  await ben.getByText(": approved by ana").waitFor();

  // What is signed is the hash of what the page holds, so a page that was changed signs something else.
  await ben.evaluate(() => document.querySelector(".document").append(" "));
  await click(ben, "Approve");
  await ben.getByText("is not this action's").waitFor();
  await ben.reload();
  await click(ben, "Approve");
  await status(ben, "Done");
  await status(ana, "Done");
  await ana.getByText("The exact document").click();
  await ana.locator("#timeline", { hasText: "ben approved it" }).waitFor();
  await ana.locator("#timeline time", { hasText: /GMT\+5:30|IST/ }).first().waitFor();
  const [download] = await Promise.all([ana.waitForEvent("download"), ana.getByText("Download the signed record").click()]);
  assert.match(download.suggestedFilename(), /\.cbor$/);
  await look(ana, "done");

  await ana.goto(input.returned);
  await ana.getByLabel("Note").fill('Only the shipping, "bitte" – 5 €');
  await click(ana, "Send back");
  await status(ana, "Sent back");
  await ben.goto(input.rejected);
  await click(ben, "Reject");
  await status(ben, "Rejected");
  await ben.getByRole("link", { name: "← Inbox" }).click();
  await ben.getByText("Nothing needs your approval").waitFor();
  await look(ben, "inbox-empty");
  await ben.goto(`${input.paid}0`);
  await ben.getByRole("heading", { name: "No such action" }).waitFor();
  await look(ben, "error");
});
