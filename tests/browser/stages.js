// The chain of stages on the page, for each of its people in turn.

import assert from "node:assert/strict";
import { click, enrol, input, look, refund, see, status, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const [ana, ben] = [await enrol(await newPerson(), input.ana), await enrol(await newPerson(), input.ben)];
  const action = await refund("A-17", 5);
  await ana.goto(action.url);
  await see(ana, "It is not your turn yet");
  await ana.locator(".needs li", { hasText: /0 of 1\s*from legal\s*Their turn/ }).waitFor();
  await ana.locator(".needs li", { hasText: /then from ana, as owner\s*After legal/ }).waitFor();
  assert.equal(await ana.locator("#approve").count(), 0);
  await look(ana, "stages-early");

  await ben.goto(action.url);
  await click(ben, "Approve");
  await ana.locator(".needs li", { hasText: /then from ana, as owner\s*Their turn/ }).waitFor();
  await look(ana, "stages-turn");
  await ana.setViewportSize({ width: 360, height: 720 });
  await click(ana, "Approve");
  await status(ben, "Done");
});
