// "Approve this and ones like it", with a browser's key on a desktop and with a passkey on a phone.

import assert from "node:assert/strict";
import { addAuthenticator, click, enrol, input, look, open, propose, see, status, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const [ana, ben, olga] = [await enrol(await newPerson(), input.ana), await newPerson(), await enrol(await newPerson(), input.olga)];
  const device = await addAuthenticator(ben);
  await enrol(ben, input.ben, "Create a passkey");

  for (const [page, task, width] of [[ana, "ticket-<b>7", 1100], [ben, "ticket-8", 360]]) {
    const refund = (order, amount, currency = "EUR") => propose("refund", { order, amount, currency }, { task });
    const [first, second] = [await refund("A-17", 250), await refund("B-2", 300)];
    await refund("C-3", 300, "USD");
    await page.goto(first.url);
    await click(page, "Approve this and ones like it");
    await see(page, `up to 5 calls of refund by the agent support in the task “${task}” that the rule large asks about, with Currency “EUR”, for 1,250 EUR in all, until`);
    await page.locator("#draft li").first().waitFor();
    assert.deepEqual(await page.locator("#draft li").allInnerTexts(), ["Refund 300 EUR on order B-2"]);
    await look(page, "standing-form");
    await page.setViewportSize({ width, height: 720 });

    const place = await page.locator("#command-proceed").boundingBox();
    await page.getByLabel("More uses").fill("");
    await see(page, "Give a whole number of uses");
    await page.getByLabel("More uses").fill("3");
    await page.keyboard.press("Enter");
    await see(page, "up to 3 calls");
    assert.deepEqual(await page.locator("#command-proceed").boundingBox(), place);
    const touches = await device.touches();
    await page.getByRole("button", { name: "Sign", exact: true }).dblclick();
    await status(page, "Done");
    assert.equal(await device.touches(), touches + Number(page === ben));

    await page.goto(second.url);
    await see(page, /A standing approval by (ana|ben) counted for it/);
    assert.equal((await refund("D-4", 210)).state, "succeeded");
  }

  await ana.goto(`${input.ana.split("/inbox")[0]}/inbox`);
  await open(ana, "Standing approvals");
  await see(ana, "2 of 3 used, for 510 EUR");
  assert.equal(await ana.locator("#entries li").count(), 1);
  await olga.goto(ana.url());
  assert.equal(await olga.locator("#entries li").count(), 2);
  await look(olga, "standing-list");
  await click(ana, "Revoke");
  await click(ana, "Confirm");
  await see(ana, "You have none in force");
  assert.equal((await propose("refund", { order: "E-5", amount: 210, currency: "EUR" }, { task: "ticket-<b>7" })).state, "awaiting_approval");
});
