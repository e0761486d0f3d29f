// The approver sees what the gate looked up, and old beside new after a change.

import assert from "node:assert/strict";
import { enrol, input, look, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const ana = await enrol(await newPerson(), input.ana);
  await ana.goto(input.changed);
  const facts = ana.locator("#looked-up");
  await facts.locator("tr", { hasText: /Left to refund\s*Was 300\s*Now 280/ }).waitFor();
  await facts.locator("tr", { hasText: /Order views\s*May change\s*7/ }).waitFor();
  assert.equal(await facts.locator("b").count(), 0);
  assert.match(await facts.innerText(), /<b>kim<\/b>/);
  await ana.getByText("the voting has started over").waitFor();
  await ana.getByText("4,750 after this").waitFor();
  await look(ana, "facts");

  await ana.goto(input.changed.replace("actions/", "review?ids="));
  await ana.locator("tr", { hasText: /Left to refund\s*Was 300\s*Now 280/ }).waitFor();
  assert.equal(await ana.locator(".include").isChecked(), false);
  await look(ana, "facts-review");

  // A tick is for the decision that was read.
  await ana.locator(".include").check();
  await fetch(input.shrink, { method: "POST" });
  await ana.locator("tr", { hasText: /Left to refund\s*Was 280\s*Now 260/ }).waitFor();
  assert.equal(await ana.locator(".include").isChecked(), false);
  await ana.reload();
  await ana.getByRole("button", { name: "Approve 0 actions" }).waitFor();
});
