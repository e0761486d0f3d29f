// A tick belongs to an action, whatever becomes of the rows around it.

import assert from "node:assert/strict";
import { click, enrol, input, look, refund, see, vote, withBrowser } from "./browser.js";

const box = (page, order) => page.getByRole("checkbox", { name: `order ${order}` });
const ticks = (page, orders) => Promise.all(orders.map((order) => box(page, order).isChecked()));

await withBrowser(async (newPerson) => {
  const [ana, ben] = [await enrol(await newPerson(), input.ana), await enrol(await newPerson(), input.ben)];
  const inbox = ana.url();
  const actions = {};
  for (const order of ["A1", "B2", "C3", "D4", "E5", "F6"]) actions[order] = await refund(order, 250);

  await box(ana, "B2").check();
  await ana.getByRole("link", { name: "order A1" }).click();
  await click(ana, "Reject");
  await see(ana, "ana rejected it");
  await ana.goBack();
  assert.deepEqual(await ticks(ana, ["B2", "C3"]), [true, false]);
  await ana.reload();
  assert.deepEqual(await ticks(ana, ["B2", "C3"]), [true, false]);

  await vote(ben, actions.B2, "Reject", "Rejected");
  await see(ana, "1 not in this list");
  await click(ana, "Review together");
  await see(ana, "There is nothing here for you to sign");

  await ana.goto(inbox);
  await click(ana, "Review together");
  await see(ana, "4 ticked");
  await box(ana, "D4").uncheck();
  await box(ana, "E5").uncheck();
  await ana.locator("article", { hasText: "order C3" }).getByRole("link", { name: "Open its page" }).click();
  await click(ana, "Approve");
  await see(ana, "You have approved this");
  for (const comeBack of [() => ana.goBack(), () => ana.reload()]) {
    await comeBack();
    await ana.getByRole("button", { name: "Approve 1 action", exact: true }).waitFor();
    assert.deepEqual(await ticks(ana, ["D4", "E5", "F6"]), [false, false, true]);
  }
  await ana.locator("#names", { hasText: "order F6" }).waitFor();

  await ana.getByLabel("Note").fill("Checked with the bank");
  await click(ana, "Approve");
  await see(ana, "Review 2 actions");
  assert.equal(await ana.getByLabel("Note").inputValue(), "");

  await box(ana, "D4").check();
  await box(ana, "E5").check();
  await click(ana, "Reject");
  await see(ana, "Reject 2 actions?");
  await look(ana, "reject-many");
  await ana.keyboard.press("Enter");
  await ana.getByRole("dialog").waitFor({ state: "hidden" });
  assert.deepEqual(await ticks(ana, ["D4", "E5"]), [true, true]);
  await click(ana, "Reject");
  await click(ana.getByRole("dialog"), "Reject");
  await ana.waitForURL(/signed=/);
  await see(ana, "2 rejected, 2 still waiting for approval.");

  await ben.goto(inbox);
  await click(ben, "Review together");
  const approved = ben.locator("article", { hasText: "order F6" });
  for (const text of ["1 of 2", "Checked with the bank", /Expires in \d+/, "5,000 of 5,000"]) await see(approved, text);
});
