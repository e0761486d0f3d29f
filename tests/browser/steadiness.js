// What is under a finger or a pointer stays there, or nothing takes its place.

import assert from "node:assert/strict";
import { enrol, input, refund, see, vote, withBrowser } from "./browser.js";

async function middleOf(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

await withBrowser(async (newPerson) => {
  const [ana, ben] = [await enrol(await newPerson(), input.ana), await enrol(await newPerson(), input.ben)];
  const actions = [];
  for (const order of ["A1", "B2", "C3", "D4"]) actions.push(await refund(order, 250));
  const row = (order) => ana.getByRole("listitem").filter({ hasText: `order ${order}` });

  await row("D4").waitFor();
  await row("C3").getByRole("checkbox").hover();
  const aim = await middleOf(row("C3").getByRole("checkbox"));
  await vote(ben, actions[0], "Reject", "Rejected");
  await row("A1").waitFor({ state: "detached" });
  assert.ok(Math.abs((await middleOf(row("C3").getByRole("checkbox"))).y - aim.y) < 2, "the row stays under the pointer");
  await vote(ben, actions[2], "Reject", "Rejected");
  await row("C3").waitFor({ state: "detached" });
  assert.ok((await row("D4").boundingBox()).y > aim.y, "no other row takes its place");

  await ana.setViewportSize({ width: 360, height: 640 });
  await ana.goto(actions[1].url);
  const approve = ana.getByRole("button", { name: "Approve" });
  await approve.hover();
  const finger = await middleOf(approve);
  await ana.mouse.click(finger.x, finger.y);
  await see(ana, "You have approved this");
  assert.equal(await ana.evaluate(({ x, y }) => document.elementFromPoint(x, y).id, finger), "own-vote");
});
