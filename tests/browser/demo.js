import { click, input, look, withBrowser } from "./browser.js";

await withBrowser(async (newPerson) => {
  const you = await newPerson();
  await you.goto(input);
  await click(you, "Create my key");
  await you.getByText("approved by script").waitFor();
  await look(you, "demo");
  await click(you, "Approve");
  await you.locator("#status", { hasText: "Done" }).waitFor();
});
