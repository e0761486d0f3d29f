// Getting around: many tabs, the next action, the way back, and a small screen with large text.

import assert from "node:assert/strict";
import { click, enrol, input, open, refund, see, vote, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const [ana, ben] = [await enrol(await newPerson(), input.ana), await enrol(await newPerson(), input.ben)];
  const olga = await enrol(await newPerson(), input.olga);
  const inbox = ana.url();
  const actions = [];
  for (const order of ["red-1", "red-2", "blue-3", "blue-4"]) actions.push(await refund(order, 250));

  // A tab that had to wait for another's connection would take most of a minute.
  const tabs = [];
  while (tabs.length < 8) {
    tabs.push(await ana.context().newPage());
    await tabs.at(-1).goto(inbox, { timeout: 15_000 });
  }
  await vote(ben, actions.pop(), "Reject", "Rejected");
  for (const tab of tabs.toReversed()) {
    await tab.getByRole("link", { name: "Waiting for me 3" }).waitFor();
    await tab.close();
  }

  await ana.goto(`${inbox}?q=red&tool=refund`);
  await open(ana, "order red-1");
  await ana.waitForURL(actions[0].url);
  for (const action of [...actions.slice(1), actions[0]]) {
    await open(ana, "Next for you");
    await ana.waitForURL(action.url);
  }
  await ana.reload();
  await open(ana, "← Inbox");
  await ana.waitForURL(`${inbox}?q=red&tool=refund`);

  await click(ana, "Review together");
  await see(ana, "2 ticked");
  await ana.getByRole("checkbox", { name: "order red-2" }).uncheck();
  await open(ana, "Open its page");
  await open(ana, "← Review");
  await see(ana, "1 ticked");
  const review = ana.url();
  await open(ana, "← Inbox");
  await ana.waitForURL(`${inbox}?q=red&tool=refund`);

  await olga.goto(`${inbox}/runs?q=blue`);
  await open(olga, "order blue-3");
  await open(olga, "← Runs");
  await olga.waitForURL(/runs\?q=blue/);

  for (const [page, url] of [[ana, inbox], [ana, review], [ana, actions[0].url], [olga, actions[0].url]]) {
    await page.setViewportSize({ width: 320, height: 568 });
    await page.goto(url);
    await page.evaluate(() => (document.documentElement.style.fontSize = "200%"));
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${url} overflows`);
  }
});
