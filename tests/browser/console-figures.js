import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { click, enrol, input, look, open, refund, see, withBrowser } from "./browser.js";
import { fitsSmall, row } from "./console-steps.js";

const total = (page, text) => page.locator("#total", { hasText: new RegExp(`^\\s*${text}`) }).waitFor();

await withBrowser(async (newPerson) => {
  const olga = await enrol(await newPerson(), input.olga);
  const formula = await refund("formula", 5, { task: '=HYPERLINK("x")' });

  await open(olga, "Overview");
  await see(olga, "4,215 of 5,000 EUR left");
  assert.match(await olga.locator(".ticks li").first().textContent(), /^\d+ \w{3} \d\d:30$/);
  await fitsSmall(olga, "Overview");
  for (const [tile, listed] of [["53 Done", "53 actions"], ["2 Stopped", "2 actions"], ["0 Await approval", "0 actions"], ["52 Need attention", "52 in all"]]) {
    await open(olga, tile);
    await total(olga, listed);
    await olga.goBack();
  }

  await open(olga, "Attention");
  await olga.locator("#deferred li:first-child", { hasText: "Refund 20 EUR" }).waitFor();
  await open(olga, "There are more");
  await olga.locator("#deferred li:last-child", { hasText: "Refund 71 EUR" }).waitFor();

  await open(olga, "Runs");
  await total(olga, "107 actions");
  await fitsSmall(olga, "Runs");
  await open(olga, "Blocked 1");
  await row(olga, "order too-large").locator(".why", { hasText: /\w/ }).waitFor();
  await look(olga, "runs-blocked");

  // The way back keeps the filter and the page, by the link, by Back and over a reload.
  await open(olga, "Done 53");
  await open(olga, "Next page");
  await see(olga, "order A-0");
  const view = olga.url();
  await open(olga, "order A-0");
  await olga.locator("#action").waitFor();
  await olga.reload();
  await open(olga, "←");
  await olga.waitForURL(view);
  await olga.getByLabel("State").selectOption("Failed");
  await click(olga, "Search");
  await total(olga, "0 actions");
  await olga.goBack();
  await total(olga, "53 actions");
  assert.equal(await olga.locator("select[name=state]").inputValue(), "succeeded");

  const [download] = await Promise.all([olga.waitForEvent("download"), open(olga, "Download as CSV")]);
  const lines = (await readFile(await download.path(), "utf8")).trim().split("\r\n");
  assert.equal(lines.length, 1 + 53);
  assert.match(lines[1], /\+05:30","succeeded".*"'=HYPERLINK\(""x""\)"/);

  // At any moment, the date in one of these is not that of UTC.
  const storageState = await olga.context().storageState();
  for (const timezoneId of ["Pacific/Kiritimati", "Pacific/Pago_Pago"]) {
    const abroad = await (await olga.context().browser().newContext({ timezoneId, storageState })).newPage();
    const day = new Date(formula.created_at).toLocaleDateString("sv", { timeZone: timezoneId });
    await abroad.goto(new URL("runs", view).href);
    await abroad.goto(new URL(`runs?q=formula&from=${day}&to=${day}`, view).href);
    await see(abroad, `Days are those of ${timezoneId}`);
    // A search that runs out of time says "1+".
    await total(abroad, "1\\+? action");
    assert.equal(Date.parse(await abroad.locator("#runs time").getAttribute("datetime")), Date.parse(formula.created_at));
  }
});
