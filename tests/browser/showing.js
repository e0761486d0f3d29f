// The page shows what will be sent, in the order that it has, and only to those who may see it.

import assert from "node:assert/strict";
import { enrol, input, look, open, propose, refund, see, vote, withBrowser } from "./browser.js";

/** Where each of these words is drawn. */
const placesOf = (locator, words) => locator.evaluate((element, words) => words.map((word) => {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (texts.nextNode() && !texts.currentNode.data.includes(word));
  const [range, at] = [new Range(), texts.currentNode.data.indexOf(word)];
  range.setStart(texts.currentNode, at);
  range.setEnd(texts.currentNode, at + word.length);
  return range.getBoundingClientRect().toJSON();
}), words);

async function assertLeftToRight(locator, words) {
  const lefts = (await placesOf(locator, words)).map(({ left }) => left);
  assert.deepEqual(lefts, lefts.toSorted((one, other) => one - other), words.join(" "));
}

await withBrowser(async (newPerson) => {
  const [ana, olga] = [await enrol(await newPerson(), input.ana), await enrol(await newPerson(), input.olga)];
  const sent = ana.locator("#arguments");
  const show = async (args) => ana.goto((await propose("write", args)).url);

  await ana.goto((await propose("transfer", { amount: 900, from: "דוד", to: "רות", account: "חשבון 4471 0023", dry_run: true })).url);
  await assertLeftToRight(ana.locator("h1"), ["900", "דוד", "→", "רות"]);
  await assertLeftToRight(sent.locator("tr", { hasText: "account" }), ["4471", "0023"]);
  await sent.locator("tr", { hasText: /speed\s*instant/ }).waitFor();
  await sent.locator("tr", { hasText: /dry_run.*Not sent/ }).waitFor();
  assert.equal(await sent.locator("tr", { hasText: /amount.*Not sent/ }).count(), 0);
  assert.ok(!(await ana.content()).includes("s3cret"));
  await look(ana, "request");

  const context = " unchanged line of the file, long enough to count for something\n".repeat(6);
  await show({ patch: `ש\n@@ -1 +1 @@\n${context}-limit = 100\n+limit = 25000\n${context}` });
  assert.equal(await sent.locator(".fold").count(), 0);
  await assertLeftToRight(sent.locator(".added"), ["+", "limit", "25000"]);
  assert.match(await sent.locator(".removed").evaluate((line) => getComputedStyle(line).fontFamily), /monospace/);
  await look(ana, "diff");

  const long = `${"x".repeat(237)}25000${"y".repeat(5000)}`;
  await show({ text: long });
  await sent.getByText("more characters are folded").click();
  assert.equal(await sent.locator(".fold + bdi").innerText(), long);

  await show({ l1: { l2: { l3: { l4: { l5: { l6: { l7: "deep" } } } } } } });
  const indents = (await placesOf(sent.locator("table"), ["l4", "l5", "l6", "l7"])).map(({ left }) => left);
  assert.equal(new Set(indents).size, 4);

  await show({ lines: "one\r\ntwo\r\n", family: "👨\u200d👩\u200d👧", persian: "می\u200cخواهم" });
  assert.equal(await ana.locator(".cautions, mark").count(), 0);
  await show({ payee: "acme ", iban: "DE\u00a01" });
  await see(ana, "an unusual space");
  assert.equal(await sent.locator("td mark").count(), 2);

  const letter = (sum) => `${"Dear customer, thank you. ".repeat(200)}We owe you ${sum} EUR. ${"Kind regards. ".repeat(200)}`.trim();
  const parent = await propose("write", { to: "ana", amount: 1, letter: letter(25) });
  await vote(ana, parent, "Send back", "Sent back");
  const child = await propose("transfer", { to: "ana", amount: 1, letter: letter(2500) }, { replaces: parent.id });
  await open(ana, "Open that action");
  await ana.waitForURL(child.url);
  assert.deepEqual(await ana.locator("#changes del").allInnerTexts(), ["write", "25"]);
  assert.deepEqual(await ana.locator("#changes ins").allInnerTexts(), ["transfer", "2500"]);
  await look(ana, "changes");
  await ana.locator("#changes a").click();
  await ana.waitForURL(parent.url);

  // Neither of these asked for approval, so they are not an approver's to see.
  await refund("salary", 40, { task: "payroll" });
  const returned = await refund("bonus", 0, { task: "payroll" });
  const asked = await refund("travel", 250, { task: "payroll", replaces: returned.id });
  await Promise.all([ana.goto(asked.url), olga.goto(asked.url)]);
  assert.doesNotMatch(await ana.content(), /salary|bonus/);
  await olga.locator("#earlier", { hasText: "salary" }).waitFor();
  await olga.locator("#changes", { hasText: "bonus" }).waitFor();
});
