import assert from "node:assert/strict";
import { addAuthenticator, click, enrol, input, look, open, refund, see, status, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  // One of each algorithm: the device is offered only that one.
  const people = [];
  for (const [name, alg] of [["ana", -7], ["ben", -8], ["cleo", -257]]) {
    const page = await newPerson();
    const device = await addAuthenticator(page);
    await page.addInitScript((alg) => {
      const create = navigator.credentials.create.bind(navigator.credentials);
      navigator.credentials.create = ({ publicKey }) =>
        create({ publicKey: { ...publicKey, pubKeyCredParams: publicKey.pubKeyCredParams.filter((it) => it.alg === alg) } });
    }, alg);
    await page.goto(input[name]);
    await page.locator("button.primary", { hasText: "Create a passkey" }).waitFor();
    await enrol(page, input[name], "Create a passkey");
    people.push({ page, device });
  }
  const [{ page: ana, device }, { page: ben }, { page: cleo }] = people;

  for (const order of ["A-1", "A-2", "A-3"]) await refund(order, 250);
  const odd = await refund("A-4\u200b", 250);
  await see(ana, "order A-4");
  await click(ana, "Review together");
  await see(ana, "3 ticked");
  await look(ana, "review");
  await device.recognise(false);
  await click(ana, "Approve");
  await see(ana, "nothing was signed");
  await device.recognise(true);
  const before = await device.touches();
  await click(ana, "Approve");
  await see(ana, "0 ticked");
  assert.equal((await device.touches()) - before, 1);

  await click(ben, "Sign out");
  await click(ben, "Sign in as ben with a passkey");
  await ben.getByRole("checkbox", { name: "order A-1" }).check();
  await ben.getByRole("checkbox", { name: "order A-2" }).check();
  await click(ben, "Review together");
  await see(ben, "2 ticked");
  await click(ben, "Approve");
  await ben.getByRole("link", { name: "Waiting for me 2" }).waitFor();

  // A browser that has noted nothing still finds the passkey on its device.
  await cleo.evaluate(() => localStorage.clear());
  await click(cleo, "Sign out");
  await click(cleo, "Sign in with a passkey");
  await open(cleo, "order A-3");
  await click(cleo, "Approve");
  await status(cleo, "Done");

  await ana.goto(odd.url);
  await click(ana, "Approve");
  await see(ana, "You have approved this");
  await ben.goto(odd.url);
  await see(ben, ": approved by ana");
  await open(ana, "ana’s keys");
  await click(ana, "Add a device");
  await see(ana, "Copy the link");
  const laptop = await enrol(await newPerson(), await ana.locator("#link").inputValue());
  await open(laptop, "ana’s keys");
  const passkeyRow = laptop.getByRole("listitem").filter({ has: laptop.locator("[data-subject]", { hasText: "Passkey" }) });
  await passkeyRow.getByRole("button", { name: "Revoke" }).click();
  await laptop.getByRole("checkbox", { name: "in use here" }).check();
  await click(laptop, "Confirm");
  await see(laptop, "Revoked");
  await look(laptop, "keys");
  await see(ben, "0 of 2");
  await click(ana, "Sign in as ana with a passkey");
  await see(ana, "was revoked");
});
