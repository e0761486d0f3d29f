// After a restore. Three actions of a tool that cannot be asked were on hold for maintenance when the copy was made.

import assert from "node:assert/strict";
import { click, enrol, input, look, open, see, withBrowser } from "./browser.js";
import { asOperator, asked, command, confirm, fitsSmall, row, said } from "./console-steps.js";

await withBrowser(async (newPerson) => {
  const olga = await enrol(await newPerson(), input.olga);
  await open(olga, "See the brakes");
  await command(olga, row(olga, "Maintenance"), "Lift");
  await row(olga, "Maintenance").waitFor({ state: "detached" });
  await click(olga, "Lift");
  await asked(olga, "even if it has run before");
  await click(olga, "Go back");

  await open(olga, "See the recovery");
  await row(olga, input.unsent).filter({ hasText: "Its tool cannot be asked" }).waitFor();
  await look(olga, "recovery");
  await fitsSmall(olga, "Recovery");

  await row(olga, input.paid).getByRole("link").click();
  await open(olga, "← Recovery");
  await click(row(olga, input.paid), "It happened");
  await asked(olga, input.paid);

  // The session ends while the reason is being written.
  await olga.getByRole("dialog").getByLabel("Reason").fill("It is on the statement.");
  const cookies = await olga.context().cookies();
  await olga.context().clearCookies();
  await asOperator("POST", "/brakes", { outcome: "HOLD", task: "another", reason: "A change", until: new Date(Date.now() + 3000) });
  await see(olga, "Your session has ended");
  await olga.context().addCookies(cookies);
  await confirm(olga);
  await said(olga, "recorded as done");
  await command(olga, row(olga, input.withdrawn), "Cancel it", "The customer withdrew.");
  await said(olga, "cancelled");
  await olga.reload();
  assert.deepEqual(await olga.locator("#undecided .id").allTextContents(), [input.unsent]);

  await click(olga, "Lift the hold");
  await asked(olga, "Actions are still left to decide");
  await confirm(olga);
  await see(olga, "The hold has been lifted");
  await see(olga, "Nothing is left to decide");
  await olga.locator(".banner").waitFor({ state: "detached" });
  await look(olga, "recovery-over");
});
