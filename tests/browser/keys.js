import assert from "node:assert/strict";
import { click, enrol, input, look, open, see, withBrowser } from "./browser.js";

const row = (page, name) => page.locator("#keys li").filter({ has: page.locator("[data-subject]", { hasText: name }) });

async function nameOwnKey(page, name) {
  await open(page, "audrey’s keys");
  await page.locator("#keys li", { hasText: "In use here" }).getByRole("button", { name: "Rename" }).click();
  await page.locator("#key-name").fill(name);
  await page.keyboard.press("Enter");
  await row(page, name).waitFor();
}

async function addDevice(page, device, name) {
  await page.reload();
  await page.setViewportSize({ width: 320, height: 568 });
  await click(page, "Add a device");
  const code = page.getByRole("img", { name: "QR code" });
  await code.waitFor();
  const { y, height } = await code.boundingBox();
  assert.ok(y > -1 && y + height < 569, "the whole code is on the screen");
  assert.match(await page.locator("#qr-code path").getAttribute("d"), /^M4 4h1v1h-1z/);
  await enrol(device, await page.locator("#link").inputValue());
  await nameOwnKey(device, name);
  return device;
}

await withBrowser(async (newPerson) => {
  const laptop = await enrol(await newPerson(), input.audrey);
  await nameOwnKey(laptop, "<b>Laptop</b>");

  // Enter does not take a last key.
  await click(laptop, "Revoke");
  await see(laptop, "It is your last key");
  await laptop.locator("#command").getByText("<b>Laptop</b>").waitFor();
  await laptop.keyboard.press("Enter");
  await laptop.locator("#command").waitFor({ state: "hidden" });
  await laptop.reload();
  await see(laptop, "In use here");

  const phone = await addDevice(laptop, await newPerson(), "Phone");
  const tablet = await addDevice(laptop, await newPerson(), "Tablet");
  await look(laptop, "keys-new-device");

  // The link is a secret, so Back does not bring it up again.
  await open(laptop, "Keyturn");
  await laptop.getByRole("heading", { name: "Inbox" }).waitFor();
  await laptop.goBack();
  await row(laptop, "Tablet").getByText("added from “<b>Laptop</b>”").waitFor();
  assert.equal(await laptop.locator("#offer").isVisible(), false);

  await phone.reload();
  await row(phone, "Laptop").getByRole("button", { name: "Revoke" }).click();
  await see(phone, "The 2 keys that were added from it");
  await phone.getByRole("checkbox", { name: /Phone.*in use here/ }).check();
  await look(phone, "keys-revoke");
  await click(phone, "Confirm");
  await row(phone, "Tablet").getByText("Revoked").waitFor();
  // Its page notices by itself.
  await tablet.getByRole("heading", { name: "Sign in" }).waitFor();
});
