import assert from "node:assert/strict";
import { click, enrol, input, look, open, refund, see, status, withBrowser } from "./browser.js";
import { asOperator, asked, command, confirm, fitsSmall, row, said } from "./console-steps.js";

const button = (within, name) => within.getByRole("button", { name, exact: true });

await withBrowser(async (newPerson) => {
  const olga = await enrol(await newPerson(), input.olga);
  await open(olga, "Attention");
  const [lost, distorted] = [row(olga, "order lost"), row(olga, "order distorted")];
  await lost.filter({ hasText: /status 500.*ledger locked/s }).waitFor();
  assert.match(await olga.locator("#in_doubt li").first().textContent(), /order lost/);
  await look(olga, "attention-doubts");
  await fitsSmall(olga, "Attention");

  await lost.locator(".id").click();
  assert.equal(await olga.evaluate(() => String(getSelection())), input.lost);

  await command(olga, row(olga, "order by-hand"), "Acknowledge", "Finance paid it.");
  await said(olga, "The alarm is acknowledged");
  await olga.reload();
  await olga.locator("#alarm li:only-child", { hasText: "order alarmed" }).waitFor();

  await button(distorted, "What differs").click();
  await asked(olga, /Asked for: 20\s+At the tool: 21/);
  await click(olga, "Go back");

  await button(lost, "Resume").click();
  await asked(olga, "The call is not sent again");
  await confirm(olga, "Look again.");
  await said(olga, "to be read back");

  // The row above is dealt with by someone else, while the pointer rests on a button.
  const aimedAt = button(lost, "It happened");
  await aimedAt.hover();
  const before = await aimedAt.boundingBox();
  await asOperator("POST", `/actions/${input.alarmed}/acknowledge`, { reason: "It was paid by hand." });
  await olga.locator("#alarm").waitFor({ state: "detached" });
  assert.ok(Math.abs((await aimedAt.boundingBox()).y - before.y) < 2);

  await aimedAt.click();
  await asked(olga, "order lost");
  const dialog = olga.getByRole("dialog");
  await dialog.getByLabel("Reason").fill("It is on the statement.");
  await dialog.getByLabel("Result").fill('{"refund": ');
  await click(olga, "Confirm");
  await see(olga, "cannot be read as JSON");
  await dialog.getByLabel("Result").fill('{"refund": 3544790567247868102}');
  // A doubt can be resolved only once its last call's fence has run out.
  const resolving = async () => {
    const [response] = await Promise.all([olga.waitForResponse(/resolve$/), click(olga, "Confirm")]);
    return response.ok() || resolving();
  };
  await resolving();
  await said(olga, "recorded as done");

  // It is released while the dialog is open.
  const deferred = await refund("later", 250);
  await olga.reload();
  await button(row(olga, "order later"), "Cancel it").click();
  await asOperator("POST", `/actions/${deferred.id}/resume`, { reason: "It cannot wait." });
  await confirm(olga, "The customer withdrew.");
  await said(olga, "It was not cancelled");
  await open(olga, "Open the action that took its place");
  await status(olga, "Needs approval");
  assert.ok(!olga.url().includes(deferred.id));
  await command(olga, olga, "Cancel it", "The customer withdrew.");
  await status(olga, "Cancelled");
});
