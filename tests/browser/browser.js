// Starts Chromium for a test. With SCREENSHOTS set to a folder, `look` saves each page at two sizes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const input = JSON.parse(process.argv[2]);

export async function withBrowser(test) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  const faults = [];
  // Each person gets a profile of their own.
  const newPerson = async () => {
    const context = await browser.newContext({ viewport: { width: 1100, height: 720 }, timezoneId: "Asia/Kolkata", locale: "en-GB" });
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    return page;
  };
  try {
    await test(newPerson);
    assert.deepEqual(faults, []);
  } catch (error) {
    for (const page of browser.contexts().flatMap((context) => context.pages())) {
      console.error(`--- ${page.url()}\n${await page.locator("body").innerText({ timeout: 2000 }).catch(String)}`);
    }
    throw error;
  } finally {
    await browser.close();
  }
}

/** On the review page a verdict's name goes on to say how many actions it signs. */
const buttonName = (name) => (["Approve", "Send back", "Reject"].includes(name) ? new RegExp(`^${name}( \\d+ actions?)?$`) : name);

export const click = (page, name) => page.getByRole("button", { name: buttonName(name), exact: true }).click();
export const open = (page, name) => page.getByRole("link", { name }).first().click();
export const see = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();
export const status = (page, text) => page.locator("#status", { hasText: text }).waitFor();

export async function enrol(page, invite, way = "Create my key") {
  await page.goto(invite);
  await click(page, way);
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
  return page;
}

export async function vote(page, action, verdict, ending) {
  await page.goto(action.url);
  await click(page, verdict);
  await status(page, ending);
}

/** Gives the page a device with a fingerprint reader. */
export async function addAuthenticator(page) {
  const session = await page.context().newCDPSession(page);
  await session.send("WebAuthn.enable");
  const options = { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
  const device = await session.send("WebAuthn.addVirtualAuthenticator", { options });
  return {
    touches: async () => (await session.send("WebAuthn.getCredentials", device)).credentials[0].signCount,
    recognise: (isUserVerified) => session.send("WebAuthn.setUserVerified", { ...device, isUserVerified }),
  };
}

export async function propose(tool, args, more = {}) {
  const response = await fetch(`${input.gate}/v1/actions`, {
    method: "POST",
    headers: { Authorization: "Bearer token-support", "Idempotency-Key": crypto.randomUUID() },
    body: JSON.stringify({ tool, arguments: args, ...more }),
  });
  assert.equal(response.status, 201);
  return response.json();
}

export const refund = (order, amount, more) => propose("refund", { order, amount }, more);

/** Holds the page to WCAG 2.2 AA, light and dark, on a phone and on a desktop. */
export async function look(page, name) {
  await page.evaluate(axe.source);
  for (const [size, width] of [["phone", 360], ["desktop", 1100]]) {
    await page.setViewportSize({ width, height: 720 });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} overflows on a ${size}`);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const path = `${process.env.SCREENSHOTS}/${name}-${size}-${colorScheme}.png`;
      if (process.env.SCREENSHOTS) await page.screenshot({ path, fullPage: true });
      const rules = { runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], resultTypes: ["violations"], preload: false };
      const { violations } = await page.evaluate((options) => globalThis.axe.run(options), rules);
      const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
      assert.deepEqual(found, [], `${name}, ${size}, ${colorScheme}`);
    }
  }
}
