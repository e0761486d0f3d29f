// What the console's tests share.

import assert from "node:assert/strict";
import { click, input } from "./browser.js";

export const row = (page, text) => page.getByRole("listitem").filter({ hasText: text });
export const said = (page, text) => page.locator("#said", { hasText: text }).waitFor();

/** Waits for a dialog with these words, and checks that its safe answer has the focus. */
export async function asked(page, text) {
  await page.getByRole("dialog").filter({ hasText: text }).waitFor();
  assert.equal(await page.locator(":focus").textContent(), "Go back");
}

export async function confirm(page, reason) {
  if (reason) await page.getByRole("dialog").getByLabel("Reason").fill(reason);
  await click(page, "Confirm");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
}

export async function command(page, within, name, reason) {
  await within.getByRole("button", { name, exact: true }).click();
  await confirm(page, reason);
}

/** What another operator does meanwhile. */
export async function asOperator(method, path, body) {
  const response = await fetch(`${input.gate}/v1${path}`, { method, headers: { Authorization: "Bearer token-olga" }, body: JSON.stringify(body) });
  assert.ok(response.ok, `${method} ${path}: ${response.status}`);
  return response.json().catch(() => ({}));
}

/** On the narrowest phone, with text at twice its size. */
export async function fitsSmall(page, name, check = async () => {}) {
  const size = page.viewportSize();
  await page.setViewportSize({ width: 320, height: 568 });
  await page.evaluate(() => (document.documentElement.style.fontSize = "200%"));
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} overflows`);
  await check();
  await page.evaluate(() => (document.documentElement.style.fontSize = ""));
  await page.setViewportSize(size);
}
