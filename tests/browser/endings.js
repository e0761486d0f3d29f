// Whatever comes of a vote is said where the voter is looking. The tool refuses two calls, and distorts the third.

import assert from "node:assert/strict";
import { click, enrol, input, look, open, propose, refund, see, status, vote, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const [ana, ben] = [await enrol(await newPerson(), input.ana), await enrol(await newPerson(), input.ben)];
  const inbox = ben.url();
  /** Ben alone decides these. */
  const disputed = (name) => refund(`disputed-${name}`, 20);

  await ben.setViewportSize({ width: 360, height: 640 });
  await vote(ben, await disputed("alone"), "Approve", "Failed");
  const { y, height } = await ben.locator("#ending", { hasText: "Failed" }).boundingBox();
  assert.ok(y + height > 0 && y < 640, "the failure is on the screen");
  assert.equal(await ben.locator(".good").count(), 0);

  for (const name of ["one", "two", "three"]) await disputed(name);
  await ben.goto(inbox);
  await click(ben, "Review together");
  await click(ben, "Approve");
  await see(ben, "1 done, 1 failed, 1 in doubt.");
  await look(ben, "batch-ended");
  await ben.reload();
  await ben.locator("#tally li", { hasText: "in doubt" }).getByRole("link").click();
  await ben.locator("#doubt", { hasText: "with status 201" }).waitFor();
  await ben.locator("#doubt .id").click();
  assert.equal(await ben.evaluate(() => String(getSelection())), ben.url().split("/").pop());

  await ana.goto((await propose("refund", { order: "brief", amount: 250 }, { expires_in: 2 })).url);
  await status(ana, "Expired");
  assert.doesNotMatch(await ana.locator("main").innerText(), /awaiting_|\dT\d\d:/);

  // The vote arrives, and its answer is lost.
  await ben.goto((await disputed("unanswered")).url);
  await ben.route("**/votes", async (route) => (await route.fetch(), route.abort()), { times: 1 });
  await click(ben, "Approve");
  await status(ben, "Done");
  await ben.locator("#problem").waitFor({ state: "hidden" });

  await ben.route("**/sign-out", (route) => route.abort(), { times: 1 });
  await click(ben, "Sign out");
  await see(ben, "You are still signed in");

  await ana.goto((await refund("late", 250)).url);
  await ana.getByLabel("Note").fill("A long thought");
  await ana.context().clearCookies();
  await click(ana, "Approve");
  await see(ana, "Your vote was not counted. Your session has ended");
  await ana.reload();
  await click(ana, "Sign in as ana");
  await status(ana, "Needs approval");
  await ana.waitForLoadState();
  assert.equal(await ana.getByLabel("Note").inputValue(), "A long thought");

  for (let order = 0; order < 100; order += 1) await refund(`filler-${order}`, 250, { expires_in: 600 });
  await ana.goto(inbox);
  await open(ana, "Next page");
  await open(ana, "order late");
  await click(ana, "Reject");
  await status(ana, "Rejected");
  await open(ana, "← Inbox");
  await see(ana, "Nothing is left on this page");
});
