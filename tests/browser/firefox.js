// The inbox's main path in a stock Firefox. Playwright drives only its own build, so this uses Puppeteer, over WebDriver BiDi.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

const input = JSON.parse(process.argv[2]);
const PATIENCE_MS = 60_000;

/** Waits for an element that shows the text. With `isPressable`, until it would take a press: one that has just appeared does not. */
function find(page, selector, text, isPressable = false) {
  const look = (selector, text, isPressable) => {
    const found = [...document.querySelectorAll(selector)].find((it) => it.checkVisibility() && it.innerText.includes(text));
    if (!found || !isPressable) return found;
    found.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = found.getClientRects()[0];
    const isReady = document.readyState === "complete" && !found.disabled;
    return isReady && found.contains(document.elementFromPoint(x + width / 2, y + height / 2)) && found;
  };
  return page.waitForFunction(look, { polling: 50 }, selector, text, isPressable).catch(async (cause) => {
    throw new Error(`No ${selector} with "${text}" at ${page.url()}:\n${await page.evaluate(() => document.body.innerText)}`, { cause });
  });
}

const press = async (page, selector, text) => (await find(page, selector, text, true)).click();
const follow = (page, selector, text) => Promise.all([page.waitForNavigation(), press(page, selector, text)]);

const executablePath = process.env.FIREFOX ?? execFileSync("which", ["firefox-esr"], { encoding: "utf8" }).trim();
const browser = await puppeteer.launch({ browser: "firefox", executablePath, timeout: PATIENCE_MS, defaultViewport: { width: 1100, height: 720 } });
try {
  const faults = [];
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.message));

  await page.goto(input.ben);
  await follow(page, "button", "Create my key");
  await find(page, "h1", "Inbox");

  await follow(page, "a", "disputed-1");
  await press(page, "button", "Approve");
  await find(page, "#status", "Done");

  await follow(page, "a", "← Inbox");
  await follow(page, "a", "disputed-2");
  await press(page, "#note", "");
  await page.keyboard.type(input.note);
  await press(page, "button", "Reject");
  await find(page, "#status", "Rejected");

  await follow(page, "a", "← Inbox");
  await find(page, "main", "Nothing needs your approval");
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
