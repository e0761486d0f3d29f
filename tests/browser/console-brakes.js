import assert from "node:assert/strict";
import { click, enrol, input, look, open, refund, see, status, withBrowser } from "./browser.js";
import { asOperator, asked, confirm, fitsSmall, row, said } from "./console-steps.js";

const brakesOn = async () => (await asOperator("GET", "/brakes")).items;
const banner = (page, text) => page.locator("#banner", { hasText: text }).waitFor();

await withBrowser(async (newPerson) => {
  const [olga, zed] = [await enrol(await newPerson(), input.olga), await enrol(await newPerson(), input.zed)];
  await open(zed, "Brakes");
  await see(zed, "No brake is on");
  assert.deepEqual(await zed.getByLabel("Kind").locator("option").allTextContents(), ["Kill switch", "Hold"]);

  // Enter, and then Enter or Escape, sets nothing.
  await open(olga, "Brakes");
  const form = olga.locator("#set-brake");
  await form.getByLabel("Also cancel").check();
  await form.getByLabel("Reason").fill("A slip");
  await olga.keyboard.press("Enter");
  await asked(olga, /For everything.*2 unsent actions will be cancelled/s);
  await look(olga, "brake-question");
  await olga.keyboard.press("Enter");
  await olga.getByRole("dialog").waitFor({ state: "hidden" });
  await click(olga, "Set the brake");
  await asked(olga, "For everything");
  await olga.keyboard.press("Escape");
  await olga.getByRole("dialog").waitFor({ state: "hidden" });
  assert.deepEqual(await brakesOn(), []);

  // A task's stray space is dropped, and the notice goes when someone else lifts the brake.
  await form.getByLabel("Also cancel").uncheck();
  await form.getByLabel("Task").fill("night-run ");
  await click(olga, "Set the brake");
  await asked(olga, "check the task's name");
  await confirm(olga);
  await see(olga, "The brake is on.");
  await row(olga, "for the task night-run").waitFor();
  assert.equal((await refund("B-1", 5, { task: "night-run" })).code, "brake.engaged");
  await asOperator("DELETE", `/brakes/${(await brakesOn())[0].id}`);
  await olga.locator("#in-flight").waitFor({ state: "hidden" });

  // A refusal shows no success.
  await form.getByLabel("Reason").fill("Too late");
  await form.getByLabel("Until").fill("2020-01-01T00:00");
  await click(olga, "Set the brake");
  await click(olga, "Confirm");
  await see(olga, "has already passed");
  assert.ok(await olga.locator("#in-flight").isHidden());
  await click(olga, "Go back");

  // The kill switch stays in front of a newer brake, and leaves the banner when its time is up.
  const stop = await asOperator("POST", "/brakes", { outcome: "BLOCK", reason: "The bank is down. ".repeat(100) });
  await asOperator("POST", "/brakes", { outcome: "REQUIRE_APPROVAL", approval: "legal", tool: "lookup", reason: "An audit" });
  await olga.reload();
  await banner(olga, /The kill switch is on for everything.*2 brakes are on/s);
  await fitsSmall(olga, "Brakes", async () => assert.ok((await olga.locator("#banner").boundingBox()).height < 568 / 2));
  await asOperator("DELETE", `/brakes/${stop.id}`);
  await asOperator("POST", "/brakes", { outcome: "BLOCK", reason: "A moment", until: new Date(Date.now() + 8000).toISOString() });
  await banner(olga, "A moment");
  await banner(olga, "A brake demands approval");

  await click(olga, "Lift");
  await asked(olga, "go on waiting for their votes");
  await confirm(olga);
  await said(olga, "That brake was lifted");
  await see(olga, "No brake is on");

  // Resume could do nothing for an action that a brake holds.
  await form.getByLabel("Kind").selectOption("Hold");
  await form.getByLabel("Reason").fill("Checking the books");
  await click(olga, "Set the brake");
  await asked(olga, "2 unsent actions will be held");
  await confirm(olga);
  await olga.goto((await refund("held", 5)).url);
  await status(olga, "Not sent yet");
  assert.deepEqual(await olga.locator(".commands button").allTextContents(), ["It happened", "Cancel it"]);
  await olga.goBack();
  await see(olga, "A hold is on for everything");
  assert.equal(await form.getByLabel("Reason").inputValue(), "");
});
