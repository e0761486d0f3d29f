// Starts Chromium for a test. With SCREENSHOTS set to a folder, `look` saves each page at two sizes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export const input = JSON.parse(process.argv[2]);

export async function withBrowser(test) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  const faults = [];
  // Each person gets a profile of their own.
  const newPerson = async () => {
    const page = await (await browser.newContext({ viewport: { width: 1100, height: 720 } })).newPage();
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    return page;
  };
  try {
    await test(newPerson);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

export const click = (page, name) => page.getByRole("button", { name, exact: true }).click();

export async function look(page, name) {
  for (const [size, width, colorScheme] of [["phone", 360, "dark"], ["desktop", 1100, "light"]]) {
    await page.setViewportSize({ width, height: 720 });
    await page.emulateMedia({ colorScheme });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} overflows on a ${size}`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${size}.png`, fullPage: true });
  }
}
