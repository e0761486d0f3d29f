import { click, enrol, input, look, open, refund, see, status, withBrowser } from "./browser.js";
import { command, confirm, row } from "./console-steps.js";

await withBrowser(async (newPerson) => {
  const [olga, stranger] = [await enrol(await newPerson(), input.olga), await enrol(await newPerson(), input.zed)];
  for (const [page, text] of [["Overview", "No action has ended"], ["Attention", "Nothing is stuck"], ["Runs", "No action matches"], ["Brakes", "No brake is on"]]) {
    await open(stranger, page);
    await see(stranger, text);
    await look(stranger, `${page.toLowerCase()}-empty`);
  }

  await open(olga, "Attention");
  await see(olga, "In doubt");
  await look(olga, "attention");
  await row(olga, "order lost-1").getByRole("button", { name: "It happened" }).click();
  await look(olga, "dialog");
  await click(olga, "Go back");
  await command(olga, row(olga, "order lost-1"), "It happened", "It is on the statement.");
  await command(olga, row(olga, "order lost-2"), "It did not happen", "The bank has nothing.");
  await command(olga, row(olga, "order later"), "Resume", "It cannot wait.");
  await command(olga, row(olga, "order soon"), "Cancel it", "The customer withdrew.");
  await see(olga, "Nothing is stuck");

  await open(olga, "Brakes");
  await olga.getByLabel("Tool").selectOption("refund");
  await olga.locator("#set-brake").getByLabel("Reason").fill("Refunds look wrong");
  await click(olga, "Set the brake");
  await confirm(olga);
  await olga.locator("#banner", { hasText: "The kill switch is on for the tool refund" }).waitFor();
  await look(olga, "brakes");
  await olga.goto((await refund("braked", 5)).url);
  await status(olga, "Blocked");
  await open(olga, "See the brakes");
  await command(olga, olga, "Lift");
  await olga.locator(".banner").waitFor({ state: "detached" });

  await open(olga, "Runs");
  await open(olga, "Next page");
  await see(olga, "order lost-1");
  await look(olga, "runs");
  await olga.getByLabel("State").selectOption("Cancelled");
  await click(olga, "Search");
  await olga.locator(".rows li:only-child", { hasText: "order soon" }).waitFor();

  await open(olga, "Overview");
  await olga.getByRole("link", { name: "53 Done" }).waitFor();
  await olga.locator("#waits .meter", { hasText: /Under 1 min\s*1/ }).waitFor();
  await look(olga, "overview");
});
