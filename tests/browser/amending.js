// Changing an action and approving the result, with a browser's key on a desktop and with a passkey on a phone.

import assert from "node:assert/strict";
import { addAuthenticator, click, enrol, input, look, propose, see, status, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const [ana, ben] = [await enrol(await newPerson(), input.ana), await newPerson()];
  await addAuthenticator(ben);
  await enrol(ben, input.ben, "Create a passkey");

  for (const [page, width] of [[ana, 1100], [ben, 360]]) {
    const action = await propose("refund", { order: "A-17", amount: 250, currency: "EUR", memo: "\nLine one\r\nLine two" });
    await page.goto(action.url);
    await click(page, "Change it…");
    await see(page, "Nothing would change");
    await page.getByLabel("Tags").fill("[1,");
    await see(page, "Tags cannot be read");
    await page.getByLabel("Tags").fill("[3544790567247868102]");
    await page.getByLabel("Amount").fill("-5");
    await see(page, "The arguments are not valid");
    await page.getByLabel("Amount").fill("80.50");
    await page.getByLabel("Currency").selectOption("USD");
    await page.locator("#command").getByLabel("Note").fill("Only one item");
    await see(page, "Amount is now 80.5");
    await see(page, "Currency was \"EUR\"");
    assert.equal(await page.locator("#draft .good").count(), 3);
    await look(page, "amend-form");
    await page.setViewportSize({ width, height: 720 });

    await page.getByRole("button", { name: "Sign the change" }).dblclick();
    await page.locator(".amended", { hasText: "changed amount from 250 to 80.5" }).waitFor();
    assert.notEqual(page.url(), action.url);
    await status(page, "Needs approval");
    await look(page, "amend-successor");
    await page.setViewportSize({ width, height: 720 });
    await click(page, "Approve");
    await status(page, "Done");
    await page.goBack();
    await page.getByRole("heading", { name: "Inbox" }).waitFor();
  }
});
