import { addAuthenticator, click, enrol, input, look, open, see, withBrowser } from "./browser.js";

/** The gate enrols the key, and then the connection is gone until the returned function is called. */
async function loseTheAnswer(page) {
  let isDown = false;
  await page.route("**/inbox/**", async (route) => {
    const request = route.request();
    if (!isDown && request.method() === "POST" && request.url().endsWith("/enrol")) {
      const headers = { "Keyturn-Csrf": "none" };
      await fetch(`${input.gate}/inbox/enrol`, { method: "POST", headers, body: request.postData() });
      isDown = true;
    }
    await (isDown ? route.abort() : route.continue());
  });
  return () => page.unrouteAll();
}

async function enrolUnanswered(page, invite, way) {
  await page.goto(invite);
  const reconnect = await loseTheAnswer(page);
  await click(page, way);
  await see(page, "may be set up already");
  await reconnect();
}

await withBrowser(async (newPerson) => {
  const ana = await newPerson();
  await ana.goto(input.ana.slice(0, -9));
  await see(ana, "This link is cut off");
  await look(ana, "enrol-cut-off");
  await ana.goto("about:blank");
  await enrol(ana, `${input.ana}).`);

  const ben = await newPerson();
  await enrolUnanswered(ben, input.ben, "Create my key");
  await click(ben, "Create my key");
  await see(ben, "ben’s keys");

  const cleo = await newPerson();
  await enrolUnanswered(cleo, input.cleo, "Create my key");
  await cleo.reload();
  await see(cleo, "your key is probably set up already");
  await open(cleo, "Go to the inbox");
  await click(cleo, "Sign in as cleo");
  await see(cleo, "cleo’s keys");

  const dana = await newPerson();
  const device = await addAuthenticator(dana);
  await enrolUnanswered(dana, input.dana, "Create a passkey");
  await click(dana, "Create a passkey");
  await click(dana, "Sign in with your new passkey");
  await click(dana, "Sign out");

  await device.recognise(false);
  await click(dana, "Sign in as dana with a passkey");
  await see(dana, "If you have lost it");
  await dana.getByText("Lost your key?").click();
  await look(dana, "sign-in-lost");
});
