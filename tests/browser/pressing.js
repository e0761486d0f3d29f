// Playwright's own click waits until a press would land. Other scripts, and people, go by what is visible and enabled.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { enrol, input, refund, see, status, withBrowser } from "./browser.js";
import { asked, row } from "./console-steps.js";

/** Waits until the control is visible, and enabled or not as wanted, and gives its middle. */
async function middleOf(page, selector, isEnabled) {
  const find = ({ selector, isEnabled }) => {
    const control = document.querySelector(selector);
    if (!control?.checkVisibility({ visibilityProperty: true }) || control.disabled === isEnabled) return null;
    control.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = control.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  };
  return (await page.waitForFunction(find, { selector, isEnabled })).jsonValue();
}

const press = async (page, selector) => page.mouse.click(...(await middleOf(page, selector, true)));

await withBrowser(async (newPerson) => {
  const [ben, olga] = [await enrol(await newPerson(), input.ben), await enrol(await newPerson(), input.olga)];

  // Controls that an update brings in.
  const first = await refund("disputed-1", 20);
  await press(ben, `#a${first.id} input`);
  await see(ben, "1 ticked");
  await press(ben, "#review");
  await ben.waitForURL(/review/, { waitUntil: "commit" });
  await press(ben, "[data-verdict=approve]");
  await see(ben, "1 done");

  // A page whose script comes late.
  const second = await refund("disputed-2", 20);
  await ben.route("**/voting.js", (route) => sleep(1000).then(() => route.fallback()));
  await ben.goto(second.url, { waitUntil: "commit" });
  await press(ben, "#approve");
  await status(ben, "Done");
  await ben.unroute("**/voting.js");

  // The page's clock stands still, so the button stays as it is when the page has just appeared.
  const third = await refund("disputed-3", 20);
  await ben.clock.install();
  await ben.clock.pauseAt(Date.now() + 60_000);
  await ben.goto(third.url);
  await ben.mouse.click(...(await middleOf(ben, "#approve", false)));
  await see(ben, /“Approve”.*was ignored/);
  await ben.keyboard.press("a");
  await ben.keyboard.press("Enter");
  await ben.clock.resume();
  await status(ben, "Done");

  // What lay under a dialog takes no second tap, and then takes a press again.
  await refund("expiring", 250, { expires_in: 1800 });
  await olga.goto(`${olga.url()}/attention`);
  const cancel = "li .danger";
  await press(olga, cancel);
  await asked(olga, "order expiring");
  await olga.mouse.dblclick(...(await middleOf(olga, "#command-back", true)));
  await press(olga, cancel);
  await asked(olga, "order expiring");
  await olga.getByRole("dialog").getByLabel("Reason").fill("It is not needed.");
  await press(olga, "#command-proceed");
  await row(olga, "order expiring").waitFor({ state: "detached" });
  assert.match(olga.url(), /attention$/);
});
